"""The boxes in a tiling of the copy kernel. It refuses what would make the kernel stray from its program."""

from collections.abc import Hashable, Sequence
from math import prod
from operator import mul
from typing import Any, NamedTuple

from tilewright.kernels.builtin.elementwise import full_and_tail, require_within
from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, overlaps_itself, round_up
from tilewright.tiling.builtin.boxes.box import BoxAxis, Mode
from tilewright.tiling.builtin.boxes.struct import (
    BURSTS,
    JOINED_ROWS,
    MAX_AXES,
    MAX_BOXES,
    MAX_GATHER_SOURCE_BYTES,
    MAX_GATHER_UNITS,
    MAX_INTERLEAVE,
    MAX_REPEATS,
    MODES,
    STRUCT,
    WAYS,
    WITHIN,
    RowEnds,
    Way,
    transposed_block,
    ub_plan,
)
from tilewright.tiling.builtin.elementwise import MAX_BUFFERS
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling

_END_TASK, _IN_BYTES, _PATH, _INPUT = 0, 3, 7, 9  # in a box's record
_MOST_NESTS = 4096
_MOST_TASKS = 1 << 48
_MOST_REPEATED_AXES = 3  # that are padded with the input's own elements


class Side(NamedTuple):
    """A box as its loads or its stores see it."""

    tensor: str
    offset: int
    strides: Sequence[int]
    buffer: str
    buffer_bytes: int
    ub_strides: Sequence[int]
    roles: Sequence[int]


class Box(NamedTuple):
    path: Way
    mode: Mode
    fill: int
    unit: int
    axes: Sequence[BoxAxis]
    tile: Sequence[int]
    counts: Sequence[int]  # of tiles along each axis
    loaded: Side
    stored: Side
    gathered_bytes: int
    interleave: int
    stage: int
    parts: Sequence[tuple[str, int]] = ()  # of a join: each input, and its bytes of a row

    @property
    def across(self) -> int:
        """The axis that a transpose exchanges with the last."""
        return [*self.loaded.ub_strides, self.unit].index(self.unit)

    def blocks(self, extents: Sequence[int]) -> list[int]:
        """Of a transposed tile: along a loaded row, and along a stored one."""
        return list(map(ceil_div, (extents[self.across], extents[-1]), transposed_block(self.unit)))

    def reverses(self, at: int) -> bool:
        """Whether the table turns this axis around."""
        return self.path == "gather" and self.axes[at].src < 0


def decode(tiling: Tiling, sources: Sequence[str], target: str) -> tuple[dict[str, Any], list[Box]]:
    """The header and the boxes."""
    _require(not tiling.key, f"tiling_key is {tiling.key}: this kernel has only the key 0")
    header, (box_rows, axis_rows) = STRUCT.unpack_rows(tiling.data)
    require_within(header, buffers=(1, MAX_BUFFERS), boxes=(1, MAX_BOXES), mode=(0, len(MODES) - 1))
    boxes: list[Box] = []
    stages: dict[int, Hashable] = {}
    sound: set[Hashable] = set()
    tasks = nests = 0
    _require(max([row[_INPUT] for row in box_rows]) < len(sources), f"the kernel has {len(sources)} inputs")
    parts: list[tuple[str, int]] = []
    if box_rows[0][_PATH] == WAYS.index("join"):
        _require(len({row[_END_TASK] for row in box_rows}) == 1, "the boxes after a join must have no tiles")
        parts, box_rows = [(sources[row[_INPUT]], row[_IN_BYTES]) for row in box_rows[1:]], box_rows[:1]
    for row in box_rows:
        end_task, _, _, in_bytes, out_bytes, first_axis, rank, path, unit, source, _, stage = row
        _require(
            0 < rank <= MAX_AXES and first_axis + rank <= len(axis_rows),
            f"rank is {rank} and firstAxis {first_axis}: a box has 1 to {MAX_AXES} of the axes sent",
        )
        box = _box(header, row, axis_rows[first_axis : first_axis + rank], sources[source], target)
        boxes.append(box := box._replace(parts=parts))
        tasks += prod(box.counts)
        _require(end_task == tasks, f"endTask is {end_task}, but the boxes so far have {tasks} tiles")
        nests += prod(map(len, map(full_and_tail, [axis.output for axis in box.axes], box.tile)))
        _require(nests <= _MOST_NESTS and tasks <= _MOST_TASKS, "there are too many tiles, or kinds of them")
        if (likeness := (*row[3:9], box.interleave, stage)) not in sound:
            sound.add(likeness)
            _require_sound(box)
            needed = sum(ub_plan(box.path, unit, header["buffers"], in_bytes, out_bytes).values())
            _require(
                needed <= header["ubBlocks"] * UB_BLOCK, f"a box needs {needed} bytes: ubBlocks is too small"
            )
            shared = path, in_bytes, out_bytes, _table(box)
            _require(
                stages.setdefault(stage, shared) == shared, f"the boxes of stage {stage} differ too much"
            )
    return header, boxes


def _box(
    header: dict[str, Any], row: Sequence[int], axis_rows: Sequence[Sequence[int]], source: str, target: str
) -> Box:
    _, src_start, dst_start, in_bytes, out_bytes, _, _, number, unit, _, interleave, stage = row
    _require(number < len(WAYS), f"path is {number}: the kernel has {len(WAYS)}")
    path, mode = WAYS[number], MODES[header["mode"]]
    outputs, src, dst, before, after, tile, in_strides, out_strides, loads, stores = zip(
        *axis_rows, strict=True
    )
    axes = [
        BoxAxis(size - pads[2] - pads[3], *pads)
        for size, *pads in zip(outputs, src, dst, before, after, strict=True)
    ]
    _require(min(tile) > 0 and min(axis.size for axis in axes) > 0, "a size or a tile's extent is 0")
    _require(not (in_bytes | out_bytes) % UB_BLOCK, f"inBytes and outBytes must be multiples of {UB_BLOCK}")
    # The last block holds a constant pad's value.
    first = f"in {stage}", in_bytes - UB_BLOCK * (mode == "constant" and path in ("gather", "ends"))
    second = (f"out {stage}", out_bytes) if path in ("gather", "transpose", "join") else first
    _require(first[1] > 0, f"inBytes is {in_bytes}, which holds no tile")
    return Box(
        *(path, mode, header["fill"], unit, axes, tile, list(map(ceil_div, outputs, tile))),
        Side(source, header["srcOffset"] + src_start, src, *first, in_strides, loads),
        Side(target, header["dstOffset"] + dst_start, dst, *second, out_strides, stores),
        *(out_bytes, interleave, stage),
    )


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Refused(problem)


def _table(box: Box) -> Hashable:
    """All that its table is built from."""
    if box.path == "ends":
        return box.unit, box.axes[-1]
    if box.path != "gather":
        return None
    axes = zip(box.axes, box.tile, box.loaded.ub_strides, box.stored.ub_strides, strict=True)
    return box.unit, *[(axis.src < 0, *axis[3:], *layout) for axis, *layout in axes]


def _require_sound(box: Box) -> None:
    path, unit = box.path, box.unit
    _require(unit in (1, 2, 4) or (unit == 8 and path in ("rows", "fill")), f"{path} takes no unit of {unit}")
    _require(0 < box.interleave <= MAX_INTERLEAVE, f"interleave must be from 1 to {MAX_INTERLEAVE}")
    padded = [at for at, axis in enumerate(box.axes) if axis.padded]
    _require(box.mode == "constant" or len(padded) <= _MOST_REPEATED_AXES, "too many axes have pads")
    for at in padded:
        axis = box.axes[at]
        can_pad = path == "gather" or (path == "ends" and at == len(box.axes) - 1)
        _require(can_pad and box.tile[at] == axis.output and axis.src >= 0, "this axis can have no pads")
        most = {"circular": axis.size, "reflect": axis.size - 1}.get(box.mode, axis.output)
        _require(max(axis.before, axis.after) <= most, "a pad is longer than its axis allows")
    for side in (box.loaded, box.stored):
        _require(list(side.roles).count(BURSTS) <= 1, "only one axis can count a transfer's bursts")
        for extent, stride, role in zip(box.tile, side.ub_strides, side.roles, strict=True):
            grain = unit if role == WITHIN else UB_BLOCK
            _require(extent == 1 or not stride % grain, f"a UB stride of {stride} is no multiple of {grain}")
    if path in ("gather", "ends", "join"):
        _require(
            box.loaded.buffer_bytes + UB_BLOCK * (box.mode == "constant") <= MAX_GATHER_SOURCE_BYTES
            and box.gathered_bytes <= MAX_GATHER_UNITS * unit,
            f"a gather reads up to {MAX_GATHER_SOURCE_BYTES} bytes and writes up to {MAX_GATHER_UNITS} units",
        )
    if path in _CHECKS:
        _CHECKS[path](box)


def _require_table(box: Box) -> None:
    reach = box.unit
    for extent, stride in zip(reversed(box.tile), reversed(box.stored.ub_strides), strict=True):
        if extent > 1:
            _require(stride in (reach, round_up(reach)), "outStride does not number the gather's table")
            reach = extent * stride
    _require(reach <= box.stored.buffer_bytes, "a whole tile does not fit outBytes")


def _require_rows(box: Box) -> None:
    row, (*outer, last) = box.axes[-1], box.loaded.ub_strides
    pitch, head, tail = RowEnds.of(row, box.unit)
    _require(
        0 < head + tail <= pitch and row.output <= MAX_GATHER_UNITS, "the rows have no two ends to gather"
    )
    _require(
        box.loaded.ub_strides == box.stored.ub_strides
        and (last, box.loaded.roles[-1]) == (box.unit, WITHIN)
        and not any(stride % pitch for stride in outer),
        "the rows do not lie where the table of their ends has them",
    )
    rows = 1 + sum([(extent - 1) * stride for extent, stride in zip(box.tile, outer, strict=False)]) // pitch
    _require(rows * (head + tail) <= box.gathered_bytes, "the rows' ends do not fit outBytes")


def _require_blocks(box: Box) -> None:
    across, last = box.across, len(box.axes) - 1
    _require(across < last and box.stored.ub_strides[last] == box.unit, "there are no two axes to transpose")
    padded = list(box.tile)
    padded[across], padded[last] = map(round_up, (padded[across], padded[last]), transposed_block(box.unit))
    _require(max(box.blocks(box.tile)) <= MAX_REPEATS, f"a transpose has over {MAX_REPEATS} repeats")
    for side, run in ((box.loaded, across), (box.stored, last)):
        strides = [stride * (extent > 1) for extent, stride in zip(padded, side.ub_strides, strict=True)]
        end = box.unit + sum(map(mul, padded, strides)) - sum(strides)
        aligned = not any(stride % UB_BLOCK for at, stride in enumerate(strides) if at != run)
        _require(aligned and end <= side.buffer_bytes, "a transpose's whole blocks do not fit its buffers")
    _require(not overlaps_itself(padded, box.stored.ub_strides, box.unit), "a transpose's blocks overlap")


def _require_join(box: Box) -> None:
    runs = [run for _, run in box.parts]
    rows, row = box.tile[0], sum(runs)
    _require(len(runs) > 1 and not any(not run or run % box.unit for run in runs), "a join lacks whole parts")
    _require(box.mode != "constant" and not rows % JOINED_ROWS, f"a join takes {JOINED_ROWS} rows at a time")
    _require(
        (box.axes[1:], box.tile[1:]) == ([BoxAxis(row // box.unit, 0, box.unit)], (row // box.unit,))
        and box.stored.ub_strides == (row, box.unit)
        and box.loaded.buffer_bytes == box.stored.buffer_bytes == rows * row,
        "a join's tile and buffers must hold just its rows",
    )


_CHECKS = {
    "gather": _require_table,
    "ends": _require_rows,
    "transpose": _require_blocks,
    "join": _require_join,
}

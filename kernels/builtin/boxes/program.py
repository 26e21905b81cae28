"""What `ascendc/tilewright_copy.asc` does with a tiling, whoever made it."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from operator import mul
from typing import Any, NamedTuple

from tilewright.kernels.builtin.elementwise import full_and_tail, require_within, unpack
from tilewright.kernels.program import (
    Access,
    Instruction,
    Nest,
    Operand,
    Phase,
    Program,
    Step,
    Transfer,
    Vector,
)
from tilewright.tiling.arithmetic import (
    UB_BLOCK,
    ceil_div,
    deal_evenly,
    dense_strides,
    overlaps_itself,
    round_up,
)
from tilewright.tiling.builtin.boxes.box import BoxAxis, Part
from tilewright.tiling.builtin.boxes.struct import (
    BURSTS,
    MAX_AXES,
    MAX_BOXES,
    MAX_GATHER_SOURCE_BYTES,
    MAX_GATHER_UNITS,
    MAX_REPEATS,
    PATHS,
    STRUCT,
    WITHIN,
    Path,
    tiled_parts,
    transposed_block,
    ub_plan,
)
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Soc

_MOST_NESTS = 4096
_MOST_TASKS = 1 << 48


class _Side(NamedTuple):
    """A box as its loads or its stores see it."""

    tensor: str
    offset: int
    strides: Sequence[int]
    buffer: str
    buffer_bytes: int
    ub_strides: Sequence[int]
    roles: Sequence[int]


class _Box(NamedTuple):
    path: Path
    unit: int
    axes: Sequence[BoxAxis]
    tile: Sequence[int]
    loaded: _Side
    stored: _Side

    def wraps(self, at: int) -> bool:
        """Whether the gather puts this axis' ends around it."""
        return self.path == "gather" and self.axes[at].size < self.tile[at] == self.axes[at].output


def program(tiling: Tiling, soc: Soc, source: str, target: str) -> Program:
    fields = unpack(STRUCT, tiling)
    boxes = _decode(fields, source, target)
    phases, earlier = [], 0
    for box in boxes:
        choices = [tiled_parts(box.path, *axis) for axis in zip(box.axes, box.tile, strict=True)]
        for parts in (inner_first[::-1] for inner_first in product(*reversed(choices))):
            counts = [ceil_div(part.length, extent) for part, extent in zip(parts, box.tile, strict=True)]
            nests = tuple(_nests(box, parts, counts))
            phases.append(Phase(nests, deal_evenly(prod(counts), tiling.block_dim, earlier)))
            earlier += prod(counts)
    first = boxes[0]
    buffers = {side.buffer: side.buffer_bytes for side in (first.stored, first.loaded)}
    claimed = ub_plan(first.path, first.unit, fields["buffers"], fields["inBytes"], fields["outBytes"])
    setup = _table_work(first) if first.path == "gather" else ()
    return Program(tuple(phases), buffers, sum(claimed.values()), fields["buffers"], setup)


def _decode(fields: dict[str, Any], source: str, target: str) -> list[_Box]:
    require_within(fields, path=(0, len(PATHS) - 1))
    path, unit = PATHS[fields["path"]], fields["unit"]
    require_within(fields, boxes=(1, MAX_BOXES if path == "rows" else 1))
    ranks = fields["rank"][: fields["boxes"]]
    _require(min(ranks) > 0 and sum(ranks) <= MAX_AXES, f"rank is {ranks}: there is room for {MAX_AXES} axes")
    _require(unit in (1, 2, 4) or (unit == 8 and path == "rows"), f"the {path} path takes no unit of {unit}")
    _require(
        not (fields["inBytes"] % UB_BLOCK or fields["outBytes"] % UB_BLOCK),
        f"inBytes and outBytes must be multiples of {UB_BLOCK}",
    )
    ends = [fields[name] + [0] * MAX_AXES for name in ("before", "after")]
    axes = list(map(BoxAxis, fields["size"], fields["srcStride"], fields["dstStride"], *ends))
    out = ("in", fields["inBytes"]) if path == "rows" else ("out", fields["outBytes"])
    boxes = []
    for number, rank in enumerate(ranks):
        own = slice(sum(ranks[:number]), sum(ranks[:number]) + rank)
        loaded, stored = (
            _Side(
                tensor,
                fields[f"{side}Offset"][number],
                fields[f"{side}Stride"][own],
                *buffer,
                fields[ub_strides][own],
                fields[roles][own],
            )
            for tensor, side, buffer, ub_strides, roles in (
                (source, "src", ("in", fields["inBytes"]), "inStride", "load"),
                (target, "dst", out, "outStride", "store"),
            )
        )
        boxes.append(_Box(path, unit, axes[own], fields["tile"][own], loaded, stored))
        _require_sound(boxes[-1])
    return boxes


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Refused(problem)


def _require_sound(box: _Box) -> None:
    """Refuse what would make the kernel do anything but the steps listed here."""
    nests = tasks = 1
    for axis, extent in zip(box.axes, box.tile, strict=True):
        _require(min(axis.size, extent) > 0, "a size or a tile's extent is 0")
        _require(max(axis.before, axis.after) <= axis.size, "an axis wraps around more than its size")
        parts = tiled_parts(box.path, axis, extent)
        nests *= sum([len(full_and_tail(part.length, extent)) for part in parts])
        tasks *= ceil_div(axis.output, extent)
    _require(nests <= _MOST_NESTS and tasks <= _MOST_TASKS, "there are too many tiles, or kinds of them")
    for side in (box.loaded, box.stored):
        for extent, stride, role in zip(box.tile, side.ub_strides, side.roles, strict=True):
            grain = box.unit if role == WITHIN else UB_BLOCK
            _require(extent == 1 or not stride % grain, f"a UB stride of {stride} is no multiple of {grain}")
    if box.path == "gather":
        _require_table(box)
    elif box.path == "transpose":
        _require_blocks(box)


def _require_table(box: _Box) -> None:
    _require(
        box.loaded.buffer_bytes <= MAX_GATHER_SOURCE_BYTES
        and box.stored.buffer_bytes <= MAX_GATHER_UNITS * box.unit,
        f"a gather reads at most {MAX_GATHER_SOURCE_BYTES} bytes and writes at most {MAX_GATHER_UNITS} units",
    )
    reach = box.unit
    for extent, stride in zip(reversed(box.tile), reversed(box.stored.ub_strides), strict=True):
        if extent > 1:
            _require(stride in (reach, round_up(reach)), "outStride does not number the gather's table")
            reach = extent * stride
    _require(reach <= box.stored.buffer_bytes, "a whole tile does not fit outBytes")


def _across(box: _Box) -> int:
    return [*box.loaded.ub_strides, box.unit].index(box.unit)


def _require_blocks(box: _Box) -> None:
    across, last = _across(box), len(box.axes) - 1
    _require(across < last and box.stored.ub_strides[last] == box.unit, "there are no two axes to transpose")
    padded = list(box.tile)
    padded[across], padded[last] = map(round_up, (padded[across], padded[last]), transposed_block(box.unit))
    _require(max(_blocks(box, box.tile)) <= MAX_REPEATS, f"a transpose has over {MAX_REPEATS} repeats")
    for side, run in ((box.loaded, across), (box.stored, last)):
        strides = [stride * (extent > 1) for extent, stride in zip(padded, side.ub_strides, strict=True)]
        end = box.unit + sum(map(mul, padded, strides)) - sum(strides)
        aligned = not any(stride % UB_BLOCK for at, stride in enumerate(strides) if at != run)
        _require(aligned and end <= side.buffer_bytes, "a transpose's whole blocks do not fit its buffers")
    _require(not overlaps_itself(padded, box.stored.ub_strides, box.unit), "a transpose's blocks overlap")


def _nests(box: _Box, parts: Sequence[Part], counts: Sequence[int]) -> Iterator[Nest]:
    task_strides = tuple(dense_strides(counts))
    lengths, src_starts, dst_starts = zip(*parts, strict=True)
    for kinds in product(*map(full_and_tail, lengths, box.tile)):
        firsts, grid, extents = zip(*kinds, strict=True)
        kept = tuple([min(extent, axis.size) for extent, axis in zip(extents, box.axes, strict=True)])
        steps = (
            _transfer(box, box.loaded, src_starts, firsts, kept),
            *_arrange(box, kept, extents),
            _transfer(box, box.stored, dst_starts, firsts, extents),
        )
        yield Nest(grid, sum(map(mul, firsts, task_strides)), task_strides, steps)


def _transfer(
    box: _Box, side: _Side, starts: Sequence[int], firsts: Sequence[int], extents: Sequence[int]
) -> Transfer:
    unit = burst = box.unit
    calls, bursts = [], []
    for *axis, role in zip(extents, side.strides, side.ub_strides, side.roles, strict=True):
        if role == WITHIN:
            burst += (axis[0] - 1) * axis[2]
        elif role == BURSTS:
            bursts = [axis] if axis[0] > 1 else []
        elif axis[0] > 1:
            calls.append(axis)
    if bursts and bursts[0][1] == bursts[0][2] == burst:
        burst *= bursts.pop()[0]
    shape, strides, ub_strides = zip(*calls, *bursts, (burst // unit, unit, unit), strict=True)
    moves = tuple(map(mul, box.tile, side.strides))
    offset = side.offset + sum(map(mul, starts, side.strides)) + sum(map(mul, firsts, moves))
    memory, ub = Access(side.tensor, offset, strides, moves), Access(side.buffer, 0, ub_strides)
    return Transfer("dma", side is box.stored, shape, unit, memory, ub, len(calls))


def _arrange(box: _Box, kept: Sequence[int], extents: Sequence[int]) -> Iterator[Step]:
    """One pass of the vector unit, listed as a strided copy for each part of the axes that it wraps."""
    if box.path == "rows":
        return
    work = _gather_work(box, kept, extents) if box.path == "gather" else _transpose_work(box, extents)
    pieces = [
        axis.parts() if box.wraps(at) else [Part(extents[at], 0, 0)] for at, axis in enumerate(box.axes)
    ]
    for parts in product(*pieces):
        shape, *starts = zip(*parts, strict=True)
        source, target = (
            Operand(
                Access(side.buffer, sum(map(mul, start, side.ub_strides)), tuple(side.ub_strides)), box.unit
            )
            for side, start in zip((box.loaded, box.stored), starts, strict=True)
        )
        yield Vector(shape, (source,), target, work)
        work = ()


def _gather_work(box: _Box, kept: Sequence[int], extents: Sequence[int]) -> tuple[Instruction, ...]:
    loaded, stored = (
        1 + (sum(map(mul, shape, side.ub_strides)) - sum(side.ub_strides)) // box.unit
        for side, shape in ((box.loaded, kept), (box.stored, extents))
    )
    if box.unit > 1:
        return (Instruction("gather", stored, box.unit),)
    return Instruction("convert", loaded + stored, 2, calls=2), Instruction("gather", stored, 2)


def _blocks(box: _Box, extents: Sequence[int]) -> list[int]:
    return list(map(ceil_div, (extents[_across(box)], extents[-1]), transposed_block(box.unit)))


def _transpose_work(box: _Box, extents: Sequence[int]) -> tuple[Instruction, ...]:
    blocks = _blocks(box, extents)
    planes = prod(extents) // (extents[_across(box)] * extents[-1])
    # A repeat takes 16 whole blocks of UB, even for bytes, of which it moves half.
    passes = planes * (4 if box.unit == 1 else 1)
    return (Instruction("transpose", passes * prod(blocks) * 16, UB_BLOCK, passes * min(blocks)),)


def _table_work(box: _Box) -> tuple[Instruction, ...]:
    entries = box.stored.buffer_bytes // box.unit
    tiled = [at for at, extent in enumerate(box.tile) if extent > 1]
    wraps = sum(map(box.wraps, tiled))
    divisions = wraps + sum([box.stored.ub_strides[at] > box.unit for at in tiled])
    sums = divisions + len(tiled)
    # Beside those: clearing the table, numbering its entries and clamping them.
    passes = 2 * divisions + sums + wraps + 3
    doublings = (entries // 8).bit_length()
    return (
        Instruction("unary", passes * entries, 4, passes + doublings),
        Instruction("binary", sums * entries, 4, sums),
    )

"""The copy kernel's vector and scalar work, for the timing model."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from operator import mul

from tilewright.kernels.builtin.boxes.decoding import Box
from tilewright.kernels.program import Instruction, ScalarWork
from tilewright.tiling.arithmetic import UB_BLOCK
from tilewright.tiling.builtin.boxes.struct import TRANSPOSE_ROWS, RowEnds

_REPEAT_BYTES = 256
# The calls of `table.h` with one source, and with two.
_DIGIT, _SUM, _MIRROR, _CLEAR, _CONFINE, _JOIN = (3, 1), (1, 1), (2, 0), (1, 0), (2, 0), (6, 2)
_UNPAD = {"circular": (4, 1), "reflect": (9, 2), "replicate": (3, 0), "constant": (7, 2)}
# Basic blocks, by least squares over launches on the CPU runner.
_TASK_BLOCKS = {"rows": 12, "gather": 20, "transpose": 35, "ends": 20, "join": 24, "fill": 2}
_START_BLOCKS, _AXIS_BLOCKS, _PROBE_BLOCKS = 18, 14, 1.5
_CALL_BLOCKS = 4.1  # for a transfer or a vector call alike


def arranging(
    box: Box, kept: Sequence[int], extents: Sequence[int], loaded_at: int
) -> tuple[Instruction, ...]:
    """The work on one tile."""
    unit = box.unit
    if box.path == "transpose":
        blocks = box.blocks(extents)
        # A repeat takes 16 whole blocks of UB, even for bytes, of which it moves half.
        passes = prod(extents) // (extents[box.across] * extents[-1]) * (4 if unit == 1 else 1)
        return (
            Instruction("transpose", passes * prod(blocks) * TRANSPOSE_ROWS, UB_BLOCK, passes * min(blocks)),
        )
    loaded, gathered = (
        1 + (start + sum(map(mul, shape, side.ub_strides)) - sum(side.ub_strides)) // unit
        for side, shape, start in ((box.loaded, kept, loaded_at), (box.stored, extents, 0))
    )
    work = []
    if box.path == "ends":
        pitch, head, tail = RowEnds.of(box.axes[-1], unit)
        rows = (gathered - 1) * unit // pitch + 1
        gathered = rows * (head + tail) // unit
        # Each burst of a copy within UB is taken to cost a whole repeat at least.
        work.append(Instruction("move", rows * max(head + tail, _REPEAT_BYTES), 1, calls=3))
    if unit == 1:
        work.append(Instruction("convert", loaded + gathered, 2, calls=2))
    return (Instruction("gather", gathered, max(unit, 2)), *work)


def setup(box: Box, buffers: int) -> tuple[Instruction, ...]:
    """The work at the start of its stage."""
    if box.path == "fill":
        return _filled(box, box.stored.buffer_bytes // 4)
    if box.path in ("rows", "transpose"):
        return ()
    entries, constant = box.gathered_bytes // box.unit, box.mode == "constant"
    two_units = constant and box.unit == 4 and _halves_differ(box)
    work, calls = _extended(entries), [_CONFINE, (0, two_units)]
    if box.path == "ends":
        _, head, tail = RowEnds.of(box.axes[-1], box.unit)
        work = _extended(entries, (head + tail) // box.unit)
    elif box.path == "join":
        work += Instruction("scalar", box.tile[-1], 4, 0), Instruction("gather", entries, 4)
        calls = [_DIGIT, _JOIN]
    else:
        calls.append(_CLEAR)
        for at, (axis, extent) in enumerate(zip(box.axes, box.tile, strict=True)):
            if extent > 1:
                calls += [_SUM, *[_DIGIT] * (box.stored.ub_strides[at] > box.unit)]
                calls += [_UNPAD[box.mode]] if axis.padded else [_MIRROR] * box.reverses(at)
    unary, binary = map(sum, zip(*calls, strict=True))
    arithmetic = (
        Instruction("unary", unary * entries, 4, unary),
        Instruction("binary", binary * entries, 4, binary),
    )
    return (*work, *arithmetic, *_extended(entries) * two_units, *_filled(box, 8) * (buffers * constant))


def _halves_differ(box: Box) -> bool:
    return box.fill % (1 << 32) != box.fill >> 32


def _filled(box: Box, integers: int) -> tuple[Instruction, ...]:
    return _extended(integers) if _halves_differ(box) else (Instruction("move", integers, 4),)


def _extended(integers: int, written: int = 4) -> tuple[Instruction, ...]:
    """The scalar unit writes the first block or so, and the rest comes by doubling."""
    doublings = max((integers - 1) // max(written, 8), 1).bit_length()
    return Instruction("scalar", written, 4, 0), Instruction("unary", integers, 4, doublings)


def scalar_work(boxes: Sequence[Box], cores: int, struct: bytes) -> ScalarWork:
    """A core opens a stage's later boxes while its pipes are busy, so that counts as work for their tiles."""
    blocks: float = sum([prod(box.counts) * _TASK_BLOCKS[box.path] for box in boxes])
    for earlier, box in pairwise(boxes):
        if earlier.stage == box.stage:
            blocks += min(prod(box.counts), cores) * opening_blocks(box, len(boxes))
    task = blocks / sum([prod(box.counts) for box in boxes])
    return ScalarWork(_START_BLOCKS, task, _CALL_BLOCKS, _CALL_BLOCKS, struct)


def opening_blocks(box: Box, boxes: int, work: Sequence[Instruction] = ()) -> float:
    """To find it among so many boxes, to work out its calls, and to issue its stage's `work`."""
    calls = sum([it.elements if it.kind == "scalar" else it.calls for it in work])
    search = (boxes - 1).bit_length() * _PROBE_BLOCKS
    return search + (1 + len(box.axes)) * _AXIS_BLOCKS + calls * _CALL_BLOCKS


def like_our_rows(struct: bytes) -> ScalarWork:
    """A guess for the vendor's kernels, whose scalar work nobody has counted."""
    return ScalarWork(_START_BLOCKS + 3 * _AXIS_BLOCKS, _TASK_BLOCKS["rows"], _CALL_BLOCKS, 0, struct)

"""What `copier.h` does with a tiling, whoever made it."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from operator import mul

import numpy as np

from tilewright.kernels.arrays import unsigned
from tilewright.kernels.builtin.boxes.costs import arranging, opening_blocks, scalar_work, setup
from tilewright.kernels.builtin.boxes.decoding import Box, Side, decode
from tilewright.kernels.builtin.elementwise import full_and_tail
from tilewright.kernels.program import Access, Nest, Operand, Phase, Program, Step, Transfer, Vector
from tilewright.kernels.semantics import Bits
from tilewright.tiling.arithmetic import UB_BLOCK, deal_evenly, dense_strides
from tilewright.tiling.builtin.boxes.box import Part
from tilewright.tiling.builtin.boxes.struct import BURSTS, WITHIN
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Soc


def program(tiling: Tiling, soc: Soc, sources: Sequence[str], target: str) -> Program:
    header, boxes = decode(tiling, sources, target)
    phases, buffers, earlier = [], dict[str, int](), 0
    for number, box in enumerate(boxes):
        tasks = prod(box.counts)
        begins = not number or boxes[number - 1].stage != box.stage
        ends = number + 1 < len(boxes) and boxes[number + 1].stage != box.stage
        shares = deal_evenly(tasks, tiling.block_dim, earlier)
        work = setup(box, header["buffers"]) if begins else ()
        opening = opening_blocks(box, len(boxes), work) if begins else 0
        phases.append(Phase(tuple(_nests(box)), shares, ends, work, opening))
        buffers |= {side.buffer: side.buffer_bytes for side in (box.loaded, box.stored)}
        earlier += tasks
    ub_bytes, scalar = header["ubBlocks"] * UB_BLOCK, scalar_work(boxes, tiling.block_dim, tiling.data)
    return Program(tuple(phases), buffers, ub_bytes, header["buffers"], scalar=scalar)


def _nests(box: Box) -> Iterator[Nest]:
    task_strides = tuple(dense_strides(box.counts))
    for kinds in product(*map(full_and_tail, [axis.output for axis in box.axes], box.tile)):
        firsts, grid, extents = zip(*kinds, strict=True)
        steps = (*_fetch(box, firsts, extents), *_transfers(box, box.stored, firsts, extents))
        yield Nest(grid, sum(map(mul, firsts, task_strides)), task_strides, steps)


def _fetch(box: Box, firsts: Sequence[int], extents: Sequence[int]) -> Iterator[Step]:
    """All that comes before a tile's store."""
    if box.path == "fill":
        side = box.stored
        yield _filled(box, (side.buffer_bytes // 8,), Operand(Access(side.buffer, 0, (8,)), 8))
        return
    if box.path == "join":
        loads, (first, *others) = zip(*_joined(box, firsts[0], extents[0]), strict=True)
        yield from (*loads, first._replace(instructions=arranging(box, box.tile, extents, 0)), *others)
        return
    kept = [extent - axis.before - axis.after for extent, axis in zip(extents, box.axes, strict=True)]
    [load] = _transfers(box, box.loaded, firsts, kept)
    yield load
    if box.path != "rows":
        first, *others = _arrange(box, extents, load.ub.offset)
        yield first._replace(instructions=arranging(box, kept, extents, load.ub.offset))
        yield from others


def _joined(box: Box, first: int, rows: int) -> Iterator[tuple[Transfer, Vector]]:
    """For each input, the load of its part of a tile, and the gather's work on that."""
    unit, column, row_move = box.unit, 0, box.tile[0] * box.axes[0].src
    for tensor, run in box.parts:
        start = box.tile[0] * column
        memory = Access(tensor, (box.loaded.offset + first * row_move) * run, (unit,), (row_move * run,))
        load = Transfer(
            "dma", False, (rows * run // unit,), unit, memory, Access(box.loaded.buffer, start, (unit,))
        )
        source = Operand(Access(box.loaded.buffer, start, (run, unit)), unit)
        target = Operand(Access(box.stored.buffer, column, tuple(box.stored.ub_strides)), unit)
        yield load, Vector((rows, run // unit), (source,), target, ())
        column += run


def _transfers(box: Box, side: Side, firsts: Sequence[int], extents: Sequence[int]) -> Iterator[Transfer]:
    store, unit = side is box.stored, box.unit
    moves = tuple(map(mul, box.tile, side.strides))
    offset, burst = side.offset + sum(map(mul, firsts, moves)), unit
    ub_offset = box.axes[-1].before * unit if box.path == "ends" and not store else 0
    calls, (bursts, pitch, ub_pitch) = [], (1, 0, 0)
    axes = zip(extents, side.strides, side.ub_strides, side.roles, strict=True)
    for at, (extent, stride, ub_stride, role) in enumerate(axes):
        if not store and box.reverses(at):
            offset += (extent - 1) * stride
            ub_offset += (box.tile[at] - extent) * ub_stride
            stride = -stride
        if role == WITHIN:
            burst += (extent - 1) * ub_stride
        elif role == BURSTS:
            bursts, pitch, ub_pitch = extent, stride, ub_stride
        elif extent > 1:
            calls.append((extent, stride, ub_stride))
    if pitch == ub_pitch == burst:
        bursts, burst = 1, bursts * burst
    if bursts > 1 and min(pitch, ub_pitch) < burst:
        raise Refused(f"bursts of {burst} bytes overlap: they are {pitch} apart, and {ub_pitch} in UB")
    # Each way takes every so-manyth burst, and the first ways one more than the others.
    ways = min(box.interleave, bursts) if store else 1
    each, longer = divmod(bursts, ways)
    for first, count, length in ((0, longer, each + 1), (longer, ways - longer, each)):
        if count:
            outer = [(count, pitch, ub_pitch)] * (count > 1) + calls
            rows = [(length, ways * pitch, ways * ub_pitch)] * (length > 1)
            shape, strides, ub_strides = zip(*outer, *rows, (burst // unit, unit, unit), strict=True)
            memory = Access(side.tensor, offset + first * pitch, strides, moves)
            ub = Access(side.buffer, ub_offset + first * ub_pitch, ub_strides)
            yield Transfer("dma", store, shape, unit, memory, ub, len(outer), ub_offset % UB_BLOCK)


def _arrange(box: Box, extents: Sequence[int], loaded_at: int) -> Iterator[Vector]:
    """One pass of the vector unit, listed as a strided copy for each part of the axes that it pads."""
    loaded, stored = box.loaded, box.stored
    pieces = [
        axis.parts(box.mode)
        if axis.padded
        else [Part(extent, extent - 1, 0, -1) if box.reverses(at) else Part(extent, 0, 0)]
        for at, (axis, extent) in enumerate(zip(box.axes, extents, strict=True))
    ]
    if box.mode == "constant":
        for at, (_, *pads) in enumerate(pieces):
            for pad in pads:
                start = pad.dst_start * stored.ub_strides[at]
                target = Operand(Access(stored.buffer, start, tuple(stored.ub_strides)), box.unit)
                yield _filled(box, (*extents[:at], pad.length, *extents[at + 1 :]), target)
        pieces = [parts[:1] for parts in pieces]
    for parts in product(*pieces):
        shape, src_starts, dst_starts, directions = zip(*parts, strict=True)
        start = loaded_at + sum(map(mul, src_starts, loaded.ub_strides))
        source = Access(loaded.buffer, start, tuple(map(mul, directions, loaded.ub_strides)))
        place = Access(stored.buffer, sum(map(mul, dst_starts, stored.ub_strides)), tuple(stored.ub_strides))
        yield Vector(shape, (Operand(source, box.unit),), Operand(place, box.unit), ())


def _filled(box: Box, shape: tuple[int, ...], target: Operand) -> Vector:
    """A narrow unit takes the low bytes of the value. Wider ones take all 8, as their addresses say."""
    (_, offset, strides, _), width = target

    def value() -> Bits:
        pattern = np.array([box.fill], np.uint64).view(unsigned(width))
        if width != 4:
            return pattern[:1]
        words = np.resize(pattern, box.stored.buffer_bytes // width)
        return np.ndarray(shape, words.dtype, words, offset, strides)

    return Vector(shape, (), target, (), value)

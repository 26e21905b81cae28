"""What the vendor's ViewCopy kernel does with a tiling, whoever made it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from math import prod
from typing import Any

from tilewright.kernels.builtin.boxes.costs import like_our_rows
from tilewright.kernels.program import Access, Engine, Nest, Phase, Program, Transfer
from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, dense_strides, round_up
from tilewright.tiling.builtin.view_copy.cann_structs import (
    BUFFER_SETS,
    GENERAL,
    KEYS,
    MAX_AXES,
    MAX_PURE_AXES,
    PURE,
    SIMT_PARAMETER_BYTES,
)
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Soc

_NDDMA_AXES = 5

# A tile's extent, then its strides in global memory and in UB, in bytes.
_Axes = list[tuple[int, int, int]]
# An engine, the axes that it moves, and how many of those are separate calls.
_Move = tuple[Engine, _Axes, int]


def program(tiling: Tiling, soc: Soc) -> Program:
    if tiling.key not in KEYS:
        raise Refused(f"the kernel has no tiling key {tiling.key}")
    template, rank, width = KEYS[tiling.key]
    if template == "pure":
        found = _pure(PURE.unpack(tiling.data), tiling.block_dim, width)
    else:
        found = _general(GENERAL.unpack(tiling.data), tiling.block_dim, template == "simt", rank, width)
    return found._replace(scalar=like_our_rows(tiling.data))


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Refused(problem)


def _nests(
    data: dict[str, Any],
    width: int,
    grid: Sequence[int],
    strides: dict[str, Sequence[int]],
    tail: int,
    moves: Callable[[int], tuple[_Move, _Move]],
) -> Iterator[Nest]:
    """The full tiles, then the last ones along the split axis if they have another extent."""
    task_strides = tuple(dense_strides(grid))
    full = grid[-1] - (tail != data["ubFactor"])
    for first, count, extent in ((0, full, data["ubFactor"]), (full, grid[-1] - full, tail)):
        if count:
            steps = []
            for side, (engine, axes, call_axes) in zip(("src", "dst"), moves(extent), strict=True):
                shape, memory_strides, ub_strides = zip(*axes, strict=True)
                origin = (data[f"{side}StorageOffset"] + first * strides[side][-1]) * width
                memory = Access(side, origin, memory_strides, tuple([step * width for step in strides[side]]))
                ub = Access("tile", 0, ub_strides)
                steps.append(Transfer(engine, side == "dst", shape, width, memory, ub, call_axes))
            yield Nest((*grid[:-1], count), first, task_strides, tuple(steps))


def _pure(data: dict[str, Any], block_dim: int, width: int) -> Program:
    rank = [*data["pureDstSize"], 0].index(0)
    sizes, at, factor = data["pureDstSize"][:rank], data["ubDim"], data["ubFactor"]
    _require(0 <= at < rank <= MAX_PURE_AXES, f"ubDim is {at}, but pureDstSize has {rank} axes")
    counts = ("ubFactor", "tailUbFactor", "uo", "blockFactor", "tailBlockFactor")
    _require(min(*sizes, *[data[name] for name in counts]) > 0, "a size or a count is not positive")
    dst_strides = [*data["pureDstStride"][: rank - 1], 1]
    inner = sizes[at + 1 :]

    def moves(extent: int) -> tuple[_Move, _Move]:
        # A plane is packed in UB, and each plane starts on a block.
        tile = [extent, *inner]
        plane = prod(tile[-2:])
        pitch = round_up(plane * width)
        load = [(prod(tile[:-2]), plane * width, pitch), (plane, width, width)]
        ub_strides = dense_strides(tile[:-2], pitch) + dense_strides(tile[-2:], width)
        store = list(zip(tile, [stride * width for stride in dst_strides[at:]], ub_strides, strict=True))
        return ("dma", load, 0), ("dma", store, 0)

    src_strides = dense_strides(sizes)
    strides: dict[str, Sequence[int]] = {
        "src": [*src_strides[:at], factor * src_strides[at]],
        "dst": [*data["pureDstStride"][:at], factor * data["pureDstStride"][at]],
    }
    nests = _nests(data, width, [*sizes[:at], data["uo"]], strides, data["tailUbFactor"], moves)
    core_tasks = (data["blockFactor"],) * (block_dim - 1) + (data["tailBlockFactor"],)
    tile = [factor, *inner]
    buffer = prod(tile[:-2]) * round_up(prod(tile[-2:]) * width)
    return Program((Phase(tuple(nests), core_tasks),), {"tile": buffer}, BUFFER_SETS * buffer, BUFFER_SETS)


def _general(data: dict[str, Any], block_dim: int, simt: bool, rank: int, width: int) -> Program:
    factor, tiles, share, depth = (
        data[name] for name in ("ubFactor", "fusedBlockDims", "blockFactor", "blockFusedDimsNumber")
    )
    _require(min(factor, tiles, share, data["ubDimSize"]) > 0, "a size or a count is not positive")
    _require(1 <= depth <= len(data["blockStride"]), f"blockFusedDimsNumber is {depth}")
    places = [tiles, *data["blockStride"][:depth]]
    _require(
        min(places) > 0 and places[-1] == 1 and not any(outer % inner for outer, inner in pairwise(places)),
        f"blockStride {places[1:]} does not number a grid of {tiles} tiles",
    )
    grid = [outer // inner for outer, inner in pairwise(places)]
    _require(
        grid[-1] == data["uo"] == ceil_div(data["ubDimSize"], factor),
        f"uo is {data['uo']}, which disagrees with blockStride or with ubDimSize and ubFactor",
    )

    def tile_axes(extent: int, sizes: str, split: str, memory: str, ub: str) -> _Axes:
        extents = list(data[sizes])
        if extent != factor:
            at, length = data[split], data[f"{sizes}Len"]
            _require(0 <= at < MAX_AXES and 0 <= length <= MAX_AXES, f"{split} or {sizes}Len is out of range")
            # The kernel numbers a SIMT tail's elements as in a full tile, which suits only the first axis.
            _require(prod(extents[MAX_AXES - rank : at]) == 1, f"{split} is {at}, not the tile's first axis")
            extents[at] = extents[at] // factor * extent
            extents[length:] = [1] * (MAX_AXES - length)
        _require(min(extents[-rank:]) > 0, f"{sizes} has an extent that is not positive")
        return [(extents[i], data[memory][i] * width, data[ub][i] * width) for i in range(-rank, 0)]

    def moves(extent: int) -> tuple[_Move, _Move]:
        loads = tile_axes(extent, "nddmaSize", "srcUbDim", "nddmaStride", "contiguousUbSrcStride")
        stores = tile_axes(extent, "ubDstSize", "dstUbDim", "ubDstStride", "contiguousUbDstStride")
        if simt and not data["enableDstInt64"]:
            span = sum((size - 1) * stride for size, stride, _ in stores) // width
            _require(span < 1 << 32, "a tile's dst offsets wrap at 2**32, because enableDstInt64 is 0")
        by_rows = data["enableMovAlign"] and rank != MAX_AXES
        return (
            _row_load(loads, width)
            if by_rows
            else _calls("nddma", loads[:-_NDDMA_AXES], loads[-_NDDMA_AXES:]),
            _calls("simt", [], stores) if simt else _row_store(stores, width),
        )

    strides = {"src": data["blockSrcStride"][:depth], "dst": data["blockDstStride"][:depth]}
    nests = _nests(data, width, grid, strides, data["ubDimSize"] - (grid[-1] - 1) * factor, moves)
    full, rest = divmod(tiles, share)
    core_tasks = ((share,) * min(full, block_dim) + (rest,) + (0,) * block_dim)[:block_dim]
    buffer = round_up(data["bufferSize"])
    ub_bytes = BUFFER_SETS * buffer + SIMT_PARAMETER_BYTES * (simt and rank >= 5)
    return Program((Phase(tuple(nests), core_tasks),), {"tile": buffer}, ub_bytes, BUFFER_SETS)


def _calls(engine: Engine, calls: _Axes, box: _Axes) -> _Move:
    calls = [axis for axis in calls if axis[0] > 1]
    return engine, [*calls, *[axis for axis in box[:-1] if axis[0] > 1], box[-1]], len(calls)


def _row_load(axes: _Axes, width: int) -> _Move:
    *outer, (burst, _, _) = axes
    rows = []
    for count, src_pitch, ub_stride in outer[-1:]:
        gap = ub_stride - burst * width
        rows.append(
            (count, src_pitch, round_up(burst * width) + gap // UB_BLOCK * UB_BLOCK if gap else ub_stride)
        )
    # The kernel repeats the call for further axes without moving on in src.
    return _calls("dma", [(size, 0, ub) for size, _, ub in outer[:-1]], [*rows, (burst, width, width)])


def _row_store(axes: _Axes, width: int) -> _Move:
    *outer, (burst, _, _) = axes
    rows = [(count, dst_pitch, round_up(burst * width)) for count, dst_pitch, _ in outer[-1:]]
    return _calls("dma", outer[:-1], [*rows, (burst, width, width)])

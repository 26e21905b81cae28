"""From knobs to a tiling of the vendor's ViewCopy kernel. Knobs left open follow the vendor's rule."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, StrictBool

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal, dense_strides, round_up
from tilewright.tiling.builtin.view_copy import rewrites
from tilewright.tiling.builtin.view_copy.cann_layout import lay_out, load_mode, right_aligned
from tilewright.tiling.builtin.view_copy.cann_structs import (
    BUFFER_SETS,
    GENERAL,
    KEY_OF,
    MAX_AXES,
    MAX_PURE_AXES,
    PURE,
    SIMT_PARAMETER_BYTES,
    Template,
)
from tilewright.tiling.builtin.view_copy.request import Axis, Copy, ViewCopy
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Knobs, Patch, Plan
from tilewright.tiling.socs import MAX_BURSTS, MIN_SIMT_CACHE_BYTES, Platform
from tilewright.tiling.values import MAX_RANK, Positive, whole

WORKSPACE_BYTES = 32
SIMT_CACHE_BYTES = 131072  # what the vendor leaves to the data cache
_OURS_ONLY = ("float64", "complex64")
_USE_OURS = 'ask for "kernel": "tilewright"'

AxisIndex = Annotated[int, *whole(0, MAX_RANK - 1)]


class ViewCopyKnobs(Knobs):
    """The rewrites apply in this order, to the request's axes less those of size 1."""

    merge: StrictBool | None = Field(None, description="Sort the axes by dst stride and fuse contiguous ones")
    widen: Positive | None = Field(None, description="Treat 2, 4 or 8 neighbouring elements as one")
    factor: tuple[tuple[AxisIndex, Positive], ...] | None = Field(
        None, max_length=MAX_AXES, description="Pairs of an axis and the inner size to cut from it"
    )
    order: tuple[AxisIndex, ...] | None = Field(None, max_length=MAX_RANK, description="A permutation")
    narrow: StrictBool | None = Field(None, description="Treat each element as a pair of halves")
    template: Template | None = None
    split_axis: AxisIndex | None = Field(None, description="A tile has part of this axis and all later ones")
    ub_factor: Positive | None = Field(None, description="A tile's extent along the split axis")
    cores: Positive | None = Field(None, description="The most cores to deal the tiles to")
    load: Literal["nddma", "rows"] | None = None
    rank: Positive | None = Field(None, description="The kernel's rank: 1 to 5, or 8")
    buffer_bytes: Positive | None = Field(None, description="Each of the two UB buffers")
    wide_offsets: StrictBool | None = Field(None, description="64-bit dst offsets within a SIMT tile")


class _Split(NamedTuple):
    axis: int
    factor: int
    grid: list[int]  # tiles along each axis up to the split one
    core_tasks: tuple[int, ...]
    budget: int | None  # the UB that the vendor's search ended with, if it chose the split


def rewrite(request: ViewCopy, knobs: ViewCopyKnobs) -> Copy:
    copy = request.as_copy
    if knobs.merge:
        copy = rewrites.merge(copy)
    if knobs.widen not in (None, 1):
        if knobs.widen not in (2, 4, 8):
            raise Refused(f"knobs.widen is {knobs.widen}: it must be 1, 2, 4 or 8")
        copy = rewrites.widen(copy, knobs.widen)
    for axis, inner in knobs.factor or ():
        copy = rewrites.factor(copy, axis, inner)
    return copy if knobs.order is None else rewrites.reorder(copy, knobs.order)


def plan(request: ViewCopy, platform: Platform, knobs: ViewCopyKnobs) -> Plan:
    if request.dtype in _OURS_ONLY:
        raise Refused(f"unsupported dtype {request.dtype!r} for the vendor's view_copy: {_USE_OURS}")
    if any(axis.src < 0 for axis in request.as_copy.axes):
        raise Refused(f"negative stride: the vendor's view_copy reads only forwards, so {_USE_OURS}")
    try:
        return _plan(request, platform, knobs)
    except Refused:
        # The vendor halves UB and the kernel rounds each half up to a block, which overruns an odd cap.
        odd_bytes = platform.ub_bytes % (BUFFER_SETS * UB_BLOCK)
        if knobs.ub_factor or not odd_bytes:
            raise
        return _plan(request, platform._replace(ub_bytes=platform.ub_bytes - odd_bytes), knobs)._replace(
            repaired=True
        )


def _plan(request: ViewCopy, platform: Platform, knobs: ViewCopyKnobs) -> Plan:
    copy = rewrite(request, knobs)
    template = knobs.template or _vendor_template(copy)
    narrow = knobs.narrow
    if narrow is None:
        narrow = template != "pure" and copy.width == 8 and len(copy.axes) < MAX_AXES
    if narrow:
        copy = rewrites.narrow(copy)
    chosen = {**knobs.__dict__, "template": template, "narrow": narrow}
    if template == "pure":
        return _plan_pure(copy, platform, knobs, chosen)
    if knobs.wide_offsets is None:
        chosen["wide_offsets"] = request.resolved[2] >= 1 << 31
    return _plan_general(copy, platform, knobs, chosen)


def patches(request: ViewCopy, plan: Plan) -> Iterator[Patch]:
    knobs = plan.knobs.model_dump()
    for side in ("src", "dst"):
        yield Patch(f"{side}_offset", f"{side}StorageOffset", 0, knobs["widen"] or 1, 1 + knobs["narrow"])


def dst_runs(copy: Copy) -> list[Axis]:
    """The axes as the pure template sees them: fused wherever dst alone is contiguous."""
    runs = [copy.axes[0]]
    for axis in copy.axes[1:]:
        if runs[-1].dst == axis.size * axis.dst:
            runs[-1] = Axis(runs[-1].size * axis.size, axis.src, axis.dst)
        else:
            runs.append(axis)
    return runs


def fits_pure(copy: Copy, runs: Sequence[Axis]) -> bool:
    if runs[-1].dst != 1 or len(runs) > MAX_PURE_AXES:
        return False
    dense = 1
    for size, src, _ in reversed(copy.axes):
        if src != dense and size > 1:
            return False
        dense *= size
    return True


def _vendor_template(copy: Copy) -> Template:
    runs = dst_runs(copy)
    run_bytes = runs[-1].size * copy.width if runs[-1].dst == 1 else 0
    if run_bytes > 64 and fits_pure(copy, runs):
        return "pure"
    return "simt" if run_bytes < 64 else "row"


def _vendor_split(sizes: Sequence[int], width: int, budget: int, cores: int) -> tuple[int, int, int]:
    """The largest tile that fits, halved until more than half of the cores have one."""
    padded = [*sizes[:-1], round_up(sizes[-1], UB_BLOCK // width)]
    while True:
        capacity = budget // BUFFER_SETS // width
        if capacity * width < UB_BLOCK:
            raise Refused(
                f"ub_bytes leaves {max(budget, 0)} bytes for two buffers, which is too few; "
                f"the simt template first gives {SIMT_CACHE_BYTES} to its cache"
            )
        inner = 1
        for axis in range(len(sizes) - 1, -1, -1):
            factor = capacity // inner
            if padded[axis] >= factor:
                loaded = factor * inner
                break
            inner *= padded[axis]
        else:
            axis, factor, loaded = 0, sizes[0], inner
        tiles = prod(sizes[:axis]) * ceil_div(sizes[axis], factor)
        if tiles > cores // 2 or loaded <= 1024 // width:
            return axis, factor, budget
        budget //= 2


def _split(sizes: Sequence[int], width: int, budget: int, platform: Platform, knobs: ViewCopyKnobs) -> _Split:
    axis, factor, budget_left = knobs.split_axis, knobs.ub_factor, None
    if axis is not None and axis >= len(sizes):
        raise Refused(
            f"knobs.split_axis is {axis}: it must be from 0 to {len(sizes) - 1}, "
            f"since this template sees the sizes {list(sizes)}"
        )
    if axis is None or factor is None:
        vendor_axis, vendor_factor, vendor_budget = _vendor_split(sizes, width, budget, platform.cores)
        if factor is None and axis in (None, vendor_axis):
            factor, budget_left = vendor_factor, vendor_budget
        axis = vendor_axis if axis is None else axis
        if factor is None:
            factor = largest_factor(sizes, axis, width, budget)
    cores = knobs.cores or platform.cores
    if cores > platform.cores:
        raise Refused(f"knobs.cores is {cores}: it must be from 1 to {platform.cores}")
    grid = [*sizes[:axis], ceil_div(sizes[axis], factor)]
    return _Split(axis, factor, grid, deal(prod(grid), cores), budget_left)


def largest_factor(sizes: Sequence[int], axis: int, width: int, budget: int) -> int:
    """The most of an axis that surely fits, however its rows are padded; at least 1."""
    inner = prod(sizes[axis + 1 : -1]) * round_up(sizes[-1] * width) if axis + 1 < len(sizes) else width
    return max(1, min(sizes[axis], budget // BUFFER_SETS // UB_BLOCK * UB_BLOCK // inner))


def _plan_pure(copy: Copy, platform: Platform, knobs: ViewCopyKnobs, chosen: dict[str, Any]) -> Plan:
    runs = dst_runs(copy)
    if not fits_pure(copy, runs):
        raise Refused(
            "knobs.template is 'pure', which needs a dense src, and a dst with an innermost stride of 1 "
            f"and at most {MAX_PURE_AXES} axes once contiguous ones are fused: "
            "here it must be 'row' or 'simt'"
        )
    for name in ("load", "rank", "buffer_bytes", "wide_offsets"):
        if chosen[name] is not None:
            raise Refused(
                f"knobs.{name} is {chosen[name]!r}, but the pure template has no such knob: leave it out"
            )
    sizes = [run.size for run in runs]
    split = _split(sizes, copy.width, platform.ub_bytes, platform, knobs)
    tile = [split.factor, *sizes[split.axis + 1 :]]
    if len(tile) > 1 and tile[-2] > MAX_BURSTS:
        raise Refused(
            f"the tile {tile} stores {tile[-2]} bursts in one call: the limit is {MAX_BURSTS}; "
            "lower knobs.ub_factor, or raise knobs.split_axis"
        )
    buffer = prod(tile[:-2]) * round_up(prod(tile[-2:]) * copy.width)
    _require_room(BUFFER_SETS * buffer, platform.ub_bytes, tile)
    data = PURE.pack(
        {
            "ubDim": split.axis,
            "blockFactor": split.core_tasks[0],
            "tailBlockFactor": split.core_tasks[-1],
            "ubFactor": split.factor,
            "tailUbFactor": sizes[split.axis] - (split.grid[-1] - 1) * split.factor,
            "uo": split.grid[-1],
            "dstStorageOffset": copy.dst_offset,
            "srcStorageOffset": copy.src_offset,
            "pureDstSize": sizes,
            "pureDstStride": [run.dst for run in runs],
        }
    )
    tiling = Tiling(KEY_OF["pure", 0, copy.width], len(split.core_tasks), data, WORKSPACE_BYTES)
    return Plan(tiling, _settled(chosen, split), PURE, split.core_tasks, {"ping": buffer, "pong": buffer})


def _plan_general(copy: Copy, platform: Platform, knobs: ViewCopyKnobs, chosen: dict[str, Any]) -> Plan:
    width, axes, simt = copy.width, copy.axes, chosen["template"] == "simt"
    if len(axes) > MAX_AXES:
        raise Refused(
            f"more than 8 axes: the view has {len(axes)} sizes other than 1; "
            'try "knobs": {"merge": true}, which fuses contiguous ones'
        )
    budget = platform.ub_bytes - SIMT_CACHE_BYTES if simt else platform.ub_bytes
    sizes, src_strides, dst_strides = zip(*axes, strict=True)
    split = _split(sizes, width, budget, platform, knobs)
    at, factor = split.axis, split.factor
    tile = (factor, *sizes[at + 1 :])
    loads, stores, tile_bytes, repaired = lay_out(tile, src_strides[at:], dst_strides[at:], width)

    if not simt and stores[-1].memory != 1 and stores[-1].size != 1:
        raise Refused(
            f"knobs.template is 'row', which needs an innermost dst stride of 1, "
            f"not {stores[-1].memory}: here it must be 'simt'"
        )
    if simt and not chosen["wide_offsets"] and sum((run.size - 1) * run.memory for run in stores) >= 1 << 32:
        raise Refused(
            "knobs.wide_offsets is false, but a tile spans 2**32 elements of dst or more: it must be true"
        )
    load = chosen["load"] = load_mode(knobs.load, loads, stores, width)
    rank = chosen["rank"] = knobs.rank or (len(axes) if len(axes) <= 5 else MAX_AXES)
    key = KEY_OF.get((chosen["template"], rank, width))
    if key is None or rank < len(loads) or rank < len(stores):
        raise Refused(
            f"knobs.rank is {rank}: it must be 1 to 5 or 8, and at least {max(len(loads), len(stores))}"
        )

    buffer_bytes = knobs.buffer_bytes or (
        split.budget // BUFFER_SETS if split.budget else round_up(tile_bytes)
    )
    chosen["buffer_bytes"] = buffer_bytes
    buffer = round_up(buffer_bytes)
    if buffer < tile_bytes:
        raise Refused(
            f"knobs.buffer_bytes is {buffer_bytes}, but the tile {list(tile)} takes {tile_bytes}: "
            "it must be at least that"
        )
    ub = {"ping": buffer, "pong": buffer}
    if simt and rank >= 5:
        ub["simt_parameters"] = SIMT_PARAMETER_BYTES
    used = sum(ub.values())
    _require_room(used, platform.ub_bytes - MIN_SIMT_CACHE_BYTES * simt, tile)

    load_sizes, load_strides, load_ub = right_aligned(loads)
    store_sizes, store_strides, store_ub = right_aligned(stores)
    data = GENERAL.pack(
        {
            "srcUbDim": MAX_AXES - len(loads),
            "dstUbDim": MAX_AXES - len(stores),
            "nddmaSizeLen": MAX_AXES,
            "ubDstSizeLen": MAX_AXES,
            "enableMovAlign": load == "rows",
            "enableDstInt64": chosen["wide_offsets"],
            "bufferSize": buffer_bytes,
            "dstStorageOffset": copy.dst_offset,
            "srcStorageOffset": copy.src_offset,
            "ubFactor": factor,
            "blockFactor": split.core_tasks[0],
            "fusedBlockDims": prod(split.grid),
            "blockFusedDimsNumber": at + 1,
            "ubDimSize": sizes[at],
            "uo": split.grid[-1],
            "blockStride": dense_strides(split.grid),
            "blockSrcStride": (*src_strides[:at], factor * src_strides[at], *src_strides[at:]),
            "nddmaSize": load_sizes,
            "nddmaStride": load_strides,
            "blockDstStride": (*dst_strides[:at], factor * dst_strides[at], *dst_strides[at:]),
            "ubDstSize": store_sizes,
            "ubDstStride": store_strides,
            "contiguousUbDstStride": store_ub,
            "contiguousUbSrcStride": load_ub,
        }
    )
    local_memory = max(budget + SIMT_PARAMETER_BYTES, used) if simt else None
    tiling = Tiling(key, len(split.core_tasks), data, WORKSPACE_BYTES, local_memory)
    return Plan(tiling, _settled(chosen, split), GENERAL, split.core_tasks, ub, repaired)


def _require_room(used: int, room: int, tile: Sequence[int]) -> None:
    if used > room:
        raise Refused(
            f"the tile {list(tile)} needs {used} bytes of UB, but this template has {room}: "
            "lower knobs.ub_factor or knobs.buffer_bytes, or raise knobs.split_axis"
        )


def _settled(chosen: dict[str, Any], split: _Split) -> ViewCopyKnobs:
    chosen.update(split_axis=split.axis, ub_factor=split.factor, cores=len(split.core_tasks))
    return ViewCopyKnobs.model_validate(chosen)

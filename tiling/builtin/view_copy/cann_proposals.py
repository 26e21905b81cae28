"""Knobs worth trying on the vendor's ViewCopy kernel: at most a few hundred, whatever the shape."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import gcd, prod
from typing import Any

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, round_up
from tilewright.tiling.builtin.view_copy.cann import (
    SIMT_CACHE_BYTES,
    ViewCopyKnobs,
    dst_runs,
    fits_pure,
    largest_factor,
    rewrite,
)
from tilewright.tiling.builtin.view_copy.cann_structs import BUFFER_SETS, Template
from tilewright.tiling.builtin.view_copy.request import Copy, ViewCopy
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import Platform

_ALIGNED_BYTES = 512
_MID_TILE_BYTES = (8192, 32768)
_LEAST_BYTES_A_CORE = 256
_MOST_BYTES_ON_FEW_CORES = 1 << 20  # a core's share, above which more cores always pay


def proposals(request: ViewCopy, platform: Platform) -> Iterator[ViewCopyKnobs]:
    copy = request.as_copy
    core_counts = _core_counts(prod(axis.size for axis in copy.axes) * copy.width, platform.cores)
    for cores in core_counts:
        yield ViewCopyKnobs(cores=cores)
    for description, copy in _descriptions(request).items():
        base = description.model_dump()
        for template in _templates(copy):
            sizes = [axis.size for axis in (dst_runs(copy) if template == "pure" else copy.axes)]
            budget = platform.ub_bytes - SIMT_CACHE_BYTES * (template == "simt")
            if budget < BUFFER_SETS * UB_BLOCK:
                continue
            for cores in core_counts:
                for axis, factor in _splits(sizes, copy.width, budget, cores):
                    split = {"template": template, "split_axis": axis, "ub_factor": factor, "cores": cores}
                    for load in _loads(copy, template, axis, factor):
                        yield ViewCopyKnobs.model_validate(base | split | load)


def _core_counts(nbytes: int, most: int) -> list[int]:
    """Every core costs launch time, so small copies also try few."""
    counts = {min(most, max(1, nbytes // _LEAST_BYTES_A_CORE)), most * 2 // 3, 32, 16, 8, 4, 2, 1}
    useful = sorted(
        (
            cores
            for cores in counts
            if 1 <= cores <= most and (cores == 1 or nbytes // cores >= _LEAST_BYTES_A_CORE)
        ),
        reverse=True,
    )
    return useful[:3] + [cores for cores in useful[3:] if nbytes // cores <= _MOST_BYTES_ON_FEW_CORES]


def _descriptions(request: ViewCopy) -> dict[ViewCopyKnobs, Copy]:
    """The copy in dst's order, in src's order, widened, and cut into blocks if it transposes."""
    merged: dict[str, Any] = {"merge": True, "narrow": False}
    copy = rewrite(request, ViewCopyKnobs(**merged))
    axes = range(len(copy.axes))
    *outer, last = axes
    # Broadcast axes go outermost, so that the innermost ones read real runs.
    by_src = sorted(axes, key=lambda axis: (copy.axes[axis].src > 0, -copy.axes[axis].src))
    options: list[dict[str, Any]] = [{}]
    if by_src[-1] == last:
        options.append({"order": by_src})
        if copy.axes[last].size * copy.width < 128:
            options += [{"widen": times} for times in (8, 4, 2)]
    else:
        across = by_src[-1]
        rest = [axis for axis in outer if axis != across]
        options += [{"order": [*rest, across, last]}, {"order": [*rest, last, across]}]
        # A tile takes all of its later axes, so only a factor can bound both sides of a block.
        for inner in _block_sizes(copy.axes[last].size, copy.width):
            options.append({"factor": [(last, inner)], "order": [*rest, last, across, last + 1]})
    found: dict[Copy, ViewCopyKnobs] = {}
    for option in options:
        with suppress(Refused):
            knobs = ViewCopyKnobs(**merged, **option)
            if "widen" not in option or not any(other.widen for other in found.values()):
                found.setdefault(rewrite(request, knobs), knobs)
    return {knobs: copy for copy, knobs in found.items()}


def _block_sizes(size: int, width: int) -> set[int]:
    """Proper divisors that give rows of up to 256 and 1024 bytes. Huge primes cost no more to try."""
    blocks = set()
    for row_bytes in (256, 1024):
        longest = min(row_bytes // width, size - 1)
        blocks.add(next((inner for inner in range(longest, longest // 4, -1) if size % inner == 0), 1))
    return blocks - {1}


def _templates(copy: Copy) -> Iterator[Template]:
    runs = dst_runs(copy)
    contiguous = runs[-1].dst == 1
    if fits_pure(copy, runs):
        yield "pure"
    elif contiguous:
        yield "row"
    if not contiguous or runs[-1].size * copy.width < 128:
        yield "simt"


def _splits(sizes: Sequence[int], width: int, budget: int, cores: int) -> set[tuple[int, int]]:
    """Tiles of a core's whole share and of mid sizes, cut evenly and on aligned boundaries."""
    share = ceil_div(prod(sizes), cores) * width
    splits = set()
    for tile_bytes in (min(share, budget // 2), *(mid for mid in _MID_TILE_BYTES if mid < share <= 64 * mid)):
        axis, inner = len(sizes) - 1, width
        while axis > 0 and inner * sizes[axis] <= tile_bytes:
            axis, inner = axis - 1, inner * sizes[axis]
        most = largest_factor(sizes, axis, width, budget)
        outer = prod(sizes[:axis])
        pieces = ceil_div(sizes[axis], min(most, ceil_div(tile_bytes, inner)))
        # As many pieces as fit the same number of rounds over the cores, or one round fewer.
        rounds = ceil_div(outer * pieces, cores)
        for count in {
            rounds * cores // outer,
            max(1, (rounds - 1) * cores // outer) if rounds <= 2 else pieces,
        }:
            even = ceil_div(sizes[axis], count)
            aligned = round_up(even, _ALIGNED_BYTES // gcd(inner, _ALIGNED_BYTES))
            splits |= {(axis, factor) for factor in (even, aligned) if factor <= min(most, 2 * even)}
        if share > budget:
            unit = _ALIGNED_BYTES // gcd(inner, _ALIGNED_BYTES)
            splits.add((axis, min(most, max(1, tile_bytes // inner)) // unit * unit or most))
    return splits


def _loads(copy: Copy, template: Template, axis: int, factor: int) -> list[dict[str, str]]:
    """Both load modes where the tile is a set of src rows; otherwise the only one."""
    tile_rank = len(copy.axes) - axis - (factor == 1)
    if template != "pure" and copy.axes[-1].src == 1 and tile_rank <= 2:
        return [{"load": "rows"}, {"load": "nddma"}]
    return [{}]

"""How a tile of the vendor's ViewCopy kernel lies in UB, and the axes that load and store it."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from tilewright.tiling.arithmetic import UB_BLOCK, round_up
from tilewright.tiling.builtin.view_copy.cann_structs import MAX_AXES
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import MAX_BURSTS


class Run(NamedTuple):
    """An axis of a tile as a transfer sees it."""

    size: int
    memory: int
    ub: int


def lay_out(
    tile: Sequence[int], src: Sequence[int], dst: Sequence[int], width: int
) -> tuple[list[Run], list[Run], int, bool]:
    """A tile's load axes, store axes and bytes in UB, and whether the vendor would load it wrongly."""
    loads, stores = [Run(tile[-1], src[-1], 1)], [Run(tile[-1], dst[-1], 1)]
    may_pad = dst[-1] == 1  # each stored burst starts on a UB block
    ub, last_element, repaired = 1, tile[-1] - 1, False
    for axis in range(len(tile) - 2, -1, -1):
        size, inner = tile[axis], tile[axis + 1]
        store_joins = dst[axis] == inner * dst[axis + 1]
        ub = packed = inner * ub
        if may_pad and not store_joins:
            ub, may_pad = round_up(packed, UB_BLOCK // width), False
        last_element += (size - 1) * ub
        vendor_joins = src[axis] == inner * src[axis + 1] == ub
        # The vendor joins load axes across the padding too, and then stores what it never loaded.
        repaired |= vendor_joins and ub != packed and prod(tile[: axis + 1]) > 1
        _extend(loads, vendor_joins and ub == packed, size, src[axis], ub)
        _extend(stores, store_joins, size, dst[axis], ub)
    return _without_ones(loads), _without_ones(stores), (last_element + 1) * width, repaired


def _extend(runs: list[Run], joins: bool, size: int, memory: int, ub: int) -> None:
    if joins:
        runs[0] = Run(runs[0].size * size, runs[0].memory, runs[0].ub)
    else:
        runs.insert(0, Run(size, memory, ub))


def _without_ones(runs: list[Run]) -> list[Run]:
    # Only the split axis can have an extent of 1.
    return runs[1:] if len(runs) > 1 and runs[0].size == 1 else runs


def right_aligned(runs: list[Run]) -> Iterator[tuple[int, ...]]:
    return zip(*[(1, 0, 0)] * (MAX_AXES - len(runs)), *runs, strict=True)


def load_mode(wanted: str | None, loads: list[Run], stores: list[Run], width: int) -> str:
    rows_fit = len(loads) <= 2 and loads[-1].memory == 1 and (len(loads) == 1 or loads[0].size <= MAX_BURSTS)
    if wanted == "rows" and not rows_fit:
        raise Refused(
            f"knobs.load is 'rows', which needs a tile of at most {MAX_BURSTS} contiguous rows of src "
            "that lie a constant stride apart: here it must be 'nddma'"
        )
    rows_pay = loads[-1].size * width >= 128 and (len(loads) == 1 or stores[0].ub * width % UB_BLOCK == 0)
    return wanted or ("rows" if rows_fit and rows_pay else "nddma")

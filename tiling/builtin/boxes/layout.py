"""Where a tile lies in UB, and the bursts that move it."""

from collections.abc import Sequence
from typing import NamedTuple

from tilewright.tiling.arithmetic import UB_BLOCK, round_up
from tilewright.tiling.builtin.boxes.box import Box
from tilewright.tiling.builtin.boxes.struct import BURSTS, CALLS, WITHIN, Way, transposed_block

_PITCH_LIMIT = 1 << 32  # of the DMA on 2201
_LONG_BURST_BYTES = 512


class Side(NamedTuple):
    """A tile as it is loaded, or as it is stored."""

    strides: list[int]  # in UB
    roles: list[int]
    nbytes: int


def lay_out(path: Way, box: Box, tile: Sequence[int]) -> tuple[Side, Side]:
    """The loaded and the stored side. An axis that src broadcasts is loaded once."""
    unit, (sizes, src, dst, _, _) = box.unit, zip(*box.axes, strict=True)
    by_dst = [axis for axis in range(len(tile) - 1, -1, -1) if tile[axis] > 1]
    if path == "rows":
        loaded, stored = _rows([axis for axis in by_dst if src[axis]], tile, src, dst, unit)
    elif path in ("join", "fill"):
        loaded = stored = _side(by_dst, _joined(by_dst, tile, dst, unit), tile, dst, unit)
    elif path == "ends":
        order = [axis for axis in by_dst if src[axis]]
        stored = _side(order, 1, tile, dst, unit)
        loaded = stored._replace(roles=_roles(order, 1, [*tile[:-1], sizes[-1]], src, unit))
    elif path == "gather":
        kept, src = list(map(min, tile, sizes)), tuple(map(abs, src))
        by_src = sorted([axis for axis in by_dst if src[axis]], key=src.__getitem__)
        # Loading across a short gap takes no more UB than ending the burst there.
        loaded = _side(by_src, _joined(by_src, kept, src, unit, UB_BLOCK), kept, src, unit)
        stored = _side(by_dst, _joined(by_dst, tile, dst, unit), tile, dst, unit)
    else:
        loaded, stored = _transposed(by_dst, tile, src, dst, unit)
    for axis in by_dst:
        if not src[axis]:
            loaded.roles[axis] = WITHIN
    return loaded, stored


def across_axis(box: Box) -> int | None:
    """The axis that a transpose exchanges with the last one, if the box has one."""
    *outer, last = box.axes
    if last.dst == box.unit < abs(last.src) and not any(axis.padded for axis in box.axes):
        return next((at for at, axis in enumerate(outer) if axis.src == box.unit), None)
    return None


def _rows(
    order: list[int], tile: Sequence[int], src: Sequence[int], dst: Sequence[int], unit: int
) -> tuple[Side, Side]:
    """Both transfers share a buffer, in which each of src's runs starts on a block."""
    run = int(bool(order) and src[order[0]] == dst[order[0]] == unit)
    whole_blocks = run and not tile[order[0]] * unit % UB_BLOCK
    stored = _side(order, _joined(order, tile, dst, unit) if whole_blocks else run, tile, dst, unit)
    return Side(stored.strides, _roles(order, run, tile, src, unit), stored.nbytes), stored


def _transposed(
    by_dst: list[int], tile: Sequence[int], src: Sequence[int], dst: Sequence[int], unit: int
) -> tuple[Side, Side]:
    across, last = src.index(unit), len(tile) - 1
    padded = list(tile)
    padded[across], padded[last] = map(round_up, (tile[across], tile[last]), transposed_block(unit))
    axes = {*by_dst, across, last}

    def side(strides: Sequence[int], first: int) -> Side:
        others = [axis for axis in axes - {first} if strides[axis]]
        order = [first, *sorted(others, key=lambda axis: abs(strides[axis]))]
        joined, span = 1, tile[first] * unit
        # Long rows stay apart, so that their pitch can be an odd number of blocks.
        while span < _LONG_BURST_BYTES or joined > 1:
            inner = order[joined - 1]
            if joined == len(order) or tile[inner] != padded[inner] or strides[order[joined]] != span:
                break
            span *= tile[order[joined]]
            joined += 1
        ub, nbytes = _ub_strides(order, joined, padded, strides, unit, odd=joined == 1)
        return Side(ub, _roles(order, joined, tile, strides, unit), nbytes)

    return side(src, across), side(dst, last)


def _joined(order: list[int], tile: Sequence[int], strides: Sequence[int], unit: int, gap: int = 0) -> int:
    """How many of these axes one burst can span."""
    span = unit
    for count, axis in enumerate(order):
        if strides[axis] > span + gap:
            return count
        span += (tile[axis] - 1) * strides[axis]
    return len(order)


def _side(order: list[int], joined: int, tile: Sequence[int], strides: Sequence[int], unit: int) -> Side:
    ub, nbytes = _ub_strides(order, joined, tile, strides, unit)
    return Side(ub, _roles(order, joined, tile, strides, unit), nbytes)


def _ub_strides(
    order: list[int], joined: int, tile: Sequence[int], strides: Sequence[int], unit: int, odd: bool = False
) -> tuple[list[int], int]:
    """A burst lies as it does in memory. An odd pitch spreads a column over the banks of UB."""
    ub, reach = [0] * len(tile), unit
    for axis in order[:joined]:
        ub[axis] = strides[axis]
        reach += (tile[axis] - 1) * strides[axis]
    reach = round_up(reach) | UB_BLOCK * odd
    for axis in order[joined:]:
        ub[axis] = reach
        reach *= tile[axis]
    return ub, reach


def _roles(
    order: list[int], joined: int, tile: Sequence[int], strides: Sequence[int], unit: int
) -> list[int]:
    """The longest axis whose gaps the DMA can hold counts the bursts, which leaves the fewest calls."""
    roles, span = [CALLS] * len(tile), unit
    for axis in order[:joined]:
        roles[axis] = WITHIN
        span += (tile[axis] - 1) * strides[axis]
    if legal := [axis for axis in order[joined:] if span <= strides[axis] < _PITCH_LIMIT]:
        roles[max(legal, key=tile.__getitem__)] = BURSTS
    return roles

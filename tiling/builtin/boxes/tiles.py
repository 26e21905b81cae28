"""The extents of a tile: long runs in both tensors, aligned cuts, and even rounds over the cores."""

from math import gcd

from tilewright.tiling.arithmetic import ceil_div, round_up
from tilewright.tiling.builtin.boxes.box import Box, BoxAxis
from tilewright.tiling.builtin.boxes.struct import JOINED_ROWS, Way

_LINE_BYTES = 512
_SECTOR_BYTES = 128
_TILE_COST_BYTES = 1024  # a tile takes about as long as if it held this much more
_EXTRA_ROUNDS = 3


def smallest_tile(path: Way, box: Box) -> list[int]:
    outer, row = [1] * (len(box.axes) - 1), box.axes[-1].output
    return [JOINED_ROWS, row] if path == "join" else [*outer, row if path == "ends" else 1]


def _joined_tile(box: Box, tile_bytes: int, cores: int) -> list[int]:
    """Whole rows, in equal rounds."""
    rows, row = box.axes
    most = max(tile_bytes // rows.dst // JOINED_ROWS, 1) * JOINED_ROWS
    return [round_up(ceil_div(rows.size, round_up(ceil_div(rows.size, most), cores)), JOINED_ROWS), row.size]


def shape_tile(path: Way, box: Box, tile_bytes: int, store_bytes: int, cores: int) -> list[int]:
    """It grows along dst's order up to `store_bytes`, then along src's up to `tile_bytes`."""
    if path == "join":
        return _joined_tile(box, tile_bytes, cores)
    unit, axes = box.unit, box.axes
    wholes = [before + size + after for size, _, _, before, after in axes]
    by_dst = range(len(axes) - 1, -1, -1)
    by_src = sorted(by_dst, key=lambda at: abs(axes[at].src))
    tile, grown = smallest_tile(path, box), by_dst[0]
    held = tile[-1]
    for order, most_bytes in ((by_dst, min(store_bytes, tile_bytes)), (by_src, tile_bytes)):
        for at in order:
            others = held // tile[at]
            most = most_bytes // unit // others
            if most > tile[at] < wholes[at]:
                axis = axes[at]
                tile[at] = wholes[at] if most >= wholes[at] else _cut(axis, ceil_div(axis.size, most), most)
                held, grown = others * tile[at], at
            if tile[at] < wholes[at]:
                break
    if path != "ends" or grown < by_dst[0]:
        _fill_rounds(box, tile, grown, cores)
    return tile


def _cut(axis: BoxAxis, pieces: int, most: int) -> int:
    """The extent that cuts an axis into about this many even pieces, each as aligned as costs little."""
    size, src, dst, _, _ = axis
    even = ceil_div(size, pieces)
    grain = min(_LINE_BYTES // gcd(_LINE_BYTES, src, dst), 1 << (even >> 5).bit_length())
    # Where the cut ends a burst, it is worth much more to end it on a sector.
    if not _SECTOR_BYTES % (finest := min(abs(src) or dst, dst)):
        sector = _SECTOR_BYTES // finest
        grain = max(grain, sector if sector <= most else 1 << (most >> 2).bit_length())
    return min(round_up(even, grain), most // grain * grain, size)


def _fill_rounds(box: Box, tile: list[int], at: int, cores: int) -> None:
    """Shorten the tile along one axis if every core then has work, or the busiest has less."""
    size, longest = box.axes[at].size, tile[at]
    others, slice_bytes = 1, box.unit
    for other, (axis, extent) in enumerate(zip(box.axes, tile, strict=True)):
        if other != at:
            # Pads count only if they fill whole tiles.
            others *= ceil_div(axis.size, extent) + axis.before // extent + axis.after // extent
            slice_bytes *= extent
    pieces = ceil_div(size, longest)
    if not others * pieces % cores:
        return
    rounds, choices = ceil_div(others * pieces, cores), []
    for extra in range(_EXTRA_ROUNDS):
        extent = _cut(box.axes[at], max((rounds + extra) * cores // others, pieces + extra), longest)
        extent = longest if extent == size else extent
        tiles = others * ceil_div(size, extent)
        busiest = ceil_div(tiles, cores) * (extent * slice_bytes + _TILE_COST_BYTES)
        choices.append((max(cores - tiles, 0), busiest, extent))
    tile[at] = min(choices)[-1]

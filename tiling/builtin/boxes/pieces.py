"""From one box to pieces that the kernel can copy, each with a tile that fits UB."""

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

from tilewright.tiling.arithmetic import UB_BLOCK
from tilewright.tiling.builtin.boxes.box import Box, BoxAxis, Job, fused, in_vector_units, split
from tilewright.tiling.builtin.boxes.knobs import (
    default_path,
    default_store_bytes,
    default_tile_bytes,
    work_bytes,
)
from tilewright.tiling.builtin.boxes.layout import Side, lay_out
from tilewright.tiling.builtin.boxes.struct import (
    MAX_GATHER_SOURCE_BYTES,
    MAX_GATHER_UNITS,
    RowEnds,
    Way,
    ub_plan,
)
from tilewright.tiling.builtin.boxes.tiles import shape_tile, smallest_tile
from tilewright.tiling.builtin.elementwise import ub_capacity
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import MAX_BURSTS, Platform

_MAX_BUFFER_BYTES = MAX_BURSTS * UB_BLOCK  # so that no transfer has too many bursts
_PAD_TILES_IN_A_SHARE = 4  # so that the cores that get one more end no later than the others


class Tiled(NamedTuple):
    """How a box is copied."""

    path: Way
    tile: Sequence[int]
    loaded: Side
    stored: Side
    in_bytes: int
    out_bytes: int
    ub: dict[str, int]


class Piece(NamedTuple):
    """A box with no pads but those that its tiles get in UB."""

    box: Box
    tiled: Tiled


def count_tiles(box: Box, tiled: Tiled) -> int:
    tiles = 1
    for (size, _, _, before, after), extent in zip(box.axes, tiled.tile, strict=True):
        tiles *= -(-(before + size + after) // extent)
    return tiles


class Cutter:
    """Cuts the boxes of one launch, under its settled knobs. Equal boxes are tiled once."""

    def __init__(self, job: Job, platform: Platform, cores: int, buffers: int, most_bytes: int) -> None:
        self._job, self._mode, self._platform = job, job.mode, platform
        self._cores, self._buffers, self._most_bytes = cores, buffers, most_bytes
        self._known: dict[tuple[Way, int, tuple[BoxAxis, ...]], Tiled] = {}

    def cut(self, box: Box, path: Way, store_bytes: int | None) -> list[Piece]:
        """The box, in the units of its path, and then its pads. Without `store_bytes` it is itself a pad."""
        tiled_box = box
        if path != "gather" and any(axis.before or axis.after for axis in box.axes):
            *outer, row = box.axes
            bare = [BoxAxis(*axis[:3]) for axis in outer]
            tiled_box = box._replace(axes=(*bare, row if path == "ends" else BoxAxis(*row[:3])))
        key = path, box.unit, tiled_box.axes
        if (tiled := self._known.get(key)) is None:
            tiled = self._known[key] = self._fit(tiled_box, path, store_bytes)
        return self._with_pads(box, tiled)

    def _with_pads(self, box: Box, tiled: Tiled) -> list[Piece]:
        """An axis that is not whole in the tile, pads included, loses them to boxes of their own."""
        for at, (size, src, _, before, after) in enumerate(box.axes):
            if (before or after) and tiled.tile[at] < before + size + after:
                body, *pads = split(box, at, self._mode)
                pieces = self._with_pads(body, tiled)
                for pad in pads:
                    runs_alike = pad.source is not None and pad.axes[at].src == src
                    # Another table costs more than many small tiles do.
                    if runs_alike and (tiled.path == "gather" or self._has_few_small_tiles(pad, tiled)):
                        pieces += self._with_pads(pad, tiled)
                    else:
                        pieces += self._cut_apart(pad, tiled.path)
                return pieces
        return [Piece(box, tiled)]

    def _has_few_small_tiles(self, pad: Box, tiled: Tiled) -> bool:
        tiles = count_tiles(pad, tiled)
        small = pad.nbytes * self._cores * _PAD_TILES_IN_A_SHARE <= tiles * self._job.nbytes
        return small and tiles <= self._cores

    def _cut_apart(self, pad: Box, beside: Way) -> list[Piece]:
        """Whole rows that are a pad take the path of the rows beside them."""
        if pad.source is None:
            return self.cut(pad, "fill", None)
        pad = pad._replace(axes=fused(pad.unit, pad.axes))
        whole_rows = beside != "gather" and pad.axes[-1].padded
        path = beside if whole_rows else default_path(pad, self._mode, self._platform)
        return self.cut(pad if path == "rows" else in_vector_units(pad, self._mode), path, None)

    @cached_property
    def _work(self) -> int:
        return sum(map(work_bytes, self._job.boxes))

    def _fit(self, box: Box, path: Way, store_bytes: int | None) -> Tiled:
        unit, cores, most_bytes = box.unit, self._cores, self._most_bytes
        if self._known or (len(self._job.boxes) > 1 and path != "join"):
            # A small box is cut for only as many cores as it gives work to.
            shares = cores * work_bytes(box) / self._work * (1 if store_bytes else _PAD_TILES_IN_A_SHARE)
            cores = cores if 2 * shares > cores else round(shares) or 1
        if store_bytes is None:
            most_bytes = min(most_bytes, default_tile_bytes(path, unit, box.nbytes // cores))
            store_bytes = default_store_bytes(path, box, most_bytes)
        while True:
            tile = shape_tile(path, box, most_bytes, store_bytes, cores)
            loaded, stored = lay_out(path, box, tile)
            in_bytes, out_bytes, fullness = self._buffer_sizes(box, path, loaded, stored)
            ub = ub_plan(path, unit, self._buffers, in_bytes, out_bytes)
            fullness = max(sum(ub.values()) / ub_capacity(self._platform), fullness)
            if fullness <= 1:
                return Tiled(path, tile, loaded, stored, in_bytes, out_bytes, ub)
            held = prod(tile) * unit
            if tile == smallest_tile(path, box):
                raise Refused(
                    f"ub_bytes is {self._platform.ub_bytes}, but the smallest tile needs {sum(ub.values())} "
                    f"on the {path} path with {self._buffers} buffers"
                )
            most_bytes = min(int(held / fullness), held * 15 // 16)

    def _buffer_sizes(self, box: Box, path: Way, loaded: Side, stored: Side) -> tuple[int, int, float]:
        """A set's two buffers, and how near they come to the limits of the calls that use them."""
        in_bytes, out_bytes = loaded.nbytes, stored.nbytes
        if path in ("rows", "fill"):
            return in_bytes, 0, in_bytes / _MAX_BUFFER_BYTES
        if path == "transpose":
            return in_bytes, out_bytes, max(in_bytes, out_bytes) / _MAX_BUFFER_BYTES
        if path == "ends":
            pitch, head, tail = RowEnds.of(box.axes[-1], box.unit)
            out_bytes = in_bytes // pitch * (head + tail)
        in_bytes += UB_BLOCK * (self._mode == "constant")
        fullness = max(in_bytes / MAX_GATHER_SOURCE_BYTES, out_bytes / box.unit / MAX_GATHER_UNITS)
        return in_bytes, out_bytes, fullness

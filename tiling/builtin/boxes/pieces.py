"""From one box to pieces that the kernel can copy, each with a tile that fits UB."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from tilewright.tiling.arithmetic import UB_BLOCK
from tilewright.tiling.builtin.boxes.box import Box, BoxAxis, Mode, fused, in_vector_units, split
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


class Cutter:
    """Cuts the boxes of one launch, under its settled knobs. Equal boxes are tiled once."""

    def __init__(
        self,
        mode: Mode,
        platform: Platform,
        cores: int,
        buffers: int,
        most_bytes: int,
        share_of_work: float,
    ) -> None:
        self._mode, self._platform, self._capacity = mode, platform, ub_capacity(platform)
        self._cores, self._buffers = cores, buffers
        self._most_bytes, self._share_of_work = most_bytes, share_of_work
        self._known: dict[tuple[Way, int, tuple[BoxAxis, ...]], Tiled] = {}

    def cut(self, box: Box, path: Way, store_bytes: int | None, is_pad: bool = False) -> list[Piece]:
        """The box, then those of its pads that move apart. Without `store_bytes`, defaults shape it."""
        if path not in ("rows", "join", "fill"):
            box = in_vector_units(box, self._mode)
        pads: list[Piece] = []
        if path != "gather":
            for at in range(len(box.axes) - (path == "ends")):
                if box.axes[at].padded:
                    box, *apart = split(box, at, self._mode)
                    pads += [piece for pad in apart for piece in self.cut_by_default(pad, True, path)]
        key = path, box.unit, box.axes
        if key not in self._known:
            self._known[key] = self._fit(box, path, store_bytes, is_pad)
        tiled = self._known[key]
        return self._gathered(box, tiled) if path == "gather" else [Piece(box, tiled), *pads]

    def cut_by_default(self, box: Box, is_pad: bool = False, beside: Way | None = None) -> list[Piece]:
        """Whole rows that are a pad take the path of the rows beside them."""
        if box.source is None:
            return self.cut(box, "fill", None, is_pad)
        box = box._replace(axes=fused(box.unit, box.axes))
        path = beside if beside and box.axes[-1].padded else default_path(box, self._mode, self._platform)
        return self.cut(box, path, None, is_pad)

    def _gathered(self, box: Box, tiled: Tiled) -> list[Piece]:
        """An axis that tiles cut loses its pads. They keep the table if they run as the axis does."""
        for at, axis in enumerate(box.axes):
            if axis.padded and tiled.tile[at] < axis.output:
                return [
                    piece
                    for part in split(box, at, self._mode)
                    for piece in (
                        self._gathered(part, tiled)
                        if part.source is not None and part.axes[at].src == axis.src
                        else self.cut_by_default(part, True)
                    )
                ]
        return [Piece(box, tiled)]

    def _fit(self, box: Box, path: Way, store_bytes: int | None, is_pad: bool) -> Tiled:
        unit, cores, most_bytes = box.unit, self._cores, self._most_bytes
        # A small box is cut for only as many cores as it gives work to.
        shares = work_bytes(box) / self._share_of_work * (_PAD_TILES_IN_A_SHARE if is_pad else 1)
        cores = cores if 2 * shares > cores else round(shares) or 1
        if store_bytes is None:
            most_bytes = min(most_bytes, default_tile_bytes(path, unit, box.nbytes // cores))
            store_bytes = default_store_bytes(path, box, most_bytes)
        least = unit * prod(smallest_tile(path, box))
        while True:
            tile = shape_tile(path, box, most_bytes, store_bytes, cores)
            loaded, stored = lay_out(path, box, tile)
            in_bytes, out_bytes, fullness = self._buffer_sizes(box, path, loaded, stored)
            ub = ub_plan(path, unit, self._buffers, in_bytes, out_bytes)
            fullness = max(sum(ub.values()) / self._capacity, fullness)
            if fullness <= 1:
                return Tiled(path, tile, loaded, stored, in_bytes, out_bytes, ub)
            held = prod(tile) * unit
            if held == least:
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

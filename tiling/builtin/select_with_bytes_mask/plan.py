"""Masked fill. Each row of a tile starts on a block of UB."""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from pydantic import Field

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal, round_up
from tilewright.tiling.builtin import elementwise
from tilewright.tiling.builtin.grid import (
    MEMBERS,
    REGISTER_BYTES,
    SHORT_ROW_BYTES,
    Cutter,
    RowKnobs,
    axis_records,
)
from tilewright.tiling.builtin.select_with_bytes_mask.request import MaskedFill
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.records import Records
from tilewright.tiling.socs import Arch, Platform
from tilewright.tiling.structs import Member
from tilewright.tiling.values import Positive

_LEAST_TEMP, _LARGE_TILES_TEMP = 1024, 8704
_BLOCK_BITS = 8 * UB_BLOCK
# The vendor's `Select` takes 2 and 4 bytes. For each element of another width, this is the room to work in:
# a float16 or a flag on 2201, and a bit on 3510.
_WORK_BITS = {2201: {1: 16, 8: 32}, 3510: {1: 1, 8: 1}}

STRUCT = Records(
    "SelectTiling",
    Member("scalar_bits", "uint64_t"),
    *MEMBERS,
    Member("ub_pitch", "uint32_t"),
    Member("ub_mask_pitch", "uint32_t"),
    Member("temp_bytes", "uint32_t"),
    Member("shared_rows", "uint32_t"),
    Member("width", "uint8_t"),
    Member("mask_width", "uint8_t"),
    Member("fill_where_zero", "uint8_t"),
    Member("reuse_mask", "uint8_t"),
    arrays=[axis_records("SelectAxis", "mask")],
)


class SelectKnobs(RowKnobs):
    columns: Positive | None = Field(None, description="Elements in each row of a tile")
    temp_bytes: Positive | None = Field(None, description="The vendor call's temp buffer")


class UbTile(NamedTuple):
    """A tile as the vendor's `Select` sees it. Pitches count elements."""

    rows: int
    pitch: int
    mask_pitch: int
    width: int
    mask_width: int
    reuse_mask: bool

    @property
    def data_bytes(self) -> int:
        return self.rows * self.pitch * self.width

    @property
    def mask_bytes(self) -> int:
        return round_up(self.rows * self.mask_pitch * self.mask_width, REGISTER_BYTES)

    @property
    def mask_copy_bytes(self) -> int:
        """The part of the temp buffer that takes the mask without its surplus columns."""
        copies = self.mask_pitch != self.pitch and not self.reuse_mask
        return round_up(self.rows * self.pitch * self.mask_width) if copies else 0

    @property
    def temp_limits(self) -> tuple[int, int]:
        """As the vendor's `GetSelectMaxMinTmpSize` gives them."""
        whole = max(_LEAST_TEMP, 2 * round_up(self.rows * self.pitch) + 512)
        return min(whole, _LARGE_TILES_TEMP) + self.mask_copy_bytes, whole + self.mask_copy_bytes

    def work(self, arch: Arch) -> dict[str, int]:
        bits = _WORK_BITS[arch].get(self.width)
        return {"work": round_up(self.rows * self.pitch, _BLOCK_BITS) * bits // 8} if bits else {}

    def shared_rows(self, temp_bytes: int, arch: Arch) -> int:
        """Where all rows share a mask row: how many to turn into bits, which then repeat. 0 if none."""
        rows = _BLOCK_BITS // gcd(self.pitch, _BLOCK_BITS)
        fits = 2 * rows * self.pitch + round_up(self.rows * self.pitch // 8) <= temp_bytes
        plain = self.mask_width == 1 and self.width < 8 and self.pitch == self.mask_pitch
        return rows if arch == 2201 and plain and fits and 2 * rows <= self.rows else 0


def ub_pitches(rows: int, columns: int, stride: int, width: int, mask_width: int) -> tuple[int, int]:
    """Equal, unless short rows of x can then move as one burst, which pays for compacting the mask."""
    mask_pitch = round_up(columns, max(16, UB_BLOCK // min(width, mask_width)))
    row_bytes = columns * width
    one_burst = rows > 1 and stride == columns and row_bytes % UB_BLOCK == 0
    compacts = one_burst and row_bytes < SHORT_ROW_BYTES and width in (2, 4)
    return columns if compacts else mask_pitch, mask_pitch


def plan(request: MaskedFill, platform: Platform, knobs: SelectKnobs) -> Plan:
    arch, cutter = platform.soc.arch, _cutter(request, platform)
    _, width, mask_width, _ = cutter
    cores = cutter.cores(knobs)
    fitting = _fitting(request, cutter, elementwise.most_buffers(knobs))
    wanted = elementwise.default_tile(cutter.elements, width, cores, fitting)
    grid = cutter.grid(knobs, knobs.columns, wanted, fitting, "columns")
    core_tasks = deal(grid.tasks, cores)

    pitches = ub_pitches(grid.rows, grid.columns, grid.along.stride, width, mask_width)
    tile = UbTile(grid.rows, *pitches, width, mask_width, request.reuse_mask)
    ub = grid.ub | tile.work(arch)
    room = elementwise.ub_capacity(platform) - sum(ub.values()) - (knobs.temp_bytes or tile.temp_limits[0])
    buffers = elementwise.choose_buffers(knobs, core_tasks, room // (tile.data_bytes + tile.mask_bytes))
    ub = {"x": buffers * tile.data_bytes, "mask": buffers * tile.mask_bytes, **ub}
    ub["temp"] = _choose_temp(tile, platform, knobs.temp_bytes, sum(ub.values()))
    elementwise.require_fit(sum(ub.values()), platform)

    shared_rows = 0 if any(grid.along.steps) else tile.shared_rows(ub["temp"], arch)
    sizes = (tile.pitch, tile.mask_pitch, ub["temp"], shared_rows, width, mask_width)
    flags = (request.scalar_where == "mask_zero", request.reuse_mask)
    data = grid.pack(STRUCT, (request.bits,), core_tasks[0], buffers, *sizes, *flags)
    chosen = SelectKnobs(
        cores=len(core_tasks),
        buffers=buffers,
        row_axis=grid.row_axis,
        rows=grid.rows,
        columns=grid.columns,
        temp_bytes=ub["temp"],
    )
    return Plan(Tiling(0, len(core_tasks), data), chosen, STRUCT, core_tasks, ub)


def _cutter(request: MaskedFill, platform: Platform) -> Cutter:
    return Cutter(request.axes, WIDTH[request.dtype], WIDTH[request.mask_dtype], platform)


def _fitting(request: MaskedFill, cutter: Cutter, buffers: int) -> int:
    """How many elements, padding included, a tile can have beside the least temp buffer."""
    _, width, mask_width, platform = cutter
    work = ceil_div(_WORK_BITS[platform.soc.arch].get(width, 0), 8)
    each = buffers * (width + mask_width) + (0 if request.reuse_mask else mask_width) + work
    room = cutter.room - buffers * REGISTER_BYTES - work * _BLOCK_BITS
    most = max((room - _LARGE_TILES_TEMP) // each, (room - _LEAST_TEMP) // (each + 2))
    return max(most // UB_BLOCK, 1) * UB_BLOCK


def _choose_temp(tile: UbTile, platform: Platform, wanted: int | None, taken: int) -> int:
    least, most = tile.temp_limits
    if wanted is None:
        # Only 2201 uses the buffer: a larger one takes fewer passes over the tile.
        left = (elementwise.ub_capacity(platform) - taken) // UB_BLOCK * UB_BLOCK
        return max(least, min(most, left)) if platform.soc.arch == 2201 else least
    if wanted % UB_BLOCK or not least <= wanted <= most:
        raise Refused(
            f"knobs.temp_bytes is {wanted}: for this tile it must be a multiple of 32 from {least} to {most}"
        )
    return wanted


def proposals(request: MaskedFill, platform: Platform) -> Iterator[SelectKnobs]:
    """The temp buffer takes what UB is left, so the tile sizes also span its useful range."""
    cutter = _cutter(request, platform)
    for cores, buffers, tile in elementwise.ring_proposals(cutter.elements, cutter.width, platform):
        for _, row_axis, rows, columns in cutter.grids(tile, _fitting(request, cutter, buffers)):
            yield SelectKnobs(cores=cores, buffers=buffers, row_axis=row_axis, rows=rows, columns=columns)

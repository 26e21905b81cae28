"""Masked fill. A tile is some columns of some rows, and each row starts on a block of UB."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from pydantic import Field

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal, round_up
from tilewright.tiling.builtin import elementwise
from tilewright.tiling.builtin.select_with_bytes_mask.request import DTYPES, MAX_AXES, Axis, MaskedFill
from tilewright.tiling.dtypes import WIDTH, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.socs import MAX_BURSTS, Arch, Platform
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.values import Natural, Positive

DTYPES_BY_ARCH = {2201: tuple(name for name in DTYPES if WIDTH[name] < 8), 3510: DTYPES}
REGISTER_BYTES = 256
_LEAST_TEMP, _LARGE_TILES_TEMP = 1024, 8704
_SHORT_ROW_BYTES = 256  # a shorter burst takes about as long
_MAX_PITCH_2201 = 1 << 32
_SHARING_ROWS, _SHARING_ROW_BYTES = 8, 4096  # of a tile whose rows all use one row of the mask

STRUCT = Struct(
    "SelectTiling",
    Member("scalar_bits", "uint64_t"),
    Member("core_tasks", "uint64_t"),
    Member("columns", "uint64_t"),
    # The leading axes, in elements. A tile's rows lie along the last of the `rank` that are used.
    Member("sizes", "uint64_t", MAX_AXES),
    Member("strides", "uint64_t", MAX_AXES),
    Member("mask_strides", "uint64_t", MAX_AXES),
    Member("tile_rows", "uint32_t"),
    Member("tile_columns", "uint32_t"),
    Member("ub_pitch", "uint32_t"),
    Member("ub_mask_pitch", "uint32_t"),
    Member("temp_bytes", "uint32_t"),
    Member("rank", "uint32_t"),
    Member("buffers", "uint32_t"),
    Member("width", "uint8_t"),
    Member("mask_width", "uint8_t"),
    Member("fill_where_zero", "uint8_t"),
    Member("reuse_mask", "uint8_t"),
)


class SelectKnobs(elementwise.RingKnobs):
    row_axis: Natural | None = Field(
        None, description="The leading axis, after merging, that a tile's rows lie along"
    )
    rows: Positive | None = Field(None, description="Rows in a tile")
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


def ub_pitches(rows: int, columns: int, stride: int, width: int, mask_width: int) -> tuple[int, int]:
    """Equal, unless short rows of x can then move as one burst, which pays for compacting the mask."""
    mask_pitch = round_up(columns, max(16, UB_BLOCK // mask_width))
    row_bytes = columns * width
    one_burst = rows > 1 and stride == columns and row_bytes % UB_BLOCK == 0
    return columns if one_burst and row_bytes < _SHORT_ROW_BYTES and width < 8 else mask_pitch, mask_pitch


def plan(request: MaskedFill, platform: Platform, knobs: SelectKnobs) -> Plan:
    soc = platform.soc
    require_dtype(request.dtype, DTYPES_BY_ARCH[soc.arch], f"select_with_bytes_mask on {soc.name}")
    width, mask_width, elements = WIDTH[request.dtype], WIDTH[request.mask_dtype], prod(request.shape)
    *axes, row = request.axes
    effort = max(elements * width, elements // row.size * _SHORT_ROW_BYTES)
    cores = elementwise.choose_cores(knobs, effort, platform)
    fitting = _fitting(request, platform, elementwise.most_buffers(knobs))
    wanted = elementwise.default_tile(elements, width, cores, fitting)
    row_axis, rows, columns = _choose_tile(request, soc.arch, knobs, wanted, fitting)

    axes.append(along := axes.pop(row_axis))
    sizes, strides, mask_strides = zip(*axes, strict=True)
    core_tasks = deal(prod(sizes[:-1]) * ceil_div(along.size, rows) * ceil_div(row.size, columns), cores)
    pitches = ub_pitches(rows, columns, along.stride, width, mask_width)
    tile = UbTile(rows, *pitches, width, mask_width, request.reuse_mask)
    room = elementwise.ub_capacity(platform) - (knobs.temp_bytes or tile.temp_limits[0])
    buffers = elementwise.choose_buffers(knobs, core_tasks, room // (tile.data_bytes + tile.mask_bytes))
    ub = {"x": buffers * tile.data_bytes, "mask": buffers * tile.mask_bytes}
    ub["temp"] = _choose_temp(tile, platform, knobs.temp_bytes, sum(ub.values()))
    elementwise.require_fit(sum(ub.values()), platform)

    data = STRUCT.pack(
        {
            "scalar_bits": request.bits,
            "core_tasks": core_tasks[0],
            "columns": row.size,
            "sizes": sizes,
            "strides": strides,
            "mask_strides": mask_strides,
            "tile_rows": rows,
            "tile_columns": columns,
            "ub_pitch": tile.pitch,
            "ub_mask_pitch": tile.mask_pitch,
            "temp_bytes": ub["temp"],
            "rank": len(axes),
            "buffers": buffers,
            "width": width,
            "mask_width": mask_width,
            "fill_where_zero": request.scalar_where == "mask_zero",
            "reuse_mask": request.reuse_mask,
        }
    )
    chosen = SelectKnobs(
        cores=len(core_tasks),
        buffers=buffers,
        row_axis=row_axis,
        rows=rows,
        columns=columns,
        temp_bytes=ub["temp"],
    )
    return Plan(Tiling(0, len(core_tasks), data), chosen, STRUCT, core_tasks, ub)


def _fitting(request: MaskedFill, platform: Platform, buffers: int) -> int:
    """How many elements, padding included, a tile can have beside the least temp buffer."""
    mask_width = WIDTH[request.mask_dtype]
    each = buffers * (WIDTH[request.dtype] + mask_width) + (0 if request.reuse_mask else mask_width)
    room = elementwise.ub_capacity(platform) - buffers * REGISTER_BYTES
    most = max((room - _LARGE_TILES_TEMP) // each, (room - _LEAST_TEMP) // (each + 2))
    return max(most // UB_BLOCK, 1) * UB_BLOCK


def _choose_tile(
    request: MaskedFill, arch: Arch, knobs: SelectKnobs, wanted: int, fitting: int
) -> tuple[int, int, int]:
    """The row axis, rows and columns of a tile of about `wanted` elements."""
    *axes, row = request.axes
    width = WIDTH[request.dtype]
    row_axis = knobs.row_axis
    if row_axis is None:
        # The innermost axis keeps a tile contiguous, unless it is too short to make one worth a transfer.
        row_axis = len(axes) - 1 if 4 * axes[-1].size * row.size >= wanted else axes.index(max(axes))
    _require_at_most("row_axis", row_axis, len(axes) - 1)
    along = axes[row_axis]
    most_rows = _most_rows(request, along, arch)

    widest = wanted
    if knobs.rows:
        widest = min(widest, max(fitting // knobs.rows // UB_BLOCK, 1) * UB_BLOCK)
    elif along.mask_stride == 0:
        widest = min(widest, max(wanted // min(most_rows, _SHARING_ROWS), _SHARING_ROW_BYTES // width))
    columns = knobs.columns or min(elementwise.even_tile(row.size, widest, width), row.size)
    _require_at_most("columns", columns, row.size)

    tallest = max(min(most_rows, ceil_div(wanted, columns), fitting // round_up(columns)), 1)
    rows = knobs.rows or ceil_div(along.size, ceil_div(along.size, tallest))
    _require_at_most("rows", rows, most_rows)
    return row_axis, rows, columns


def _most_rows(request: MaskedFill, along: Axis, arch: Arch) -> int:
    pitch = max(along.stride * WIDTH[request.dtype], along.mask_stride * WIDTH[request.mask_dtype])
    return 1 if arch == 2201 and pitch >= _MAX_PITCH_2201 else min(along.size, MAX_BURSTS)


def _require_at_most(knob: str, value: int, most: int) -> None:
    if value > most:
        raise Refused(f"knobs.{knob} is {value}: here it can be at most {most}")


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
    *axes, row = request.axes
    for flat in elementwise.flat_proposals(prod(request.shape), WIDTH[request.dtype], platform):
        fitting = _fitting(request, platform, elementwise.most_buffers(flat))
        wanted = min(flat.tile or fitting, fitting)
        for row_axis in {len(axes) - 1, axes.index(max(axes))}:
            for columns in (None, row.size) if row.size <= wanted else (None,):
                given = SelectKnobs(row_axis=row_axis, columns=columns)
                _, rows, columns = _choose_tile(request, platform.soc.arch, given, wanted, fitting)
                yield SelectKnobs(
                    cores=flat.cores, buffers=flat.buffers, row_axis=row_axis, rows=rows, columns=columns
                )

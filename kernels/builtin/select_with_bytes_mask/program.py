"""The core program of select_with_bytes_mask's kernel."""

from collections.abc import Iterator, Mapping
from typing import Any

from tilewright.kernels.builtin.elementwise import Tile, move_rows, require_within, tile_phase, unpack
from tilewright.kernels.builtin.select_with_bytes_mask.reference import filled
from tilewright.kernels.program import Access, Instruction, Operand, Program, Step, Vector
from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, round_up
from tilewright.tiling.builtin.select_with_bytes_mask.plan import (
    DTYPES_BY_ARCH,
    REGISTER_BYTES,
    STRUCT,
    UbTile,
    ub_pitches,
)
from tilewright.tiling.builtin.select_with_bytes_mask.request import MAX_AXES
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import MAX_BURSTS, Arch, Soc

_MOST_IN_A_PASS = 32640  # elements, of the vendor's `Select` on 2201


def program(tiling: Tiling, soc: Soc) -> Program:
    fields = unpack(STRUCT, tiling)
    full = _ub_tile(fields, soc.arch)
    width, mask_width, rank = full.width, full.mask_width, fields["rank"]
    strides, mask_strides = ((*fields[name][:rank], 1) for name in ("strides", "mask_strides"))
    x = Operand(Access("x", 0, (full.pitch * width, width)), width)
    mask = Operand(Access("mask", 0, (full.mask_pitch * mask_width, mask_width)), mask_width)

    def steps(tile: Tile) -> Iterator[Step]:
        rows, columns = shape = tile.shape[-2:]
        mask_rows = rows if mask_strides[-2] else 1
        yield move_rows(False, rows, columns, tile.in_tensor("x", strides, width), x)
        yield move_rows(False, mask_rows, columns, tile.in_tensor("mask", mask_strides, mask_width), mask)
        if mask_rows < rows:
            first_row = Operand(Access("mask", 0, (0, mask_width)), mask_width)
            pairs = (rows - 1) * full.mask_pitch * mask_width // 2
            yield Vector(
                shape, (first_row,), mask, (Instruction("unary", pairs, 2, (rows - 1).bit_length()),)
            )
        yield Vector(
            shape,
            (x, mask),
            x,
            tuple(_instructions(full._replace(rows=rows), fields["temp_bytes"], soc.arch)),
            lambda x, mask: filled(x, mask, fields["scalar_bits"], bool(fields["fill_where_zero"])),
        )
        yield move_rows(True, rows, columns, tile.in_tensor("y", strides, width), x)

    sizes = (*fields["sizes"][:rank], fields["columns"])
    extents = (*[1] * (rank - 1), full.rows, fields["tile_columns"])
    phase = tile_phase(sizes, extents, fields["core_tasks"], tiling.block_dim, steps)
    ub = {"x": full.data_bytes, "mask": full.mask_bytes}
    return Program(
        (phase,), ub, fields["buffers"] * sum(ub.values()) + fields["temp_bytes"], fields["buffers"]
    )


def _ub_tile(fields: Mapping[str, Any], arch: Arch) -> UbTile:
    """Refuses whatever the vendor's `Select` would not take."""
    require_within(fields, rank=(1, MAX_AXES), tile_rows=(1, MAX_BURSTS))
    rows, width, mask_width = fields["tile_rows"], fields["width"], fields["mask_width"]
    if width not in map(WIDTH.get, DTYPES_BY_ARCH[arch]) or mask_width not in (1, 2, 4):
        raise Refused(
            f"width is {width} and mask_width {mask_width}: the kernel has no such pair on this SoC"
        )
    stride = fields["strides"][fields["rank"] - 1]
    pitches = ub_pitches(rows, fields["tile_columns"], stride, width, mask_width)
    if (fields["ub_pitch"], fields["ub_mask_pitch"]) != pitches:
        raise Refused(f"ub_pitch and ub_mask_pitch must be {pitches[0]} and {pitches[1]} for this tile")
    tile = UbTile(rows, *pitches, width, mask_width, bool(fields["reuse_mask"]))
    require_within(fields, temp_bytes=tile.temp_limits)
    if fields["temp_bytes"] % UB_BLOCK:
        raise Refused(f"temp_bytes is {fields['temp_bytes']}: it must be a multiple of {UB_BLOCK}")
    return tile


def _instructions(tile: UbTile, temp_bytes: int, arch: Arch) -> Iterator[Instruction]:
    elements, compacts = tile.rows * tile.pitch, tile.pitch != tile.mask_pitch
    if arch == 3510:
        if compacts:  # each row then starts a new register
            elements = tile.rows * round_up(tile.pitch, REGISTER_BYTES // tile.width)
        if tile.width == 8:
            yield Instruction("compare", elements, tile.mask_width)
        yield Instruction("binary", elements, tile.width)
        return
    if tile.mask_width == 4:
        yield Instruction("convert", tile.rows * tile.mask_pitch, 4)
    yield Instruction("move", REGISTER_BYTES // tile.width, tile.width)
    if compacts:
        yield Instruction("compact", tile.rows * round_up(tile.pitch * tile.mask_width, REGISTER_BYTES), 1)
    in_a_pass = (temp_bytes - tile.mask_copy_bytes - REGISTER_BYTES) // 64 * 32
    passes = ceil_div(elements, min(in_a_pass, _MOST_IN_A_PASS))
    yield Instruction("convert", elements, max(tile.mask_width, 2), passes)
    yield Instruction("compare", elements, 2, passes)
    yield Instruction("binary", elements, tile.width, passes)

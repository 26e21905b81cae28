"""The core program of select_with_bytes_mask's kernel."""

from collections.abc import Iterator, Mapping
from typing import Any

from tilewright.kernels.builtin.elementwise import Grid, Tile, replicating, require_within, unpack
from tilewright.kernels.builtin.select_with_bytes_mask.reference import filled
from tilewright.kernels.program import Instruction, Program, Step, Vector
from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, round_up
from tilewright.tiling.builtin.grid import REGISTER_BYTES
from tilewright.tiling.builtin.select_with_bytes_mask.plan import STRUCT, UbTile, ub_pitches
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Arch, Soc

_MOST_IN_A_PASS = 32640  # elements, of the vendor's `Select` on 2201
_TILE_BLOCKS = {1: 43, 2: 33, 4: 33, 8: 45}  # basic blocks, by the width of an element
_SHARED_BLOCKS = 8  # more, where a shared row is turned into bits


def program(tiling: Tiling, soc: Soc) -> Program:
    fields = unpack(STRUCT, tiling)
    grid, full = Grid(fields, "mask"), _ub_tile(fields, soc.arch)
    x, y = (grid.dense(name, "x", full.width, full.pitch) for name in ("x", "y"))
    mask = grid.operand("mask", full.mask_width, full.mask_pitch)

    def steps(tile: Tile) -> Iterator[Step]:
        rows = tile.shape[-2]
        yield x.move(tile)
        yield mask.move(tile)
        yield from mask.broadcast(tile, fields["shared_rows"] or rows)
        yield Vector(
            tile.shape[-2:],
            (x.ub, mask.ub),
            x.ub,
            tuple(_instructions(full._replace(rows=rows), fields, soc.arch)),
            lambda x, mask: filled(x, mask, fields["scalar_bits"], bool(fields["fill_where_zero"])),
        )
        yield y.move(tile, store=True)

    ub = {"x": full.data_bytes, "mask": full.mask_bytes}
    shared_bytes = fields["temp_bytes"] + sum(full.work(soc.arch).values()) + grid.ub_bytes
    blocks = _TILE_BLOCKS[full.width] + _SHARED_BLOCKS * bool(fields["shared_rows"])
    return Program(
        (grid.phase(tiling.block_dim, steps),),
        ub,
        fields["buffers"] * sum(ub.values()) + shared_bytes,
        fields["buffers"],
        scalar=grid.scalar_work(tiling, [mask], blocks),
        holds_sets=True,
    )


def _ub_tile(fields: Mapping[str, Any], arch: Arch) -> UbTile:
    """Refuses whatever the vendor's `Select` would not take."""
    rows, width, mask_width = fields["tile_rows"], fields["width"], fields["mask_width"]
    if width not in (1, 2, 4, 8) or mask_width not in (1, 2, 4):
        raise Refused(f"width is {width} and mask_width {mask_width}: the kernel has no such pair")
    stride, mask_step = (next(iter(fields[member]), 1) for member in ("stride", "mask_step"))
    pitches = ub_pitches(rows, fields["tile_columns"], stride, width, mask_width)
    if (fields["ub_pitch"], fields["ub_mask_pitch"]) != pitches:
        raise Refused(f"ub_pitch and ub_mask_pitch must be {pitches[0]} and {pitches[1]} for this tile")
    tile = UbTile(rows, *pitches, width, mask_width, bool(fields["reuse_mask"]))
    require_within(fields, temp_bytes=tile.temp_limits)
    if fields["temp_bytes"] % UB_BLOCK:
        raise Refused(f"temp_bytes is {fields['temp_bytes']}: it must be a multiple of {UB_BLOCK}")
    if fields["shared_rows"] != (shared := 0 if mask_step else tile.shared_rows(fields["temp_bytes"], arch)):
        raise Refused(f"shared_rows is {fields['shared_rows']}: it must be {shared} for this tile")
    return tile


def _instructions(tile: UbTile, fields: Mapping[str, Any], arch: Arch) -> Iterator[Instruction]:
    elements, temp_bytes = tile.rows * tile.pitch, fields["temp_bytes"]
    if arch == 3510:
        if tile.pitch != tile.mask_pitch:  # each row then starts a new register
            elements = tile.rows * round_up(tile.pitch, REGISTER_BYTES // tile.width)
        if tile.width in (1, 8):
            yield Instruction("compare", elements, tile.mask_width)
        yield Instruction("binary", elements, tile.width)
        return
    if tile.mask_width == 4:
        yield Instruction("convert", tile.rows * tile.mask_pitch, 4)
    if tile.width == 1:
        yield Instruction("convert", 2 * elements, 2, 2)
        tile = tile._replace(width=2)
    if shared := fields["shared_rows"] * tile.pitch:
        yield Instruction("convert", shared, 2)
        yield Instruction("compare", shared, 2)
        yield from replicating(shared // 8, elements // 8)
        yield Instruction("binary", elements, tile.width)
    elif tile.width == 8:
        yield Instruction("move", elements, 4)
        yield Instruction("unary", elements, 4)
        yield from _vendor_select(tile._replace(width=4), temp_bytes)
        words = tile._replace(rows=2 * tile.rows, width=4, mask_width=2)
        yield from 2 * list(_vendor_select(words, temp_bytes))
    else:
        yield from _vendor_select(tile, temp_bytes)


def _vendor_select(tile: UbTile, temp_bytes: int) -> Iterator[Instruction]:
    elements = tile.rows * tile.pitch
    yield Instruction("move", REGISTER_BYTES // tile.width, tile.width)
    if tile.pitch != tile.mask_pitch:
        yield Instruction("compact", tile.rows * round_up(tile.pitch * tile.mask_width, REGISTER_BYTES), 1)
    in_a_pass = (temp_bytes - tile.mask_copy_bytes - REGISTER_BYTES) // 64 * 32
    passes = ceil_div(elements, min(in_a_pass, _MOST_IN_A_PASS))
    yield Instruction("convert", elements, max(tile.mask_width, 2), passes)
    yield Instruction("compare", elements, 2, passes)
    yield Instruction("binary", elements, tile.width, passes)

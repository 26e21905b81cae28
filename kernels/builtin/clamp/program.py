"""The core program of clamp's kernel."""

from collections.abc import Iterator, Sequence
from functools import partial

from tilewright.kernels.builtin.clamp.reference import clamped
from tilewright.kernels.builtin.elementwise import Grid, Tile, replicating, require_within, unpack
from tilewright.kernels.program import Instruction, Program, Step, Vector
from tilewright.tiling.builtin.clamp import DTYPES, DTYPES_BY_ARCH, STRUCT, Bound, Kind, UbTile
from tilewright.tiling.builtin.grid import REGISTER_BYTES
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Soc

_TILE_BLOCKS, _TENSOR_BLOCKS = 35, 3  # basic blocks of a tile, and more for each tensor bound
_BOUND_BLOCKS = (5, 7, 78)  # and on 2201 for each bound: an ordinary one, a widened one, one in words


def program(tiling: Tiling, soc: Soc) -> Program:
    fields = unpack(STRUCT, tiling)
    kinds = (Kind.NONE.value, Kind.TENSOR.value)
    require_within(fields, dtype=(0, len(DTYPES_BY_ARCH[soc.arch]) - 1), min_kind=kinds, max_kind=kinds)
    dtype, grid = DTYPES[fields["dtype"]], Grid(fields, "min", "max")
    bounds = [Bound(name, Kind(fields[f"{name}_kind"]), fields[f"{name}_bits"]) for name in ("min", "max")]
    full = UbTile(
        dtype, tuple(it.kind for it in bounds), soc.arch, fields["tile_rows"], fields["tile_columns"]
    )
    if soc.arch == 2201:
        # It skips a missing bound, unless both are: one call must fill y.
        bounds = [bound for bound in bounds if bound.kind != Kind.NONE] or bounds[1:]
    x, y = (grid.dense(name, name, WIDTH[dtype], full.pitch) for name in ("x", "y"))
    tensors = [grid.operand(it.name, WIDTH[dtype], full.pitch) for it in bounds if it.kind == Kind.TENSOR]

    def steps(tile: Tile) -> Iterator[Step]:
        rows, columns = shape = tile.shape[-2:]
        yield from (tensor.move(tile) for tensor in (x, *tensors))
        for tensor in tensors:
            yield from tensor.broadcast(tile, rows)
        calls = tuple(_instructions(full, bounds, (rows - 1) * full.pitch + columns))
        inputs = tuple(tensor.ub for tensor in (x, *tensors))
        yield Vector(shape, inputs, y.ub, calls, partial(clamped, dtype, bounds))
        yield y.move(tile, store=True)

    bound_blocks = _BOUND_BLOCKS[full.widened + 2 * full.in_words] if soc.arch == 2201 else 0
    blocks = _TILE_BLOCKS + len(tensors) * _TENSOR_BLOCKS + len(bounds) * bound_blocks
    return Program(
        (grid.phase(tiling.block_dim, steps),),
        {tensor.name: full.nbytes for tensor in (x, *tensors, y)},
        fields["buffers"] * full.set_bytes + full.work_bytes + grid.ub_bytes,
        fields["buffers"],
        tuple(_setup(full)),
        scalar=grid.scalar_work(tiling, tensors, blocks),
        holds_sets=True,
    )


def _setup(tile: UbTile) -> Iterator[Instruction]:
    if tile.in_words:
        yield Instruction("move", tile.nbytes // 32, 1)
        for _ in range(tile.kinds.count(Kind.SCALAR)):
            yield Instruction("move", 2 * REGISTER_BYTES, 1, 2)
            yield from replicating(REGISTER_BYTES, tile.nbytes)


def _instructions(tile: UbTile, bounds: Sequence[Bound], count: int) -> Iterator[Instruction]:
    width = WIDTH[tile.dtype] * (2 if tile.widened else 1)
    if tile.in_words:
        for _ in bounds:
            yield Instruction("binary", 2 * count, width, 2)
            yield Instruction("compare", 3 * count, width, 3)
            yield Instruction("unary", 2 * count, width, 2)
            yield Instruction("binary", 7 * count // 4, 1, 7)  # on the masks
            yield Instruction("unary", count, 1, 4)
        return
    if tile.widened:
        casts = 2 + tile.kinds.count(Kind.TENSOR)
        yield Instruction("convert", casts * count, width, casts)
    for index, bound in enumerate(bounds):
        # The vendor's `Clamp` is one call, whose second instruction finds its operand in a register.
        fused = tile.arch == 3510 and index == 1
        yield Instruction("binary" if bound.kind == Kind.TENSOR else "unary", count, width, int(not fused))

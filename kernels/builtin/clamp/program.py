"""The core program of clamp's kernel."""

from collections.abc import Iterator
from functools import partial

from tilewright.kernels.builtin.clamp.reference import clamped
from tilewright.kernels.builtin.elementwise import (
    Tile,
    flat_operand,
    move_flat,
    require_within,
    tile_phase,
    unpack,
)
from tilewright.kernels.program import Instruction, Program, Step, Vector
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.builtin.clamp import DTYPES, DTYPES_BY_ARCH, STRUCT, Bound, Kind
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Soc


def program(tiling: Tiling, soc: Soc) -> Program:
    fields = unpack(STRUCT, tiling)
    kinds = (Kind.NONE.value, Kind.TENSOR.value)
    require_within(fields, dtype=(0, len(DTYPES_BY_ARCH[soc.arch]) - 1), min_kind=kinds, max_kind=kinds)
    dtype = DTYPES[fields["dtype"]]
    width = WIDTH[dtype]
    bounds = [Bound(name, Kind(fields[f"{name}_kind"]), fields[f"{name}_bits"]) for name in ("min", "max")]
    if soc.arch == 2201:
        # It skips a missing bound, unless both are: one call must fill y.
        bounds = [bound for bound in bounds if bound.kind != Kind.NONE] or bounds[1:]
    names = ["x", *[bound.name for bound in bounds if bound.kind == Kind.TENSOR]]
    inputs, y = {name: flat_operand(name, width) for name in names}, flat_operand("y", width)

    def steps(tile: Tile) -> Iterator[Step]:
        yield from (move_flat(False, tile, name, operand) for name, operand in inputs.items())
        calls = tuple(
            Instruction("binary" if bound.kind == Kind.TENSOR else "unary", tile.shape[0], width)
            for bound in bounds
        )
        yield Vector(tile.shape, tuple(inputs.values()), y, calls, partial(clamped, dtype, bounds))
        yield move_flat(True, tile, "y", y)

    phase = tile_phase([fields["elements"]], [fields["tile"]], fields["core_tasks"], tiling.block_dim, steps)
    ub = dict.fromkeys((*inputs, "y"), round_up(fields["tile"] * width))
    return Program((phase,), ub, fields["buffers"] * sum(ub.values()), fields["buffers"])

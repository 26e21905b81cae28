"""clamp: tensors, reference and core program."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.builtin.elementwise import (
    Tile,
    flat_operand,
    move_flat,
    require_within,
    tile_phase,
    unpack,
)
from tilewright.kernels.machine import unsigned
from tilewright.kernels.program import Instruction, Program, Step, Vector
from tilewright.kernels.semantics import Bits, Offsets, Read, Semantics, Tensor
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.builtin.clamp import DTYPES, DTYPES_BY_ARCH, STRUCT, Bound, Clamp, Kind
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.launches import Tiling
from tilewright.tiling.scalars import special_bits
from tilewright.tiling.socs import Soc


def tensors(request: Clamp) -> dict[str, Tensor]:
    tensor = Tensor(prod(request.shape), WIDTH[request.dtype], special_bits(request.dtype))
    return dict.fromkeys(request.tensor_names, tensor)


def reference(request: Clamp, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    inputs = [read(name, offsets) for name in request.tensor_names[:-1]]
    return offsets < prod(request.shape), _clamp(request.dtype, request.bounds, *inputs)


def equal(request: Clamp, got: Bits, wanted: Bits) -> NDArray[np.bool_]:
    """The hardware promises neither the sign of a zero nor the payload of a NaN."""
    a, b = _values(got, request.dtype), _values(wanted, request.dtype)
    with np.errstate(invalid="ignore"):
        same: NDArray[np.bool_] = (a == b) | ((a != a) & (b != b))
    return same


def _values(bits: Bits, dtype: str) -> NDArray[Any]:
    return bits.view(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def _clamp(dtype: str, bounds: Sequence[Bound], x: Bits, *tensor_bounds: Bits) -> Bits:
    result, given = _values(x, dtype), iter(tensor_bounds)
    for name, kind, bits in bounds:
        limit = next(given) if kind == Kind.TENSOR else np.array(bits, np.uint64).astype(x.dtype)
        with np.errstate(invalid="ignore"):
            result = (np.maximum if name == "min" else np.minimum)(result, _values(limit, dtype))
    return result.view(unsigned(x.itemsize))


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
        yield Vector(tile.shape, tuple(inputs.values()), y, calls, partial(_clamp, dtype, bounds))
        yield move_flat(True, tile, "y", y)

    phase = tile_phase([fields["elements"]], [fields["tile"]], fields["core_tasks"], tiling.block_dim, steps)
    ub = dict.fromkeys((*inputs, "y"), round_up(fields["tile"] * width))
    return Program((phase,), ub, fields["buffers"] * sum(ub.values()), fields["buffers"])


SEMANTICS = Semantics(
    tensors=tensors,
    output="y",
    written_elements=lambda request: prod(request.shape),
    reference=reference,
    programs={"tilewright": program},
    equal=equal,
    in_place="x",
)

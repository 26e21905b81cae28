"""What clamp must compute."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.arrays import numpy_dtype, unsigned
from tilewright.kernels.builtin.elementwise import operand_offsets
from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.clamp import Bound, Clamp, Kind


def reference(request: Clamp, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    at = dict(zip(("x", "min", "max"), (offsets, *operand_offsets(request.axes, offsets)), strict=True))
    inputs = [read(name, at[name]) for name in request.input_shapes]
    return offsets < prod(request.shape), clamped(request.dtype, request.bounds, *inputs)


def _values(bits: Bits, dtype: str) -> NDArray[Any]:
    return bits.view(numpy_dtype(dtype))


def clamped(dtype: str, bounds: Sequence[Bound], x: Bits, *tensor_bounds: Bits) -> Bits:
    result, given = _values(x, dtype), iter(tensor_bounds)
    for name, kind, bits in bounds:
        limit = next(given) if kind == Kind.TENSOR else np.array(bits, np.uint64).astype(x.dtype)
        with np.errstate(invalid="ignore"):
            result = (np.maximum if name == "min" else np.minimum)(result, _values(limit, dtype))
    return result.view(unsigned(x.itemsize))

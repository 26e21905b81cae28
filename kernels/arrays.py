"""Tensors' elements in NumPy."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.semantics import Bits
from tilewright.tiling.errors import Refused
from tilewright.tiling.tensors import Tensor


def unsigned(width: int) -> np.dtype[Any]:
    return np.dtype(f"<u{width}")


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype == "hifloat8" or dtype.startswith("float4"):
        raise Refused(f"NumPy does not hold {dtype} as the NPU does: declare the tensor's bytes as uint8")
    found: np.dtype[Any] = np.dtype(getattr(ml_dtypes, dtype, dtype))
    return found


def same(tensor: Tensor, got: Bits, wanted: Bits) -> NDArray[np.bool_]:
    """For each element, whether it is right."""
    right: NDArray[np.bool_] = got == wanted
    if tensor.tolerance is None or right.all():
        return right
    rtol, atol = tensor.tolerance
    ours, theirs = (bits[~right].view(numpy_dtype(tensor.dtype)) for bits in (got, wanted))
    with np.errstate(all="ignore"):
        if rtol or atol:
            close = np.isclose(ours.astype(float), theirs.astype(float), rtol, atol, equal_nan=True)
        else:  # a double would lose the last digits of an int64
            close = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    right[~right] = close
    return right

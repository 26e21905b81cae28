"""What select_with_bytes_mask must compute."""

from math import prod

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.builtin.elementwise import operand_offsets
from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.select_with_bytes_mask.request import MaskedFill


def reference(request: MaskedFill, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    [mask_offsets] = operand_offsets(request.axes, offsets)
    where_zero = request.scalar_where == "mask_zero"
    values = filled(read("x", offsets), read("mask", mask_offsets), request.bits, where_zero)
    return offsets < prod(request.shape), values


def filled(x: Bits, mask: Bits, bits: int, where_zero: bool) -> Bits:
    return np.where((mask == 0) == where_zero, np.array(bits, np.uint64).astype(x.dtype), x)

"""What pad must compute."""

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.pad.request import Pad


def reference(request: Pad, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    rest, source, stride = offsets, np.zeros_like(offsets), 1
    is_pad = np.zeros(offsets.shape, bool)
    for axis in reversed(request.axes):
        rest, index = np.divmod(rest, axis.output)
        index, last = index - axis.before, axis.size - 1
        is_pad |= (index < 0) | (index > last)
        source += stride * (
            last - abs(last - abs(index)) if request.mode == "reflect" else index.clip(0, last)
        )
        stride *= axis.size
    wanted = read("x", source)
    if request.mode == "constant":
        wanted[is_pad] = np.array(request.value_bits, wanted.dtype)
    return rest == 0, wanted

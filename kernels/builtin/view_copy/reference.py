"""What view_copy must compute."""

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.view_copy.request import ViewCopy


def reference(request: ViewCopy, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    copy = request.as_copy
    rest = offsets - copy.dst_offset
    inside = rest >= 0
    source = np.full_like(offsets, copy.src_offset)
    # dst does not overlap itself, so each index follows from the larger strides' remainder.
    for size, src_stride, dst_stride in sorted(copy.axes, key=lambda axis: -axis.dst):
        index = rest // dst_stride
        rest -= index * dst_stride
        inside &= index < size
        source += index * src_stride
    return inside & (rest == 0), read("src", source)

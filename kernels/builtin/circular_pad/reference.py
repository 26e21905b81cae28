"""What circular_pad must compute."""

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.circular_pad.request import CircularPad


def reference(request: CircularPad, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    volumes = request.volumes
    rest, source, stride = offsets, np.zeros_like(offsets), 1
    for axis in (volumes.width, volumes.height, volumes.depth):
        rest, index = np.divmod(rest, axis.output)
        source += (axis.skipped + (index - axis.lead) % axis.kept) * stride
        stride *= axis.size
    return (rest >= 0) & (rest < volumes.batch), read("x", source + rest * stride)

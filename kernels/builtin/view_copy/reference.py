"""view_copy: tensors, reference and core programs."""

from functools import partial
from math import prod

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.builtin.boxes import program as boxes
from tilewright.kernels.builtin.view_copy import cann
from tilewright.kernels.semantics import Bits, Offsets, Read, Semantics, Tensor
from tilewright.tiling.builtin.view_copy.request import ViewCopy


def tensors(request: ViewCopy) -> dict[str, Tensor]:
    copy, src_elements, dst_elements = request.resolved
    return {"dst": Tensor(dst_elements, copy.width), "src": Tensor(src_elements, copy.width)}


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


SEMANTICS = Semantics(
    tensors=tensors,
    output="dst",
    written_elements=lambda request: prod(axis.size for axis in request.as_copy.axes),
    reference=reference,
    programs={"cann": cann.program, "tilewright": partial(boxes.program, source="src", target="dst")},
)

"""circular_pad: tensors, reference and core programs."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.builtin.boxes import program as boxes
from tilewright.kernels.builtin.circular_pad import cann
from tilewright.kernels.semantics import Bits, Offsets, Read, Semantics, Tensor
from tilewright.tiling.builtin.circular_pad.request import CircularPad
from tilewright.tiling.dtypes import WIDTH


def tensors(request: CircularPad) -> dict[str, Tensor]:
    volumes, width = request.volumes, WIDTH[request.dtype]
    return {"x": Tensor(volumes.input_elements, width), "y": Tensor(volumes.output_elements, width)}


def reference(request: CircularPad, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    volumes = request.volumes
    rest, source, stride = offsets, np.zeros_like(offsets), 1
    for axis in (volumes.width, volumes.height, volumes.depth):
        rest, index = np.divmod(rest, axis.output)
        source += (axis.skipped + (index - axis.lead) % axis.kept) * stride
        stride *= axis.size
    return (rest >= 0) & (rest < volumes.batch), read("x", source + rest * stride)


SEMANTICS = Semantics(
    tensors=tensors,
    output="y",
    written_elements=lambda request: request.volumes.output_elements,
    reference=reference,
    programs={"cann": cann.program, "tilewright": partial(boxes.program, source="x", target="y")},
)

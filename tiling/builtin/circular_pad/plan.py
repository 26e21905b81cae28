"""Pad a tensor by wrapping it around."""

from tilewright.tiling.builtin.boxes.box import Box, BoxAxis
from tilewright.tiling.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.circular_pad import cann
from tilewright.tiling.builtin.circular_pad.cann_structs import BUFFER_BYTES, STRUCT
from tilewright.tiling.builtin.circular_pad.request import CircularPad
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.op import Entry, Kernel, Op

CANN = Kernel(
    name="cann",
    families=("910B", "910_93"),
    entry=Entry(
        name="circular_pad",
        arguments=("x", "paddings", "y", "workspace", "tiling"),
        pointer_alignment=4,
        version="cann-8.5",
    ),
    structs=(STRUCT,),
    knobs=cann.CircularPadKnobs,
    plan=cann.plan,
    proposals=cann.proposals,
    ub_capacity=lambda platform: 2 * BUFFER_BYTES,
)


def boxes(request: CircularPad) -> list[Box]:
    """One box. An axis without pads becomes part of the one outside it."""
    batch, *padded = request.volumes
    unit = src = dst = WIDTH[request.dtype]
    axes: list[BoxAxis] = []
    offset, fused = 0, 1
    for axis in reversed(padded):
        axis = axis.scaled(fused)
        fused = 1 if axis.padded else axis.size
        if axis.padded:
            if axis.output > 1:
                axes.append(BoxAxis(axis.kept, src, dst, axis.lead, axis.trail))
            offset, src, dst = offset + axis.skipped * src, src * axis.size, dst * axis.output
    if batch * fused > 1 or not axes:
        axes.append(BoxAxis(batch * fused, src, dst))
    return [Box(unit, tuple(reversed(axes)), offset, 0)]


OP = Op(
    name="circular_pad",
    summary="Pad the last one, two or three axes by wrapping around",
    request=CircularPad,
    kernels=(CANN, copy_kernel("x", "y", boxes)),
    example={"soc": "Ascend910B2", "dtype": "float16", "shape": [1, 3, 1024, 2048], "pad": [16, 16, 0, 0]},
)

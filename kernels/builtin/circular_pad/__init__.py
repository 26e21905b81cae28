"""Pad a tensor by wrapping it around."""

from tilewright.kernels.builtin.assembly import deferred
from tilewright.kernels.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.circular_pad import cann as vendor
from tilewright.tiling.builtin.circular_pad.cann_structs import BUFFER_BYTES, STRUCT
from tilewright.tiling.builtin.circular_pad.plan import job
from tilewright.tiling.builtin.circular_pad.request import CircularPad
from tilewright.tiling.op import Entry, Installed, Kernel, Op, SampledReference
from tilewright.tiling.tensors import Tensor

_CANN = Kernel(
    name="cann",
    families=("910B", "910_93"),
    entry=Entry(
        name="circular_pad",
        arguments=("x", "paddings", "y", "workspace", "tiling"),
        pointer_alignment=4,
        version="cann-8.5",
    ),
    code=Installed("CircularPad"),
    knobs=vendor.CircularPadKnobs,
    plan=vendor.plan,
    proposals=vendor.proposals,
    ub_capacity=lambda platform: 2 * BUFFER_BYTES,
    structs=(STRUCT,),
    program=deferred("circular_pad.cann:program"),
)


def _tensors(request: CircularPad) -> dict[str, Tensor]:
    batch, *axes = request.volumes
    padded = (batch, *[axis.output for axis in axes])
    return {"x": Tensor(request.shape, request.dtype), "y": Tensor(padded, request.dtype, "out")}


OP = Op(
    name="circular_pad",
    summary="Pad the last one, two or three axes by wrapping around",
    request=CircularPad,
    tensors=_tensors,
    reference=SampledReference(deferred("circular_pad.reference:reference")),
    kernels=(_CANN, copy_kernel("x", "y", job)),
    example={"soc": "Ascend910B2", "dtype": "float16", "shape": [1, 3, 1024, 2048], "pad": [16, 16, 0, 0]},
)

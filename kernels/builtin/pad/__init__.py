"""Pad a tensor with a constant, with its mirror image or with its edge."""

from tilewright.kernels.builtin.assembly import deferred
from tilewright.kernels.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.pad.plan import job, patches
from tilewright.tiling.builtin.pad.request import Pad
from tilewright.tiling.op import Op, SampledReference
from tilewright.tiling.tensors import Tensor


def _tensors(request: Pad) -> dict[str, Tensor]:
    return {
        "x": Tensor(request.shape, request.dtype),
        "y": Tensor(request.output_shape, request.dtype, "out"),
    }


OP = Op(
    name="pad",
    summary="Pad the last axes with a constant, with their mirror image or with their edge",
    request=Pad,
    tensors=_tensors,
    reference=SampledReference(deferred("pad.reference:reference")),
    kernels=(copy_kernel("x", "y", job, patches),),
    example={
        "soc": "Ascend910B2",
        "dtype": "float16",
        "shape": [8, 64, 224, 224],
        "pad": [1, 1, 1, 1],
        "mode": "reflect",
    },
)

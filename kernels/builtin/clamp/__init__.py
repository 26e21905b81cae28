"""Limit each element to a lower bound, an upper bound or both."""

from tilewright.kernels.builtin.assembly import deferred, own_kernel
from tilewright.tiling.builtin.clamp import STRUCT, Clamp, ClampKnobs, plan, proposals
from tilewright.tiling.op import Op, Patch, SampledReference
from tilewright.tiling.scalars import special_bits
from tilewright.tiling.tensors import Tensor, Tolerance

_KERNEL = own_kernel(
    "clamp/tilewright_clamp.asc",
    STRUCT,
    ("x", "min", "max", "y"),
    in_place="x",
    headers=("elementwise.h",),
    knobs=ClampKnobs,
    plan=plan,
    proposals=proposals,
    patches=lambda request, plan: [Patch(name, f"{name}_bits") for name in request.free_values()],
    program=deferred("clamp.program:program"),
)


def _tensors(request: Clamp) -> dict[str, Tensor]:
    x = Tensor(request.shape, request.dtype, special=special_bits(request.dtype))
    # The hardware promises neither the sign of a zero nor the payload of a NaN.
    y = x._replace(role="out", tolerance=Tolerance(0, 0))
    return {**{name: x._replace(shape=shape) for name, shape in request.input_shapes.items()}, "y": y}


OP = Op(
    name="clamp",
    summary="Limit each element to scalar or tensor bounds",
    request=Clamp,
    tensors=_tensors,
    reference=SampledReference(deferred("clamp.reference:reference")),
    kernels=(_KERNEL,),
    example={"soc": "Ascend910B2", "dtype": "float16", "shape": [8, 512, 1024], "min": 0, "max": 6},
)

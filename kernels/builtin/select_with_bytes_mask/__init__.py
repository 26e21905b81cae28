"""Fill a tensor with a scalar where a mask says so."""

from tilewright.kernels.builtin.assembly import deferred, own_kernel
from tilewright.tiling.builtin.select_with_bytes_mask.plan import STRUCT, SelectKnobs, plan, proposals
from tilewright.tiling.builtin.select_with_bytes_mask.request import MaskedFill
from tilewright.tiling.dtypes import BITS
from tilewright.tiling.op import Op, Patch, SampledReference
from tilewright.tiling.scalars import special_bits
from tilewright.tiling.tensors import Tensor

_KERNEL = own_kernel(
    "select_with_bytes_mask/tilewright_select.asc",
    STRUCT,
    ("x", "mask", "y"),
    in_place="x",
    headers=("elementwise.h",),
    knobs=SelectKnobs,
    plan=plan,
    proposals=proposals,
    patches=lambda request, plan: [Patch("scalar", "scalar_bits")],
    program=deferred("select_with_bytes_mask.program:program"),
)


def _tensors(request: MaskedFill) -> dict[str, Tensor]:
    x, bits = (
        Tensor(request.shape, request.dtype, special=special_bits(request.dtype)),
        BITS[request.mask_dtype],
    )
    # Read as floats, the last two are minus zero and a NaN.
    special = (*[0] * 12, 1, 1 << bits - 1, (1 << bits) - 1)
    mask = Tensor(request.mask_sizes, request.mask_dtype, special=special)
    return {"x": x, "mask": mask, "y": x._replace(role="out")}


OP = Op(
    name="select_with_bytes_mask",
    summary="Fill a tensor with a scalar where a mask says so, bit for bit",
    request=MaskedFill,
    tensors=_tensors,
    reference=SampledReference(deferred("select_with_bytes_mask.reference:reference")),
    kernels=(_KERNEL,),
    example={
        "soc": "Ascend910B2",
        "dtype": "bfloat16",
        "shape": [2, 12, 333, 333],
        "mask_shape": [2, 1, 333, 333],
        "scalar": "-inf",
    },
)

"""Join tensors along an axis."""

from tilewright.kernels.builtin.assembly import deferred, own_kernel
from tilewright.kernels.builtin.boxes.kernel import HEADERS
from tilewright.tiling.builtin.boxes.knobs import BoxKnobs, proposals
from tilewright.tiling.builtin.boxes.struct import STRUCT
from tilewright.tiling.builtin.concat.plan import ENTRIES, job, plan
from tilewright.tiling.builtin.concat.request import MAX_INPUTS, Concat, input_name
from tilewright.tiling.op import Op, SampledReference
from tilewright.tiling.tensors import Tensor

_INPUTS = tuple(map(input_name, range(MAX_INPUTS)))
_KERNEL = own_kernel(
    "concat/tilewright_concat.asc",
    STRUCT,
    (*_INPUTS[: min(ENTRIES)], "y"),
    headers=HEADERS,
    entry=ENTRIES[min(ENTRIES)],
    knobs=BoxKnobs,
    plan=plan,
    proposals=lambda request, platform: proposals(job(request), platform),
    program=deferred("boxes.program:program", sources=_INPUTS, target="y"),
)


def _tensors(request: Concat) -> dict[str, Tensor]:
    inputs = zip(_INPUTS, request.shapes, request.runs, strict=False)
    return {
        **{name: Tensor(shape, request.dtype) for name, shape, run in inputs if run},
        "y": Tensor(request.output_shape, request.dtype, "out"),
    }


OP = Op(
    name="concat",
    summary="Join up to 256 tensors along an axis",
    request=Concat,
    tensors=_tensors,
    reference=SampledReference(deferred("concat.reference:reference")),
    kernels=(_KERNEL,),
    example={
        "soc": "Ascend910B2",
        "dtype": "bfloat16",
        "shapes": [[2048, 16, 128], [2048, 16, 64]],
        "axis": -1,
    },
)

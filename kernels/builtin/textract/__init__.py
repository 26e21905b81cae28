"""Copy a window of a matrix to the top-left corner of another."""

from math import prod

from tilewright.kernels.builtin.assembly import deferred
from tilewright.kernels.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.textract.plan import job, patches
from tilewright.tiling.builtin.textract.request import TExtract
from tilewright.tiling.op import Op, SampledReference
from tilewright.tiling.tensors import Tensor


def _tensors(request: TExtract) -> dict[str, Tensor]:
    written = request.nbytes(request.batch * prod(request.size)) // request.width
    return {
        "src": Tensor(request.src_shape, request.dtype),
        "dst": Tensor(request.target_shape, request.dtype, "inout", written=written),
    }


OP = Op(
    name="textract",
    summary="Copy a window of an ND or NZ matrix to the top-left corner of another",
    request=TExtract,
    tensors=_tensors,
    reference=SampledReference(deferred("textract.reference:reference")),
    kernels=(copy_kernel("src", "dst", job, patches),),
    example={
        "soc": "Ascend910B2",
        "dtype": "float16",
        "layout": "NZ",
        "src_shape": [4096, 4096],
        "dst_shape": [1024, 2048],
        "offset": [512, 1024],
        "size": [1024, 2048],
    },
)

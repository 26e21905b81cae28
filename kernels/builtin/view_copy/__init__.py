"""Copy one strided view into another."""

from math import prod

from tilewright.kernels.builtin.assembly import deferred
from tilewright.kernels.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.view_copy import cann as vendor
from tilewright.tiling.builtin.view_copy import plan
from tilewright.tiling.builtin.view_copy.cann_proposals import proposals
from tilewright.tiling.builtin.view_copy.cann_structs import GENERAL, PURE
from tilewright.tiling.builtin.view_copy.request import ViewCopy
from tilewright.tiling.op import Entry, Installed, Kernel, Op, SampledReference
from tilewright.tiling.tensors import Tensor

_VIEWS = ("src", "dst")
_CANN = Kernel(
    name="cann",
    families=("950",),
    entry=Entry(
        name="view_copy",
        arguments=(
            *("dst", "dst_size", "dst_stride", "dst_storage_offset"),
            *("src", "src_size", "src_stride", "src_storage_offset"),
            *("dst", "workspace", "tiling"),
        ),
        pointer_alignment=8,  # a widened element
        version="cann-9.0",
        views=_VIEWS,
    ),
    code=Installed("ViewCopy"),
    knobs=vendor.ViewCopyKnobs,
    plan=vendor.plan,
    proposals=proposals,
    structs=(GENERAL, PURE),
    patches=vendor.patches,
    program=deferred("view_copy.cann:program"),
)


def _tensors(request: ViewCopy) -> dict[str, Tensor]:
    copy, src_elements, dst_elements = request.resolved
    written = prod([axis.size for axis in copy.axes])
    return {
        "dst": Tensor((dst_elements,), request.dtype, "inout", written=written),
        "src": Tensor((src_elements,), request.dtype),
    }


OP = Op(
    name="view_copy",
    summary="Copy one strided view into another, bit for bit",
    request=ViewCopy,
    tensors=_tensors,
    reference=SampledReference(deferred("view_copy.reference:reference")),
    kernels=(_CANN, copy_kernel("src", "dst", plan.job, plan.patches, _VIEWS)),
    example={
        "soc": "Ascend950PR_9599",
        "dtype": "bfloat16",
        "dst": {"size": [8, 16, 128], "stride": [262144, 128, 1], "offset": 4096},
    },
)

"""Copy one strided view into another."""

from tilewright.tiling.builtin.boxes.box import box_of
from tilewright.tiling.builtin.boxes.kernel import copy_kernel
from tilewright.tiling.builtin.view_copy import cann
from tilewright.tiling.builtin.view_copy.cann_proposals import proposals
from tilewright.tiling.builtin.view_copy.cann_structs import GENERAL, PURE
from tilewright.tiling.builtin.view_copy.request import ViewCopy
from tilewright.tiling.op import Entry, Kernel, Op, Patch

CANN = Kernel(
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
    ),
    structs=(GENERAL, PURE),
    knobs=cann.ViewCopyKnobs,
    plan=cann.plan,
    proposals=proposals,
    ub_capacity=lambda platform: platform.ub_bytes,
    patches=cann.patches,
)


def patches(request: ViewCopy) -> list[Patch]:
    width = request.as_copy.width
    return [Patch(f"{side}_offset", f"{side}Offset", multiplier=width) for side in ("src", "dst")]


OP = Op(
    name="view_copy",
    summary="Copy one strided view into another, bit for bit",
    request=ViewCopy,
    kernels=(CANN, copy_kernel("src", "dst", lambda request: [box_of(request.as_copy)], patches)),
    example={
        "soc": "Ascend950PR_9599",
        "dtype": "bfloat16",
        "dst": {"size": [8, 16, 128], "stride": [262144, 128, 1], "offset": 4096},
    },
)

"""The copy kernel, for any op whose request comes down to boxes."""

from collections.abc import Callable, Iterable

from tilewright.kernels.builtin.assembly import deferred, own_kernel
from tilewright.tiling.builtin.boxes.box import Job
from tilewright.tiling.builtin.boxes.knobs import BoxKnobs, proposals
from tilewright.tiling.builtin.boxes.plan import plan
from tilewright.tiling.builtin.boxes.struct import STRUCT
from tilewright.tiling.op import Kernel, Patch, RequestT

HEADERS = ("boxes/tile.h", "boxes/calls.h", "boxes/table.h", "boxes/copier.h")


def copy_kernel(
    source: str,
    target: str,
    job: Callable[[RequestT], Job],
    patches: Callable[[RequestT], Iterable[Patch]] = lambda request: (),
    views: tuple[str, ...] = (),
) -> Kernel[RequestT, BoxKnobs]:
    """`source` and `target` name the op's two tensors."""
    return own_kernel(
        "boxes/tilewright_copy.asc",
        STRUCT,
        (source, target),
        views=views,
        headers=HEADERS,
        knobs=BoxKnobs,
        plan=lambda request, platform, knobs: plan(job(request), platform, knobs),
        proposals=lambda request, platform: proposals(job(request), platform),
        patches=lambda request, _: patches(request),
        program=deferred("boxes.program:program", sources=(source,), target=target),
    )

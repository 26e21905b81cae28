"""The copy kernel, for any op whose request comes down to boxes."""

from collections.abc import Callable, Iterable, Sequence

from tilewright.tiling.builtin.boxes.box import Box
from tilewright.tiling.builtin.boxes.knobs import BoxKnobs, proposals
from tilewright.tiling.builtin.boxes.plan import plan
from tilewright.tiling.builtin.boxes.struct import STRUCT
from tilewright.tiling.builtin.elementwise import ub_capacity
from tilewright.tiling.op import Entry, Kernel, Patch, RequestT
from tilewright.tiling.socs import FAMILIES

VERSION = "0aae79a4b243"


def copy_kernel(
    source: str,
    target: str,
    boxes: Callable[[RequestT], Sequence[Box]],
    patches: Callable[[RequestT], Iterable[Patch]] = lambda request: (),
) -> Kernel[RequestT, BoxKnobs]:
    """`source` and `target` name the op's two tensors."""
    return Kernel(
        name="tilewright",
        families=FAMILIES,
        entry=Entry("tilewright_copy", (source, target, "tiling"), pointer_alignment=1, version=VERSION),
        structs=(STRUCT,),
        knobs=BoxKnobs,
        plan=lambda request, platform, knobs: plan(boxes(request), platform, knobs),
        proposals=lambda request, platform: proposals(boxes(request), platform),
        ub_capacity=ub_capacity,
        patches=lambda request, _: patches(request),
    )

"""The keys, struct and fixed sizes of the vendor's CircularPad kernel for 910B and 910_93."""

from typing import Literal

from tilewright.tiling.arithmetic import UB_BLOCK, round_up
from tilewright.tiling.builtin.circular_pad.request import PadAxis
from tilewright.tiling.structs import Member, Struct

Template = Literal["small", "big"]
TEMPLATES: tuple[Template, ...] = ("small", "big")
DTYPES = ("int8", "float16", "bfloat16", "float32", "int32")
BUFFER_BYTES = 98304  # each of two, compiled in

# Each key's dtype, whether it pads depth, and its template.
KEYS = {
    (300 if deep else 200) + 10 * digit + number: (dtype, deep, template)
    for digit, dtype in enumerate(DTYPES, start=1)
    for deep in (False, True)
    for number, template in enumerate(TEMPLATES, start=1)
}
KEY_OF = {traits: key for key, traits in KEYS.items()}

STRUCT = Struct(
    "CircularPadTiling",
    *(Member(name, "int64_t") for name in ("inputH", "inputW", "outputH", "outputW")),
    *(Member(name, "int64_t") for name in ("left", "right", "top", "bottom", "front", "back")),
    *(
        Member(name, "int64_t")
        for name in ("inputL", "outputL", "perCoreTaskNum", "tailTaskNum", "workspaceLen")
    ),
)


def staged_widths(template: Template, width: PadAxis, element_bytes: int) -> tuple[int, int, int]:
    """The left, middle and right parts of a row in the workspace, in elements."""
    block = UB_BLOCK // element_bytes
    if template == "small":
        return round_up(width.lead, block), round_up(width.kept, block), round_up(width.trail, block)
    left, right = (
        strip if (strip := round_up(max(pad, 1), block)) <= width.size else pad
        for pad in (width.lead, width.trail)
    )
    return left, 0, right

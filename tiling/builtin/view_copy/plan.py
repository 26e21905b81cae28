"""view_copy on the copy kernel."""

from tilewright.tiling.builtin.boxes.box import Job, box_of
from tilewright.tiling.builtin.view_copy.request import ViewCopy
from tilewright.tiling.op import Patch


def job(request: ViewCopy) -> Job:
    return Job([box_of(request.as_copy)])


def patches(request: ViewCopy) -> list[Patch]:
    width = request.as_copy.width
    return [Patch(f"{side}_offset", f"{side}Offset", multiplier=width) for side in ("src", "dst")]

"""circular_pad on the copy kernel."""

from tilewright.tiling.builtin.boxes.box import Box, BoxAxis, Job
from tilewright.tiling.builtin.circular_pad.request import CircularPad
from tilewright.tiling.dtypes import WIDTH


def job(request: CircularPad) -> Job:
    """One box. An axis without pads becomes part of the one outside it."""
    batch, *padded = request.volumes
    unit = src = dst = WIDTH[request.dtype]
    axes: list[BoxAxis] = []
    offset, fused = 0, 1
    for axis in reversed(padded):
        axis = axis.scaled(fused)
        fused = 1 if axis.padded else axis.size
        if axis.padded:
            if axis.output > 1:
                axes.append(BoxAxis(axis.kept, src, dst, axis.lead, axis.trail))
            offset, src, dst = offset + axis.skipped * src, src * axis.size, dst * axis.output
    if batch * fused > 1 or not axes:
        axes.append(BoxAxis(batch * fused, src, dst))
    return Job([Box(unit, tuple(reversed(axes)), offset, 0)])

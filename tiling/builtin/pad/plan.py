"""pad on the copy kernel."""

from itertools import product

from tilewright.tiling.arithmetic import dense_strides
from tilewright.tiling.builtin.boxes.box import Box, BoxAxis, Job, filling, fused
from tilewright.tiling.builtin.circular_pad.request import PadAxis
from tilewright.tiling.builtin.pad.request import Pad, PadMode
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.op import Patch


def job(request: Pad) -> Job:
    width, axes, mode = WIDTH[request.dtype], request.axes, request.mode
    fill = request.value_bits * _repeater(width)
    outputs = [axis.output for axis in axes]
    if mode == "constant" and not all(axis.kept for axis in axes):
        whole = map(BoxAxis, outputs, *[dense_strides(outputs, width)] * 2)
        return Job([filling(Box(width, tuple(whole), 0, 0))], mode, fill)
    strides = zip(
        dense_strides([axis.size for axis in axes], width), dense_strides(outputs, width), strict=True
    )
    choices = [_stretches(axis, *pair, mode) for axis, pair in zip(axes, strides, strict=True)]
    boxes = []
    for stretches in product(*choices):
        box_axes, src_starts, dst_starts = zip(*stretches, strict=True)
        boxes.append(Box(width, fused(width, box_axes), sum(src_starts), sum(dst_starts)))
    return Job(boxes, mode, fill)


def _stretches(axis: PadAxis, src: int, dst: int, mode: PadMode) -> list[tuple[BoxAxis, int, int]]:
    """An axis of a box, and where it starts in either tensor. Most axes are one such stretch.

    As in PyTorch, a pad mirrors or repeats the input as it was before the crop at its other end.
    """
    pad, kept = max(axis.lead, axis.trail), axis.kept
    if mode == "constant" or kept > (pad if mode == "reflect" else 0):
        return [(BoxAxis(kept, src, dst, axis.lead, axis.trail), axis.skipped * src, 0)]
    step, inside = -src * (mode == "reflect"), max(kept, 0)
    if axis.before > 0:
        start, places = axis.before * (mode == "reflect"), (0, axis.before)
    else:
        start, places = axis.size - 1 - (mode == "reflect") * (1 + inside - kept), (inside, 0)
    stretches = [
        (BoxAxis(axis.output - inside, step, dst), start * src, places[0] * dst),
        (BoxAxis(inside, src, dst), axis.skipped * src, places[1] * dst),
    ]
    return [stretch for stretch in stretches if stretch[0].size]


def _repeater(width: int) -> int:
    """The factor that repeats a value of this width through 8 bytes."""
    return ((1 << 64) - 1) // ((1 << 8 * width) - 1)


def patches(request: Pad) -> list[Patch]:
    return [Patch("value", "fill", multiplier=_repeater(WIDTH[request.dtype]))]

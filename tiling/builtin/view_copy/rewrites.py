"""Other descriptions of one copy. Each moves the same bytes to the same places."""

from collections.abc import Sequence

from tilewright.tiling.builtin.view_copy.request import Axis, Copy
from tilewright.tiling.errors import Refused


def merge(copy: Copy) -> Copy:
    """Put the axes in dst's order, and fuse neighbours that are contiguous in both views."""
    axes: list[Axis] = []
    for axis in sorted(copy.axes, key=lambda axis: -axis.dst):
        if axes and axes[-1].src == axis.size * axis.src and axes[-1].dst == axis.size * axis.dst:
            axes[-1] = Axis(axes[-1].size * axis.size, axis.src, axis.dst)
        else:
            axes.append(axis)
    return copy._replace(axes=tuple(axes))


def widen(copy: Copy, times: int) -> Copy:
    """Treat each `times` neighbouring elements as one."""
    *outer, last = copy.axes
    amounts = (last.size, copy.src_offset, copy.dst_offset, *(step for axis in outer for step in axis[1:]))
    if copy.width * times > 8 or last[1:] != (1, 1) or any(amount % times for amount in amounts):
        raise Refused(
            f"knobs.widen is {times}: the wider element must fit 8 bytes, both innermost strides must be 1, "
            "and it must divide the innermost size, the other strides and both offsets; 1 is always legal"
        )
    axes = [Axis(size, src // times, dst // times) for size, src, dst in outer]
    if last.size > times or not axes:
        axes.append(Axis(last.size // times, 1, 1))
    return Copy(copy.width * times, tuple(axes), copy.src_offset // times, copy.dst_offset // times)


def narrow(copy: Copy) -> Copy:
    """Treat each element as a pair of halves."""
    if copy.width == 1:
        raise Refused("knobs.narrow is true, but the elements have one byte: it must be false")
    axes = (*[Axis(size, 2 * src, 2 * dst) for size, src, dst in copy.axes], Axis(2, 1, 1))
    return Copy(copy.width // 2, axes, 2 * copy.src_offset, 2 * copy.dst_offset)


def factor(copy: Copy, axis: int, inner: int) -> Copy:
    """Cut an axis in two, the second of size `inner`."""
    if axis >= len(copy.axes) or copy.axes[axis].size % inner or not 1 < inner < copy.axes[axis].size:
        raise Refused(
            f"knobs.factor has [{axis}, {inner}]: it must name one of the sizes "
            f"{[axis.size for axis in copy.axes]} and a proper divisor of it"
        )
    size, src, dst = copy.axes[axis]
    parts = (Axis(size // inner, inner * src, inner * dst), Axis(inner, src, dst))
    return copy._replace(axes=(*copy.axes[:axis], *parts, *copy.axes[axis + 1 :]))


def reorder(copy: Copy, order: Sequence[int]) -> Copy:
    if sorted(order) != list(range(len(copy.axes))):
        raise Refused(
            f"knobs.order is {list(order)}: it must list each axis from 0 to {len(copy.axes) - 1} once"
        )
    return copy._replace(axes=tuple(copy.axes[axis] for axis in order))

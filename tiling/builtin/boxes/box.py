"""What the copy kernel moves. Strides and offsets count bytes; sizes count units of a given width."""

from math import gcd
from typing import NamedTuple

from tilewright.tiling.builtin.view_copy.request import Copy
from tilewright.tiling.builtin.view_copy.rewrites import merge


class Part(NamedTuple):
    """A stretch of an axis that is one piece in both tensors."""

    length: int
    src_start: int
    dst_start: int


class BoxAxis(NamedTuple):
    """In dst, its last `before` units come once more ahead of it, and its first `after` behind it."""

    size: int
    src: int
    dst: int
    before: int = 0
    after: int = 0

    @property
    def output(self) -> int:
        return self.before + self.size + self.after

    @property
    def wraps(self) -> bool:
        return bool(self.before or self.after)

    def parts(self) -> list[Part]:
        size, _, _, before, after = self
        parts = (Part(size, 0, before), Part(before, size - before, 0), Part(after, 0, before + size))
        return [part for part in parts if part.length]


class Box(NamedTuple):
    """The axes are in dst's order, outermost first."""

    unit: int
    axes: tuple[BoxAxis, ...]
    src_offset: int
    dst_offset: int

    @property
    def nbytes(self) -> int:
        nbytes = self.unit
        for size, _, _, before, after in self.axes:
            nbytes *= before + size + after
        return nbytes

    @property
    def run_bytes(self) -> int:
        """How much is contiguous in both tensors."""
        last = self.axes[-1]
        return self.unit * (last.size if last.src == last.dst == self.unit else 1)

    @property
    def dst_run_bytes(self) -> int:
        run = self.unit
        for size, _, dst, before, after in reversed(self.axes):
            if dst != run:
                break
            run *= before + size + after
        return run


def box_of(copy: Copy) -> Box:
    width = copy.width
    axes = tuple([BoxAxis(size, src * width, dst * width) for size, src, dst in merge(copy).axes])
    return Box(width, axes, copy.src_offset * width, copy.dst_offset * width)


def in_vector_units(box: Box) -> Box:
    """The same box in the widest units, up to 4 bytes, that the vector unit can move whole.

    The offsets do not matter: a burst starts on a block of UB wherever it starts in memory.
    """
    width, (*axes, last) = box.unit, box.axes
    if not last.src == last.dst == width:
        axes, last = [*axes, last], BoxAxis(1, width, width)
    size, before, after = last.size * width, last.before * width, last.after * width
    unit = gcd(4, size, before, after, *[gcd(axis.src, axis.dst) for axis in axes])
    if last.output * width > unit or not axes:
        axes.append(BoxAxis(size // unit, unit, unit, before // unit, after // unit))
    return Box(unit, tuple(axes), box.src_offset, box.dst_offset)

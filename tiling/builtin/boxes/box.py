"""What the copy kernel moves. Strides and offsets count bytes; sizes count units of a given width."""

from collections.abc import Iterable, Sequence
from math import gcd
from typing import Literal, NamedTuple

from tilewright.tiling.builtin.view_copy.request import Copy
from tilewright.tiling.builtin.view_copy.rewrites import merge

Mode = Literal["circular", "reflect", "replicate", "constant"]


class Part(NamedTuple):
    """A stretch of an axis that is one piece in both tensors."""

    length: int
    src_start: int
    dst_start: int
    direction: int = 1  # in which it goes through src; 0 repeats one unit


class BoxAxis(NamedTuple):
    """In dst it has a pad of `before` units ahead of it, and one of `after` behind it."""

    size: int
    src: int
    dst: int
    before: int = 0
    after: int = 0

    @property
    def output(self) -> int:
        return self.before + self.size + self.after

    @property
    def padded(self) -> bool:
        return bool(self.before or self.after)

    def parts(self, mode: Mode) -> list[Part]:
        """Itself, then its pads."""
        size, _, _, before, after = self
        if mode == "circular":
            first, second, direction = size - before, 0, 1
        elif mode == "reflect":
            first, second, direction = before, size - 2, -1
        else:
            first, second, direction = 0, size - 1, 0
        pads = (Part(before, first, 0, direction), Part(after, second, before + size, direction))
        return [Part(size, 0, before), *[pad for pad in pads if pad.length]]


class Box(NamedTuple):
    """The axes are in dst's order, outermost first."""

    unit: int
    axes: tuple[BoxAxis, ...]
    src_offset: int
    dst_offset: int
    source: int | None = 0  # the number of its input; None fills it with the pad's value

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


def fused(unit: int, axes: Iterable[BoxAxis]) -> tuple[BoxAxis, ...]:
    """Without axes of one unit, and with those joined that have no pads and follow on in both tensors."""
    kept: list[BoxAxis] = []
    for axis in axes:
        size, src, dst, before, after = axis
        if kept and kept[-1][1:] == (size * src, size * dst, 0, 0) and not (before or after):
            kept[-1] = BoxAxis(kept[-1].size * size, src, dst)
        elif size > 1 or before or after:
            kept.append(axis)
    return tuple(kept) or (BoxAxis(1, unit, unit),)


def filling(box: Box) -> Box:
    """The box that fills this one's place with the pad's value, in the widest units that can."""
    axes = [BoxAxis(axis.output, axis.dst, axis.dst) for axis in box.axes]
    *outer, run = fused(1, [*axes, BoxAxis(box.unit, 1, 1)])
    if run.dst > 1:
        return Box(1, (*outer, run), 0, box.dst_offset, None)
    unit = gcd(8, run.size)
    return Box(unit, fused(unit, [*outer, BoxAxis(run.size // unit, unit, unit)]), 0, box.dst_offset, None)


def split(box: Box, at: int, mode: Mode) -> list[Box]:
    """The box without the pads of one axis, then a box for each of those."""
    unit, axes, src_offset, dst_offset, source = box
    _, src, dst, _, _ = axis = axes[at]
    body, *pads = [
        Box(
            unit,
            (*axes[:at], BoxAxis(length, src * direction if length > 1 else src, dst), *axes[at + 1 :]),
            src_offset + src_start * src,
            dst_offset + dst_start * dst,
            source,
        )
        for length, src_start, dst_start, direction in axis.parts(mode)
    ]
    return [body, *(map(filling, pads) if mode == "constant" else pads)]


def in_vector_units(box: Box, mode: Mode) -> Box:
    """The same box in the widest units, up to 4 bytes, that the vector unit can move whole.

    The offsets do not matter: a burst starts on a block of UB wherever it starts in memory.
    """
    width, (*axes, last) = box.unit, box.axes
    by_elements = last.padded and mode in ("reflect", "replicate")
    if by_elements or not last.src == last.dst == width:
        axes, last = [*axes, last], BoxAxis(1, width, width)
    size, before, after = last.size * width, last.before * width, last.after * width
    unit = gcd(4, size, before, after, *[gcd(axis.src, axis.dst) for axis in axes])
    if last.output * width > unit or not axes:
        axes.append(BoxAxis(size // unit, unit, unit, before // unit, after // unit))
    return Box(unit, tuple(axes), box.src_offset, box.dst_offset, box.source)


class Job(NamedTuple):
    """All that one launch moves. Several boxes move as rows, unless they are joined."""

    boxes: Sequence[Box]
    mode: Mode = "circular"  # of every pad
    fill: int = 0  # a constant pad's value, repeated through 8 bytes
    rows: int = 0  # if the boxes are dense inputs that lie side by side in so many rows of a dense output

    @property
    def nbytes(self) -> int:
        return sum([box.nbytes for box in self.boxes])

    def joined(self) -> Box:
        """All of that output. Its src counts rows."""
        runs = [box.nbytes // self.rows for box in self.boxes]
        unit, row = gcd(4, *runs), sum(runs)
        return Box(
            unit, (BoxAxis(self.rows, 1, row), BoxAxis(row // unit, 0, unit)), 0, 0, self.boxes[0].source
        )

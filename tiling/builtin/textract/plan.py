"""textract on the copy kernel."""

from collections.abc import Iterator

from tilewright.tiling.builtin.boxes.box import Box, Job, box_of
from tilewright.tiling.builtin.textract.request import STRIP_BYTES, TExtract
from tilewright.tiling.builtin.view_copy.request import Axis, Copy
from tilewright.tiling.dtypes import BITS
from tilewright.tiling.op import Patch


def job(request: TExtract) -> Job:
    return Job(_boxes(request))


def _boxes(request: TExtract) -> list[Box]:
    """An ND matrix is a single strip, as wide as its rows."""
    width, (row, _), (height, _) = request.width, request.offset, request.size
    src_rows, dst_rows = request.src_shape[-2], request.target_shape[-2]
    src_columns, dst_columns, column, columns = (
        request.nbytes(shape[-1]) // width
        for shape in (request.src_shape, request.target_shape, request.offset, request.size)
    )
    batch = Axis(request.batch, src_rows * src_columns, dst_rows * dst_columns)

    def box(src_offset: int, dst_offset: int, *axes: Axis) -> Box:
        longer = tuple([axis for axis in (batch, *axes) if axis.size > 1])
        return box_of(Copy(width, longer or (Axis(1, 1, 1),), src_offset, dst_offset))

    if request.layout == "ND":
        return [
            box(row * src_columns + column, 0, Axis(height, src_columns, dst_columns), Axis(columns, 1, 1))
        ]
    strip = STRIP_BYTES // width
    return [
        box(
            ((column + start) // strip * src_rows + row) * strip + (column + start) % strip,
            start // strip * dst_rows * strip + start % strip,
            Axis(strips, src_rows * strip, dst_rows * strip),
            Axis(height, strip, strip),
            Axis(length, 1, 1),
        )
        for start, length, strips in _strip_runs(column, columns, strip)
    ]


def _strip_runs(column: int, columns: int, strip: int) -> Iterator[tuple[int, int, int]]:
    """A window's runs of columns that lie in one strip on both sides: start, length, and strips alike."""
    whole, rest = divmod(columns, strip)
    seam = strip - column % strip
    for first, filled, strips in ((0, strip, whole), (whole * strip, rest, 1)):
        for start, end in ((0, min(seam, filled)), (seam, filled)):
            if strips and start < end:
                yield first + start, end - start, strips


def patches(request: TExtract) -> Iterator[Patch]:
    bits, (rows, columns) = BITS[request.dtype], request.src_shape[-2:]
    if request.layout == "ND":
        row_bytes, step, step_bytes = request.nbytes(columns), max(8 // bits, 1), request.width
    else:
        row_bytes, step, step_bytes = STRIP_BYTES, STRIP_BYTES * 8 // bits, rows * STRIP_BYTES
    yield Patch("row", "srcOffset", multiplier=row_bytes)
    yield Patch("column", "srcOffset", divisor=step, multiplier=step_bytes)

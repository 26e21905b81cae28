"""What textract must compute. A pair of 4-bit elements counts as one byte."""

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.textract.request import STRIP_BYTES, TExtract


def _stored(request: TExtract, elements: int) -> int:
    return request.nbytes(elements) // request.width


def reference(request: TExtract, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    (src_rows, src_columns), (dst_rows, dst_columns), (top, left), (height, width) = (
        (shape[-2], _stored(request, shape[-1]))
        for shape in (request.src_shape, request.target_shape, request.offset, request.size)
    )
    # An ND matrix is a single strip.
    src_strip, dst_strip = (
        STRIP_BYTES // request.width if request.layout == "NZ" else columns
        for columns in (src_columns, dst_columns)
    )
    matrix, rest = np.divmod(offsets, dst_rows * dst_columns)
    strip, rest = np.divmod(rest, dst_rows * dst_strip)
    row, within = np.divmod(rest, dst_strip)
    column = strip * dst_strip + within
    inside = (matrix >= 0) & (matrix < request.batch) & (row < height) & (column < width)
    strip, within = np.divmod(left + column, src_strip)
    source = matrix * src_rows * src_columns + (strip * src_rows + top + row) * src_strip + within
    return inside, read("src", source)

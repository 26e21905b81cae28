"""What concat must compute."""

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.arrays import unsigned
from tilewright.kernels.semantics import Bits, Offsets, Read
from tilewright.tiling.builtin.concat.request import Concat, input_name
from tilewright.tiling.dtypes import WIDTH


def reference(request: Concat, read: Read, offsets: Offsets) -> tuple[NDArray[np.bool_], Bits]:
    runs = request.runs
    ends = np.cumsum(runs, dtype=np.int64)
    row, column = np.divmod(offsets, ends[-1])
    inputs = ends.searchsorted(column, side="right")
    wanted = np.empty(offsets.shape, unsigned(WIDTH[request.dtype]))
    for number in np.unique(inputs):
        own = inputs == number
        wanted[own] = read(input_name(number), (row[own] + 1) * runs[number] + column[own] - ends[number])
    return (row >= 0) & (row < request.rows), wanted

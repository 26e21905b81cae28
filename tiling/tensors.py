"""The tensors that a launch reads and writes."""

from math import prod
from typing import Any, Literal, NamedTuple

from tilewright.tiling.dtypes import BITS


class Tolerance(NamedTuple):
    """A value is right within `atol + rtol * abs(wanted)`. Any NaN equals any other."""

    rtol: float
    atol: float


class Tensor(NamedTuple):
    """A storage in global memory."""

    shape: tuple[int, ...]
    dtype: str
    role: Literal["in", "out", "inout"] = "in"
    tolerance: Tolerance | None = None  # None compares bit for bit
    data: Any = None  # its test input: an array, or a function of a NumPy generator
    special: tuple[int, ...] = ()  # patterns that input of random bits must often hold, such as a NaN
    written: int | None = None  # how many elements a launch writes, if not all

    @property
    def width(self) -> int:
        """Bytes of one element. A pair of 4-bit elements counts as one."""
        return BITS[self.dtype] // 8 or 1

    @property
    def nbytes(self) -> int:
        return -(-prod(self.shape) * BITS[self.dtype] // 8)

    @property
    def elements(self) -> int:
        return self.nbytes // self.width

    @property
    def is_written(self) -> bool:
        return self.role != "in"

    @property
    def written_elements(self) -> int:
        return self.elements * self.is_written if self.written is None else self.written


# Those of `torch.testing`. Any other type must be equal.
_TOLERANCES = {
    "float16": Tolerance(1e-3, 1e-5),
    "bfloat16": Tolerance(1.6e-2, 1e-5),
    "float32": Tolerance(1.3e-6, 1e-5),
}


def tolerance_of(dtype: str) -> Tolerance:
    return _TOLERANCES.get(dtype, Tolerance(0, 0))

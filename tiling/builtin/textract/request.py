"""The request that copies a window of a matrix to the top-left corner of another."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tilewright.tiling.arithmetic import UB_BLOCK, round_up
from tilewright.tiling.dtypes import BITS, Dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.values import Integer, Integers, require_tensor_size

STRIP_BYTES = UB_BLOCK  # of one row in an NZ strip
_FRACTAL_ROWS = 16

Layout = Annotated[
    Literal["ND", "NZ"], BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)
]


class TExtract(Request):
    """`dst[..., i, j] = src[..., row + i, column + j]`, bit for bit. The rest of dst keeps its contents."""

    dtype: Dtype
    layout: Layout = Field("ND", description="Of both matrices: row-major, or strips of 32-byte rows")
    src_shape: Integers = Field(description="Any batch axes, then rows and columns")
    dst_shape: Integers | None = Field(None, description="Just large enough if left out")
    offset: tuple[Integer, Integer] = Field((0, 0), description="The window's first row and column")
    size: tuple[Integer, Integer] = Field(description="The window's rows and columns")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        src, dst, offset, size = map(list, (self.src_shape, self.target_shape, self.offset, self.size))
        if min(size) < 1:
            raise Refused(f"size is {size}: with a size below 1 there is nothing to launch")
        if BITS[self.dtype] == 4 and (offset[1] % 2 or size[1] % 2):
            raise Refused(
                f"offset is {offset} and size is {size}: a 4-bit window needs an even column offset and width"
            )
        for name, shape in (("src_shape", src), ("dst_shape", dst)):
            self._require_matrices(name, shape)
        if src[:-2] != dst[:-2]:
            raise Refused(f"batch axes differ: src_shape is {src} but dst_shape is {dst}")
        if min(offset) < 0:
            raise Refused(f"offset negative: offset is {offset}")
        if offset[0] + size[0] > src[-2] or offset[1] + size[1] > src[-1]:
            raise Refused(f"window out of bounds: offset is {offset} and size {size}, but src_shape is {src}")
        if size[0] > dst[-2] or size[1] > dst[-1]:
            raise Refused(f"window larger than dst: size is {size}, but dst_shape is {dst}")
        return self

    def _require_matrices(self, name: str, shape: list[int]) -> None:
        if len(shape) < 2:
            raise Refused(f"{name} is {shape}: it needs rows and columns")
        if min(shape) < 1:
            raise Refused(f"{name} is {shape}: with a size below 1 there is nothing to launch")
        rows, columns = self._grain
        if shape[-2] % rows or shape[-1] % columns:
            raise Refused(
                f"{name} is {shape}: an {self.layout} matrix of {self.dtype} needs "
                f"a multiple of {rows} rows and of {columns} columns"
            )
        require_tensor_size(name, self.nbytes(prod(shape)))

    @property
    def _grain(self) -> tuple[int, int]:
        """What the rows and the columns of a matrix are multiples of."""
        bits = BITS[self.dtype]
        return (_FRACTAL_ROWS, STRIP_BYTES * 8 // bits) if self.layout == "NZ" else (1, max(8 // bits, 1))

    @property
    def target_shape(self) -> tuple[int, ...]:
        if self.dst_shape is None:
            return (*self.src_shape[:-2], *map(round_up, self.size, self._grain))
        return self.dst_shape

    @property
    def batch(self) -> int:
        return prod(self.src_shape[:-2])

    @property
    def width(self) -> int:
        """Bytes of one element, or of a pair of 4-bit ones."""
        return max(BITS[self.dtype] // 8, 1)

    def nbytes(self, elements: int) -> int:
        return elements * BITS[self.dtype] // 8

    def geometry(self) -> tuple[int, ...]:
        # Where an NZ window starts within a strip decides how its rows are cut.
        nz = self.layout == "NZ"
        shift = self.nbytes(self.offset[1]) % STRIP_BYTES * nz
        matrices = (*self.src_shape[-2:], *self.target_shape[-2:])
        return (BITS[self.dtype], int(nz), self.batch, *matrices, *self.size, shift)

    def free_values(self) -> dict[str, int]:
        return {"row": self.offset[0], "column": self.offset[1]}

"""The request that pads a tensor by wrapping it around."""

from functools import cached_property
from math import prod
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tilewright.tiling.dtypes import CODE, WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.values import Integers, require_tensor_size


class PadAxis(NamedTuple):
    """A negative pad crops, and the wrap then acts on what is kept."""

    size: int
    before: int = 0
    after: int = 0

    @property
    def padded(self) -> bool:
        return bool(self.before or self.after)

    @property
    def skipped(self) -> int:
        """Input elements before the first kept one."""
        return max(-self.before, 0)

    @property
    def kept(self) -> int:
        return self.size + min(self.before, 0) + min(self.after, 0)

    @property
    def lead(self) -> int:
        """Output elements before the first kept one."""
        return max(self.before, 0)

    @property
    def trail(self) -> int:
        return max(self.after, 0)

    @property
    def output(self) -> int:
        return self.size + self.before + self.after

    def scaled(self, times: int, over: int = 1) -> "PadAxis":
        """The same axis in other units."""
        return PadAxis(self.size * times // over, self.before * times // over, self.after * times // over)


class Volumes(NamedTuple):
    """A dense batch of volumes."""

    batch: int
    depth: PadAxis
    height: PadAxis
    width: PadAxis

    @property
    def input_elements(self) -> int:
        return self.batch * self.depth.size * self.height.size * self.width.size

    @property
    def output_elements(self) -> int:
        return self.batch * self.depth.output * self.height.output * self.width.output


class CircularPad(Request):
    """Pads the last one, two or three axes of a dense tensor, as `pad(x, pad, mode="circular")`."""

    dtype: Dtype
    shape: Integers
    pad: Integers = Field(description="Left and right, then top and bottom, then front and back")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, WIDTH, "circular_pad")
        shape, pad = list(self.shape), list(self.pad)
        if len(pad) not in (2, 4, 6):
            raise Refused(f"pad is {pad}: it needs 2, 4 or 6 values")
        if len(shape) < (least := min(len(pad) // 2, 2)):
            raise Refused(f"rank below {least}: shape is {shape}, but pad is {pad}")
        if len(shape) == 2 and any(pad[4:]):
            raise Refused(f"depth pad on a rank-2 tensor: shape is {shape}, but pad is {pad}")
        if min(shape) < 1:
            raise Refused(f"shape is {shape}: with a size below 1 there is nothing to launch")
        volumes = self.volumes
        for name, axis in (("width", volumes.width), ("height", volumes.height), ("depth", volumes.depth)):
            if max(axis.before, axis.after) > max(axis.kept, 0):
                raise Refused(
                    f"{name} pad exceeds the kept size: pad is {pad}, which keeps {max(axis.kept, 0)}"
                )
            if axis.kept < 1:
                raise Refused(f"{name} crop leaves nothing: pad is {pad}, but the size is {axis.size}")
        elements = max(volumes.input_elements, volumes.output_elements)
        require_tensor_size("the tensor of this shape and pad", elements * WIDTH[self.dtype])
        return self

    @cached_property
    def volumes(self) -> Volumes:
        """An unpadded depth counts as part of the batch."""
        *outer, depth, height, width = (1, 1, *self.shape)
        left, right, top, bottom, front, back = (*self.pad, 0, 0, 0, 0)[:6]
        if not (front or back):
            outer, depth = [*outer, depth], 1
        return Volumes(
            prod(outer),
            PadAxis(depth, front, back),
            PadAxis(height, top, bottom),
            PadAxis(width, left, right),
        )

    def geometry(self) -> tuple[int, ...]:
        # The dtype itself counts, because the vendor's tiling key holds it.
        batch, depth, height, width = self.volumes
        return (CODE[self.dtype], batch, *depth, *height, *width)

"""The request that pads a tensor with a constant, with its mirror image or with its edge."""

from functools import cached_property
from math import prod
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from tilewright.tiling.builtin.circular_pad.request import PadAxis
from tilewright.tiling.dtypes import WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.scalars import FRACTION_BITS, Scalar, scalar_bits
from tilewright.tiling.values import Integers, require_tensor_size

PadMode = Literal["constant", "reflect", "replicate"]
_MOST_AXES = {"constant": 8, "reflect": 3, "replicate": 3}


class Pad(Request):
    """Pads the last axes of a dense tensor, as `pad(x, pad, mode, value)`. A negative pad crops."""

    dtype: Dtype
    shape: Integers
    pad: Integers = Field(description="Before and after the last axis, then the one before it, and so on")
    mode: Annotated[PadMode, BeforeValidator(lambda it: it.lower() if isinstance(it, str) else it)] = (
        "constant"
    )
    value: Scalar = Field(0, description="What a constant pad holds")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, WIDTH, "pad")
        shape, pad, most = list(self.shape), list(self.pad), _MOST_AXES[self.mode]
        if len(pad) % 2 or len(pad) > 2 * min(len(shape), most):
            raise Refused(
                f"pad is {pad}: it needs two values for each padded axis, of which shape {shape} "
                f"and mode {self.mode!r} allow {min(len(shape), most)}"
            )
        if min(shape, default=0) < 0:
            raise Refused(f"negative size: shape is {shape}")
        if self.mode != "constant" and self.value != 0:
            raise Refused(f"value is {self.value!r}, but mode {self.mode!r} takes none")
        for axis in self.every_axis:
            self._require_axis(axis)
        elements = max(prod(shape), prod(self.output_shape))
        require_tensor_size("the tensor of this shape and pad", elements * WIDTH[self.dtype])
        self.value_bits  # noqa: B018 - converting is what validates
        return self

    def _require_axis(self, axis: PadAxis) -> None:
        given = f"shape is {list(self.shape)} and pad is {list(self.pad)}"
        if axis.output < 1:
            raise Refused(f"empty output: {given}, so there is nothing to launch")
        if self.mode == "constant":
            if axis.kept < 0:
                raise Refused(f"crop exceeds the size: {given}")
        elif not axis.size:
            raise Refused(f"empty input: {given}, but mode {self.mode!r} needs an element to repeat")
        elif self.mode == "reflect" and max(axis.before, axis.after) >= axis.size:
            raise Refused(f"pad reaches the size: {given}, but a reflected pad must be shorter than its axis")

    @property
    def every_axis(self) -> list[PadAxis]:
        pairs = [*zip(self.pad[::2], self.pad[1::2], strict=True), *[(0, 0)] * len(self.shape)]
        return [PadAxis(size, *pair) for size, pair in zip(reversed(self.shape), pairs, strict=False)][::-1]

    @property
    def output_shape(self) -> tuple[int, ...]:
        return tuple([axis.output for axis in self.every_axis])

    @cached_property
    def axes(self) -> list[PadAxis]:
        """Neighbours without pads count as one axis. The first has no pads."""
        axes = [PadAxis(1)]
        for axis in self.every_axis:
            if axis.padded or axes[-1].padded:
                axes.append(axis)
            else:
                axes[-1] = PadAxis(axes[-1].size * axis.size)
        return axes

    @cached_property
    def value_bits(self) -> int:
        """A complex value is real."""
        if self.dtype == "complex64":
            return scalar_bits("value", self.value, "float32")
        if "float" not in self.dtype or self.dtype in FRACTION_BITS:
            return scalar_bits("value", self.value, self.dtype)
        if self.value != 0 or (self.dtype == "float8_e8m0fnu" and self.mode == "constant"):
            raise Refused(f"value is {self.value!r}: for {self.dtype}, pad as uint8 with the value's bits")
        return 0

    def geometry(self) -> tuple[int, ...]:
        mode = get_args(PadMode).index(self.mode)
        return (WIDTH[self.dtype], mode, *[number for axis in self.axes for number in axis])

    def free_values(self) -> dict[str, int]:
        return {"value": self.value_bits}

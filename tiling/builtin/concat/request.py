"""The request that joins tensors along an axis."""

from functools import cached_property
from math import prod
from typing import Annotated, Self

from pydantic import Field, model_validator

from tilewright.tiling.dtypes import WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.geometry import shortened
from tilewright.tiling.op import Request
from tilewright.tiling.values import Integer, Integers, require_tensor_size

MAX_INPUTS = 256
_NO_SHAPE = (0,)  # PyTorch joins such a tensor to any other


class Concat(Request):
    """Joins dense tensors along an axis, as `torch.cat` does. An input may be empty."""

    dtype: Dtype
    shapes: Annotated[tuple[Integers, ...], Field(min_length=1, max_length=MAX_INPUTS, fail_fast=True)] = (
        Field(description="One for each input")
    )
    axis: Integer = Field(0, description="A negative one counts from the last")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, WIDTH, "concat")
        model = self._model
        if not -len(model) <= self.axis < len(model):
            raise Refused(f"axis is {self.axis}, but the shape {list(model)} has {len(model)} axes")
        at = self.axis % len(model)
        for number, shape in enumerate(self.shapes):
            if min(shape, default=0) < 0:
                raise Refused(f"negative size: shapes.{number} is {list(shape)}")
            alike = len(shape) == len(model) and (shape[:at], shape[at + 1 :]) == (
                model[:at],
                model[at + 1 :],
            )
            if not alike and shape != _NO_SHAPE:
                raise Refused(
                    f"shapes differ: shapes.{number} is {list(shape)}, but it must equal {list(model)} "
                    f"along every axis but {at}"
                )
        if 0 in (shape := self.output_shape):
            raise Refused(f"empty output: its shape is {list(shape)}, so there is nothing to launch")
        require_tensor_size("the output", prod(shape) * WIDTH[self.dtype])
        return self

    @cached_property
    def _model(self) -> tuple[int, ...]:
        return next((shape for shape in self.shapes if shape != _NO_SHAPE), _NO_SHAPE)

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        shape = list(self._model)
        shape[self.axis] = sum([it[self.axis] for it in self.shapes if it != _NO_SHAPE])
        return tuple(shape)

    @cached_property
    def rows(self) -> int:
        """The product of the axes before `axis`."""
        return prod(self._model[: self.axis])

    @cached_property
    def runs(self) -> list[int]:
        """How many elements of each row of the output come from each input."""
        return [prod(shape) // self.rows for shape in self.shapes]

    def geometry(self) -> tuple[int, ...]:
        return shortened((WIDTH[self.dtype], self.rows, *self.runs))


def input_name(number: int) -> str:
    return f"x{number}"

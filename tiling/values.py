"""The building blocks of requests and records."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tilewright.tiling.errors import Refused

MAX_RANK = 32
MAX_INTEGER = 1 << 48
MAX_TENSOR_BYTES = 1 << 40  # above any NPU's memory, and it keeps every gap within the 950 DMA's 40 bits
EXACT_IN_A_DOUBLE = 1 << 53


def _as_integer(value: object) -> object:
    if type(value) is float and value.is_integer() and abs(value) < EXACT_IN_A_DOUBLE:
        return int(value)
    return value


def whole(least: int, most: int) -> tuple[Any, ...]:
    """Annotations of an `int`, for which 4096.0 passes, but neither `true` nor 2.5."""
    return Field(strict=True, ge=least, le=most), BeforeValidator(_as_integer)


Integer = Annotated[int, *whole(-MAX_INTEGER, MAX_INTEGER)]
Natural = Annotated[int, *whole(0, MAX_INTEGER)]
Positive = Annotated[int, *whole(1, MAX_INTEGER)]
Integers = Annotated[tuple[Integer, ...], Field(max_length=MAX_RANK, fail_fast=True)]


class Value(BaseModel):
    """Immutable, and takes no field that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def require_tensor_size(field: str, nbytes: int) -> None:
    if nbytes > MAX_TENSOR_BYTES:
        raise Refused(f"{field} holds {nbytes} bytes: the limit is {MAX_TENSOR_BYTES}")

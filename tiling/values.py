"""The building blocks of requests and records."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from tilewright.tiling.errors import Refused

MAX_RANK = 32
MAX_INTEGER = 1 << 48
MAX_TENSOR_BYTES = 1 << 40  # above any NPU's memory, and it keeps every gap within the 950 DMA's 40 bits

# Strict, so that neither `true` nor 2.5 passes for a size.
Integer = Annotated[int, Field(strict=True, ge=-MAX_INTEGER, le=MAX_INTEGER)]
Positive = Annotated[int, Field(strict=True, ge=1, le=MAX_INTEGER)]
Integers = Annotated[tuple[Integer, ...], Field(max_length=MAX_RANK, fail_fast=True)]


class Value(BaseModel):
    """Immutable, and takes no field that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def require_tensor_size(field: str, nbytes: int) -> None:
    if nbytes > MAX_TENSOR_BYTES:
        raise Refused(f"{field} holds {nbytes} bytes: the limit is {MAX_TENSOR_BYTES}")

"""What a sweep keeps of the profile that it was made from."""

from typing import Annotated, Any

from pydantic import Field, ValidationError

from tilewright.tiling.errors import explain
from tilewright.tiling.values import MAX_INTEGER, Value, whole
from tilewright.tiling.workloads import require_object

MAX_BLOCKS = (1 << 31) - 1


class Profiled(Value):
    """What a workload may say of itself in a sweep. The figures are only shown, beside ours."""

    profiled_us: Annotated[float, Field(strict=True, ge=0, le=MAX_INTEGER)] | None = Field(
        None, description="The median time of one call in a profile"
    )
    profiled_blocks: Annotated[int, *whole(1, MAX_BLOCKS)] | None = None


def split_profiled(fields: object) -> tuple[Profiled, dict[str, Any]]:
    """Those figures, and the rest of the workload."""
    rest = dict(require_object(fields))
    try:
        return Profiled(**{name: rest.pop(name) for name in Profiled.model_fields if name in rest}), rest
    except ValidationError as error:
        raise explain(error) from None


class OtherKernel(Value):
    op_type: str
    engine: str | None = Field(description="As the profile has it, such as `AI_VECTOR_CORE`")
    calls: int
    total_us: float


class Profile(Value):
    """Every time here is profiled."""

    calls: int
    total_us: float
    workloads_us: float = Field(description="Of the calls that became workloads")
    other_kernels: list[OtherKernel] = Field(description="The longest in total, of those that did not")
    other_count: int = Field(description="How many there are in all")
    notes: list[str] = Field(description="What was assumed, and what the file lacks")

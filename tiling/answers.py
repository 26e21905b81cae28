"""The answer to a tiling request, the same through every interface."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired

# pydantic cannot describe the standard TypedDict before Python 3.12.
from typing_extensions import TypedDict

from tilewright.tiling.launches import Argument, ByValue, Tiling
from tilewright.tiling.results import Times, Verified
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.winners import Choice, Source
from tilewright.tiling.workloads import Workload


class LaunchAnswer(TypedDict):
    entry: str
    arguments: list[str]
    pointer_alignment: int
    kernel_version: str


class ArgumentAnswer(TypedDict):
    kind: Literal["in", "out", "inout", "workspace", "tiling", "null", "scalar", "struct"]
    name: NotRequired[str]  # of a tensor
    dtype: NotRequired[str]  # of a tensor or a scalar
    shape: NotRequired[list[int]]
    hex: NotRequired[str]  # the bytes of a scalar or a struct
    alignment: NotRequired[int]


class Answer(TypedDict):
    op: str
    soc: str
    kernel: str
    tiling_key: int
    block_dim: int
    workspace_bytes: int
    local_memory_bytes: int | None
    tiling_hex: str
    tiling_data: dict[str, int | list[int]]
    core_tasks: list[int]
    ub: dict[str, int]
    knobs: dict[str, Any]
    constants: dict[str, str]
    arguments: list[ArgumentAnswer] | None  # None where they are `launch.arguments` for every request
    repaired: bool
    launch: LaunchAnswer
    source: Source
    default_us: float | None
    best_us: float | None
    times: Times | None
    cann_version: str | None
    verified: Verified | None
    stock_us: float | None
    beats_stock: bool
    torch_npu_version: str | None


def answer(workload: Workload, choice: Choice) -> Answer:
    plan, entry = choice.plan, workload.kernel.entry
    tiling = plan.tiling
    arguments, names = None, list(entry.arguments)
    if tiling.arguments is not None:
        tensors = workload.op.tensors(workload.request)
        arguments = [_described(argument, tensors) for argument in tiling.arguments]
        names = [argument.get("name", argument["kind"]) for argument in arguments]
    return {
        "op": workload.op.name,
        "soc": workload.platform.soc.name,
        "kernel": workload.kernel.name,
        "tiling_key": tiling.key,
        "block_dim": tiling.block_dim,
        "workspace_bytes": tiling.workspace_bytes,
        "local_memory_bytes": tiling.local_memory_bytes,
        "tiling_hex": tiling.data.hex(),
        "tiling_data": plan.struct.unpack(tiling.data) if plan.struct else {},
        "core_tasks": list(plan.core_tasks),
        "ub": dict(plan.ub),
        "knobs": plan.knobs.to_json(),
        "constants": dict(tiling.constants),
        "arguments": arguments,
        "repaired": plan.repaired,
        "launch": {
            "entry": tiling.entry or entry.name,
            "arguments": names,
            "pointer_alignment": entry.pointer_alignment,
            "kernel_version": entry.version,
        },
        "source": choice.source,
        "default_us": choice.default_us,
        "best_us": choice.best_us,
        "times": choice.times,
        "cann_version": choice.cann_version,
        "verified": choice.verified,
        "stock_us": choice.stock.time_us if choice.stock else None,
        "beats_stock": choice.beats_stock,
        "torch_npu_version": choice.stock.torch_npu_version if choice.stock else None,
    }


def tiling_in(answer: Answer) -> Tiling:
    """The tiling that an answer stands for."""
    described = answer.get("arguments")
    return Tiling(
        answer["tiling_key"],
        answer["block_dim"],
        bytes.fromhex(answer["tiling_hex"]),
        answer["workspace_bytes"],
        answer["local_memory_bytes"],
        tuple(sorted(answer.get("constants", {}).items())),
        None if described is None else tuple(map(_argument, described)),
        None if described is None else answer["launch"]["entry"],
    )


def _described(argument: Argument, tensors: Mapping[str, Tensor]) -> ArgumentAnswer:
    if isinstance(argument, ByValue):
        described: ArgumentAnswer = {
            "kind": "scalar" if argument.dtype else "struct",
            "hex": argument.data.hex(),
        }
        if argument.dtype:
            described["dtype"] = argument.dtype
        if argument.alignment:
            described["alignment"] = argument.alignment
        return described
    if argument is None:
        return {"kind": "null"}
    if tensor := tensors.get(argument):
        return {"kind": tensor.role, "name": argument, "dtype": tensor.dtype, "shape": list(tensor.shape)}
    return {"kind": "workspace" if argument == "workspace" else "tiling"}


def _argument(described: ArgumentAnswer) -> Argument:
    if "hex" in described:
        return ByValue(described.get("dtype"), bytes.fromhex(described["hex"]), described.get("alignment"))
    return None if described["kind"] == "null" else described.get("name", described["kind"])

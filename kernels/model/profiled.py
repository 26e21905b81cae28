"""The times of the vendor's operators in profiles of whole models, and the work that we take them for.

A profile gives shapes and a block count, but neither the tiling nor the state of L2.
"""

from collections.abc import Sequence
from math import ceil, prod

from pydantic import BaseModel

from tilewright.kernels.model.pricing import PACKAGE
from tilewright.kernels.model.work import LINE_BYTES, Footprint, Move, Observation, Task, Work
from tilewright.kernels.program import Instruction
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.socs import find_soc

_ASSUMED_TILE_BYTES = 32768
_ELEMENTWISE = ("Add", "Mul", "Cast")


class ProfiledCall(BaseModel):
    soc: str
    op: str
    input_shapes: list[list[int]]
    input_dtypes: list[str]
    output_shapes: list[list[int]]
    output_dtypes: list[str]
    blocks: int  # 0 on the AI CPU
    measured_us: float  # the median of its calls


def profiled_calls() -> list[ProfiledCall]:
    lines = (PACKAGE / "data" / "production_times.jsonl").read_bytes().splitlines()
    return list(map(ProfiledCall.model_validate_json, lines))


def profiled() -> list[Observation]:
    """The calls whose work follows from their shapes. Near-equal ones share a group, and so a fold."""
    return [
        Observation(_work(call), find_soc(call.soc), call.measured_us, f"{call.op}-{call.soc}-{call.blocks}")
        for call in profiled_calls()
        if call.op in _ELEMENTWISE
    ]


def as_profiled(work: Work) -> Work:
    """Warm work as a framework launches it, after other operators that left L2 in an unknown state."""
    return work._replace(launch="operator", footprint=work.footprint._replace(l2="unknown"))


def streaming(loaded: Sequence[int], stored: int, blocks: int) -> Work:
    """A profiled call that moves tensors of so many bytes, taken to do so in double-buffered tiles."""
    tiles = ceil(max([*loaded, stored]) / blocks / _ASSUMED_TILE_BYTES)

    def move(store: bool, total: int) -> Move:
        burst = ceil(total / blocks / tiles)
        return Move("dma", store, 1, 1, burst, burst, LINE_BYTES, total)

    task = Task((*[move(False, total) for total in loaded], move(True, stored)), (), blocks * tiles, False)
    return as_profiled(
        Work(blocks, (task,), ((tiles,),), 2, Footprint(sum(loaded), stored, sum(loaded) + stored))
    )


def _work(call: ProfiledCall) -> Work:
    inputs = zip(call.input_shapes, call.input_dtypes, strict=True)
    elements, width = prod(call.output_shapes[0]), WIDTH[call.output_dtypes[0]]
    work = streaming([prod(shape) * WIDTH[dtype] for shape, dtype in inputs], elements * width, call.blocks)
    (task,) = work.tasks
    instructions = _arithmetic(call, ceil(elements / task.repeats))
    return work._replace(tasks=(task._replace(instructions=instructions),))


def _arithmetic(call: ProfiledCall, elements: int) -> tuple[Instruction, ...]:
    """A 910B's vector unit adds and multiplies neither bfloat16 nor int64."""
    dtype = call.output_dtypes[0]
    if call.op == "Cast":
        return (Instruction("convert", elements, max(WIDTH[dtype], WIDTH[call.input_dtypes[0]])),)
    if dtype == "bfloat16":
        casts = len(call.input_shapes) + 1
        return Instruction("convert", casts * elements, 4, casts), Instruction("binary", elements, 4)
    return (Instruction("scalar" if dtype == "int64" else "binary", elements, WIDTH[dtype]),)

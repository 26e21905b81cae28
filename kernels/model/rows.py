"""Published timings of other people's kernels, and the work that each row describes."""

from math import inf
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from tilewright.kernels.model.work import Footprint, Move, Task, Work
from tilewright.kernels.program import Instruction
from tilewright.tiling.dtypes import BITS, Dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import find_soc
from tilewright.tiling.values import MAX_INTEGER

Amount = Annotated[float, Field(ge=0, le=MAX_INTEGER)]
Bytes = Annotated[float, Field(ge=1, le=MAX_INTEGER)]
Count = Annotated[int, Field(ge=1, le=MAX_INTEGER)]
_ONE_SOURCE = {"abs", "adds", "maxs", "mins", "muls", "relu", "subs"}


class RowTransfer(BaseModel):
    bytes: Bytes
    burst_bytes: Bytes
    stride_bytes: Amount
    align_bytes: Count

    def move(self, store: bool, span_bytes: float) -> Move:
        bursts = max(self.bytes / self.burst_bytes, 1)
        burst, stride = round(self.burst_bytes), round(self.stride_bytes)
        return Move("dma", store, 1, bursts, burst, stride, self.align_bytes, span_bytes)


class RowVector(BaseModel):
    op: str
    dtype: Dtype
    elements: Amount

    def instruction(self, calls: int) -> Instruction:
        width = max(BITS[self.dtype] // 8, 1)
        return Instruction(
            "unary" if self.op in _ONE_SOURCE else "binary", round(self.elements), width, calls
        )


class Reuse(BaseModel):
    passes: Count
    window_bytes: Bytes


class Row(BaseModel):
    """One kernel under one tiling. The manual describes each field; any other is ignored."""

    id: str
    soc: Annotated[str, AfterValidator(lambda name: find_soc(name).name)]
    launch: Literal["direct", "triton", "operator", "operator_table"] = "direct"
    timer: Literal["task", "event_loop"] = "task"
    host_floor_us: Amount | None = None
    cores: Count
    buffers: Annotated[int, Field(ge=0, le=MAX_INTEGER)]
    tiles_per_core: Count
    loads: list[RowTransfer]
    vector: list[RowVector]
    stores: list[RowTransfer]
    store_from_load_buffer: bool = False
    total_load_bytes: Amount
    total_store_bytes: Amount
    footprint_bytes: Amount
    l2: Literal["cold", "warm", "bypass"]
    reuse: Reuse | None = None
    shared_reads: Literal["staggered", "lockstep"] | None = None

    @model_validator(mode="after")
    def _moves_something(self) -> Self:
        if not self.loads and not self.stores:
            raise Refused("loads and stores are both empty: a row needs a transfer")
        return self

    def work(self) -> Work:
        loaded, stored = self.total_load_bytes, self.total_store_bytes
        moves = (
            *[load.move(False, loaded) for load in self.loads],
            *[store.move(True, stored) for store in self.stores],
        )
        # On 3510 a tile's instructions are one function, and all but the first work in registers.
        fused = find_soc(self.soc).arch == 3510
        instructions = tuple(
            vector.instruction(calls=0 if fused and at else 1) for at, vector in enumerate(self.vector)
        )
        tiles = (loaded + stored) / sum(transfer.bytes for transfer in (*self.loads, *self.stores))
        passes = self.reuse.passes if self.reuse else self.cores if self.shared_reads else 1
        return Work(
            blocks=self.cores,
            tasks=(Task(moves, instructions, tiles, self.store_from_load_buffer),),
            shares=((self.tiles_per_core,),),
            # Triton's timings show no overlap of one tile with the next. 0 means that nothing waits.
            buffer_sets=1 if self.launch == "triton" else self.buffers or inf,
            footprint=Footprint(
                read=loaded / passes,
                written=stored,
                between_launches=self.footprint_bytes,
                within_launch=self.reuse.window_bytes if self.reuse else self.footprint_bytes,
                reread_share=1 - 1 / passes,
                bypass_share=self.l2 == "bypass",
                l2="steady" if self.l2 == "warm" else "cleared",
            ),
            launch=self.launch if self.timer == "task" else self.timer,
            sharing=(None, "staggered", "lockstep").index(self.shared_reads),
            floor_us=self.host_floor_us or 0,
        )


class TimedRow(Row):
    group: str  # rows of one group are one problem under different tilings
    measured_us: float

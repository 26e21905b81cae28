"""What the cores of a launch did, as far as its time depends on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

SCALAR, VECTOR, LOAD, STORE = range(4)  # the pipes


class Transfers(NamedTuple):
    """The calls of one line that have one shape."""

    file: str
    line: int
    store: bool
    tensor: str
    bursts: int
    burst_bytes: int
    pitch: int  # from the start of one burst to the next; 0 for a single burst
    ub_pitch: int
    width: int
    bypasses_l2: bool
    atomic: bool
    calls: int
    offset_bits: int  # the offsets of all calls, joined by `|`, for their alignment
    low: int  # the first byte of the tensor that any of them touches
    high: int  # past the last
    step: int  # the shortest way, other than none, from one call's offset to the next one's


class Vectors(NamedTuple):
    call: str
    instruction: str  # such as "vadd". A library call has a row for each that it is made of
    width: int  # of the widest operand's elements
    calls: int
    elements: int  # over all calls
    repeats: int


class Step(NamedTuple):
    """A run of calls on one pipe with no wait or flag between them. A core numbers its calls from 1."""

    number: int
    pipe: int
    round: int  # from 1; a round begins with each load that follows other work
    last: int  # the number of its last call
    calls: int
    amount: int  # bytes, or repeats
    basic_blocks: int  # that the core had run when it began
    waits: Sequence[int]  # for VECTOR, LOAD and STORE, the last call that had to end first
    scalar_waits: Sequence[int]  # and the last that the scalar unit had waited for
    repeats: Sequence[int]  # of a vector step, by row of `CoreTrace.vectors`; later rows count in the 24th


class CoreTrace(NamedTuple):
    block: int
    blocks: int  # it stands for this many, from `block` on
    transfers: tuple[Transfers, ...]
    vectors: tuple[Vectors, ...]
    steps: tuple[Step, ...]  # of the core with the most calls alone; of a long run, some stretches
    rounds: int
    drains: int  # barriers of all pipes
    core_syncs: int
    basic_blocks: int  # of the kernel's own code
    ub_scalars: int  # GetValue and SetValue
    global_reads: int
    global_writes: int
    ub_bytes: int


class Trace(NamedTuple):
    block_dim: int
    cores: tuple[CoreTrace, ...]

    @property
    def ub_bytes(self) -> int:
        return max(core.ub_bytes for core in self.cores)


def read_trace(block_dim: int, cores: Sequence[Any], places: Sequence[Any], tensors: Sequence[str]) -> Trace:
    """From the rows that `engine/trace.cpp` writes."""

    def transfers(place: int, store: int, tensor: int, *rest: Any) -> Transfers:
        file, line = places[place]
        return Transfers(file, line, bool(store), tensors[tensor], *rest[:12])

    ends = [counts[0] for counts, *_ in cores[1:]] + [block_dim]
    return Trace(
        block_dim,
        tuple(
            CoreTrace(
                block,
                end - block,
                tuple(transfers(*row) for row in moves),
                tuple(Vectors(*row) for row in vectors),
                tuple(map(Step._make, steps)),
                *counts,
            )
            for ((block, *counts), moves, vectors, steps), end in zip(cores, ends, strict=True)
        ),
    )

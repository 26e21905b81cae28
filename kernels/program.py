"""Core programs: what a kernel does with its tiling, as a few affine loop nests.

Every address and stride counts bytes. A program's size never depends on its tensors' size.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Engine = Literal["dma", "nddma", "simt"]
InstructionKind = Literal[
    "move",  # Duplicate, Copy
    "unary",  # one tensor source: Maxs, Mins, Adds
    "binary",  # two: Max, Min, Add, Select
    "divide",
    "special",  # Exp, Ln, Sqrt, Reciprocal
    "reduce",  # a whole repeat to one value
    "sort",
    "convert",
    "compare",
    "compact",  # GatherMask
    "gather",
    "transpose",
    "scalar",  # elements that the scalar unit reads or writes in UB, one by one
]


class Access(NamedTuple):
    """Where a step reads or writes a box."""

    space: str  # a tensor, "workspace", or a UB buffer
    offset: int
    strides: tuple[int, ...]  # one for each axis of the step's shape
    moves: tuple[int, ...] = ()  # per iteration of each enclosing loop, outermost first; the rest are 0


class Transfer(NamedTuple):
    """A box moved between global memory and UB.

    For "dma" the last axis is one burst, the axis before it counts the bursts, and on 3510 two
    more may be hardware loops. The first `call_axes` axes are issued as separate calls.
    """

    engine: Engine
    store: bool
    shape: tuple[int, ...]
    width: int  # bytes of one element
    memory: Access
    ub: Access
    call_axes: int = 0
    lead: int = 0  # bytes that a load skips in UB before each burst, as left padding; `ub.offset` includes it

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.width

    @property
    def calls(self) -> int:
        return prod(self.shape[: self.call_axes])


class Instruction(NamedTuple):
    """Vector or scalar work, as the timing model sees it."""

    kind: InstructionKind
    elements: int  # over all calls
    width: int
    calls: int = 1


class Operand(NamedTuple):
    ub: Access
    width: int


class Vector(NamedTuple):
    """Element-wise work within UB. Strided operands make it a gather or a transpose."""

    shape: tuple[int, ...]
    inputs: tuple[Operand, ...]
    output: Operand
    instructions: tuple[Instruction, ...]
    # From the inputs' bits to the output's, all as unsigned integers. None copies the only input.
    function: Callable[..., NDArray[Any]] | None = None


class Wait(NamedTuple):
    """Holds this core's later loads until its earlier stores have ended."""


class Loop(NamedTuple):
    """A loop within one task."""

    times: int
    steps: tuple["Step", ...]


Step = Transfer | Vector | Wait | Loop


class Nest(NamedTuple):
    """Tasks that do the same steps at other addresses: one for each point of a grid.

    The task at grid point `i` has the number `first_task + i · task_strides`. Its loops are the
    first ones in every `Access.moves`. A task finds nothing in UB that an earlier one left.
    """

    grid: tuple[int, ...]
    first_task: int
    task_strides: tuple[int, ...]  # those of a row-major grid that holds this one
    steps: tuple[Step, ...]


class Phase(NamedTuple):
    """Tasks numbered from 0, of which each core in turn takes the next `core_tasks[core]`."""

    nests: tuple[Nest, ...]
    core_tasks: tuple[int, ...]
    then_wait: bool = False  # every core waits once, after its tasks
    # Once on each core that has a task here.
    setup: tuple[Instruction, ...] = ()
    basic_blocks: float = 0


class ScalarWork(NamedTuple):
    """What a core's scalar unit does to drive the pipes, in basic blocks as the CPU runner counts them."""

    start: float = 0
    task: float = 0
    transfer: float = 0  # more, for each call
    vector: float = 0  # more, for each call
    struct: bytes = b""  # the tiling, which every core first reads from global memory


class Program(NamedTuple):
    """Each core runs its share of the phases in order. Cores never wait for each other."""

    phases: tuple[Phase, ...]
    ub: Mapping[str, int]  # bytes of each buffer that steps name
    ub_bytes: int  # all the UB that the kernel claims
    buffer_sets: int  # how many tiles are in flight
    setup: tuple[Instruction, ...] = ()  # once on each core, such as building a gather table
    reserved_workspace: int = 0  # bytes that the runtime takes, whether or not a step uses any
    scalar: ScalarWork = ScalarWork()
    holds_sets: bool = False  # no buffer of a set is loaded again until the set's store has ended


def leaves(
    steps: tuple[Step, ...], loops: tuple[int, ...] = ()
) -> Iterator[tuple[Transfer | Vector | Wait, tuple[int, ...]]]:
    """Each step that ever runs, with the lengths of the loops around it."""
    for step in steps:
        if not isinstance(step, Loop):
            yield step, loops
        elif step.times > 0:
            yield from leaves(step.steps, (*loops, step.times))


def span(access: Access, shape: Sequence[int], width: int, loops: Sequence[int]) -> range:
    """From the first to the last byte that a step touches, over all iterations of its loops."""
    start, end = access.offset, access.offset + width
    for extent, stride in (*zip(shape, access.strides, strict=True), *zip(loops, access.moves, strict=False)):
        if stride < 0:
            start += (extent - 1) * stride
        else:
            end += (extent - 1) * stride
    return range(start, end)


def reach(program: Program, stores_only: bool = False) -> dict[str, range]:
    """The span of all transfers, for each tensor and the workspace."""
    spans: dict[str, range] = {}
    for nest in (nest for phase in program.phases for nest in phase.nests):
        for step, loops in leaves(nest.steps, nest.grid):
            if isinstance(step, Transfer) and (step.store or not stores_only):
                new = span(step.memory, step.shape, step.width, loops)
                old = spans.get(step.memory.space, new)
                spans[step.memory.space] = range(min(old.start, new.start), max(old.stop, new.stop))
    return spans


def tasks_by_core(phase: Phase, nest: Nest) -> NDArray[np.int64]:
    """How many of this nest's tasks each core runs."""
    remaining = np.maximum(np.cumsum((0, *phase.core_tasks)) - nest.first_task, 0)
    below = np.zeros_like(remaining)  # the nest's tasks before each boundary between cores
    inner = prod(nest.grid)
    for size, stride in zip(nest.grid, nest.task_strides, strict=True):
        inner //= size
        whole = np.minimum(remaining // stride, size)
        below += whole * inner
        remaining = np.where(whole < size, remaining - whole * stride, 0)
    below += remaining > 0
    tasks: NDArray[np.int64] = np.diff(below)
    return tasks


class Traffic(NamedTuple):
    """Exact counts, with one entry a core."""

    loads: NDArray[np.int64]
    stores: NDArray[np.int64]
    waits: NDArray[np.int64]
    loaded_bytes: NDArray[np.int64]
    stored_bytes: NDArray[np.int64]


def traffic(program: Program) -> Traffic:
    cores = max(len(phase.core_tasks) for phase in program.phases)
    loads, stores, waits, loaded_bytes, stored_bytes = np.zeros((5, cores), np.int64)
    for phase in program.phases:
        launched = slice(len(phase.core_tasks))
        waits[launched] += phase.then_wait
        for nest in phase.nests:
            tasks = tasks_by_core(phase, nest)
            for step, loops in leaves(nest.steps):
                runs = tasks * prod(loops)
                if isinstance(step, Wait):
                    waits[launched] += runs
                elif isinstance(step, Transfer):
                    (stores if step.store else loads)[launched] += runs * step.calls
                    (stored_bytes if step.store else loaded_bytes)[launched] += runs * step.nbytes
    return Traffic(loads, stores, waits, loaded_bytes, stored_bytes)

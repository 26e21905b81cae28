"""The work of one launch, as the timing model sees it. Core programs and published rows both become this."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from math import inf, prod
from typing import Literal, NamedTuple

from tilewright.kernels.program import (
    Engine,
    Instruction,
    Nest,
    Program,
    Transfer,
    Vector,
    leaves,
    tasks_by_core,
)
from tilewright.tiling.results import Cache
from tilewright.tiling.socs import Soc

LINE_BYTES = 512  # of L2; tensors are taken to start on one
SCALAR_LINE_BYTES = 64  # of the scalar unit's cache
_MOST_STRUCT_LINES = 16  # a published operator with a table of 256 entries starts about so many reads later


class Move(NamedTuple):
    """All that one transfer step moves in one task."""

    engine: Engine
    store: bool
    calls: float
    bursts: float
    burst_bytes: float
    stride_bytes: int  # from the start of one burst to the next
    align_bytes: int  # the power of two, up to a line, that divides the address of every burst
    span_bytes: float  # from the lowest address to the highest, over all tasks
    width: int = 1


class Control(NamedTuple):
    """Work of the scalar unit, which runs ahead of the other pipes."""

    basic_blocks: float = 0
    fetches: float = 0  # reads of global memory that it stands still for
    ub_accesses: float = 0


class Path(NamedTuple):
    """The longest chain of calls that wait for each other, as the share of each pipe's work that is on it."""

    control: float = 0
    vector: float = 0
    load: float = 0
    store: float = 0
    read_latencies: float = 0  # a count, as is the next
    write_latencies: float = 0


class Task(NamedTuple):
    moves: tuple[Move, ...]
    instructions: tuple[Instruction, ...]
    repeats: float  # over all blocks
    in_place: bool  # what is loaded into a buffer is also stored from it
    rounds: int = 1  # trips through the load, vector and store pipes
    waits: int = 0
    control: Control = Control()
    path: Path | None = None  # known from a trace; it then stands for `in_place`, `waits` and the buffer sets


class Footprint(NamedTuple):
    """What L2 would have to hold, in bytes."""

    read: float  # distinct, and not stored earlier in the launch
    written: float  # distinct
    between_launches: float  # touched before the next launch comes back to a byte
    within_launch: float = 0  # touched before this launch does
    reread_share: float = 0  # of all loaded bytes
    bypass_share: float = 0  # of all loaded bytes, that skip L2
    # Only published timings have the other two: L2 starts empty, or nobody knows what it holds.
    l2: Literal["steady", "cleared", "unknown"] = "steady"


class Work(NamedTuple):
    blocks: int
    tasks: tuple[Task, ...]
    shares: tuple[tuple[int, ...], ...]  # for each class of block, how many of each task it runs
    buffer_sets: float
    footprint: Footprint
    setup: tuple[Instruction, ...] = ()
    drains: int = 1  # of the pipeline, between phases and at the end
    start: Control = Control()  # once on each block
    # Only published rows differ in these.
    launch: str = "direct"
    sharing: int = 0  # all cores read the same data: 1 if staggered, 2 if in lockstep
    floor_us: float = 0  # a host that launches in a loop goes no faster


class Observation(NamedTuple):
    work: Work
    soc: Soc
    measured_us: float
    group: str  # those of one group are one problem under different tilings


class Touched:
    """The bytes that a program touches, by tensor."""

    def __init__(self) -> None:
        self.read: dict[str, int] = defaultdict(int)
        self.written: dict[str, int] = defaultdict(int)
        self.reread: dict[str, int] = defaultdict(int)

    def add(self, tensor: str, store: bool, moved: float, distinct: int) -> None:
        if store:
            self.written[tensor] += distinct
            return
        first = 0 if tensor in self.written else distinct
        self.read[tensor] += first
        if moved > first:
            self.reread[tensor] += int(moved) - first

    def footprint(self, cache: Cache) -> Footprint:
        read, written, reread = sum(self.read.values()), sum(self.written.values()), sum(self.reread.values())
        # A cold measurement rotates through more buffers than L2 holds.
        between_launches = inf if cache == "cold" else read + written
        if not reread:
            return Footprint(read, written, between_launches)
        within_launch = sum([self.read[tensor] + self.written[tensor] for tensor in self.reread])
        return Footprint(read, written, between_launches, within_launch, reread / (read + reread))


def work_of(program: Program, cache: Cache) -> Work:
    tasks = []
    counts: list[Iterable[int]] = []
    touched = Touched()
    for phase in program.phases:
        for nest in phase.nests:
            tasks.append(_task(nest, program, touched))
            counts.append(phase.core_tasks if len(phase.nests) == 1 else tasks_by_core(phase, nest).tolist())
    for phase in program.phases:
        if phase.setup or phase.basic_blocks:
            opening = Control(phase.basic_blocks)
            tasks.append(Task((), phase.setup, 0, False, control=opening, path=Path(control=1, vector=1)))
            counts.append([min(count, 1) for count in phase.core_tasks])
    return Work(
        max([len(phase.core_tasks) for phase in program.phases]),
        tuple(tasks),
        tuple(set(zip_longest(*counts, fillvalue=0))),
        program.buffer_sets,
        touched.footprint(cache),
        program.setup,
        1 + sum([phase.then_wait for phase in program.phases[:-1]]),
        Control(program.scalar.start, struct_lines(program.scalar.struct)),
    )


def struct_lines(struct: bytes) -> int:
    """The cache lines that a kernel reads of its tiling. One that holds only zeros is taken to be unused."""
    empty = bytes(SCALAR_LINE_BYTES)
    lines = range(0, len(struct), SCALAR_LINE_BYTES)
    used = sum([not empty.startswith(struct[at : at + SCALAR_LINE_BYTES]) for at in lines])
    return min(used, _MOST_STRUCT_LINES)


def _task(nest: Nest, program: Program, touched: Touched) -> Task:
    moves = []
    instructions: list[Instruction] = []
    loaded_buffers = set()
    in_place, scalar = program.holds_sets, program.scalar
    basic_blocks = scalar.task
    rounds = waits = last_load_runs = 0
    repeats = prod(nest.grid)
    for step, loops in leaves(nest.steps):
        runs = prod(loops)
        if isinstance(step, Transfer):
            move, distinct_bytes = _move(step, nest.grid + loops, runs)
            moves.append(move)
            basic_blocks += move.calls * scalar.transfer
            touched.add(
                step.memory.space, step.store, repeats * move.bursts * move.burst_bytes, distinct_bytes
            )
            if step.store:
                in_place |= step.ub.space in loaded_buffers
                rounds += min(runs, last_load_runs)
                last_load_runs = 0
            else:
                loaded_buffers.add(step.ub.space)
                last_load_runs = runs
        elif isinstance(step, Vector):
            instructions += [
                Instruction(kind, elements * runs, width, calls * runs)
                for kind, elements, width, calls in step.instructions
            ]
        else:
            waits += runs
    basic_blocks += sum([instruction.calls for instruction in instructions]) * scalar.vector
    return Task(
        tuple(moves), tuple(instructions), repeats, in_place, rounds or 1, waits, Control(basic_blocks)
    )


def _move(transfer: Transfer, loops: tuple[int, ...], runs: int) -> tuple[Move, int]:
    """The move, and how many distinct bytes it touches over all tasks."""
    engine, store, shape, width, memory, ub, call_axes, _ = transfer
    burst = span = distinct = width
    bursts = runs
    pitch = None
    addresses = memory.offset | LINE_BYTES
    for axis in range(len(shape) - 1, -1, -1):
        size, stride = shape[axis], memory.strides[axis]
        if size == 1:
            continue
        if stride:
            distinct *= size
            span += (size - 1) * abs(stride)
        # A burst runs on for as long as both sides are contiguous.
        if pitch is None and axis >= call_axes and stride == burst == ub.strides[axis]:
            burst *= size
        else:
            bursts *= size
            addresses |= stride
            pitch = stride if pitch is None else pitch
    innermost_move = burst
    for size, stride in zip(loops, memory.moves, strict=False):
        if size > 1 and stride:
            distinct *= size
            span += (size - 1) * abs(stride)
            addresses |= stride
            innermost_move = stride
    pitch = abs(innermost_move if pitch is None else pitch)
    calls = runs * prod(shape[:call_axes])
    move = Move(engine, store, calls, bursts, burst, pitch, addresses & -addresses, span, width)
    return move, min(distinct, span)

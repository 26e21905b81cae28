"""The work of a launch that the CPU runner traced."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import ceil
from typing import NamedTuple

import numpy as np

from tilewright.kernels.cpu.trace import CoreTrace, Trace, Transfers, Vectors
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.model.replay import Replay, start_blocks
from tilewright.kernels.model.work import (
    LINE_BYTES,
    Control,
    Footprint,
    Move,
    Path,
    Task,
    Touched,
    Work,
    struct_lines,
)
from tilewright.kernels.program import Instruction, InstructionKind, Traffic
from tilewright.tiling.results import Cache
from tilewright.tiling.socs import Soc

_REPEAT_BYTES = 256
_INSTRUCTIONS: dict[InstructionKind, str] = {
    "move": "vector_dup vcopy vbrcb vci",
    "unary": "vabs vadds vmaxs vmins vmuls vnot vrelu vlrelu vshl vshr vcgadd vcgmax vcgmin vcpadd",
    "binary": "vadd vsub vmul vmax vmin vand vor vsel vaxpy vmla",
    "divide": "vdiv",
    "reduce": "vcadd vcmax vcmin",
    "sort": "vbs32 vms4v2 vbitsort vmrgsort4",
    "convert": "vconv",
    "compare": "vcmpv vcmpvs",
    "compact": "vreducev2",
    "gather": "vgather vgatherb vscatter",
    "transpose": "vnchwconv vtranspose",
}
_KINDS = {name: kind for kind, names in _INSTRUCTIONS.items() for name in names.split()}
# Both are guessed.
_READS_IN_A_FETCH = 8  # scalar reads of global memory that one cache line serves
_FETCHES_IN_A_SYNC = 4  # that a wait for the other cores takes as long as


class _Shape(NamedTuple):
    tensor: str
    store: bool
    bursts: int
    burst_bytes: int
    stride_bytes: int
    width: int


def work_of_trace(trace: Trace, struct: bytes, soc: Soc, cache: Cache) -> Work:
    """`struct` is the tiling that the kernel read from global memory, if any.

    One task is all that the slowest core does. Another, which no core runs, is all that they ask of memory.
    """
    totals = _totals(trace)
    moves = {shape: _move(shape, total) for shape, total in totals.items()}
    rounds = max(sum([core.blocks * core.rounds for core in trace.cores]), 1)
    chip = Task(tuple(moves.values()), (), 1, False, rounds, path=Path())
    work = Work(trace.block_dim, (chip,), ((1, 0),), 1, _footprint(trace, totals, cache))

    model, logged = embedded_model(), logged_core(trace)
    start = start_blocks(logged)
    unlike = {_likeness(core): core for core in (*trace.cores, logged)}.values()
    tasks = {core.block: _task(core, start, moves) for core in unlike}
    cycles = {block: model.pipe_cycles(task, work, soc) for block, task in tasks.items()}
    path = _replay(logged, tasks[logged.block], work, soc, model).longest_path()
    slowest = max(tasks, key=lambda block: (sum(cycles[block]), block == logged.block))
    fetches = struct_lines(struct) + _FETCHES_IN_A_SYNC * max([core.core_syncs for core in trace.cores])
    return work._replace(tasks=(tasks[slowest]._replace(path=path), chip), start=Control(start, fetches))


def logged_core(trace: Trace) -> CoreTrace:
    return max(trace.cores, key=lambda core: len(core.steps))


def replay_of(trace: Trace, work: Work, soc: Soc, model: Model) -> Replay:
    """Of the logged core."""
    core, moves = logged_core(trace), {shape: _move(shape, it) for shape, it in _totals(trace).items()}
    return _replay(core, _task(core, start_blocks(core), moves), work, soc, model)


def _replay(core: CoreTrace, task: Task, work: Work, soc: Soc, model: Model) -> Replay:
    def cycles(instruction: Instruction, times: int) -> float:
        alone = Task((), (instruction._replace(elements=times * instruction.elements, calls=1),), 0, False)
        return model.pipe_cycles(alone, work, soc).vector

    rows = zip(task.instructions, core.vectors, strict=True)
    repeat_cycles = [(cycles(each, 2) - cycles(each, 1)) / max(row.repeats, 1) for each, row in rows]
    return Replay(core, model.pipe_cycles(task, work, soc), repeat_cycles)


def traffic_of_trace(trace: Trace) -> Traffic:
    def counts(core: CoreTrace) -> tuple[int, ...]:
        loads, stores = ([row for row in core.transfers if row.store == store] for store in (False, True))
        calls = [sum([row.calls for row in rows]) for rows in (loads, stores)]
        return (*calls, core.drains, sum(map(_bytes, loads)), sum(map(_bytes, stores)))

    table = np.array([counts(core) for core in trace.cores], np.int64)
    return Traffic(*np.repeat(table, [core.blocks for core in trace.cores], axis=0).T)


def _bytes(row: Transfers) -> int:
    return row.calls * row.bursts * row.burst_bytes


def _shape(row: Transfers) -> _Shape:
    if row.bursts > 1 and not row.pitch == row.ub_pitch == row.burst_bytes:
        return _Shape(row.tensor, row.store, row.bursts, row.burst_bytes, abs(row.pitch), row.width)
    burst = row.bursts * row.burst_bytes
    return _Shape(row.tensor, row.store, 1, burst, row.step or burst, row.width)


def _totals(trace: Trace) -> dict[_Shape, Transfers]:
    """The transfers of all cores, joined by shape."""
    totals: dict[_Shape, Transfers] = {}
    for core in trace.cores:
        for row in core.transfers:
            total = totals.get(shape := _shape(row)) or row._replace(calls=0)
            totals[shape] = total._replace(
                calls=total.calls + core.blocks * row.calls,
                offset_bits=total.offset_bits | row.offset_bits,
                low=min(total.low, row.low),
                high=max(total.high, row.high),
            )
    return totals


def _move(shape: _Shape, total: Transfers) -> Move:
    _, store, bursts, burst_bytes, stride, width = shape
    addresses = total.offset_bits | LINE_BYTES | (stride if bursts > 1 else 0)
    # The cores that were not traced lie between these ends, or else just past them.
    span = max(total.high - total.low, _bytes(total) if store and not total.atomic else 0)
    calls = total.calls
    return Move("dma", store, calls, calls * bursts, burst_bytes, stride, addresses & -addresses, span, width)


def _footprint(trace: Trace, totals: Mapping[_Shape, Transfers], cache: Cache) -> Footprint:
    by_tensor: dict[tuple[str, bool], list[Transfers]] = {}
    for total in totals.values():
        by_tensor.setdefault((total.tensor, total.store), []).append(total)
    touched, loaded = Touched(), 0
    for (tensor, store), rows in by_tensor.items():
        moved, span = sum(map(_bytes, rows)), max([row.high for row in rows]) - min([row.low for row in rows])
        touched.add(tensor, store, moved, min(moved, span))
        loaded += 0 if store else moved
    bypassed = sum(
        [
            core.blocks * _bytes(row)
            for core in trace.cores
            for row in core.transfers
            if row.bypasses_l2 > row.store
        ]
    )
    return touched.footprint(cache)._replace(bypass_share=bypassed / max(loaded, 1))


def _likeness(core: CoreTrace) -> tuple[object, ...]:
    sizes = tuple([(row.calls, row.bursts, row.burst_bytes) for row in core.transfers])
    return sizes, core.vectors, core.ub_scalars, core.global_reads, core.basic_blocks


def _task(core: CoreTrace, start: int, moves: Mapping[_Shape, Move]) -> Task:
    calls: Counter[_Shape] = Counter()
    for row in core.transfers:
        calls[_shape(row)] += row.calls
    own = [moves[shape]._replace(calls=count, bursts=count * shape.bursts) for shape, count in calls.items()]
    control = Control(
        max(core.basic_blocks - start, 0),
        ceil(core.global_reads / _READS_IN_A_FETCH),
        core.ub_scalars + core.global_reads + core.global_writes,
    )
    return Task(tuple(own), tuple(_instructions(core.vectors)), 0, False, core.rounds or 1, control=control)


def _instructions(rows: Iterable[Vectors]) -> Iterator[Instruction]:
    """A repeat takes as long whatever its mask. Exp, Sqrt and all else without a kind count as special."""
    for row in rows:
        kind = _KINDS.get(row.instruction, "special")
        repeat_bytes = 2 * _REPEAT_BYTES if kind == "transpose" else _REPEAT_BYTES
        elements = max(row.elements, row.repeats * repeat_bytes // max(row.width, 1))
        yield Instruction(kind, elements, row.width, row.calls)

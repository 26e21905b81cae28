"""How long a piece of work takes. Times are in cycles, but for the launch.

Terms meet only arithmetic here, never a comparison, so a fit can pass arrays and get many prices at once.
"""

from collections.abc import Iterable
from functools import reduce
from math import inf
from operator import mul
from typing import NamedTuple

from tilewright.kernels.model.terms import Terms
from tilewright.kernels.model.work import LINE_BYTES, Control, Footprint, Move, Task, Work
from tilewright.kernels.program import Instruction, InstructionKind
from tilewright.tiling.socs import Soc

_SECTOR_BYTES = 128
_STRIPE_BYTES = 4096  # stores this far apart overlap best
_PAGE_BYTES = 2 << 20
_UNKNOWN_GB_PER_S = 800  # guessed: that of 910B4
_SIMT_ELEMENT_CYCLES = 0.25  # guessed
_UB_ACCESS_CYCLES = 10  # a published scalar loop takes 34 for three of them and a basic block
_BASIC_BLOCK_CYCLES = 5  # guessed
_VECTOR_CALL_CYCLES = {2201: 24, 3510: 53}
# For each 256 bytes, from the tables of hw-native-sys/pto-isa, msopmodeling and Ascend/mskpp.
_CYCLES_2201: dict[InstructionKind, float] = {
    "unary": 1,
    "binary": 2,
    "move": 1,
    "divide": 4,
    "special": 2,
    "reduce": 7,
    "sort": 6,
    "convert": 1,
    "compare": 2,
    "compact": 14,
    "gather": 16,  # guessed: the vendor's peak is 12.8
    "transpose": 4,  # guessed: the vendor's peak is 1, without bank conflicts
}
# Guessed: the vendor's peak for a register gather is 2, and its offsets must be loaded too.
_CYCLES_3510: dict[InstructionKind, float] = {**_CYCLES_2201, "gather": 4}
_VECTOR_CYCLES = {2201: _CYCLES_2201, 3510: _CYCLES_3510}
# These take as long for a narrow element as for one of 32 bits.
_WORD_KINDS = ("gather", "divide", "special")


class _Demand:
    """What all the cores together ask of the memory system."""

    read_bytes = written_bytes = read_bursts = store_burst_cycles = 0.0
    busiest_line_cycles = 0.0  # stores to one line are served in turn, whichever core makes them


class PipeCycles(NamedTuple):
    """How long a task keeps each pipe busy, and a transfer then takes to arrive. Ordered as `Path`."""

    control: float
    vector: float
    load: float
    store: float
    read_latency: float
    write_latency: float


class _Pace(NamedTuple):
    step: float  # that one more task adds to a core's time
    drain: float  # that the last task takes longer, since no other overlaps it
    vector: float  # of one trip, during which the core asks nothing of memory


def time_us(work: Work, soc: Soc, terms: Terms) -> float:
    if work.footprint.l2 != "unknown":
        return _time_us(work, work.footprint, soc, terms)
    warm = work.footprint._replace(l2="steady")
    cold = warm._replace(between_launches=inf)
    midway: float = (_time_us(work, warm, soc, terms) * _time_us(work, cold, soc, terms)) ** 0.5
    return midway


def _time_us(work: Work, footprint: Footprint, soc: Soc, terms: Terms) -> float:
    read_miss, write_miss = _miss_shares(footprint, soc, terms)
    read_latency = _read_latency(read_miss, work.blocks, soc, terms)
    demand = _Demand()
    paces = [
        _pace(task, _pipe_cycles(task, read_latency, demand, soc, terms), work.buffer_sets, terms)
        for task in work.tasks
    ]
    steps, drains, vectors = zip(*paces, strict=True)

    busiest = reduce(_larger, [sum(map(mul, share, steps)) for share in work.shares])
    start = _control(work.start, read_latency, terms) + _vector(work.setup, soc, terms)
    block = start + busiest + work.drains * reduce(_larger, drains)
    waves = -(-work.blocks // soc.cores)
    bandwidth = _bandwidth(demand, read_miss, write_miss, soc, terms) * terms.sharing_cost**work.sharing
    stores = demand.store_burst_cycles / terms.storing_cores + demand.busiest_line_cycles
    memory = _larger(bandwidth + reduce(_larger, vectors), stores)
    # Blocks beyond the core count are dispatched while earlier ones run.
    running = min(work.blocks, soc.cores)
    dispatch = (work.blocks - running) * terms.block_us * soc.clock_mhz
    cycles = _soft_max(4, waves * block, memory, dispatch)
    return _larger(terms.launch_us + running * terms.block_us + cycles / soc.clock_mhz, work.floor_us)


def pipe_cycles(task: Task, work: Work, soc: Soc, terms: Terms) -> PipeCycles:
    read_latency = _read_latency(_miss_shares(work.footprint, soc, terms)[0], work.blocks, soc, terms)
    return _pipe_cycles(task, read_latency, _Demand(), soc, terms)


def _read_latency(read_miss: float, blocks: int, soc: Soc, terms: Terms) -> float:
    miss_cycles = terms.miss_latency_cycles + min(blocks / soc.cores, 1) * terms.crowded_miss_cycles
    return terms.read_latency_cycles + read_miss * miss_cycles


def _pipe_cycles(task: Task, read_latency: float, demand: _Demand, soc: Soc, terms: Terms) -> PipeCycles:
    """Also adds the task's transfers to `demand`."""
    load = store = 0.0
    for move in task.moves:
        if move.store:
            store += _store(move, task, demand, soc, terms)
        else:
            load += _load(move, task.repeats, demand, terms)
    control, vector = _control(task.control, read_latency, terms), _vector(task.instructions, soc, terms)
    return PipeCycles(control, vector, load, store, read_latency, terms.write_latency_cycles)


def _pace(task: Task, cycles: PipeCycles, buffer_sets: float, terms: Terms) -> _Pace:
    control, vector, load, store, read_latency, write_latency = cycles
    directions = {move.store for move in task.moves}
    filling = load + (False in directions) * task.rounds * read_latency
    emptying = store + (True in directions) * task.rounds * write_latency
    chain = filling + vector + emptying
    busy = _larger(_soft_max(terms.pipe_norm, load, vector, store), control)
    if task.path:
        longest = sum(map(mul, task.path, cycles))
        overlapped = busy + (control + chain - busy) / task.rounds
        return _Pace(_larger(overlapped, longest), 0, vector / task.rounds)
    buffer_held = chain if task.in_place else vector + _larger(filling, emptying)
    step = _larger(busy, chain if task.waits >= task.rounds else buffer_held / buffer_sets)
    drain = _larger(chain - step, 0) / task.rounds
    last_trip = _larger(control + chain - step, 0) / task.rounds
    return _Pace(step + task.waits * drain, last_trip, vector / task.rounds)


def _control(control: Control, read_latency: float, terms: Terms) -> float:
    basic_blocks, fetches, ub_accesses = control
    cycles = basic_blocks * _BASIC_BLOCK_CYCLES + fetches * read_latency + ub_accesses * _UB_ACCESS_CYCLES
    return cycles * terms.scalar_work


def _load(move: Move, repeats: float, demand: _Demand, terms: Terms) -> float:
    nbytes = _bytes_moved(move, terms)
    demand.read_bytes += repeats * nbytes
    demand.read_bursts += repeats * move.bursts
    return _transfer(
        move, move.bursts * terms.read_burst_cycles, nbytes / terms.core_read_bytes_per_cycle, terms
    )


def _store(move: Move, task: Task, demand: _Demand, soc: Soc, terms: Terms) -> float:
    # SIMT stores pass through a cache that gathers them, as gapless bursts gather in a line.
    repeats = task.repeats
    strided = move.stride_bytes != move.burst_bytes and move.engine != "simt"
    if strided:
        guess = terms.strided_store_950 if soc.arch == 3510 else 1
        burst_cycles = move.bursts * _strided_burst(move, task.rounds, terms) * guess
        line_writes = move.bursts * guess
    else:
        burst_cycles = move.bursts * terms.line_write_cycles * LINE_BYTES / _STRIPE_BYTES
        line_writes = move.calls
    nbytes = _bytes_moved(move, terms)
    line_cycles = repeats * line_writes * terms.line_write_cycles / max(move.span_bytes / LINE_BYTES, 1)
    demand.written_bytes += repeats * nbytes
    demand.store_burst_cycles += repeats * burst_cycles * _engine_guess(move, terms)
    demand.busiest_line_cycles = _larger(demand.busiest_line_cycles, line_cycles)
    return _transfer(move, burst_cycles, nbytes / terms.core_write_bytes_per_cycle, terms)


def _strided_burst(move: Move, rounds: int, terms: Terms) -> float:
    """Up to eight stores overlap. Fewer do if they are partial and close, or a large power of two apart."""
    stride, inside_sector = move.stride_bytes, min(move.burst_bytes, _SECTOR_BYTES)
    partial = min(move.align_bytes, inside_sector) < _SECTOR_BYTES
    spread = min(
        stride if partial else _STRIPE_BYTES, _STRIPE_BYTES**2 / max(stride & -stride, _STRIPE_BYTES)
    )
    overlapping = max(spread / LINE_BYTES, 1)
    straddling = max(inside_sector - move.align_bytes, 0) / _SECTOR_BYTES
    far = 1 - _PAGE_BYTES / max(min(move.bursts / rounds * stride, move.span_bytes), _PAGE_BYTES)
    cycles = terms.line_write_cycles / overlapping + far * terms.far_write_cycles
    return cycles * (1 + straddling * terms.straddle_cost)


def _bytes_moved(move: Move, terms: Terms) -> float:
    starts = move.calls if move.stride_bytes == move.burst_bytes else move.bursts
    unaligned = max(1 - move.align_bytes / _SECTOR_BYTES, 0)
    return move.bursts * move.burst_bytes + starts * unaligned * terms.unaligned_bytes


def _transfer(move: Move, burst_cycles: float, byte_cycles: float, terms: Terms) -> float:
    if move.engine == "simt":
        byte_cycles = _larger(byte_cycles, move.bursts * move.burst_bytes / move.width * _SIMT_ELEMENT_CYCLES)
    return _soft_max(4, move.calls * terms.call_cycles, burst_cycles, byte_cycles) * _engine_guess(
        move, terms
    )


def _engine_guess(move: Move, terms: Terms) -> float:
    """NDDMA and SIMT are guessed to cost what DMA bursts of their contiguous run do."""
    return 1 if move.engine == "dma" else terms.nddma if move.engine == "nddma" else terms.simt


def _vector(instructions: Iterable[Instruction], soc: Soc, terms: Terms) -> float:
    total = 0.0
    for kind, elements, width, calls in instructions:
        repeats = max(elements * (max(width, 4) if kind in _WORD_KINDS else width) / 256, calls)
        if kind == "scalar":
            cycles: float = elements * _UB_ACCESS_CYCLES
        elif calls:
            cycles = calls * _VECTOR_CALL_CYCLES[soc.arch] + repeats * _VECTOR_CYCLES[soc.arch][kind]
        else:
            cycles = repeats * terms.fused_cycles
        timed = soc.arch == 2201 and kind in ("unary", "binary")
        total += cycles if timed else cycles * terms.unfitted_vector
    return total


def _miss_shares(footprint: Footprint, soc: Soc, terms: Terms) -> tuple[float, float]:
    """The shares of loaded and of stored bytes that reach HBM."""
    read, _, between_launches, within_launch, reread_share, bypass_share, l2 = footprint
    between_launches -= bypass_share * read
    capacity = soc.l2_mib << 20
    room = capacity * terms.l2_usable_share
    if l2 == "steady":
        first = write = _evicted(between_launches / room, terms.l2_falloff)
    else:
        # Stores that are still in L2 when the launch ends cost it nothing.
        first, write = 1, _evicted(between_launches / capacity, 1)
    again = _evicted(within_launch / room, terms.l2_falloff) if reread_share else 0
    through_l2 = first + reread_share * (again - first)
    return through_l2 + bypass_share * (1 - through_l2), write


def _evicted(fullness: float, falloff: float) -> float:
    hits: float = _larger(fullness, 1) ** -falloff
    return 1 - hits


def _bandwidth(demand: _Demand, read_miss: float, write_miss: float, soc: Soc, terms: Terms) -> float:
    gb_per_s = soc.memory_gb_per_s or _UNKNOWN_GB_PER_S / terms.unknown_bandwidth
    reads = read_miss * _soft_max(4, demand.read_bytes, demand.read_bursts * terms.request_bytes)
    writes = write_miss * demand.written_bytes
    mixed = reads + writes - _larger(reads, writes)
    hbm = (reads + writes + terms.turnaround * mixed) * soc.clock_mhz / (terms.hbm_share * gb_per_s * 1000)
    l2_bytes = _soft_max(2, (1 - read_miss) * demand.read_bytes, (1 - write_miss) * demand.written_bytes)
    return _soft_max(2, hbm, l2_bytes / (terms.l2_bytes_per_cycle * soc.cores))


def _larger(a: float, b: float) -> float:
    return (a + b + abs(a - b)) / 2


def _soft_max(power: float, a: float, b: float, c: float = 0) -> float:
    """Resources that are about equally busy hinder each other."""
    norm: float = (a**power + b**power + c**power) ** (1 / power)
    return norm

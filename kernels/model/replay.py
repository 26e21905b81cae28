"""Plays a core's steps against the clock, to find when each runs and which of them hold the core up."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter, mul
from typing import NamedTuple

from tilewright.kernels.cpu.trace import LOAD, SCALAR, STORE, VECTOR, CoreTrace, Step
from tilewright.kernels.model.formula import PipeCycles
from tilewright.kernels.model.work import Path

# Steps share their pipe's time by size. A call counts as so many basic blocks, repeats or bytes.
_CALL_SIZES = {SCALAR: 2, VECTOR: 12, LOAD: 2048, STORE: 2048}
_LATENCIES = {LOAD: Path._fields.index("read_latencies"), STORE: Path._fields.index("write_latencies")}


class Moment(NamedTuple):
    """A time, with the chain of delays that leads to it."""

    cycles: float = 0
    delay: int = SCALAR  # what the last one was: a field of `Path`, which begins with the four pipes
    size: float = 0
    before: "Moment | None" = None


class Played(NamedTuple):
    step: Step
    start: Moment
    free: Moment  # the pipe can take its next step
    end: Moment  # the data has arrived


def stretches(core: CoreTrace) -> list[list[Step]]:
    """The runs of steps that have no gap."""
    runs = groupby(enumerate(core.steps), lambda pair: pair[1].number - pair[0])
    return [[step for _, step in run] for _, run in runs]


def start_blocks(core: CoreTrace) -> int:
    """The basic blocks before the first call."""
    return core.steps[0].basic_blocks if core.steps else core.basic_blocks


class Replay:
    def __init__(self, core: CoreTrace, cycles: PipeCycles) -> None:
        """`cycles` are those of all that the core does after its start."""
        accesses = core.ub_scalars + core.global_reads + core.global_writes
        sizes = [core.basic_blocks - start_blocks(core) + accesses * _CALL_SIZES[SCALAR], 0, 0, 0]
        sizes[VECTOR] = sum([row.repeats + row.calls * _CALL_SIZES[VECTOR] for row in core.vectors])
        for row in core.transfers:
            pipe = STORE if row.store else LOAD
            sizes[pipe] += row.calls * (row.bursts * row.burst_bytes + _CALL_SIZES[pipe])
        self._core, self._sizes = core, sizes
        self._rates = [total / max(size, 1) for total, size in zip(cycles, (*sizes, 1, 1), strict=True)]

    def play(self, steps: Sequence[Step]) -> Iterator[Played]:
        """One stretch, from idle pipes."""
        free = [Moment()] * 4
        numbers: list[list[int]] = [[], [], [], []]
        ends: list[list[Moment]] = [[], [], [], []]
        earlier, previous = steps[0].last - steps[0].calls, steps[0]

        def after(moment: Moment, waits: Sequence[int]) -> Moment:
            for other, call in enumerate(waits, VECTOR):
                if call > earlier and numbers[other]:
                    end = ends[other][bisect_left(numbers[other], call, hi=len(numbers[other]) - 1)]
                    moment = end if end.cycles > moment.cycles else moment
            return moment

        for step in steps:
            pipe, issued = step.pipe, free[SCALAR]
            if step.scalar_waits != previous.scalar_waits:
                issued = after(issued, step.scalar_waits)
            free[SCALAR] = issued = self._delayed(issued, SCALAR, step.basic_blocks - previous.basic_blocks)
            start = after(issued if issued.cycles >= free[pipe].cycles else free[pipe], step.waits)
            free[pipe] = end = self._delayed(start, pipe, step.amount + step.calls * _CALL_SIZES[pipe])
            if pipe in _LATENCIES:
                end = self._delayed(end, _LATENCIES[pipe], 1)
            numbers[pipe].append(step.last)
            ends[pipe].append(end)
            previous = step
            yield Played(step, start, free[pipe], end)

    def longest_path(self) -> Path:
        """What the stretches show is taken to hold for the whole run."""
        on_path, seen = [0.0] * len(Path._fields), [0.0] * 4
        for steps in stretches(self._core):
            played = list(self.play(steps))
            moment: Moment | None = max([each.end for each in played], key=attrgetter("cycles"))
            while moment:
                on_path[moment.delay] += moment.size
                moment = moment.before
            seen[SCALAR] += steps[-1].basic_blocks - steps[0].basic_blocks
            for each in played:
                seen[each.step.pipe] += each.free.size
        shares = [part / max(whole, 1) for part, whole in zip(on_path, seen, strict=False)]
        scale = sum(map(mul, self._rates, self._sizes)) / max(sum(map(mul, self._rates, seen)), 1)
        return Path(*shares, *[count * scale for count in on_path[4:]])

    def _delayed(self, moment: Moment, delay: int, size: float) -> Moment:
        return Moment(moment.cycles + size * self._rates[delay], delay, size, moment)

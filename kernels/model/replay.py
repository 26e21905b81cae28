"""Plays a core's steps against the clock, to find when each runs and which of them hold the core up."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter, mul
from typing import NamedTuple

from tilewright.kernels.cpu.trace import LOAD, SCALAR, STORE, VECTOR, CoreTrace, Step
from tilewright.kernels.model.formula import PipeCycles
from tilewright.kernels.model.work import Path

# Steps share their pipe's time by size. A call counts as so many basic blocks, cycles or bytes.
_CALL_SIZES = {SCALAR: 2, VECTOR: 24, LOAD: 2048, STORE: 2048}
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
    def __init__(self, core: CoreTrace, cycles: PipeCycles, repeat_cycles: Sequence[float]) -> None:
        """`cycles` are for all that the core does after its start; `repeat_cycles`, for each vector row."""
        self._repeat_cycles = repeat_cycles
        self._stretches = stretches(core)
        amounts = [core.basic_blocks - start_blocks(core), sum([row.repeats for row in core.vectors]), 0, 0]
        for row in core.transfers:
            amounts[STORE if row.store else LOAD] += row.calls * row.bursts * row.burst_bytes
        seen = [sum([run[-1].basic_blocks - run[0].basic_blocks for run in self._stretches]), 0, 0, 0]
        self._sizes: list[float] = [seen[SCALAR], 0, 0, 0]
        for step in core.steps:
            seen[step.pipe] += step.amount
            self._sizes[step.pipe] += self._size(step)
        # How much more each pipe does in the whole run than in the stretches.
        self._scales = [max(amount / max(part, 1), 1) for amount, part in zip(amounts, seen, strict=True)]
        whole = (*map(mul, self._sizes, self._scales), 1, 1)
        self._rates = [total / max(size, 1) for total, size in zip(cycles, whole, strict=True)]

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
            free[pipe] = end = self._delayed(start, pipe, self._size(step))
            if pipe in _LATENCIES:
                end = self._delayed(end, _LATENCIES[pipe], 1)
            numbers[pipe].append(step.last)
            ends[pipe].append(end)
            previous = step
            yield Played(step, start, free[pipe], end)

    def longest_path(self) -> Path:
        """What the stretches show is taken to hold for the whole run."""
        on_path = [0.0] * len(Path._fields)
        for steps in self._stretches:
            moment: Moment | None = max([each.end for each in self.play(steps)], key=attrgetter("cycles"))
            while moment:
                on_path[moment.delay] += moment.size
                moment = moment.before
        shares = [part / max(whole, 1) for part, whole in zip(on_path, self._sizes, strict=False)]
        return Path(*shares, *[on_path[latency] * self._scales[pipe] for pipe, latency in _LATENCIES.items()])

    def _size(self, step: Step) -> float:
        amount = sum(map(mul, step.repeats, self._repeat_cycles)) if step.pipe == VECTOR else step.amount
        return amount + step.calls * _CALL_SIZES[step.pipe]

    def _delayed(self, moment: Moment, delay: int, size: float) -> Moment:
        return Moment(moment.cycles + size * self._rates[delay], delay, size, moment)

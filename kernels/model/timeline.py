"""When the slowest core of a launch loads, computes and stores, as the timing model sees it.

It is a picture of that core with memory to itself. The price of the launch adds the cores' contention.
"""

from collections.abc import Iterator
from itertools import islice, zip_longest
from math import inf
from operator import mul
from typing import Literal, NamedTuple

from pydantic import Field

from tilewright.kernels.cpu.trace import LOAD, STORE, VECTOR, Trace
from tilewright.kernels.model.pricing import Model
from tilewright.kernels.model.replay import stretches
from tilewright.kernels.model.traced import logged_core, replay_of
from tilewright.kernels.model.work import Control, Task, Work, work_of
from tilewright.kernels.program import Instruction, Program, tasks_by_core
from tilewright.tiling.results import Cache
from tilewright.tiling.socs import Soc
from tilewright.tiling.values import Value

MAX_DRAWN_TILES = 48
Pipe = Literal["load", "vector", "store"]
_PIPES: dict[int, Pipe] = {LOAD: "load", VECTOR: "vector", STORE: "store"}
_NO_TASK = Task(moves=(), instructions=(), repeats=0, in_place=False)


class Span(Value):
    pipe: Pipe
    tile: int | None = Field(description="None for the set-up that comes before the first")
    start_us: float
    free_us: float = Field(description="When the pipe can take the next tile")
    end_us: float = Field(description="When the data has arrived")


class Timeline(Value):
    """Every time here is an estimate."""

    source: Literal["simulated"] = "simulated"
    estimated_us: float = Field(description="The whole launch, with all cores sharing memory")
    launch_us: float = Field(description="Until the cores run")
    core: int = Field(description="The slowest")
    tiles: int = Field(description="Its trips through the pipes")
    drawn_tiles: int = Field(description=f"The first ones, and at most {MAX_DRAWN_TILES}")
    spans: list[Span]


class _Stage(NamedTuple):
    """One tile in one pipe, in µs."""

    busy: float
    with_latency: float


class _Pricer:
    """Asks the model for the price of a part of the work, so that the formula stays in one place."""

    def __init__(self, model: Model, work: Work, soc: Soc) -> None:
        self._model, self._soc = model, soc
        self._idle = work._replace(tasks=(_NO_TASK,), shares=((1,),), setup=(), drains=0, start=Control())
        self.launch_us = model.price_work(self._idle._replace(blocks=min(work.blocks, soc.cores)), soc)

    def vector(self, instructions: tuple[Instruction, ...]) -> float:
        return self._added(self._idle._replace(setup=instructions))

    def control(self, control: Control) -> float:
        return self._added(self._idle._replace(start=control))

    def stages(self, task: Task) -> dict[Pipe, _Stage]:
        vector = self.vector(task.instructions) / task.rounds
        load, store = self._transfers(task, store=False), self._transfers(task, store=True)
        return {"load": load, "vector": _Stage(vector, vector), "store": store}

    def _transfers(self, task: Task, store: bool) -> _Stage:
        moves = tuple(move for move in task.moves if move.store == store)
        # With no repeats it asks nothing of shared memory. Endless buffers hide latency; one does not.
        work = self._idle._replace(tasks=(_NO_TASK._replace(moves=moves, rounds=task.rounds),))
        return _Stage(*(self._added(work._replace(buffer_sets=sets)) / task.rounds for sets in (inf, 1)))

    def _added(self, work: Work) -> float:
        with_it, without = (
            self._model.price_work(it._replace(blocks=1), self._soc) for it in (work, self._idle)
        )
        return with_it - without


def timeline(program: Program, soc: Soc, model: Model, cache: Cache = "warm") -> Timeline:
    work = work_of(program, cache)
    pricer = _Pricer(model, work, soc)
    stages = [pricer.stages(task) for task in work.tasks]
    counts = [tasks_by_core(phase, nest).tolist() for phase in program.phases for nest in phase.nests]
    shares = list(zip_longest(*counts, fillvalue=0))
    rounds = [task.rounds for task in work.tasks]
    costs = list(map(mul, rounds, (sum(stage.with_latency for stage in each.values()) for each in stages)))
    core = max(range(len(shares)), key=lambda core: sum(map(mul, shares[core], costs)))

    opened = [phase for phase in program.phases if sum(phase.core_tasks[core : core + 1])][:1]
    started = pricer.launch_us + pricer.control(work.start)
    started += sum([pricer.control(Control(phase.basic_blocks)) for phase in opened])
    start = started + pricer.vector(sum([phase.setup for phase in opened], work.setup))
    setup = Span(pipe="vector", tile=None, start_us=started, free_us=start, end_us=start)
    issues = [pricer.control(task.control) / task.rounds for task in work.tasks]
    drawn = list(islice(_tiles(program, work, core), MAX_DRAWN_TILES))
    spans = [setup, *_overlap(drawn, work, stages, issues, start)]
    return Timeline(
        estimated_us=model.price_work(work, soc),
        launch_us=pricer.launch_us,
        core=core,
        tiles=sum(map(mul, shares[core], rounds)),
        drawn_tiles=len(drawn),
        spans=[span for span in spans if span.end_us > span.start_us],
    )


def timeline_of_trace(trace: Trace, work: Work, soc: Soc, model: Model) -> Timeline:
    """Of the core that makes the most calls. A tile begins with each load that follows other work."""
    core = logged_core(trace)
    pricer = _Pricer(model, work, soc)
    start = pricer.launch_us + pricer.control(work.start)
    replay = replay_of(trace, work, soc, model)
    spans: list[Span] = []
    for step, *moments in replay.play(stretches(core)[0]) if core.steps else ():
        if step.pipe in _PIPES and step.round <= MAX_DRAWN_TILES:
            begin, free, end = (start + moment.cycles / soc.clock_mhz for moment in moments)
            spans.append(
                Span(pipe=_PIPES[step.pipe], tile=step.round - 1, start_us=begin, free_us=free, end_us=end)
            )
    return Timeline(
        estimated_us=model.price_work(work, soc),
        launch_us=pricer.launch_us,
        core=core.block,
        tiles=core.rounds,
        drawn_tiles=len({span.tile for span in spans}),
        spans=spans,
    )


class _Tile(NamedTuple):
    task: int  # its index in `Work.tasks`
    waits: bool  # for all earlier stores, before it loads


def _tiles(program: Program, work: Work, core: int) -> Iterator[_Tile]:
    """The core's first tiles, in the order that it runs them."""
    first_nest, waits = 0, False
    for phase in program.phases:
        own = min(sum(phase.core_tasks[core : core + 1]), MAX_DRAWN_TILES)
        one_by_one = phase._replace(core_tasks=(sum(phase.core_tasks[:core]), *[1] * own))
        for in_nests in zip(*(tasks_by_core(one_by_one, nest)[1:] for nest in phase.nests), strict=True):
            index = first_nest + in_nests.index(1)
            task = work.tasks[index]
            for done in range(task.rounds):
                yield _Tile(index, waits)
                # The model knows how many waits a task has, but not where: they are spread evenly.
                waits = (done + 1) * task.waits // task.rounds > done * task.waits // task.rounds
        first_nest += len(phase.nests)
        waits |= phase.then_wait


def _overlap(
    tiles: list[_Tile], work: Work, stages: list[dict[Pipe, _Stage]], issues: list[float], start: float
) -> Iterator[Span]:
    """Each stage starts once the scalar unit, its pipe, its input and its buffer are ready."""
    free: dict[Pipe, float] = {"load": start, "vector": start, "store": start}
    ends = [dict(free)] * int(work.buffer_sets)
    issued = start
    for number, tile in enumerate(tiles):
        issued += issues[tile.task]
        last_user = ends[number]  # of this tile's buffers
        buffer_ready: dict[Pipe, float] = {
            "load": last_user["store" if work.tasks[tile.task].in_place else "vector"],
            "vector": last_user["store"],
            "store": start,
        }
        ready = max(earlier["store"] for earlier in ends) if tile.waits else start
        ends.append({})
        for pipe, stage in stages[tile.task].items():
            begin = max(ready, issued, free[pipe], buffer_ready[pipe])
            free[pipe], ready = begin + stage.busy, begin + stage.with_latency
            ends[-1][pipe] = ready
            yield Span(pipe=pipe, tile=number, start_us=begin, free_us=free[pipe], end_us=ready)

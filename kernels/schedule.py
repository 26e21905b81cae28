"""The steps of a core program in the order that they run: all of them, or a sample."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, product
from math import prod
from operator import mul
from typing import NamedTuple

from tilewright.kernels.program import Access, Loop, Program, Step, Transfer, Vector, Wait, leaves

_ENDS = (0, -1)
_PATHS = (*_ENDS, 1, 2)  # the others are seeds
_MANY_NESTS = 64  # of which only the ends are sampled
_WHOLE_LOOP = 1 << 18  # a loop within a task that costs no more is never sampled
_STEP_COST = 512  # the bytes that take as long to emulate as starting one step


class NewTask(NamedTuple):
    """UB holds nothing useful any more."""


class Event(NamedTuple):
    core: int
    step: Transfer | Vector | Wait | NewTask
    indices: tuple[int, ...] = ()  # of the enclosing loops

    def start(self, access: Access) -> int:
        return access.offset + sum(
            index * move for index, move in zip(self.indices, access.moves, strict=False)
        )


def cost(steps: tuple[Step, ...], loops: tuple[int, ...] = ()) -> int:
    """The work of emulating these steps, in bytes moved."""
    return sum(
        prod(around) * (_STEP_COST + (step.nbytes if isinstance(step, Transfer) else 0))
        for step, around in leaves(steps, loops)
    )


def schedule(program: Program, sampled: bool = False) -> Iterator[Event]:
    """If `sampled`, only a few paths through each nest: its first, its last and random ones."""
    many = sum([len(phase.nests) for phase in program.phases]) > _MANY_NESTS
    sample = (_ENDS if many else _PATHS) if sampled else ()
    for phase in program.phases:
        ends = list(accumulate(phase.core_tasks))
        tasks = [
            (nest.first_task + sum(map(mul, point, nest.task_strides)), point, paths, nest)
            for nest in phase.nests
            for point, paths in _points(nest.grid, sample)
        ]
        for number, point, paths, nest in sorted(tasks, key=lambda task: task[0]):
            core = bisect_right(ends, number)
            yield Event(core, NewTask())
            yield from _unroll(core, nest.steps, point, paths)
        if phase.then_wait:
            yield from (Event(core, Wait()) for core in range(len(ends)))


def _points(grid: Sequence[int], paths: Sequence[int]) -> Iterable[tuple[tuple[int, ...], Sequence[int]]]:
    """The points that these paths lead through, each with its own. With no paths, every point."""
    if not paths:
        return ((point, ()) for point in product(*map(range, grid)))
    found = defaultdict(list)
    for path in paths:
        # Equal grids give equal points, so a later phase finds what an earlier one stored.
        draw = random.Random(path)
        found[tuple(path % size if path in _ENDS else draw.randrange(size) for size in grid)].append(path)
    return sorted(found.items())


def _unroll(
    core: int, steps: tuple[Step, ...], indices: tuple[int, ...], paths: Sequence[int]
) -> Iterator[Event]:
    for step in steps:
        if not isinstance(step, Loop):
            yield Event(core, step, indices)
            continue
        for (index,), own in _points((step.times,), paths if cost((step,)) > _WHOLE_LOOP else ()):
            yield from _unroll(core, step.steps, (*indices, index), own)

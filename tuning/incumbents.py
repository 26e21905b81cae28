"""The winners that a sweep has to be compared with before its result may replace them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from tilewright.tiling.bars import unbarred
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.precedence import rank
from tilewright.tiling.results import Finalist, Result, Setup, timed_plan, timed_workload
from tilewright.tiling.winners import Evidence
from tilewright.tiling.workloads import Workload


class Winner(NamedTuple):
    result: Result
    finalist: Finalist
    timed: Workload

    def plan_for(self, workload: Workload) -> Plan | None:
        with suppress(Refused):
            return workload.plan(self.finalist.knobs)
        return None


def served_winners(evidence: Evidence, setup: Setup) -> list[Winner]:
    """Of the results that one under this set-up could unseat, the highest in rank first."""
    return [
        Winner(result, finalist, timed)
        for result in sorted(evidence.results, key=rank, reverse=True)
        if (result.setup.cache, result.setup.kernel_version) == (setup.cache, setup.kernel_version)
        and (setup.times == "measured" or result.source == "simulated")
        and (timed := timed_workload(result.workload))
        for finalist in unbarred(result, evidence.bars)[:1]
        if timed_plan(timed, finalist.knobs, finalist.digest)
    ]


def common_ground(workload: Workload, winners: Sequence[Winner]) -> Workload:
    """The request on which the most of them can defend their places: its own, unless its offsets forbid."""
    grounds = [workload, *(workload._replace(request=winner.timed.request) for winner in winners)]
    return max(grounds, key=lambda ground: sum(bool(winner.plan_for(ground)) for winner in winners))

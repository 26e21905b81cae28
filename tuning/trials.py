"""Time the candidates of one workload, and keep the record of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isfinite
from statistics import median
from time import monotonic
from typing import Any

from tilewright.kernels.device import Device, Failure, Timing
from tilewright.kernels.inspection import Inspector
from tilewright.tiling.bars import FAULTS, Bar, barred_version
from tilewright.tiling.results import Setup, Trial, Verified, knobs_mark
from tilewright.tiling.workloads import Workload
from tilewright.tuning.candidates import Candidate

DEFAULT = 0  # its index among the candidates
_MOST_SAMPLES = 256  # that a trial keeps, however many sweeps time it again
_MOST_PROBLEMS = 3  # in a trial's reason


class Cancelled(Exception):
    """The sweep was cancelled. Every trial so far has been reported."""


@dataclass
class Bench:
    """Candidates go by their index. Each new or changed trial goes to `on_trial`."""

    workload: Workload
    device: Device
    inspector: Inspector
    setup: Setup
    candidates: Sequence[Candidate]
    on_trial: Callable[[Trial], None]
    on_bar: Callable[[Bar], None]
    cancelled: Callable[[], bool]
    deadline: float  # by `time.monotonic`
    trials: dict[int, Trial] = field(default_factory=dict)
    timings: dict[int, Timing] = field(default_factory=dict)  # the latest of each, in this sweep
    barred: set[int] = field(default_factory=set)
    next_number: int = 0
    durations: list[float] = field(default_factory=list)  # seconds that each timing took

    def reuse(self, earlier: Sequence[Trial]) -> None:
        """Knobs tell which candidate a trial was, because its bytes also hold that request's offsets.

        A fault on the device may be tried again: were it barred, it would be no candidate.
        """
        if not earlier:
            return
        index_of = {knobs_mark(each.knobs): index for index, each in enumerate(self.candidates)}
        for trial in sorted(earlier, key=lambda trial: trial.number):
            self.next_number = trial.number + 1
            if (index := index_of.get(knobs_mark(trial.knobs))) is not None:
                self.trials[index] = trial
        # A project's tolerance and test data come with each request, and are no part of its key.
        retried = {*FAULTS, "rejected"} if self.workload.kernel.registered else FAULTS
        self.trials = {index: trial for index, trial in self.trials.items() if trial.status not in retried}

    @property
    def estimates(self) -> bool:
        return self.setup.times == "simulated"

    @property
    def times(self) -> dict[int, float]:
        """Of the candidates that have run, and never failed."""
        return {index: time for index, trial in self.trials.items() if (time := _standing_time(trial))}

    def verified(self, index: int) -> Verified:
        """What a candidate that may be served has passed."""
        return self.inspector.verifies if self.estimates else "npu"

    def has_time_for(self, timings: int) -> bool:
        return monotonic() + timings * median(self.durations or [0]) < self.deadline

    def is_portable(self, index: int) -> bool:
        """Whether its knobs are legal at every offset."""
        patches = self.workload.kernel.patches(self.workload.request, self.candidates[index].plan)
        return all(patch.divisor == 1 for patch in patches)

    def time(self, index: int, give_up_us: float | None = None) -> Timing | None:
        """None if it fails. A second timing adds its samples to the candidate's trial."""
        if self.cancelled():
            raise Cancelled
        tiling = self.candidates[index].plan.tiling
        if problems := self.inspector.screen(self.workload, tiling):
            self._record(index, _rejection(problems))
            return None
        start = monotonic()
        outcome = self.device.measure(self.workload, tiling, self.setup.cache, give_up_us)
        self.durations.append(monotonic() - start)
        if isinstance(outcome, Failure) and outcome.repeated and outcome.status in FAULTS:
            self._bar(index, outcome)
        self._record(index, outcome)
        return outcome if isinstance(outcome, Timing) else None

    def time_default(self) -> Timing | None:
        """Every gain is measured against it, so a mishap that did not repeat gets one more try."""
        timing = self.time(DEFAULT)
        if timing or DEFAULT in self.barred or self.trials[DEFAULT].status in ("rejected", "wrong"):
            return timing
        return self.time(DEFAULT)

    def rule_out_default(self, bar: Bar) -> None:
        """It is not launched again."""
        self.barred.add(DEFAULT)
        reason = f"barred: {bar}"
        if DEFAULT not in self.trials or self.trials[DEFAULT].reason != reason:
            self.trials.pop(DEFAULT, None)
            self._record(DEFAULT, Failure("rejected", reason))

    def passes_full_check(self, index: int) -> bool:
        if problems := self.inspector.verify(self.workload, self.candidates[index].plan.tiling):
            self._record(index, _rejection(problems))
        return not problems

    def _bar(self, index: int, failure: Failure) -> None:
        self.barred.add(index)
        candidate = self.candidates[index]
        self.on_bar(
            Bar.new(
                self.workload.key,
                candidate.plan.tiling.digest(),
                datetime.now(UTC),
                failure.reason,
                workload=self.workload.to_json(),
                knobs=candidate.knobs,
                cause=failure.status,
                setup=self.setup,
                version=barred_version(self.workload.kernel.entry, failure.by_tolerance),
            )
        )

    def _record(self, index: int, outcome: Timing | Failure) -> None:
        before = self.trials.get(index)
        if before is None or not _standing_time(before):  # a failure stays on record under its own number
            before = self._open(index)
        if isinstance(outcome, Failure):
            news: dict[str, Any] = {"status": outcome.status, "reason": outcome.reason, "time_us": None}
        else:
            self.timings[index] = outcome
            # An estimate is the same every time.
            samples = outcome.samples_us if self.estimates else before.samples_us + outcome.samples_us
            news = {
                "status": "pruned" if outcome.gave_up else "ok",
                "reason": "it was far slower than the fastest so far" if outcome.gave_up else None,
                "time_us": median(samples),
                "samples_us": samples[-_MOST_SAMPLES:],
            }
        trial = self.trials[index] = before.model_copy(update=news)
        if trial != before:
            self.on_trial(trial)

    def _open(self, index: int) -> Trial:
        candidate = self.candidates[index]
        tiling = candidate.plan.tiling
        self.next_number += 1
        return Trial(
            number=self.next_number - 1,
            knobs=candidate.knobs,
            digest=tiling.digest(),
            tiling_key=tiling.key,
            block_dim=tiling.block_dim,
            tile_bytes=candidate.tile_bytes,
            prior_us=candidate.prior_us if isfinite(candidate.prior_us) else None,
            status="ok",
        )


def _rejection(problems: Sequence[str]) -> Failure:
    more = len(problems) - _MOST_PROBLEMS
    return Failure("rejected", "; ".join(problems[:_MOST_PROBLEMS]) + f"; and {more} more" * (more > 0))


def _standing_time(trial: Trial) -> float | None:
    return trial.time_us if trial.status in ("ok", "pruned") else None

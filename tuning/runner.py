"""One step of a sweep's workflow: take a study, tune it, and store what comes of it."""

import logging
import threading
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import TypeVar

from tilewright.db.database import Database, Unavailable
from tilewright.db.studies import Busy, Lost, Study, begin_study
from tilewright.kernels.device import StockDevice
from tilewright.kernels.inspection import Inspector, inspecting
from tilewright.kernels.model.pricing import Model
from tilewright.kernels.npu.errors import OutOfService
from tilewright.kernels.sim import SimDevice
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result, Setup, Trial
from tilewright.tiling.winners import Evidence
from tilewright.tiling.workloads import Workload, parse_workload
from tilewright.tuning.calibration import current_model
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.jobs import Abandoned
from tilewright.tuning.stock import StockRaces
from tilewright.tuning.study import Budget, Cancelled, tune

_RETRY_SECONDS = 0.5
_SIMULATED_SAVE_SECONDS = 0.2  # an estimate costs less than storing it, so several are stored together
_COMPLAINT_SECONDS = 30

_log = logging.getLogger(__name__)
T = TypeVar("T")


class Runner:
    """Runs studies on an NPU or, given none, on the simulator."""

    def __init__(
        self, db: Database, worker_id: str, npu: StockDevice | None, patience_seconds: float
    ) -> None:
        self.db, self._worker_id, self._npu, self._patience_seconds = db, worker_id, npu, patience_seconds
        self.stopping = threading.Event()
        self._fault: Exception | None = None
        self._quiet_until = 0.0

    def fail(self, fault: Exception) -> None:
        self._fault = fault
        self.stopping.set()

    def watch(self, seconds: float | None = None) -> None:
        """Waits, and raises the fault that stops it meanwhile."""
        if self.stopping.wait(seconds) and self._fault:
            raise self._fault

    def patiently(self, action: Callable[[], T]) -> T:
        """Tries until the database is back, so that no timing is lost to an outage."""
        give_up_at = monotonic() + self._patience_seconds
        while True:
            try:
                return action()
            except Busy:
                pass
            except Unavailable as error:
                if monotonic() > give_up_at:
                    self.fail(error)
                elif monotonic() > self._quiet_until:
                    self._quiet_until = monotonic() + _COMPLAINT_SECONDS
                    _log.error("%s; trying again", error)
            if self.stopping.wait(_RETRY_SECONDS):
                raise Abandoned

    def run(self, study_id: int) -> None:
        """Safe to repeat: it goes on from the stored trials, and does nothing once the study has ended."""
        if self.stopping.is_set():
            raise Abandoned
        if not (study := self.patiently(lambda: begin_study(self.db, study_id, self._worker_id))):
            return
        start, notes = monotonic(), _Notes(self, study, 0 if self._npu else _SIMULATED_SAVE_SECONDS)
        try:
            outcome = self._outcome(study, notes)
            spent = monotonic() - start
            self.patiently(lambda: study.end(outcome, spent, notes.setup, notes.trials.values(), notes.bars))
        except Lost:
            raise Abandoned from None
        if outcome is None and self.stopping.is_set():
            raise Abandoned

    def _outcome(self, study: Study, notes: "_Notes") -> Result | str | None:
        try:
            return self._tune(study, notes)
        except Cancelled:
            return None
        except OutOfService as fault:
            self.fail(fault)
            return None
        except Refused as refusal:
            return str(refusal)
        except Lost:
            raise
        except Exception as error:  # a fault of ours, which must not stop the other workloads
            _log.exception("tuning failed", extra={"sweep": study.sweep, "key": study.key})
            return f"tuning failed with {type(error).__name__}: {error}"

    def _tune(self, study: Study, notes: "_Notes") -> Result:
        workload = parse_workload(study.workload)
        model = self.patiently(lambda: current_model(self.db, workload.platform.soc.name))
        with inspecting(workload, before_npu=self._npu is not None) as inspector:
            return self._tune_with(inspector, model, workload, study, notes)

    def _tune_with(
        self, inspector: Inspector, model: Model, workload: Workload, study: Study, notes: "_Notes"
    ) -> Result:
        device = self._npu or SimDevice(model, inspector)
        notes.setup = setup = device.setup(workload, study.cache)
        earlier, stored, bars = self.patiently(lambda: study.history(setup))
        current = [result for result in stored if not result.is_outdated(lambda soc: model.version)]
        deadline = monotonic() + (inf if study.seconds is None else study.seconds)

        def cancelled() -> bool:
            return self.stopping.is_set() or notes.is_cancelled

        result = tune(
            workload,
            device,
            prior_of(model, inspector),
            inspector=inspector,
            cache=study.cache,
            budget=Budget(study.trials or Budget().trials, study.seconds),
            earlier=earlier,
            evidence=Evidence(current, bars),
            on_trial=notes.add,
            on_bar=notes.bars.append,
            cancelled=cancelled,
        )
        if not study.stock or not self._npu:
            return result
        races = StockRaces(self._npu, inspector, bars, notes.bars.append, cancelled, deadline)
        return races.add_to(result, study.stock)


class _Notes:
    """A study's trials and bars on their way to the database."""

    def __init__(self, runner: Runner, study: Study, save_seconds: float) -> None:
        self._runner, self._study, self._save_seconds = runner, study, save_seconds
        self._saved_at = monotonic()
        self.setup: Setup | None = None
        self.trials: dict[int, Trial] = {}
        self.bars: list[Bar] = []  # each is followed by its trial
        self.is_cancelled = False  # as of the last save

    def add(self, trial: Trial) -> None:
        self.trials[trial.number] = trial
        if monotonic() - self._saved_at >= self._save_seconds:
            self.is_cancelled = not self._runner.patiently(
                lambda: self._study.save(self.setup, self.trials.values(), self.bars)
            )
            self._saved_at = monotonic()
            self.trials.clear()
            self.bars.clear()

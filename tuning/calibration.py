"""The timing model of each SoC: the embedded one, until its own NPU's trials have taught a better."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from tilewright.db.database import Database
from tilewright.db.fits import load_model, load_models
from tilewright.db.trials import measured_trials
from tilewright.kernels.inspection import Inspector, inspecting
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.model.work import Observation
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Setup, Trial, timed_plan, timed_workload
from tilewright.tiling.socs import SOCS, find_soc
from tilewright.tiling.workloads import Workload

MOST_TRIALS = 2000


def current_model(db: Database, soc: str) -> Model:
    """What every prior, simulated sweep and prediction for this SoC uses."""
    return Model.from_json(load_model(db, find_soc(soc).name) or {})


def model_versions(db: Database) -> dict[str, str]:
    """By SoC. An estimate by any other is outdated."""
    fitted = {soc: Model.from_json(parameters).version for soc, parameters in load_models(db).items()}
    return dict.fromkeys([soc.name for soc in SOCS], embedded_model().version) | fitted


def observations_of(db: Database, soc: str) -> Iterator[Observation]:
    """The newest NPU trials, but for those whose kernel or tiling this release no longer has."""
    stored = measured_trials(db, find_soc(soc).name, MOST_TRIALS)
    for fields, trials in groupby(stored, lambda row: row[0]):
        if workload := timed_workload(fields):
            with suppress(Refused), inspecting(workload, before_npu=True) as inspector:
                for _, setup, trial in trials:
                    yield from _observed(workload, inspector, setup, trial)


def _observed(workload: Workload, inspector: Inspector, setup: Setup, trial: Trial) -> Iterator[Observation]:
    is_current = workload.kernel.entry.version == setup.kernel_version
    if is_current and trial.time_us and (plan := timed_plan(workload, trial.knobs, trial.digest)):
        work = inspector.work(workload, plan.tiling, setup.cache)
        yield Observation(work, workload.platform.soc, trial.time_us, f"{workload.key}/{setup.cache}")

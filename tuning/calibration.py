"""The timing model of each SoC: the embedded one, until its own NPU's trials have taught a better."""

from collections.abc import Iterator

from tilewright.db.database import Database
from tilewright.db.fits import load_model, load_models
from tilewright.db.trials import measured_trials
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.model.work import Observation, work_of
from tilewright.kernels.semantics import program_of
from tilewright.tiling.results import timed_plan, timed_workload
from tilewright.tiling.socs import SOCS, find_soc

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
    for fields, setup, trial in measured_trials(db, find_soc(soc).name, MOST_TRIALS):
        workload = timed_workload(fields)
        if (
            not workload
            or not workload.kernel.program
            or workload.kernel.entry.version != setup.kernel_version
        ):
            continue
        if trial.time_us and (plan := timed_plan(workload, trial.knobs, trial.digest)):
            work = work_of(program_of(workload, plan.tiling), setup.cache)
            yield Observation(work, workload.platform.soc, trial.time_us, f"{workload.key}/{setup.cache}")

"""The timing model of each SoC: the embedded one, until its own NPU's trials have taught a better."""

from collections.abc import Iterator
from contextlib import suppress

from tilewright.db.database import Database
from tilewright.db.fits import load_model
from tilewright.db.trials import measured_trials
from tilewright.kernels.model.pricing import Model
from tilewright.kernels.model.work import Observation, work_of
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import parse_workload

MOST_TRIALS = 2000


def current_model(db: Database, soc: str) -> Model:
    """What every prior, simulated sweep and prediction for this SoC uses."""
    return Model.from_json(load_model(db, find_soc(soc).name) or {})


def observations_of(db: Database, soc: str) -> Iterator[Observation]:
    """The newest NPU trials, but for those whose kernel or tiling this release no longer has."""
    for fields, setup, trial in measured_trials(db, find_soc(soc).name, MOST_TRIALS):
        with suppress(Refused):
            workload = parse_workload(fields)
            tiling = workload.plan(trial.knobs).tiling
            unchanged = (tiling.digest(), workload.kernel.entry.version) == (
                trial.digest,
                setup.kernel_version,
            )
            if unchanged and trial.time_us:
                work = work_of(program_of(workload, tiling), setup.cache)
                yield Observation(work, workload.platform.soc, trial.time_us, f"{workload.key}/{setup.cache}")

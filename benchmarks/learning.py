"""What `tilewright model fit --soc` gains on workloads not yet swept: `python benchmarks/learning.py`.

It sweeps a third of the small example workloads on the stand-in NPU of the tests, fits the model to those
trials, and sweeps the rest with each model as the prior. It needs what the stand-in needs: gcc, g++ and
`python tests/support/wheels.py`.
"""

import os
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import Any

from tilewright.db.database import Database
from tilewright.db.fits import save_model
from tilewright.db.sweeps import SweepRequest
from tilewright.formats.files import read_workloads
from tilewright.kernels.model.accuracy import accuracy, predictions
from tilewright.kernels.model.fit import fit_device
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.work import Observation
from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.calibration import observations_of
from tilewright.tuning.worker import run_sweep

ROOT = Path(__file__).parents[1]
TARGETS = (("Ascend910B2", "tilewright"), ("Ascend950PR_9599", "cann"))
MOST_BYTES = 1 << 20  # the stand-in really runs each launch
NEAR = 1.05


def small_copies(soc: str, kernel: str) -> list[dict[str, Any]]:
    by_key = {}
    for name in ("model_workloads", "strided_writes"):
        for _, fields in read_workloads(ROOT / "examples" / f"{name}.jsonl"):
            with suppress(Refused):
                workload = parse_workload(fields, soc=soc, kernel=kernel)
                largest = max(tensor.nbytes for tensor in tensors_of(workload).values())
                if workload.op.name == "view_copy" and largest <= MOST_BYTES:
                    by_key[workload.key] = fields
    return list(by_key.values())


def sweep(url: str, request: SweepRequest, model_json: dict[str, float]) -> list[Observation]:
    with Database(url) as db:
        save_model(db, request.soc, model_json)
        assert run_sweep(db, request, "npu:0").errors == 0
        return list(observations_of(db, request.soc))


def times_by_workload(trials: list[Observation]) -> dict[str, list[float]]:
    times = defaultdict(list)
    for trial in trials:
        times[trial.group].append(trial.measured_us)
    return times


def compare(folder: str, soc: str, kernel: str) -> None:
    copies = small_copies(soc, kernel)
    swept, later = (
        SweepRequest(soc=soc, kernel=kernel, workloads=workloads)
        for workloads in (copies[::3], [fields for at, fields in enumerate(copies) if at % 3])
    )
    lessons = sweep(f"sqlite:///{folder}/swept.db", swept, {})
    models = {"embedded": embedded_model(), "learnt": fit_device(lessons)}
    runs = {
        name: sweep(f"sqlite:///{folder}/{name}.db", later, model.to_json()) for name, model in models.items()
    }
    every_trial = [trial for trials in runs.values() for trial in trials]
    fastest = {group: min(times) for group, times in times_by_workload(every_trial).items()}
    print(f"{soc}, {kernel}: learnt from {len(lessons)} trials of {len(swept.workloads)} workloads")
    for name, model in models.items():
        score = accuracy(every_trial, predictions(model, every_trial))
        times = times_by_workload(runs[name])
        # A sweep that never came near counts one trial more than it made.
        to_near = [
            next((at for at, time in enumerate(found) if time <= NEAR * fastest[group]), len(found)) + 1
            for group, found in times.items()
        ]
        loss = mean(min(found) / fastest[group] - 1 for group, found in times.items())
        print(
            f"  {name:9} median error {score.median_error:5.1%}, trials {len(runs[name]) / len(times):4.1f}, "
            f"to within 5% {mean(to_near):4.1f}, loss {loss:.1%}, over {len(times)} other workloads"
        )


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support.standin.host import Host

    for soc, kernel in TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(Host(folder, soc).env, XDG_CACHE_HOME=folder)
            compare(folder, soc, kernel)


if __name__ == "__main__":
    main()

"""Fills a database as workers do, with made-up timings and no search."""

from tilewright.db import workers
from tilewright.db.results import ResultQuery, list_results
from tilewright.db.studies import begin_study
from tilewright.db.sweeps import SweepRequest, add_sweep
from tilewright.kernels.model.pricing import embedded_model
from tilewright.tiling.results import Finalist, Result, Setup, Trial
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"


def strided_copy(rows, offset=0, **fields):
    """Each number of rows is a key of its own."""
    dst = {"size": [rows, 96], "stride": [128, 1], "offset": offset}
    return {"op": "view_copy", "dtype": "float16", "dst": dst, **fields}


def key_of(fields):
    return parse_workload(fields, soc=SOC).key


def add(db, workloads, **options):
    """A sweep that no queue knows of, and its studies."""
    ids = []
    request = SweepRequest(soc=SOC, workloads=workloads, **options)
    return add_sweep(db, request, lambda connection, sweep, studies: ids.extend(studies)), ids


def hold(db, study_id, worker="worker"):
    workers.beat(db, workers.Identity(worker, "host", "sim", None, {}), valid_seconds=60)
    return begin_study(db, study_id, worker)


def setup_of(study, device="sim"):
    version = parse_workload(study.workload).kernel.entry.version
    model = embedded_model().version if device == "sim" else None
    return Setup(device=device, cache=study.cache, kernel_version=version, model_version=model)


def trials_of_candidates(study, times):
    """The default takes the first time, and the other candidates the rest."""
    plans = parse_workload(study.workload).candidates()
    return [
        Trial(
            number=number,
            knobs=plan.knobs.model_dump(mode="json", exclude_none=True),
            digest=plan.tiling.digest(),
            tiling_key=plan.tiling.key,
            block_dim=plan.tiling.block_dim,
            tile_bytes=0,
            prior_us=None,
            status="ok",
            time_us=time_us,
        )
        for number, (plan, time_us) in enumerate(zip(plans, times, strict=False))
    ]


def finish(study, times=(10, 5), device="sim"):
    trials, setup = trials_of_candidates(study, times), setup_of(study, device)
    best = min(trials, key=lambda trial: trial.time_us)
    result = Result(
        key=study.key,
        workload=study.workload,
        setup=setup,
        trials=len(trials),
        default_us=times[0],
        default_digest=trials[0].digest,
        finalists=[Finalist(knobs=best.knobs, digest=best.digest, time_us=best.time_us)]
        if best.number
        else [],
    )
    study.end(result, 1.0, setup, trials)


def swept(db, workloads, times=(10, 5), device="sim", **options):
    """The rows of a finished sweep."""
    sweep, ids = add(db, workloads, device=device, **options)
    for study_id in ids:
        finish(hold(db, study_id), times, device)
    return list_results(db, ResultQuery(sweep=sweep.id)).items

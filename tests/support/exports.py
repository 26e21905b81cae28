"""Results with made-up times, for tests that must choose their own winners."""

from datetime import UTC, datetime, timedelta

from tilewright.kernels.model.pricing import embedded_model
from tilewright.tiling.bars import Bar
from tilewright.tiling.results import Finalist, Origin, Result, Setup, Stock, knobs_mark
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.exports import Export


def made_up_result(fields, *winners, device="npu", minute=0, **setup):
    """`winners` are knobs, fastest first."""
    workload = parse_workload(fields)
    versions = {"cann_version": "9.0.0"} if device == "npu" else {"model_version": embedded_model().version}
    conditions = {"cache": "warm", "kernel_version": workload.kernel.entry.version, **versions, **setup}
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=Setup(device=device, **conditions),
        trials=12,
        default_us=10,
        default_digest=workload.plan().tiling.digest(),
        finalists=[
            Finalist(
                knobs=plan.knobs.model_dump(mode="json", exclude_none=True),
                digest=plan.tiling.digest(),
                time_us=4 + place,
            )
            for place, plan in enumerate(map(workload.plan, winners))
        ],
        origin=Origin(
            sweep="elsewhere", finished_at=datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
        ),
    )


def with_stock(result, time_us, *beaten_by, **changes):
    """`beaten_by` are knobs; None is the default. `changes` make the request whose stock call was timed."""
    workload = parse_workload(result.workload | changes)
    stock = Stock(
        dtypes=workload.request.dtypes(),
        workload=workload.to_json(),
        torch_npu_version="2.10.0",
        time_us=time_us,
        beaten_by=[knobs_mark(workload.plan(knobs).knobs.to_json()) for knobs in beaten_by],
    )
    return result.model_copy(update={"stock": (*result.stock, stock)})


def made_up_bar(fields, knobs=None, barred_at=datetime(2025, 1, 1, tzinfo=UTC), **more):
    """On the default, if it is given no knobs."""
    workload = parse_workload(fields)
    plan = workload.plan(knobs)
    about = {"cause": "crashed", "version": workload.kernel.entry.version, **more}
    return Bar.new(
        workload.key,
        plan.tiling.digest(),
        barred_at,
        "a made-up fault",
        workload=workload.to_json(),
        knobs=plan.knobs.to_json(),
        **about,
    )


def export_file(db, format, **options):
    return Export(db, format, **options).text()

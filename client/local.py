"""Check and tune an op in this process, as in a notebook or a test. Each imports what it needs."""

import os
import threading
from collections.abc import Mapping
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from tilewright.client.arrays import plain
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.registry import register
from tilewright.tiling.winners import parse_request

if TYPE_CHECKING:
    from tilewright.db.results import ResultDetail
    from tilewright.kernels.verdicts import Verdict

AnyOp = Op | str | os.PathLike[str]  # an op, its name, or the path of a file or project that has only one

_turn = threading.Lock()  # Alembic and DBOS each keep their state for the whole process


def check(
    op: AnyOp, request: Mapping[str, Any], *, deadline: float | None = None, **options: Any
) -> "Verdict":
    """Runs one tiling on the CPU. `options` are those of `POST /tiling/{op}`, such as `soc` and `knobs`."""
    from tilewright.kernels.model.pricing import embedded_model
    from tilewright.kernels.verdicts import check_request

    workload, preference = parse_request(_workload(op, request), **plain(options))
    [verdict] = check_request(workload, preference, embedded_model(), deadline_s=deadline)
    return verdict


def tune(
    op: AnyOp, request: Mapping[str, Any], *, device: str = "sim", db: str | None = None, **options: Any
) -> "ResultDetail":
    """Sweeps one workload. `options` are those of `POST /sweeps`. Only with `db` is it stored."""
    from pydantic import ValidationError

    from tilewright.db.database import Database
    from tilewright.db.results import ResultQuery, get_result, list_results
    from tilewright.db.sweeps import SweepRequest
    from tilewright.tiling.errors import explain
    from tilewright.tuning.worker import run_sweep

    workload = _workload(op, request)
    try:
        wanted = SweepRequest(**{"soc": workload.get("soc"), **plain(options)}, workloads=[workload])
    except ValidationError as error:
        raise explain(error) from None
    with (
        _turn,
        TemporaryDirectory() as folder,
        Database(db or f"sqlite:///{folder}/tilewright.db") as database,
    ):
        sweep = run_sweep(database, wanted, device)
        rows = list_results(database, ResultQuery(sweep=sweep.id, sort="best_us")).items
        result = get_result(database, rows[0].id) if rows else None
    if result is None or result.error:
        raise Refused(result.error if result else "the sweep was cancelled")
    return result


def _workload(op: AnyOp, request: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(op, Op) and not (isinstance(op, str) and op.isidentifier()):
        from tilewright.ops import load

        path, (op, *others) = op, load(op)
        if others:
            raise Refused(f"{path} holds several ops: call tilewright.ops.load, and then name one")
    if isinstance(op, Op):
        register(op)
    return {**plain(request), "op": op.name if isinstance(op, Op) else op}

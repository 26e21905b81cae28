"""What a worker reads and writes while it tunes one key of a sweep."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import gcd
from typing import Any

import sqlalchemy as sa

from tilewright.db import served, standing
from tilewright.db.bars import add_bars
from tilewright.db.database import Database
from tilewright.db.tables import Now, results, studies, sweeps, trials, workers
from tilewright.db.trials import trials_in
from tilewright.db.workers import IS_ALIVE
from tilewright.tiling.bars import Bar
from tilewright.tiling.registry import loaded_op
from tilewright.tiling.results import Cache, Origin, Result, Setup, Trial, timed_workload
from tilewright.tiling.workloads import Workload

MAX_ATTEMPTS = 3
_WIDEST_ALIGNMENT = 512


class Busy(Exception):
    """Another worker is tuning this key for another sweep. Its trials will serve both."""


class Lost(Exception):
    """This worker was taken for dead, and another has its study."""


@dataclass(frozen=True)
class Study:
    """A worker's hold on a study. Each write checks it, so a worker that wakes too late changes nothing."""

    db: Database
    worker: str
    id: int
    sweep: str
    key: str
    workload: dict[str, Any]
    cache: Cache
    trials: int | None
    seconds: float | None  # its share of what the sweep has left
    stock: Sequence[Workload] = ()  # the requests whose stock calls are to be timed

    def history(self, setup: Setup) -> tuple[list[Trial], list[Result], Sequence[Bar]]:
        """The trials under this set-up, and the key's standing results and bars under any."""
        with self.db.read() as connection:
            return (
                trials_in(connection, served.series_of(self.key, setup)),
                served.results_in(connection, [self.key])[self.key],
                served.bars_in(connection, [self.key])[self.key],
            )

    def save(self, setup: Setup | None, new: Collection[Trial], bars: Collection[Bar] = ()) -> bool:
        """Tells whether the sweep goes on."""
        with self.db.change() as (connection, tick):
            self._require_hold(connection)
            self._save(connection, tick, setup, new, bars)
            return connection.scalar(sa.select(sweeps.c.finished_at).where(sweeps.c.id == self.sweep)) is None

    def end(
        self,
        outcome: Result | str | None,
        seconds: float,
        setup: Setup | None,
        new: Collection[Trial],
        bars: Collection[Bar] = (),
    ) -> None:
        """With a result, with the reason for having none, or with neither, for someone to go on."""
        with self.db.change() as (connection, tick):
            self._require_hold(connection)
            connection.execute(workers.update().where(workers.c.id == self.worker).values(study=None))
            self._save(connection, tick, setup, new, bars)
            spend = sweeps.update().values(spent_seconds=sweeps.c.spent_seconds + seconds)
            connection.execute(spend.where(sweeps.c.id == self.sweep))
            if outcome is None:
                connection.execute(studies.update().where(studies.c.id == self.id).values(attempts=0))
            elif isinstance(outcome, str):
                _fail(connection, self.sweep, studies.c.id == self.id, outcome)
            else:
                self._succeed(connection, tick, outcome)

    def _require_hold(self, connection: sa.Connection) -> None:
        if connection.scalar(sa.select(workers.c.study).where(workers.c.id == self.worker)) != self.id:
            raise Lost

    def _save(
        self,
        connection: sa.Connection,
        tick: int,
        setup: Setup | None,
        new: Collection[Trial],
        bars: Collection[Bar],
    ) -> None:
        if bars:
            add_bars(connection, tick, bars)
        if not setup or not new:
            return
        shared = {"series": served.series_of(self.key, setup), "study": self.id, "setup": setup.model_dump()}
        rows = [
            {
                **shared,
                "number": it.number,
                "status": it.status,
                "digest": it.digest,
                "trial": it.model_dump(),
            }
            for it in new
        ]
        insert = self.db.upsert(trials).values(timed_at=Now())
        again = {name: insert.excluded[name] for name in ("study", "status", "digest", "timed_at", "trial")}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["series", "number"], set_=again), rows
        )

    def _succeed(self, connection: sa.Connection, tick: int, result: Result) -> None:
        now = datetime.fromtimestamp(connection.execute(sa.select(Now())).scalar_one(), UTC)
        result = result.model_copy(update={"origin": Origin(sweep=self.sweep, finished_at=now)})
        bars = served.bars_in(connection, [self.key])[self.key]
        revoked = standing.is_revoked(result, bars)
        columns = standing.study_columns(result, tick, revoked)
        connection.execute(studies.update().where(studies.c.id == self.id), columns)
        named = connection.execute(
            results.update().where(results.c.study == self.id), standing.result_columns(result, revoked)
        )
        standing.restate(connection, self.id, result, bars)
        standing.settle(connection, [self.key])
        if winning := [finalist.knobs for finalist in result.finalists]:
            stored = trials_in(connection, columns["series"])
            won = trials.c.number.in_([trial.number for trial in stored if trial.knobs in winning])
            connection.execute(
                trials.update().where(trials.c.series == columns["series"], won).values(finalist=True)
            )
        _advance(connection, self.sweep, ended=1, done=named.rowcount, errors=0)


def begin_study(db: Database, study_id: int, worker: str) -> Study | None:
    """None if this worker has nothing to do. It takes the study from whoever had it: the queue has spoken."""
    with db.change() as (connection, _):
        study = connection.execute(sa.select(studies).where(studies.c.id == study_id)).one()
        sweep = connection.execute(sa.select(sweeps).where(sweeps.c.id == study.sweep)).one()
        if study.finished_at is not None or sweep.finished_at is not None:
            return None
        if lack := _lack(study):
            reason = f"the worker {worker} {lack}: start one that has it with `--ops`, or cancel the sweep"
            connection.execute(sweeps.update().where(sweeps.c.id == sweep.id).values(held_up_by=reason))
            return None
        if sweep.held_up_by and study.kernel_version:
            connection.execute(sweeps.update().where(sweeps.c.id == sweep.id).values(held_up_by=None))
        alike = sa.select(studies.c.id).filter_by(key=study.key, device=study.device, cache=study.cache)
        rivals = workers.c.study.in_(alike) & (workers.c.id != worker)
        if connection.scalar(sa.select(workers.c.id).where(rivals, IS_ALIVE, workers.c.study != study_id)):
            raise Busy
        connection.execute(workers.update().where(rivals).values(study=None))
        if sweep.status == "queued":
            start = sweeps.update().where(sweeps.c.id == sweep.id)
            connection.execute(start.values(status="running", started_at=Now()))
        if sweep.seconds is not None and sweep.spent_seconds >= sweep.seconds:
            held = sa.select(workers.c.study).where(
                workers.c.study.is_not(None), workers.c.id != worker, IS_ALIVE
            )
            reason = f"the sweep's time budget of {sweep.seconds:g} s ran out before this workload"
            _fail(connection, sweep.id, studies.c.id.not_in(held), reason)
            return None
        if study.attempts >= MAX_ATTEMPTS:
            reason = f"{MAX_ATTEMPTS} workers died while they tuned this workload"
            _fail(connection, sweep.id, studies.c.id == study_id, reason)
            return None
        connection.execute(
            studies.update().where(studies.c.id == study_id).values(attempts=study.attempts + 1)
        )
        connection.execute(workers.update().where(workers.c.id == worker).values(study=study_id))
        named = connection.scalars(sa.select(results.c.workload).where(results.c.study == study_id)).all()
    workload = (
        max([study.workload, *filter(None, named)], key=_alignment) if len(named) > 1 else study.workload
    )
    share = sweep.seconds and (sweep.seconds - sweep.spent_seconds) / sweep.studies_left
    stock = _one_of_each_dtype([workload, *filter(None, named)]) if sweep.stock else ()
    return Study(db, worker, study_id, sweep.id, study.key, workload, sweep.cache, sweep.trials, share, stock)


def unfinished(db: Database, ids: Collection[int]) -> list[int]:
    query = sa.select(studies.c.id).where(studies.c.id.in_(ids), studies.c.finished_at.is_(None))
    with db.read() as connection:
        return sorted(connection.scalars(query))


def _lack(study: sa.Row[Any]) -> str | None:
    """What keeps this process from timing it."""
    if (op := loaded_op(study.op)) is None:
        return f"lacks the op {study.op}"
    versions = [kernel.entry.version for kernel in op.kernels if kernel.name == study.kernel]
    if study.kernel_version not in (None, *versions):
        return f"has another version of the op {study.op} than {study.kernel_version}"
    return None


def _alignment(fields: dict[str, Any]) -> int:
    """Of the requests that share a key, that with the roundest offsets has every candidate of the others."""
    workload = timed_workload(fields)
    return gcd(_WIDEST_ALIGNMENT, *workload.request.free_values().values()) if workload else 0


def _one_of_each_dtype(requests: Sequence[dict[str, Any]]) -> list[Workload]:
    chosen: dict[tuple[str, ...], Workload] = {}
    for workload in filter(None, map(timed_workload, sorted(requests, key=_alignment, reverse=True))):
        chosen.setdefault(workload.request.dtypes(), workload)
    return list(chosen.values())


def _fail(connection: sa.Connection, sweep: str, which: sa.ColumnElement[bool], reason: str) -> None:
    failing = which & (studies.c.sweep == sweep) & studies.c.finished_at.is_(None)
    named = results.update().where(results.c.study.in_(sa.select(studies.c.id).where(failing)))
    errors = connection.execute(named.values(error=reason, finished_at=Now())).rowcount
    ended = connection.execute(studies.update().where(failing).values(finished_at=Now())).rowcount
    _advance(connection, sweep, ended=ended, done=errors, errors=errors)


def _advance(connection: sa.Connection, sweep: str, *, ended: int, done: int, errors: int) -> None:
    update = sweeps.update().where(sweeps.c.id == sweep)
    counted = update.values(
        studies_left=sweeps.c.studies_left - ended, done=sweeps.c.done + done, errors=sweeps.c.errors + errors
    )
    now = connection.execute(counted.returning(sweeps)).one()
    if now.studies_left == 0 and now.finished_at is None:
        connection.execute(
            update.values(status="done" if now.errors < now.total else "failed", finished_at=Now())
        )

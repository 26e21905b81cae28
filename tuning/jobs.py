"""Sweeps as DBOS workflows, each a batch of studies with a step for each. Only this module knows DBOS."""

import hashlib
import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from math import ceil
from typing import Self

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from tilewright.db.database import Database, Unavailable
from tilewright.db.studies import unfinished
from tilewright.db.sweeps import Sweep, SweepRequest, add_sweep, get_sweep, mark_cancelled
from tilewright.db.workers import live_workers

_APPLICATION = "tilewright"
_WORKFLOW = "tune_batch"
_VERSION = "1"  # of the workflow's arguments and steps, not of the release: queued jobs outlive an upgrade
_POLL_SECONDS = 0.1  # a worker starts at most one workflow a poll
_SIMULATED_BATCH = 16
_MOST_BATCHES = 1000  # of one sweep, which bounds the transaction that enqueues them
_PASSING_SECONDS = 1
_LAST_WORDS_SECONDS = 2
_HISTORY = timedelta(hours=1)

_log = logging.getLogger(__name__)
# DBOS would print in a format of its own, and below warnings it shows the database URL's query.
logging.getLogger("dbos").addHandler(logging.NullHandler())
logging.getLogger("dbos").setLevel(logging.WARNING)


class Abandoned(BaseException):
    """Leaves the batch for whoever comes next. DBOS would record an `Exception` as its final outcome."""


def submit(db: Database, request: SweepRequest, idempotency_key: str | None = None) -> Sweep:
    """The same key with the same request gives the same sweep."""
    sweep_id = None
    if idempotency_key:
        sweep_id = hashlib.blake2b(
            ascii((idempotency_key, dict(request))).encode(), digest_size=8
        ).hexdigest()
    return add_sweep(db, request, partial(_enqueue, _client(db)), sweep_id)


def cancel(db: Database, sweep_id: str) -> Sweep | None:
    """Finished results stay. A running study stops before its next timing."""
    mark_cancelled(db, sweep_id)
    _drop_batches_if_ended(db, sweep_id)
    return get_sweep(db, sweep_id)


def _drop_batches_if_ended(db: Database, sweep_id: str) -> None:
    """Those that still wait would find nothing to do, but each would take a poll."""
    if not (sweep := get_sweep(db, sweep_id)) or not sweep.finished:
        return
    client = _client(db)
    with db.explained():
        waiting = client.list_workflows(
            workflow_id_prefix=f"{sweep_id}/", status=["ENQUEUED", "DELAYED"], load_input=False
        )
        client.cancel_workflows([batch.workflow_id for batch in waiting])


def _queue(npu_soc: str | None) -> str:
    return f"npu/{npu_soc}" if npu_soc else "sim"


@lru_cache(maxsize=1)
def _client(db: Database) -> DBOSClient:
    with db.explained():
        DBOS.migrate(db.url)
        return DBOSClient(
            system_database_engine=db.engine,
            application_name=_APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            retry_connection_errors=False,
        )


def _enqueue(client: DBOSClient, connection: sa.Connection, sweep: Sweep, studies: list[int]) -> None:
    size = max(_SIMULATED_BATCH if sweep.device == "sim" else 1, ceil(len(studies) / _MOST_BATCHES))
    for number, start in enumerate(range(0, len(studies), size), 1):
        # The lowest priority goes first, so a new sweep overtakes one that is far along.
        options = _options(sweep, str(number), priority=number)
        client.enqueue_in_transaction(connection, options, sweep.id, studies[start : start + size])


def _pass_on(db: Database, sweep_id: str, studies: list[int]) -> None:
    """Those of an op that this worker lacks go back in the queue, behind all else, for one that has it."""
    if (left := unfinished(db, studies)) and (sweep := get_sweep(db, sweep_id)) and not sweep.finished:
        options = _options(sweep, secrets.token_hex(8), priority=_MOST_BATCHES + 1)
        with db.explained():
            _client(db).enqueue(options | {"delay_seconds": _PASSING_SECONDS}, sweep_id, left)


def _options(sweep: Sweep, batch: str, priority: int) -> EnqueueOptions:
    return {
        "workflow_name": _WORKFLOW,
        "workflow_id": f"{sweep.id}/{batch}",
        "queue_name": _queue(sweep.soc if sweep.device == "npu" else None),
        "app_version": _VERSION,
        "priority": priority,
    }


def _refuse_to_connect(*arguments: object) -> None:
    raise Unavailable("the worker has stopped")


class Consumer:
    """Runs one queue's studies, one at a time, on a thread of DBOS's. A process has at most one."""

    def __init__(self, db: Database, worker_id: str, npu_soc: str | None, run: Callable[[int], None]) -> None:
        self._db, self._worker_id, self._queue, self._run = db, worker_id, _queue(npu_soc), run
        self._in_batch, self._in_study = threading.Lock(), threading.Lock()
        self._suspects: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._db.explained():
            _client(self._db).register_queue(
                self._queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS
            )
            engine = stack.enter_context(Database(self._db.url)).engine
            stack.callback(DBOS.destroy, destroy_registry=True)
            # DBOS retries a lost connection for ever, on a thread that the process would wait for.
            stack.callback(sa.event.listen, engine, "do_connect", _refuse_to_connect)
            self._declare_workflow()
            DBOS(
                config={
                    "name": _APPLICATION,
                    "application_version": _VERSION,
                    "executor_id": self._worker_id,
                    "system_database_engine": engine,
                    "serializer": DBOSPortableJSONSerializer(),
                    "log_level": "WARNING",
                    "run_migrations": False,
                    # No workflow waits for a message, but DBOS ends only when its listener wakes.
                    "use_listen_notify": False,
                    "notification_listener_polling_interval_sec": _POLL_SECONDS,
                }
            )
            DBOS.listen_queues([self._queue])
            DBOS.launch()
            self._launched = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        """Waits for the running study, which the caller has told to stop, and briefly for DBOS to note it."""
        with self._launched:
            with self._in_study:
                pass
            if self._in_batch.acquire(timeout=_LAST_WORDS_SECONDS):
                self._in_batch.release()

    def _declare_workflow(self) -> None:
        @DBOS.step(name="study")
        def run_study(study: int) -> None:
            with self._in_study:
                self._run(study)

        @DBOS.step(name="tidy")
        def tidy(sweep: str, studies: list[int]) -> None:
            _pass_on(self._db, sweep, studies)
            with suppress(Unavailable):
                _drop_batches_if_ended(self._db, sweep)  # its time budget may have ended it

        # Studies count their own attempts, so that one that kills workers does not take its batch along.
        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def tune_batch(sweep: str, studies: list[int]) -> None:
            with self._in_batch:
                try:
                    for study in studies:
                        run_study(study)
                    tidy(sweep, studies)
                except Exception as error:  # such as a full disk under DBOS's own record
                    _log.warning(
                        "a batch is interrupted, and will be resumed: %s", getattr(error, "orig", error)
                    )
                    raise Abandoned from error

    def rescue(self) -> None:
        """Requeues the batches of workers that are gone, and any that this one dropped."""
        with self._db.explained():
            # Listed before the workers are, or one that has just started would seem gone.
            started = _client(self._db).list_workflows(status="PENDING", load_input=False, load_output=False)
            gone = {str(batch.executor_id) for batch in started} - live_workers(self._db)
            mine = {batch.workflow_id for batch in started if batch.executor_id == self._worker_id}
            idle = set() if self._in_batch.locked() else mine
            if idle & self._suspects:  # seen twice, so not merely about to start
                gone.add(self._worker_id)
            self._suspects = idle
            if gone:
                _log.info("requeueing the work of %s", ", ".join(sorted(gone)))
                DBOS.recover_workflows(list(gone))

    def forget_old_batches(self) -> None:
        """Sweeps and results have their own tables, so an ended workflow is of no further use."""
        client, before = _client(self._db), datetime.now(UTC) - _HISTORY
        with self._db.explained():
            if ended := client.list_workflows(
                status=["SUCCESS", "CANCELLED"],
                end_time=before.isoformat(),
                limit=_MOST_BATCHES,
                load_input=False,
            ):
                client.delete_workflows([batch.workflow_id for batch in ended])

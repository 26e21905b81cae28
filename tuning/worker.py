"""A worker: one device, the queue that it serves, and its heartbeat."""

import hashlib
import logging
import secrets
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from itertools import count
from math import inf

import platformdirs
from filelock import FileLock, Timeout

from tilewright.db import workers
from tilewright.db.database import Database, Unavailable
from tilewright.db.sweeps import Sweep, SweepRequest, get_sweep
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.npu.device import DEADLINE_S, Npu, parse_index
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import find_soc
from tilewright.tuning import jobs
from tilewright.tuning.runner import Runner

TAKEOVER_SECONDS = 15.0
_BEATS_BEFORE_TAKEOVER = 5
_PROGRESS_SECONDS = 0.1
_PATIENCE_SECONDS = 10  # of someone at a terminal, for a database that fails

_log = logging.getLogger(__name__)


def run_worker(
    db: Database,
    device: str = "sim",
    *,
    name: str | None = None,
    takeover_seconds: float = TAKEOVER_SECONDS,
    share_device: bool = False,
    deadline_s: float = DEADLINE_S,
) -> None:
    """Runs queued sweeps until SIGINT or SIGTERM, and waits out any fault of the database."""
    if not 1 <= takeover_seconds <= 3600:
        raise Refused(f"takeover_seconds is {takeover_seconds}: it must be from 1 to 3600")
    with (
        suppress(KeyboardInterrupt),
        _interruptible(),
        _open(db, device, name, share_device, deadline_s) as (identity, npu),
        _working(Runner(db, identity.id, npu, patience_seconds=inf), identity, takeover_seconds) as runner,
    ):
        _log.info("worker ready", extra={"worker": identity.id, "soc": identity.soc})
        runner.watch()


def run_sweep(
    db: Database,
    request: SweepRequest,
    device: str = "sim",
    progress: Callable[[Sweep], None] = lambda sweep: None,
    *,
    share_device: bool = False,
    deadline_s: float = DEADLINE_S,
) -> Sweep:
    """Submits a sweep and is a worker until it ends. An interruption cancels it, and keeps what is done."""
    soc = find_soc(request.soc).name
    with _interruptible(), _open(db, device, None, share_device, deadline_s) as (identity, npu):
        if identity.soc not in (None, soc):
            raise Refused(f"soc is {soc}, but {identity.device} is an {identity.soc}")
        runner = Runner(db, identity.id, npu, _PATIENCE_SECONDS)
        sweep = jobs.submit(db, request.model_copy(update={"device": "npu" if npu else "sim"}))
        try:
            with _working(runner, identity, TAKEOVER_SECONDS):
                while True:
                    with suppress(Unavailable):  # the heartbeat tells of it
                        sweep = get_sweep(db, sweep.id) or sweep
                    progress(sweep)
                    if sweep.finished:
                        return sweep
                    runner.watch(_PROGRESS_SECONDS)
        finally:
            with suppress(Unavailable):
                jobs.cancel(db, sweep.id)  # which leaves a finished sweep as it is


@contextmanager
def _interruptible() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does. Neither reaches any thread but the main one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _open(
    db: Database, device: str, name: str | None, share_device: bool, deadline_s: float
) -> Iterator[tuple[workers.Identity, Npu | None]]:
    host, device = socket.gethostname(), device.strip().lower()
    versions: dict[str, str | None] = {"tilewright": version("tilewright"), "model": embedded_model().version}
    with ExitStack() as stack:
        npu = None
        if device.startswith("npu"):
            index = parse_index(device)
            device = f"npu:{index}"
            npu = stack.enter_context(Npu(index, share_device=share_device, deadline_s=deadline_s))
            versions |= {"cann": npu.info.cann_version, "driver": npu.info.driver_version}
        elif device != "sim":
            raise Refused(f"device is {device[:40]!r}: it must be sim, or npu:N such as npu:0")
        tag = stack.enter_context(_own_tag(f"{db} {host} {device}"))
        soc = npu.info.soc if npu else None
        yield workers.Identity(f"{name or host}/{device}/{tag}", host, device, soc, versions), npu


@contextmanager
def _own_tag(place: str) -> Iterator[str]:
    """Makes an id that no live worker has, and that a restarted one has again, to find its work by.

    Host and device would not do: containers on the host's network share its name, and each has an npu:0.
    """
    folder = platformdirs.user_state_path("tilewright", ensure_exists=True)
    for slot in count():
        file = folder / hashlib.blake2b(ascii((place, slot)).encode(), digest_size=8).hexdigest()
        with suppress(Timeout):
            held = FileLock(file.with_suffix(".lock"), blocking=False).acquire()
            break
    with held:
        if not file.exists() or not file.read_text():
            file.write_text(secrets.token_hex(4))
        yield file.read_text()


@contextmanager
def _working(runner: Runner, identity: workers.Identity, takeover_seconds: float) -> Iterator[Runner]:
    """On the way out it signs off, upon which any other worker requeues what it left."""
    workers.sign_in(runner.db, identity, takeover_seconds)
    try:
        with ExitStack() as stack:
            consumer = stack.enter_context(jobs.Consumer(runner.db, identity.id, identity.soc, runner.run))
            heart = threading.Thread(
                target=_beat, args=(runner, identity, consumer, takeover_seconds), daemon=True
            )
            heart.start()
            stack.callback(heart.join, takeover_seconds / _BEATS_BEFORE_TAKEOVER)
            stack.callback(runner.stopping.set)
            yield runner
    finally:
        runner.stopping.set()
        with suppress(Unavailable):
            workers.sign_out(runner.db, identity.id)


def _beat(
    runner: Runner, identity: workers.Identity, consumer: jobs.Consumer, takeover_seconds: float
) -> None:
    interval = takeover_seconds / _BEATS_BEFORE_TAKEOVER
    others_excused_until = 0.0
    try:
        while not runner.stopping.is_set():
            start = time.monotonic()
            runner.patiently(lambda: workers.beat(runner.db, identity, takeover_seconds))
            if time.monotonic() - start > interval:  # the others may have had no way to beat either
                others_excused_until = time.monotonic() + 2 * interval
            if time.monotonic() > others_excused_until:
                with suppress(Unavailable):
                    consumer.rescue()
                    consumer.forget_old_batches()
            runner.stopping.wait(interval)
    except jobs.Abandoned:
        pass
    except Exception as error:  # with no heartbeat, it must not go on working
        runner.fail(error)

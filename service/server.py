"""The processes of `tilewright serve`: HTTP servers and a simulator worker, none of which outlives it."""

import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.connection import wait
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from tilewright.db.database import Database
from tilewright.ops import load
from tilewright.service import logs
from tilewright.service.settings import Settings
from tilewright.tiling.errors import Refused

_GRACE_SECONDS = 5
_RESTART_SECONDS = 3

log = logging.getLogger(__name__)


def run(settings: Settings, host: str, port: int, processes: int, simulator: bool) -> None:
    """Blocks until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        partial(_start_app, settings),
        factory=True,
        workers=processes,
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_worker_healthcheck=60,  # a busy process is not a hung one
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        if simulator:
            stack.enter_context(_simulator_worker(settings))
        name = f"[{host}]" if ":" in host else host
        log.info("serving", extra={"url": f"http://{name}:{listener.getsockname()[1]}"})
        if processes == 1:
            uvicorn.Server(config).run([listener])
        else:
            # The metrics library adds up the processes through files there.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
            Multiprocess(config, sockets=[listener]).run()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refused(f"cannot listen on {host} port {port}: {error.strerror}") from None


def _start_app(settings: Settings) -> ASGIApp:
    _become_child(settings)
    from tilewright.service.app import create_app  # only the processes that serve need it

    return create_app(Database(settings.db_url), settings.tokens, _stop_signal())


def _stop_signal() -> threading.Event:
    """Set when uvicorn is told to stop. It would itself tell the app only after every response has ended."""
    stopping = threading.Event()

    def on_signal(uvicorns: Any, number: int, frame: FrameType | None) -> None:
        stopping.set()
        uvicorns(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(on_signal, signal.getsignal(number)))
    return stopping


@contextmanager
def _simulator_worker(settings: Settings) -> Iterator[None]:
    """In a process of its own, since a thread would hold the GIL against every request."""
    context = multiprocessing.get_context("spawn")
    stop, tell_to_stop = context.Pipe(duplex=False)

    def keep_alive() -> None:
        # A child inherits this thread's mask, so a Ctrl-C cannot reach it while it starts.
        resource_tracker.ensure_running()  # first, since starting that clears the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        while True:
            worker = context.Process(target=_work, args=(settings,))
            worker.start()
            if stop in wait([stop, worker.sentinel]):
                worker.terminate()
                worker.join(_GRACE_SECONDS)
                return worker.kill()
            worker.join()
            if stop.poll(_RESTART_SECONDS):
                return None
            log.error(
                "the simulator worker ended, and is started again", extra={"exit_code": worker.exitcode}
            )

    keeper = threading.Thread(target=keep_alive)
    keeper.start()
    try:
        yield
    finally:
        tell_to_stop.close()
        keeper.join()


def _work(settings: Settings) -> None:
    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process; the parent ends this one
    _become_child(settings)
    from tilewright.tuning.worker import run_worker  # slow, so it comes after the lines above

    try:
        with Database(settings.db_url) as db:
            run_worker(db)
    except (Refused, OSError) as error:
        log.error("the simulator worker cannot run", extra={"cause": str(error)})


def _become_child(settings: Settings) -> None:
    """In a spawned process: log and load ops as the parent did, and end when it does, even by `kill -9`."""
    if parent := multiprocessing.parent_process():
        logs.configure(settings.log_level)

        def follow_parent() -> None:
            parent.join()
            for ending in (signal.SIGTERM, signal.SIGKILL):
                os.kill(os.getpid(), ending)
                time.sleep(_GRACE_SECONDS)

        threading.Thread(target=follow_parent, daemon=True).start()
        load(settings.ops, settings.include)

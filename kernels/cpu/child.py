"""Runs kernels in a process of their own, which has a deadline and a cap on its memory."""

import mmap
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Self

from tilewright.kernels.cpu.findings import Finding, NotBuilt
from tilewright.kernels.cpu.launch import (
    DEADLINE_S,
    Binary,
    Buffer,
    Launch,
    Outcome,
    Parameter,
    Role,
    parameters_of,
    run_here,
)

MEMORY_BYTES = 4 << 30  # beside the shared buffers
_GRACE_S = 10  # the engine keeps the deadline itself, and can tell where the kernel was


class Child:
    """The process starts when it is needed, and again after a crash. Shared buffers outlive it."""

    def __init__(self, memory_bytes: int = MEMORY_BYTES) -> None:
        self._memory_bytes = memory_bytes
        self._file = os.memfd_create("tilewright")
        self._regions: dict[str, tuple[int, mmap.mmap]] = {}
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def share(self, name: str, nbytes: int, role: Role) -> tuple[Buffer, memoryview]:
        """A buffer for launches, and its bytes. A name keeps its memory unless it outgrows it."""
        if name not in self._regions or len(self._regions[name][1]) < nbytes:
            room = max(mmap.ALLOCATIONGRANULARITY, 1 << nbytes.bit_length())  # only used pages cost
            offset = os.fstat(self._file).st_size
            os.ftruncate(self._file, offset + room)
            self._regions[name] = offset, mmap.mmap(self._file, room, offset=offset)
        offset, memory = self._regions[name]
        return Buffer(name, nbytes, role, 0, self._file, offset), memoryview(memory)[:nbytes]

    def run(self, launch: Launch) -> Outcome:
        reply: Outcome | Finding = self._call(launch.deadline_s, run_here, launch, True)
        outcome = Outcome((reply,)) if isinstance(reply, Finding) else reply
        if any(problem.kind == "crash" for problem in outcome.problems):
            self._stop()  # a stray pointer may have hit anything
        return outcome

    def parameters(self, binary: Binary) -> tuple[Parameter, ...]:
        """Raises `NotBuilt`."""
        reply: tuple[Parameter, ...] | Finding = self._call(DEADLINE_S, parameters_of, binary)
        if isinstance(reply, Finding):
            raise NotBuilt(reply)
        return reply

    def _call(self, deadline_s: float, function: Callable[..., Any], *arguments: Any) -> Any:
        process, connection = self._running = self._running or self._start()
        try:
            connection.send((function, arguments))
            if connection.poll(deadline_s + _GRACE_S):
                return connection.recv()
            finding = Finding("hang", f"the kernel has not ended within {deadline_s:g} s")
        except (EOFError, ConnectionError):
            status = process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            finding = Finding("crash", f"the kernel's process died: {cause}")
        except BaseException:
            self._stop()  # or its late answer would pass for the next call's
            raise
        self._stop()
        return finding

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(self._memory_bytes)],
                pass_fds=[theirs.fileno(), self._file],
                stdin=subprocess.PIPE,
                stdout=2,  # a kernel may print, and our own output may be JSON
                start_new_session=True,  # Ctrl-C is for the parent, which then ends the child
            )
        return process, ours

    def _stop(self) -> None:
        if self._running:
            process, connection = self._running
            with process, connection:
                process.kill()
        self._running = None

    def close(self) -> None:
        self._stop()
        self._regions.clear()
        if self._file >= 0:
            os.close(self._file)
        self._file = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serve(connection: Connection, memory_bytes: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    memory_bytes = memory_bytes if most == resource.RLIM_INFINITY else min(memory_bytes, most)
    resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(*arguments))
        except NotBuilt as error:
            connection.send(error.finding)
        except MemoryError:
            connection.send(Finding("lacking", f"the run needs more than {memory_bytes >> 20} MiB of memory"))


def _leave_with_parent() -> None:
    """The parent holds our standard input open. This thread runs even while a kernel hangs."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
    except (EOFError, ConnectionError):
        os._exit(1)

"""The parent's hold on a child process: calls with a deadline."""

import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from tilewright.kernels.npu.errors import Crash, Fault, Hang

START_DEADLINE_S = 180  # opening a device takes seconds, and far longer while others are being opened
_EXIT_S = 60  # the driver holds a dying process until it has released the device


class Child:
    """A `Session` in a fresh interpreter, since the runtime does not survive a fork."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tilewright.kernels.npu.session", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=2,  # the runtime may log there, and our own output may be JSON
                start_new_session=True,  # Ctrl-C is for the parent, which then ends the child
            )

    def call(self, method: str, *arguments: Any, deadline_s: float) -> Any:
        """Raises `Refused` or a `Fault`."""
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(deadline_s):
                raise Hang(f"the device did not answer within {deadline_s:.3g} s")
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            self.kill()
            status = self._process.returncode or 0
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            # SIGKILL comes from an operator, or from a host that is out of memory.
            kind = Fault if status == -signal.SIGKILL else Crash
            raise kind(f"the device's process died: {cause}") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        self._connection.close()
        if self._process.stdin:
            self._process.stdin.close()

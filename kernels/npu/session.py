"""The child process, which alone touches the device. It is replaced after any fault."""

import os
import sys
import threading
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.npu.acl import Acl
from tilewright.kernels.npu.calls import Binary, Call
from tilewright.kernels.npu.context import Context, DeviceInfo, count_devices
from tilewright.kernels.npu.errors import BAD_PARAMETER, AclError, Fault
from tilewright.kernels.npu.tensors import DeviceTensors, Guarded
from tilewright.kernels.npu.timing import time_calls
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import parse_workload


class Session:
    """What the parent may ask for."""

    _context: Context
    _workspace: Guarded
    _calls: list[Call]

    def __init__(self) -> None:
        self._tensors: DeviceTensors | None = None
        self._trial_memory = ExitStack()

    def count(self, toolkit: Toolkit) -> int:
        return count_devices(Acl(toolkit.runtime))

    def open(self, toolkit: Toolkit, index: int, kernel_timeout_s: float) -> DeviceInfo:
        self._context = Context(toolkit, index, kernel_timeout_s)
        return self._context.info

    def prepare(self, workload: dict[str, Any], binary: Binary, cache: Cache) -> None:
        self._clear()
        self._tensors = DeviceTensors(self._context, parse_workload(workload), binary, cache)

    def stage(self, tiling: Tiling) -> None:
        """All of a trial that comes before its first launch, so that a fault here is not the tiling's."""
        assert self._tensors, "the parent prepares a workload first"
        self._trial_memory.close()
        self._workspace = Guarded(self._context, "the workspace", tiling.workspace_bytes, self._trial_memory)
        self._calls = self._tensors.calls(tiling, self._workspace)
        self._tensors.reset(self._workspace)

    def measure(self, compare: bool, give_up_us: float | None) -> Timing | Failure:
        assert self._tensors
        try:
            if compare and (problem := self._tensors.compare(self._calls[0], self._workspace)):
                return Failure("wrong", problem)
        except AclError as error:
            if error.code not in BAD_PARAMETER:
                raise
            return Failure("failed", str(error))
        return time_calls(self._context, self._calls, self._tensors.eviction, give_up_us)

    def close(self) -> None:
        self._clear()
        self._context.close()

    def _clear(self) -> None:
        self._trial_memory.close()
        if self._tensors:
            self._tensors.close()
        self._tensors = None


def serve(connection: Connection) -> None:
    session = Session()
    while True:
        method, arguments = connection.recv()
        try:
            connection.send(getattr(session, method)(*arguments))
        except (Refused, AclError) as error:
            connection.send(error)
        except Exception as error:  # such as a host that is out of memory
            connection.send(Fault(f"the device's process failed with {type(error).__name__}: {error}"))


def _leave_with_parent() -> None:
    """The parent holds our standard input open. This thread runs even while the runtime hangs."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(1)  # without the runtime's teardown, which can spin for ever

"""The hold on one NPU: its lock, the child process that has it open, and whether it is still fit for use."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from tilewright.kernels.npu.child import START_DEADLINE_S, Child
from tilewright.kernels.npu.context import DeviceInfo
from tilewright.kernels.npu.errors import BROKEN_MEMORY, AclError, Fault, OutOfService
from tilewright.kernels.npu.occupancy import lock_device, other_users, processes_on
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.errors import Refused

_KERNELS_A_DEADLINE = 6  # timing launches even the slowest kernel three times
_WATCH_INTERVAL_S = 60  # between looks for other processes, each of which takes seconds

_log = logging.getLogger(__name__)


class Hold:
    """`on_discard` is called whenever the child ends, and takes its buffers along."""

    def __init__(
        self,
        index: int,
        toolkit: Toolkit,
        share_device: bool,
        deadline_s: float,
        on_discard: Callable[[], None],
    ) -> None:
        self._index, self._toolkit, self._share_device = index, toolkit, share_device
        self._deadline_s, self._on_discard = deadline_s, on_discard
        self._child: Child | None = None
        self._unfit: str | None = None
        self._watched_at = 0.0
        self._lock = lock_device(index)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            processes = [] if share_device else processes_on(index)
            self.info = self._start()
            if processes is None:
                _log.warning("npu-smi does not tell who is on npu:%d, so others may use it unnoticed", index)
            if not share_device and (users := other_users(processes or [], self.info)):
                raise Refused(self._busy(users))
            on_failure.pop_all()

    def close(self) -> None:
        if self._child:
            with suppress(Fault):
                self.call("close", deadline_s=self._deadline_s)
        self.discard_child()
        self._lock.release()
        self._unfit = self._unfit or f"npu:{self._index} is closed"

    def require_child(self) -> None:
        if not self._child:
            try:
                self._start()
            except Refused as refusal:
                raise self._retire(f"no new process can open it: {refusal}") from None

    def require_service(self) -> None:
        if self._unfit:
            raise OutOfService(self._unfit)

    def call(self, method: str, *arguments: Any, deadline_s: float) -> Any:
        assert self._child
        try:
            return self._child.call(method, *arguments, deadline_s=deadline_s)
        except Refused:
            raise
        except BaseException as error:  # after an interruption too, or the reply would answer the next call
            self.discard_child()
            if isinstance(error, AclError) and error.code in BROKEN_MEMORY:
                raise self._retire(f"{error}. Have its memory checked") from None
            raise

    def discard_child(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None
        self._on_discard()

    def watch_for_others(self) -> None:
        if self._share_device or time.monotonic() - self._watched_at < _WATCH_INTERVAL_S:
            return
        self._watched_at = time.monotonic()
        # In a container the list has the host's process ids, so our child is told only by the count.
        processes = processes_on(self._index) or []
        if len(processes) > bool(self._child):
            raise self._retire(self._busy(f"{', '.join(processes)}, of which at most one is ours"))

    def _start(self) -> DeviceInfo:
        self._child = Child()
        kernel_timeout_s = self._deadline_s / _KERNELS_A_DEADLINE
        try:
            info: DeviceInfo = self._child.call(
                "open", self._toolkit, self._index, kernel_timeout_s, deadline_s=START_DEADLINE_S
            )
        except BaseException as error:
            self.discard_child()
            if isinstance(error, Fault):
                raise Refused(f"npu:{self._index} does not open: {error}") from None
            raise
        self._watched_at = time.monotonic()  # npu-smi may go on listing the last child for a while
        return info

    def _busy(self, users: str) -> str:
        return f"npu:{self._index} is in use by {users}. Choose an idle device, or pass --share-device"

    def _retire(self, reason: str) -> OutOfService:
        self._unfit = f"npu:{self._index} is out of service: {reason}"
        return OutOfService(self._unfit)

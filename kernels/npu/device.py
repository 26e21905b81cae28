"""The `npu` device: right first, then timed, in a child process that any fault replaces."""

import logging
import re
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.emulator import emulate
from tilewright.kernels.npu.binaries import find_binary
from tilewright.kernels.npu.calls import Binary
from tilewright.kernels.npu.child import START_DEADLINE_S, Child
from tilewright.kernels.npu.context import DeviceInfo
from tilewright.kernels.npu.errors import BROKEN_MEMORY, AclError, Fault, OutOfService
from tilewright.kernels.npu.occupancy import lock_device, other_users, processes_on
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup
from tilewright.tiling.workloads import Workload

DEADLINE_S = 60.0
_MOST_DEADLINE_S = 3600
_KERNELS_A_DEADLINE = 6  # a trial launches even the slowest kernel four times
# Slow hosts' rates, by which large tensors lengthen the deadlines.
_REFERENCE_ELEMENTS_PER_S = 1e6
_COMPARED_BYTES_PER_S = 5e7
_WATCH_INTERVAL_S = 60  # between looks for other processes, each of which takes seconds

_log = logging.getLogger(__name__)


def parse_index(device: str) -> int:
    if not (match := re.fullmatch(r"npu(?::([0-9]{1,4}))?", device.strip().lower())):
        raise Refused(f"device is {device[:40]!r}: an NPU is named npu:N, such as npu:0")
    return int(match[1] or 0)


class _Job(NamedTuple):
    workload: dict[str, Any]
    binary: Binary
    cache: Cache


class _Suspect(NamedTuple):
    """A failure that the tiling may have caused."""

    failure: Failure


class Npu:
    """One device, held until `close`. `setup` and `measure` raise `OutOfService` once it is unfit."""

    def __init__(self, index: int, *, share_device: bool = False, deadline_s: float = DEADLINE_S) -> None:
        if not 0 < deadline_s <= _MOST_DEADLINE_S:
            raise Refused(
                f"the deadline is {deadline_s} s: it must be above 0 and at most {_MOST_DEADLINE_S}"
            )
        self._index, self._share_device, self._deadline_s = index, share_device, deadline_s
        self._toolkit = find_toolkit()
        self._child: Child | None = None
        self._job: _Job | None = None
        self._prepared = False  # the child has the job's tensors
        self._right: set[Tiling] = set()  # for this job, by the emulator and on the device
        self._unfit: str | None = None
        self._turn = threading.Lock()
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for a trial that another thread has under way, which would otherwise count as a crash."""
        with self._turn:
            if self._child:
                with suppress(Fault):
                    self._call("close", deadline_s=self._deadline_s)
            self._discard_child()
            self._lock.release()
            self._unfit = self._unfit or f"npu:{self._index} is closed"

    def setup(self, workload: Workload, cache: Cache) -> Setup:
        try:
            with self._turn:
                self._watch_for_others()
                binary = self._prepare(workload, cache)
        except Fault as fault:
            raise Refused(f"the workload cannot be set up on npu:{self._index}: {fault}") from None
        return Setup(
            device="npu",
            cache=cache,
            kernel_version=workload.kernel.entry.version,
            cann_version=self.info.cann_version,
            driver_version=self.info.driver_version,
            binary_hash=binary.sha256,
        )

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing | Failure:
        """A launch that is wrong, crashes or hangs is tried again in a fresh process."""
        with self._turn:
            first = self._trial(workload, tiling, cache, give_up_us)
            if not isinstance(first, _Suspect):
                return first
            self._discard_child()
            with suppress(OutOfService):  # the next call raises it again
                again = self._trial(workload, tiling, cache, give_up_us)
                if isinstance(again, _Suspect) and self._still_works(workload, cache):
                    by_tolerance = first.failure.by_tolerance and again.failure.by_tolerance
                    return first.failure._replace(repeated=True, by_tolerance=by_tolerance)
            return first.failure

    def _trial(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None
    ) -> Timing | Failure | _Suspect:
        nbytes = sum(tensor.nbytes for tensor in tensors_of(workload).values())
        deadline_s = self._deadline_s + nbytes / _COMPARED_BYTES_PER_S
        try:
            self._prepare(workload, cache).require_fit(tiling)
            unproven = tiling not in self._right
            if unproven and workload.kernel.program and (problems := emulate(workload, tiling)):
                return Failure("rejected", "; ".join(problems))
            self._call("stage", tiling, deadline_s=deadline_s)
        except Refused as refusal:
            return Failure("failed", str(refusal))
        except Fault as fault:
            return Failure(fault.status, str(fault))
        self._right.discard(tiling)
        try:
            outcome: Timing | Failure = self._call("measure", unproven, give_up_us, deadline_s=deadline_s)
        except Refused as refusal:
            return Failure("failed", str(refusal))
        except Fault as fault:
            failure = Failure(fault.status, str(fault))
            return _Suspect(failure) if fault.may_be_the_kernels else failure
        if isinstance(outcome, Failure):
            return _Suspect(outcome) if outcome.status == "wrong" else outcome
        self._right.add(tiling)
        return outcome

    def _still_works(self, workload: Workload, cache: Cache) -> bool:
        """A device that fails every kernel disproves none: a tiling that was right must be so again."""
        if self._right:
            control = self._right.pop()  # which makes the trial compare it
            return isinstance(self._trial(workload, control, cache, 0), Timing)
        try:
            self._prepare(workload, cache)
        except (Refused, Fault):
            return False
        return True

    def _prepare(self, workload: Workload, cache: Cache) -> Binary:
        """Have a live child with this workload's tensors."""
        if self._unfit:
            raise OutOfService(self._unfit)
        fields = workload.to_json()
        if not self._job or (self._job.workload, self._job.cache) != (fields, cache):
            self._job = _Job(fields, self._find_binary(workload), cache)
            self._prepared, self._right = False, set()
        if not self._child:
            try:
                self._start()
            except Refused as refusal:
                raise self._retire(f"no new process can open it: {refusal}") from None
        if not self._prepared:
            elements = sum(tensor.elements for tensor in tensors_of(workload).values())
            self._call(
                "prepare", *self._job, deadline_s=START_DEADLINE_S + elements / _REFERENCE_ELEMENTS_PER_S
            )
            self._prepared = True
        return self._job.binary

    def _find_binary(self, workload: Workload) -> Binary:
        soc, cores, ub_bytes = workload.platform
        if soc.name != self.info.soc:
            raise Refused(f"the workload is for {soc.name}, but npu:{self._index} is an {self.info.soc}")
        for field, wanted, has in (
            ("cores", cores, self.info.cores),
            ("ub_bytes", ub_bytes, self.info.ub_bytes),
        ):
            if wanted > has:
                raise Refused(
                    f'{field} is {wanted}, but npu:{self._index} has only {has}: ask for "{field}": {has}'
                )
        default, dtype = workload.plan().tiling, getattr(workload.request, "dtype", None)
        binary = find_binary(self._toolkit, soc, workload.kernel, default, dtype)
        binary.require_fit(default)
        if binary.doubt:
            _log.warning(binary.doubt)
        return binary

    def _start(self) -> DeviceInfo:
        self._child = Child()
        kernel_timeout_s = self._deadline_s / _KERNELS_A_DEADLINE
        try:
            info: DeviceInfo = self._child.call(
                "open", self._toolkit, self._index, kernel_timeout_s, deadline_s=START_DEADLINE_S
            )
        except BaseException as error:
            self._discard_child()
            if isinstance(error, Fault):
                raise Refused(f"npu:{self._index} does not open: {error}") from None
            raise
        self._watched_at = time.monotonic()  # npu-smi may go on listing the last child for a while
        return info

    def _call(self, method: str, *arguments: Any, deadline_s: float) -> Any:
        assert self._child
        try:
            return self._child.call(method, *arguments, deadline_s=deadline_s)
        except Refused:
            raise
        except BaseException as error:  # after an interruption too, or the reply would answer the next call
            self._discard_child()
            if isinstance(error, AclError) and error.code in BROKEN_MEMORY:
                raise self._retire(f"{error}. Have its memory checked") from None
            raise

    def _discard_child(self) -> None:
        if self._child:
            self._child.kill()
        self._child, self._prepared = None, False

    def _watch_for_others(self) -> None:
        if self._share_device or time.monotonic() - self._watched_at < _WATCH_INTERVAL_S:
            return
        self._watched_at = time.monotonic()
        # In a container the list has the host's process ids, so our child is told only by the count.
        processes = processes_on(self._index) or []
        if len(processes) > bool(self._child):
            raise self._retire(self._busy(f"{', '.join(processes)}, of which at most one is ours"))

    def _busy(self, users: str) -> str:
        return f"npu:{self._index} is in use by {users}. Choose an idle device, or pass --share-device"

    def _retire(self, reason: str) -> OutOfService:
        self._unfit = f"npu:{self._index} is out of service: {reason}"
        return OutOfService(self._unfit)

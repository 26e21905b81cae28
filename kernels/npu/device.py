"""The `npu` device: right first, then timed, in a child process that any fault replaces."""

import hashlib
import logging
import re
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from tilewright.kernels.builder import Builder
from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.emulator import emulate
from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.binaries import device_variant, find_binary, has_variants
from tilewright.kernels.npu.calls import Binary, Packed
from tilewright.kernels.npu.child import START_DEADLINE_S
from tilewright.kernels.npu.comparison import Comparison
from tilewright.kernels.npu.compiler import DeviceCompiler
from tilewright.kernels.npu.errors import Fault, OutOfService
from tilewright.kernels.npu.hold import Hold
from tilewright.kernels.npu.stock import stock_maker
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup
from tilewright.tiling.workloads import Workload

DEADLINE_S = 60.0
_MOST_DEADLINE_S = 3600
_COPIED_BYTES_PER_S = 5e7  # a slow host's rate, by which large tensors lengthen the deadlines

_log = logging.getLogger(__name__)


def parse_index(device: str) -> int:
    if not (match := re.fullmatch(r"npu(?::([0-9]{1,4}))?", device.strip().lower())):
        raise Refused(f"device is {device[:40]!r}: an NPU is named npu:N, such as npu:0")
    return int(match[1] or 0)


@dataclass
class _Job:
    """What is known of the workload under way. It outlives the child."""

    workload: Workload
    cache: Cache
    default: Tiling
    binary: Binary | None  # None where each variant has its own
    comparison: Comparison
    allocated: bool = False  # the child has its buffers, with their input
    has_stock: bool = False  # and the stock call on those buffers, which gave the right result
    right: set[Tiling] = field(default_factory=set)
    no_reference: Failure | None = None


class _Suspect(Exception):
    """A failure that the tiling may have caused."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Npu:
    """One device, held until `close`. `setup` and `measure` raise `OutOfService` once it is unfit."""

    def __init__(self, index: int, *, share_device: bool = False, deadline_s: float = DEADLINE_S) -> None:
        if not 0 < deadline_s <= _MOST_DEADLINE_S:
            raise Refused(
                f"the deadline is {deadline_s} s: it must be above 0 and at most {_MOST_DEADLINE_S}"
            )
        self._index, self._deadline_s = index, deadline_s
        self._toolkit = find_toolkit()
        self._job: _Job | None = None
        self._controls = deque[tuple[Workload, Tiling]](maxlen=2)  # the last launches that were right
        self._compiler = DeviceCompiler(self._toolkit)
        self._builder, self._built_for = Builder(self._compiler), ""
        self._turn = threading.Lock()
        self._hold = Hold(index, self._toolkit, share_device, deadline_s, self._forget_buffers)
        self.info = self._hold.info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for a trial that another thread has under way, which would otherwise count as a crash."""
        with self._turn:
            self._hold.close()
            self._builder.close()

    def setup(self, workload: Workload, cache: Cache) -> Setup:
        try:
            with self._turn:
                self._hold.watch_for_others()
                job = self._job_for(workload, cache)
                self._prepare(job)
        except Fault as fault:
            raise Refused(f"the workload cannot be set up on npu:{self._index}: {fault}") from None
        entry = workload.kernel.entry
        # Variants have many binaries, so the hash is of what they are all made from.
        recipe = ascii((self._compiler.identity, entry.source_version or entry.version))
        return Setup(
            device="npu",
            cache=cache,
            kernel_version=entry.version,
            cann_version=self.info.cann_version,
            driver_version=self.info.driver_version,
            binary_hash=job.binary.sha256 if job.binary else hashlib.sha256(recipe.encode()).hexdigest(),
        )

    def expect(self, workload: Workload, tilings: Iterable[Tiling]) -> None:
        if has_variants(workload.kernel):
            with self._turn:
                self._hold.require_service()
                self._build_for(workload)
                for tiling in tilings:
                    with suppress(Refused):  # its trial will tell why
                        variant = device_variant(workload.kernel, tiling, workload.platform.soc)
                        self._builder.start([variant])

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing | Failure:
        """A launch that is wrong, crashes or hangs is tried again in a fresh process."""
        with self._turn:
            try:
                job = self._job_for(workload, cache)
            except Refused as refusal:
                return Failure("failed", str(refusal))
            if has_variants(workload.kernel):
                self._build_for(workload)
            if job.comparison.awaits_default and tiling != job.default:
                outcome = job.no_reference or self._repeated_trial(job, job.default, 0)
                if isinstance(outcome, Failure) and job.comparison.awaits_default:
                    job.no_reference = outcome if outcome.repeated else None
                    cause = "the op has no reference, and its default tiling gives none"
                    return Failure("failed", f"{cause}: {outcome.reason}")
            return self._repeated_trial(job, tiling, give_up_us)

    def stock_version(self, workload: Workload) -> str:
        stock_maker(workload)  # before the seconds that PyTorch takes to load
        with self._turn:
            self._hold.require_service()
            return self._open_pytorch()

    def measure_stock(self, workload: Workload, cache: Cache) -> Timing:
        with self._turn:
            job = self._job_for(workload, cache)
            self._open_pytorch()
            try:
                outcome = self._stock_trial(job)
            except (Refused, Fault) as error:
                outcome = Failure("failed", str(error))
            if isinstance(outcome, Timing):
                return outcome
            self._hold.discard_child()  # it may have written anywhere, or be left in a capture
            what = "gives another result" if outcome.status == "wrong" else "failed"
            raise Refused(f"the stock call {what}: {outcome.reason}")

    def _open_pytorch(self) -> str:
        self._hold.require_child()
        try:
            return str(self._hold.call("open_pytorch", deadline_s=START_DEADLINE_S))
        except Fault as fault:
            raise Refused(f"torch_npu does not start: {fault}") from None

    def _stock_trial(self, job: _Job) -> Timing | Failure:
        self._prepare(job)
        if not job.has_stock and (failure := job.comparison.judge_stock(stock_maker(job.workload))):
            return failure
        job.has_stock = True
        job.comparison.restore()
        outcome: Timing | Failure = self._ask("time_stock")
        return outcome

    def _repeated_trial(self, job: _Job, tiling: Tiling, give_up_us: float | None) -> Timing | Failure:
        try:
            return self._trial(job, tiling, give_up_us)
        except _Suspect as suspect:
            first = suspect.failure
        self._hold.discard_child()
        with suppress(OutOfService):  # the next call raises it again
            try:
                self._trial(job, tiling, give_up_us)
            except _Suspect as again:
                by_tolerance = first.by_tolerance and again.failure.by_tolerance
                return first._replace(repeated=self._still_works(job, tiling), by_tolerance=by_tolerance)
        return first

    def _trial(self, job: _Job, tiling: Tiling, give_up_us: float | None) -> Timing | Failure:
        """Raises `_Suspect`."""
        unproven, comparison = tiling not in job.right, job.comparison
        job.right.discard(tiling)
        try:
            packed = self._packed(job, tiling)
            if unproven and job.workload.kernel.program and (problems := emulate(job.workload, tiling)):
                return Failure("rejected", "; ".join(problems))
            self._prepare(job)
            self._ask("stage", packed)
            if unproven and (failure := comparison.judge(lambda: self._run_kernel("launch"))):
                job.allocated = False  # it may have written anywhere
                raise _Suspect(failure)
            comparison.restore()
            run = self._ask if comparison.input_drifts else self._run_kernel
            outcome: Timing | Failure = run("time", give_up_us)
        except Refused as refusal:
            return Failure("failed", str(refusal))
        except Fault as fault:
            return Failure(fault.status, str(fault))
        job.right.add(tiling)
        if (job.workload, tiling) not in self._controls:
            self._controls.appendleft((job.workload, tiling))
        return outcome

    def _still_works(self, job: _Job, suspect: Tiling) -> bool:
        """A device that fails every kernel disproves none: a launch that was right must be so again."""
        others = (it for it in self._controls if it != (job.workload, suspect))
        try:
            if not (control := next(others, None)):
                self._prepare(job)
                return True
            workload, tiling = control
            control_job = self._job_for(workload, job.cache if workload == job.workload else "warm")
            control_job.right.discard(tiling)
            return isinstance(self._trial(control_job, tiling, 0), Timing)
        except (_Suspect, Refused, Fault, OutOfService):
            return False
        finally:
            if self._job is not job:
                self._job, job.allocated = job, False

    def _packed(self, job: _Job, tiling: Tiling) -> Packed:
        kernel, soc = job.workload.kernel, job.workload.platform.soc
        if not job.binary:
            self._builder.binary(device_variant(kernel, tiling, soc))
        binary = job.binary or find_binary(self._toolkit, soc, kernel, tiling)
        return pack(binary, tiling, kernel.arguments(tiling))

    def _build_for(self, workload: Workload) -> None:
        """What was expected of an earlier workload, and has not begun, is dropped."""
        if self._built_for != workload.key:
            self._builder.close()
            self._builder, self._built_for = Builder(self._compiler), workload.key

    def _job_for(self, workload: Workload, cache: Cache) -> _Job:
        self._hold.require_service()
        job, wanted = self._job, (workload.kernel, workload.to_json(), cache)
        if job and (job.workload.kernel, job.workload.to_json(), job.cache) == wanted:
            return job
        self._require_device_for(workload)
        kernel, default, binary = workload.kernel, workload.plan().tiling, None
        if has_variants(kernel):
            self._compiler.require_tools()
        else:
            dtype = getattr(workload.request, "dtype", None)
            binary = find_binary(self._toolkit, workload.platform.soc, kernel, default, dtype)
            pack(binary, default, kernel.arguments(default))
            if binary.doubt:
                _log.warning(binary.doubt)
        self._job = _Job(workload, cache, default, binary, Comparison(workload, self._ask))
        return self._job

    def _prepare(self, job: _Job) -> None:
        """Have a live child with this workload's tensors."""
        self._hold.require_child()
        if not job.allocated:
            try:
                job.comparison.allocate(job.default.workspace_bytes, job.cache)
            except MemoryError:
                raise Refused("the workload's reference does not fit in the host's memory") from None
            job.allocated, job.has_stock = True, False

    def _require_device_for(self, workload: Workload) -> None:
        soc, cores, ub_bytes = workload.platform
        if soc.name != self.info.soc:
            raise Refused(f"the workload is for {soc.name}, but npu:{self._index} is an {self.info.soc}")
        for name, wanted, has in (
            ("cores", cores, self.info.cores),
            ("ub_bytes", ub_bytes, self.info.ub_bytes),
        ):
            if wanted > has:
                raise Refused(
                    f'{name} is {wanted}, but npu:{self._index} has only {has}: ask for "{name}": {has}'
                )

    def _run_kernel(self, method: str, *arguments: Any) -> Any:
        try:
            return self._ask(method, *arguments)
        except Fault as fault:
            if fault.may_be_the_kernels:
                raise _Suspect(Failure(fault.status, str(fault))) from None
            raise

    def _ask(self, method: str, *arguments: Any) -> Any:
        """Only a kernel has the user's deadline, which may be short."""
        assert self._job
        base_s = self._deadline_s if method in ("launch", "time") else START_DEADLINE_S
        return self._hold.call(
            method, *arguments, deadline_s=base_s + self._job.comparison.nbytes / _COPIED_BYTES_PER_S
        )

    def _forget_buffers(self) -> None:
        if self._job:
            self._job.allocated = False

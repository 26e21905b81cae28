"""The inspector of a kernel that has no core program: it runs the kernel's source on the CPU."""

from collections.abc import Iterable

from tilewright.kernels.cpu.checker import Checker, Verdict
from tilewright.kernels.cpu.findings import Finding as CpuFinding
from tilewright.kernels.cpu.launch import DEADLINE_S
from tilewright.kernels.cpu.trace import Trace
from tilewright.kernels.model.traced import work_of_trace
from tilewright.kernels.model.work import Work
from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Finding, Verified
from tilewright.tiling.workloads import Workload

MAX_TENSOR_BYTES = 4 << 30  # of one workload; the host holds about three times as much
_MOST_WARNINGS = 20
_BYTES_PER_S = 5e6  # of a slow kernel on a slow host, by which large tensors lengthen the deadline


class CpuInspector:
    """For one workload. Before an NPU, the device has the last word on all that the default has too."""

    verifies: Verified = "cpu"

    def __init__(self, workload: Workload, before_npu: bool = False, deadline_s: float | None = None) -> None:
        self._workload, self._before_npu = workload, before_npu
        self._nbytes = sum(tensor.nbytes for tensor in tensors_of(workload).values())
        self._checker = Checker(workload, deadline_s=deadline_s or DEADLINE_S + self._nbytes / _BYTES_PER_S)
        self._traced: dict[Tiling, Verdict] = {}
        self._checked: dict[Tiling, Verdict] = {}
        self._tolerated: set[object] = set()
        self._obstacle: Verdict | None = None  # that every tiling would meet
        self.warnings: tuple[Finding, ...] = ()
        if self._nbytes > MAX_TENSOR_BYTES:
            text = f"the tensors hold {self._nbytes} bytes, and the CPU runner takes {MAX_TENSOR_BYTES}"
            self._obstacle = Verdict((), obstacle=CpuFinding("lacking", text))

    def begin(self) -> None:
        """Runs the default. Raises `Refused` if no sweep can come of it."""
        verdict = self.checked(self._workload.plan().tiling)
        found = [*filter(None, [verdict.obstacle]), *verdict.problems]
        if verdict.obstacle and (verdict.obstacle.kind == "refused" or not self._before_npu):
            raise Refused(str(verdict.obstacle))
        if self._before_npu:
            self._tolerated = {problem.identity for problem in verdict.problems}
            self._obstacle = verdict if verdict.obstacle else None
        elif verdict.problems and self._workload.op.reference is None:
            raise Refused(f"the default tiling is the reference, but it fails its check: {found[0]}")
        self.warnings = tuple(map(_for_result, (*found, *verdict.warnings)))[:_MOST_WARNINGS]

    def expect(self, tilings: Iterable[Tiling]) -> None:
        if not self._obstacle:
            self._checker.start(tilings)

    def screen(self, workload: Workload, tiling: Tiling) -> list[str]:
        return self._problems(self.checked(tiling) if self._before_npu else self.traced(tiling))

    def verify(self, workload: Workload, tiling: Tiling) -> list[str]:
        return self._problems(self.checked(tiling))

    def warnings_of(self, tiling: Tiling) -> list[str]:
        return list(map(str, self.checked(tiling).warnings))

    def work(self, workload: Workload, tiling: Tiling, cache: Cache) -> Work:
        work = work_of_trace(self.trace(tiling), tiling.data, workload.platform.soc, cache)
        # In use, a framework launches a registered operator. Our own timing launches it directly.
        return (
            work._replace(launch="operator") if workload.kernel.registered and not self._before_npu else work
        )

    def trace(self, tiling: Tiling) -> Trace:
        """Raises `Refused`."""
        verdict = self.traced(tiling)
        if verdict.trace is None:
            raise Refused(str(verdict.obstacle or verdict.problems[-1]))
        return verdict.trace

    def traced(self, tiling: Tiling) -> Verdict:
        """Of a run that moves no data, unless the kernel steers by it."""
        if not self._obstacle and tiling not in self._traced:
            self._traced[tiling] = verdict = self._checker.trace(tiling)
            if verdict.computed:
                self._checked.setdefault(tiling, verdict._replace(trace=None))
        return self._obstacle or self._traced[tiling]

    def checked(self, tiling: Tiling) -> Verdict:
        """Of a full run."""
        if not self._obstacle and tiling not in self._checked:
            self._checked[tiling] = self._checker.check(tiling)._replace(trace=None)
        return self._obstacle or self._checked[tiling]

    def close(self) -> None:
        self._checker.close()

    def _problems(self, verdict: Verdict) -> list[str]:
        found = [problem for problem in verdict.problems if problem.identity not in self._tolerated]
        if verdict.obstacle and (verdict.obstacle.kind == "refused" or not self._before_npu):
            found.append(verdict.obstacle)
        return list(map(str, found))


def _for_result(finding: CpuFinding) -> Finding:
    return Finding(text=str(finding._replace(file=None)), file=finding.file, line=finding.line)

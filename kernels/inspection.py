"""What this host can tell of a tiling without a device: from its core program, or by a run on the CPU."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.work import Work, work_of
from tilewright.kernels.semantics import program_of
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Finding, Verified
from tilewright.tiling.workloads import Workload


class Inspector(Protocol):
    @property
    def verifies(self) -> Verified:
        """What a tiling has passed once `verify` finds nothing."""

    @property
    def warnings(self) -> tuple[Finding, ...]:
        """What the default tiling has too, and so rules out no other."""

    def expect(self, tilings: Iterable[Tiling]) -> None:
        """These are likely to come, in this order."""

    def screen(self, workload: Workload, tiling: Tiling) -> list[str]:
        """Why it must not be timed."""

    def verify(self, workload: Workload, tiling: Tiling) -> list[str]:
        """Why it must not be served."""

    def warnings_of(self, tiling: Tiling) -> list[str]:
        """What `verify` saw that is doubtful, but no fault."""

    def work(self, workload: Workload, tiling: Tiling, cache: Cache) -> Work:
        """For the timing model. Raises `Refused`."""


class _ProgramInspector:
    verifies: Verified = "program"
    warnings = ()

    def expect(self, tilings: Iterable[Tiling]) -> None:
        """Nothing is compiled."""

    def screen(self, workload: Workload, tiling: Tiling) -> list[str]:
        return check(workload, tiling)

    def verify(self, workload: Workload, tiling: Tiling) -> list[str]:
        return emulate(workload, tiling)

    def warnings_of(self, tiling: Tiling) -> list[str]:
        return []

    def work(self, workload: Workload, tiling: Tiling, cache: Cache) -> Work:
        return work_of(program_of(workload, tiling), cache)


BY_PROGRAM: Inspector = _ProgramInspector()


@contextmanager
def inspecting(workload: Workload, before_npu: bool = False) -> Iterator[Inspector]:
    """Raises `Refused` if the workload cannot be tuned here."""
    if workload.kernel.program:
        yield BY_PROGRAM
    else:
        from tilewright.kernels.cpu_inspector import CpuInspector

        with closing(CpuInspector(workload, before_npu)) as inspector:
            inspector.begin()
            yield inspector

"""The `sim` device: it prices a tiling with the timing model."""

from collections.abc import Iterable
from typing import NamedTuple

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.inspection import BY_PROGRAM, Inspector
from tilewright.kernels.model.pricing import Model
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup
from tilewright.tiling.workloads import Workload


class SimDevice(NamedTuple):
    model: Model
    inspector: Inspector = BY_PROGRAM

    def setup(self, workload: Workload, cache: Cache) -> Setup:
        return Setup(
            device="sim",
            cache=cache,
            kernel_version=workload.kernel.entry.version,
            model_version=self.model.version,
        )

    def expect(self, workload: Workload, tilings: Iterable[Tiling]) -> None:
        """Its inspector is told too, and does all the compiling."""

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing | Failure:
        try:
            work = self.inspector.work(workload, tiling, cache)
        except Refused as refusal:
            return Failure("rejected", str(refusal))
        soc = workload.platform.soc
        return Timing((self.model.price_work(work, soc),), self.model.what_if(work, soc))

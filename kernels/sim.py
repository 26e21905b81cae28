"""The `sim` device: it prices a tiling with the timing model, and runs nothing."""

from typing import NamedTuple

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.model.pricing import Model
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup
from tilewright.tiling.workloads import Workload


class SimDevice(NamedTuple):
    model: Model

    def setup(self, workload: Workload, cache: Cache) -> Setup:
        return Setup(
            device="sim",
            cache=cache,
            kernel_version=workload.kernel.entry.version,
            model_version=self.model.version,
        )

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing | Failure:
        try:
            program = program_of(workload, tiling)
        except Refused as refusal:
            return Failure("rejected", str(refusal))
        soc = workload.platform.soc
        return Timing((self.model.price(program, soc, cache),), self.model.what_if(program, soc, cache))

"""What a sweep asks of a device. `sim` and `npu` both fit, and neither stands in for the other."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup, TrialStatus
from tilewright.tiling.workloads import Workload


class Timing(NamedTuple):
    samples_us: tuple[float, ...]
    # An estimate has no noise, but has doubts: these are its times when the guessed terms are off,
    # in the same order for every tiling. A measurement has none.
    what_if_us: tuple[float, ...] = ()
    gave_up: bool = False


class Failure(NamedTuple):
    status: TrialStatus
    reason: str
    # The launch was wrong, crashed or hung, and so again in a fresh process, on a device that works.
    repeated: bool = False
    by_tolerance: bool = False  # it was wrong, but another tolerance could accept it


class Device(Protocol):
    def setup(self, workload: Workload, cache: Cache) -> Setup:
        """The conditions that `measure` will work under. Raises `Refused` if it cannot run the workload."""

    def expect(self, workload: Workload, tilings: Iterable[Tiling]) -> None:
        """These are likely to be measured, in this order. It returns at once, and compiles them meanwhile."""

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing | Failure:
        """Time a tiling that has passed `check`. It may stop early once it is slower than `give_up_us`."""


class StockDevice(Device, Protocol):
    """One that runs PyTorch too. Both methods raise `Refused`, with the reason that there is no time."""

    def stock_version(self, workload: Workload) -> str:
        """Of the torch_npu that would make this workload's stock call."""

    def measure_stock(self, workload: Workload, cache: Cache) -> Timing:
        """Time the stock call as `measure` times a tiling, once it has given the reference's result."""

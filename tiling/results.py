"""What a sweep leaves behind: trials, and one result a workload."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from tilewright.tiling.values import Value

Cache = Literal["warm", "cold"]
DeviceKind = Literal["sim", "npu"]
# "pruned" was timed only until it was hopeless; "rejected" failed the check or the emulator;
# "wrong" gave other bytes than NumPy on the device.
TrialStatus = Literal["ok", "pruned", "rejected", "wrong", "failed", "crashed", "timed_out"]


class Setup(Value):
    """The conditions of a timing. Times from different set-ups are never ranked against each other."""

    device: DeviceKind
    cache: Cache
    kernel_version: str
    model_version: str | None = None
    cann_version: str | None = None
    driver_version: str | None = None
    binary_hash: str | None = None


class Trial(Value):
    number: int  # 0 is the default
    knobs: dict[str, Any]
    digest: str
    tiling_key: int
    block_dim: int
    tile_bytes: int
    prior_us: float | None
    status: TrialStatus
    reason: str | None = None
    time_us: float | None = None
    samples_us: tuple[float, ...] = ()


class Finalist(Value):
    """Knobs that passed the emulator and beat the default beyond doubt."""

    knobs: dict[str, Any]
    digest: str  # of the tiling that was timed
    time_us: float


class Origin(Value):
    """Where and when a result was made. It travels with the result between installations."""

    sweep: str = Field(max_length=64)  # its id in the installation that ran it
    finished_at: AwareDatetime


class Result(Value):
    key: str
    workload: dict[str, Any]  # the request that was timed, as `Workload.to_json` gives it
    setup: Setup
    trials: int
    default_us: float
    default_digest: str
    finalists: tuple[Finalist, ...]  # fastest first; none if the default won
    origin: Origin | None = None  # set once it is stored

    @property
    def best_us(self) -> float:
        return self.finalists[0].time_us if self.finalists else self.default_us

    @property
    def source(self) -> Literal["simulated", "measured"]:
        return "measured" if self.setup.device == "npu" else "simulated"

    def is_outdated(self, model_version_of: Callable[[str], str]) -> bool:
        """Whether it is an estimate by another timing model than its SoC's current one."""
        return self.source == "simulated" and self.setup.model_version != model_version_of(
            self.workload["soc"]
        )

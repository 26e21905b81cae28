"""What a sweep leaves behind: trials, and one result a workload."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan, Request
from tilewright.tiling.registry import loaded_op
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Workload, parse_workload

Cache = Literal["warm", "cold"]
DeviceKind = Literal["sim", "npu"]
# "pruned" was timed only until it was hopeless; "rejected" failed the check or the emulator;
# "wrong" gave other bytes than NumPy on the device.
TrialStatus = Literal["ok", "pruned", "rejected", "wrong", "failed", "crashed", "timed_out"]
Times = Literal["simulated", "measured"]
# The strongest check that a tiling's very bytes have passed: the core program's, a CPU's run, or an NPU's.
Verified = Literal["program", "cpu", "npu"]


class Setup(Value):
    """The conditions of a timing. Times from different set-ups are never ranked against each other."""

    device: DeviceKind
    cache: Cache
    kernel_version: str
    model_version: str | None = None
    cann_version: str | None = None
    driver_version: str | None = None
    binary_hash: str | None = None

    @property
    def times(self) -> Times:
        return "measured" if self.device == "npu" else "simulated"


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
    """Knobs that passed every check, and beat the default beyond doubt or work where it fails."""

    knobs: dict[str, Any]
    digest: str  # of the tiling that was timed
    time_us: float
    verified: Verified | None = None  # None in format 1, which did not record it


class Finding(Value):
    """Something doubtful that a check saw."""

    text: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        return f"{place}: {self.text}" if place else self.text


class Stock(Value):
    """The time of the PyTorch call that a workload stands for, raced against the tilings that it may get."""

    dtypes: tuple[str, ...]  # it speaks for those of its key's requests that have these
    workload: dict[str, Any]  # the request that was timed
    torch_npu_version: str
    time_us: float
    beaten_by: tuple[str, ...]  # the `knobs_mark` of each tiling that is faster beyond the noise

    def is_beaten_by(self, knobs: Mapping[str, Any], time_us: float) -> bool:
        return time_us < self.time_us and knobs_mark(knobs) in self.beaten_by


class Origin(Value):
    """Where and when a result was made. It travels with the result between installations."""

    sweep: str = Field(max_length=64)  # its id in the installation that ran it
    finished_at: AwareDatetime


class Result(Value):
    key: str
    workload: dict[str, Any]  # the request that was timed, as `Workload.to_json` gives it
    setup: Setup
    trials: int
    default_us: float | None  # None if the default failed
    default_digest: str
    finalists: tuple[Finalist, ...]  # fastest first; none if the default won
    default_verified: Verified | None = None
    warnings: tuple[Finding, ...] = ()  # the default has them too, so they disqualify no candidate
    default_is_reference: bool = False  # the op has no reference, so the default's output was taken for right
    # The `knobs_mark` of each tiling that it was compared with. None in format 1, which did not record them.
    compared: tuple[str, ...] | None = None
    stock: tuple[Stock, ...] = ()  # only a measurement has any
    stock_note: str | None = None  # why a stock call that its sweep asked for was not timed
    origin: Origin | None = None  # set once it is stored

    @property
    def best_us(self) -> float:
        if self.finalists:
            return self.finalists[0].time_us
        assert self.default_us is not None, "a result has a finalist or a default that works"
        return self.default_us

    @property
    def source(self) -> Times:
        return self.setup.times

    def verified(self, digest: str) -> Verified | None:
        """What these very bytes passed in its sweep."""
        passed = {finalist.digest: finalist.verified for finalist in self.finalists}
        if self.default_us is not None:
            passed[self.default_digest] = self.default_verified
        if digest not in passed:
            return None
        return "npu" if self.source == "measured" else passed[digest] or "program"

    def stock_for(self, request: Request) -> Stock | None:
        return next((stock for stock in self.stock if stock.dtypes == request.dtypes()), None)

    def is_outdated(self, model_version_of: Callable[[str], str]) -> bool:
        """Whether its kernel has changed since, or the timing model that estimated it."""
        if self.source == "simulated" and self.setup.model_version != model_version_of(self.workload["soc"]):
            return True
        op = loaded_op(self.workload["op"])
        timed = (self.workload["kernel"], self.setup.kernel_version)
        return op is not None and all((it.name, it.entry.version) != timed for it in op.kernels)


def knobs_mark(knobs: Mapping[str, Any]) -> str:
    """How a tiling is known again at other offsets, where its bytes differ."""
    return hashlib.blake2b(json.dumps(knobs, sort_keys=True).encode(), digest_size=5).hexdigest()


def timed_workload(fields: Mapping[str, Any]) -> Workload | None:
    """A stored request. None if its op is not loaded, or no longer takes it."""
    try:
        return parse_workload(fields)
    except Refused:
        return None


def timed_plan(timed: Workload, knobs: Mapping[str, Any] | None, *digests: str) -> Plan | None:
    """The plan of these knobs, if they still give bytes that were timed."""
    try:
        plan = timed.plan(knobs)
    except Refused:
        return None
    return plan if plan.tiling.digest() in digests else None

"""Tilings that may not be served: those that a device disproved, and those that an operator revoked."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field

from tilewright.tiling.op import Entry, Plan
from tilewright.tiling.results import Finalist, Result, Setup, timed_plan, timed_workload
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Workload

Cause = Literal["wrong", "crashed", "timed_out", "revoked"]
FAULTS = {"wrong": "gave wrong bytes", "crashed": "crashed", "timed_out": "hung"}
MAX_REASON_LENGTH = 2000
_Hex = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]


class Bar(Value):
    """One finding against one tiling of a key. It holds in every cache state and under every CANN version."""

    id: _Hex = Field(description="The same in every installation that it travels to")
    key: str
    workload: dict[str, Any] = Field(description="The request that the tiling was made for")
    knobs: dict[str, Any]
    digest: _Hex
    cause: Cause
    reason: str = Field(max_length=MAX_REASON_LENGTH)
    setup: Setup | None = Field(None, description="Under which it failed")
    version: str | None = Field(None, description="Of the kernel that it holds for; None for every one")
    barred_at: AwareDatetime
    lifted_at: AwareDatetime | None = None

    @classmethod
    def new(cls, key: str, digest: str, barred_at: datetime, reason: str, **fields: Any) -> Self:
        id = hashlib.blake2b(ascii((key, digest, barred_at.timestamp())).encode(), digest_size=6).hexdigest()
        reason = reason[:MAX_REASON_LENGTH].encode(errors="backslashreplace").decode()
        return cls(id=id, key=key, digest=digest, barred_at=barred_at, reason=reason, **fields)

    def holds_for(self, entry: Entry) -> bool:
        return not self.lifted_at and self.version in (None, entry.version, entry.source_version)

    def names(self, finalist: Finalist) -> bool:
        return finalist.digest == self.digest or finalist.knobs == self.knobs

    def __str__(self) -> str:
        what = f"{FAULTS[self.cause]} on an NPU ({self.reason})" if self.cause in FAULTS else "was revoked"
        return f"it {what}, and bar {self.id} of {self.barred_at:%Y-%m-%d} keeps it from being served"


def scope_of(key: str) -> str:
    """A key less its caps on cores and UB, under which the same bytes would fail alike."""
    kind, _, _, geometry = key.rsplit("/", 3)
    return f"{kind}/{geometry}"


def bars_on(key: str, grouped: Mapping[str, Sequence[Bar]]) -> Sequence[Bar]:
    """A fault holds under any caps, and a revocation only for its own key."""
    if not grouped or not (bars := grouped.get(scope_of(key))):
        return ()
    return [bar for bar in bars if bar.cause in FAULTS or bar.key == key]


def by_scope(bars: Iterable[Bar]) -> dict[str, list[Bar]]:
    grouped: dict[str, list[Bar]] = {}
    for bar in bars:
        grouped.setdefault(scope_of(bar.key), []).append(bar)
    return grouped


def barred_version(entry: Entry, by_tolerance: bool) -> str:
    """A fault is the source's. A tolerance is the op file's or the request's, and its bar ends with it."""
    return entry.version if by_tolerance else entry.source_version or entry.version


def find_bar(workload: Workload, plan: Plan, bars: Iterable[Bar]) -> Bar | None:
    """The bar, among those of its key, on these bytes or on the same tiling at other offsets."""
    entry = workload.kernel.entry
    if not (holding := [bar for bar in bars if bar.holds_for(entry) and not _is_tolerated(bar, workload)]):
        return None
    digest, knobs = plan.tiling.digest(), plan.knobs.to_json()
    by_request: dict[str, dict[str, Bar]] = {}
    for bar in holding:
        if bar.digest == digest or (bar.version is None and bar.knobs == knobs):
            return bar
        by_request.setdefault(repr(bar.workload), {})[bar.digest] = bar
    for by_digest in by_request.values():
        timed = timed_workload(next(iter(by_digest.values())).workload)
        if timed and timed.request != workload.request and (there := timed_plan(timed, knobs, *by_digest)):
            return by_digest[there.tiling.digest()]
    return None


def _is_tolerated(bar: Bar, workload: Workload) -> bool:
    """Whether it is for a missed tolerance that this request widens, as one to an op project may."""
    entry = workload.kernel.entry
    if entry.source_version is None or bar.version in (None, entry.source_version):
        return False
    if not (timed := timed_workload(bar.workload)) or timed.request == workload.request:
        return False
    missed = timed.op.tensors(timed.request)
    return any(
        now > then
        for name, tensor in workload.op.tensors(workload.request).items()
        if tensor.is_written and name in missed
        for now, then in zip(tensor.tolerance or (), missed[name].tolerance or (), strict=False)
    )


def find_fault(workload: Workload, plan: Plan, bars: Iterable[Bar]) -> Bar | None:
    """A revocation only takes a win away, so it binds neither the default nor a caller's own knobs."""
    return find_bar(workload, plan, (bar for bar in bars if bar.cause in FAULTS))


def unbarred(result: Result, bars: Sequence[Bar]) -> tuple[Finalist, ...]:
    """Its finalists that no bar of its key is on. If its op is not loaded, every bar is taken to hold."""
    if not bars:
        return result.finalists
    timed = timed_workload(result.workload)

    def is_barred(finalist: Finalist) -> bool:
        if timed and (plan := timed_plan(timed, finalist.knobs, finalist.digest)):
            return find_bar(timed, plan, bars) is not None
        return any(not bar.lifted_at and bar.names(finalist) for bar in bars)

    return tuple(finalist for finalist in result.finalists if not is_barred(finalist))


def is_default_barred(result: Result, bars: Sequence[Bar]) -> bool:
    timed = timed_workload(result.workload)
    if timed and (plan := timed_plan(timed, None, result.default_digest)):
        return find_fault(timed, plan, bars) is not None
    return any(
        bar.cause in FAULTS and not bar.lifted_at and bar.digest == result.default_digest for bar in bars
    )

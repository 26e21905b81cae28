"""Which tiling a request gets, given the stored results for its key."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache, Finalist, Result
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Word, Workload, parse_workload, require_object

Use = Literal["best", "measured", "default", "predicted"]
Source = Literal["default", "simulated", "measured", "knobs"]
Verify = Callable[[Workload, Plan], None]  # raises `Refused` for an unsafe plan


class Preference(Value):
    """Which tiling the caller wants."""

    use: Use = Field("best", description="Which results may replace the default")
    knobs: dict[str, Any] | None = Field(None, description="Use exactly these; the rest keep their default")
    cache: Cache = Field("warm", description="The cache state that the result was timed in")
    cann_version: Word | None = Field(None, description="Without it, the highest version with a result")

    @property
    def wants_tuned(self) -> bool:
        return self.use != "default" and not self.knobs


_PREFERENCE_FIELDS = tuple(Preference.model_fields)
_NO_PREFERENCE = Preference.model_construct()


def parse_request(fields: object, **defaults: Any) -> tuple[Workload, Preference]:
    """A workload that may also say which tiling it wants. `defaults` fill in what it leaves out."""
    rest = {**defaults, **require_object(fields)}
    wishes = {name: rest.pop(name) for name in _PREFERENCE_FIELDS if name in rest}
    try:
        preference = Preference(**wishes) if wishes else _NO_PREFERENCE
    except ValidationError as error:
        raise explain(error) from None
    return parse_workload(rest), preference


class Choice(NamedTuple):
    plan: Plan
    source: Source
    default_us: float | None = None
    best_us: float | None = None
    times: Literal["simulated", "measured"] | None = None  # where the two times come from


def choose(
    workload: Workload,
    preference: Preference,
    results: Sequence[Result] = (),
    verify: Verify = lambda workload, plan: None,
) -> Choice:
    """`results` come newest first. `verify` may refuse any plan that is not the default."""
    if preference.knobs:
        plan = workload.plan(preference.knobs)
        verify(workload, plan)
        return Choice(plan, "knobs")
    return apply_result(workload, deciding_result(results, preference, workload.kernel.entry.version), verify)


def apply_result(workload: Workload, result: Result | None, verify: Verify) -> Choice:
    """The best finalist of a `deciding_result` that is legal for this request, or else the default."""
    if result is None:
        return Choice(workload.plan(), "default")
    for finalist in result.finalists:
        # Knobs that were legal where they were timed need not be at these offsets.
        with suppress(Refused):
            plan = workload.plan(finalist.knobs)
            verify(workload, plan)
            return Choice(plan, result.source, result.default_us, finalist.time_us, result.source)
    default_won_on_npu = result.source == "measured" and not result.finalists
    source: Source = "measured" if default_won_on_npu else "default"
    return Choice(workload.plan(), source, result.default_us, result.default_us, result.source)


def deciding_result(results: Sequence[Result], preference: Preference, kernel_version: str) -> Result | None:
    """The one result that counts for a key, less the finalists that no longer give their bytes."""
    for result in _eligible(results, preference, kernel_version):
        if (finalists := _still_valid(result)) is not None:
            return result.model_copy(update={"finalists": tuple(finalists)})
    return None


def _eligible(results: Sequence[Result], preference: Preference, kernel_version: str) -> Iterator[Result]:
    if preference.use == "default":
        return
    alike = [
        result
        for result in results
        if result.setup.cache == preference.cache and result.setup.kernel_version == kernel_version
    ]
    measured = [
        result
        for result in alike
        if result.source == "measured" and preference.cann_version in (None, result.setup.cann_version)
    ]
    yield from sorted(measured, key=lambda result: _version_order(result.setup.cann_version), reverse=True)
    if preference.use != "measured":
        yield from (result for result in alike if result.source == "simulated")


def _version_order(version: str | None) -> tuple[list[int], bool, list[str]]:
    """9.10.0 is above 9.9.0, and a release is above its own alphas and betas."""
    parts = re.findall(r"[0-9]{1,9}|[a-z]+", (version or "").lower())
    release = [int(part) for part in takewhile(str.isdigit, parts)]
    suffix = [part.zfill(9) if part.isdigit() else part for part in parts[len(release) :]]
    return release, not suffix, suffix


def _still_valid(result: Result) -> list[Finalist] | None:
    """The finalists whose knobs still give the bytes that were timed; None if nothing timed remains."""
    try:
        timed = parse_workload(result.workload)
        if not result.finalists:
            return [] if timed.plan().tiling.digest() == result.default_digest else None
    except Refused:
        return None
    valid = []
    for finalist in result.finalists:
        with suppress(Refused):
            if timed.plan(finalist.knobs).tiling.digest() == finalist.digest:
                valid.append(finalist)
    return valid or None

"""Which tiling a request gets, given the results and bars of its key."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from tilewright.tiling.bars import Bar, find_bar, find_fault
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.op import Plan
from tilewright.tiling.patches import Unpatched, unpatch
from tilewright.tiling.precedence import prevailing, rank
from tilewright.tiling.results import (
    Cache,
    Finalist,
    Result,
    Stock,
    Times,
    Verified,
    timed_plan,
    timed_workload,
)
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Word, Workload, parse_workload, require_object

Use = Literal["best", "measured", "default", "predicted"]
Source = Literal["default", "simulated", "measured", "knobs"]
Verify = Callable[[Workload, Plan], None]  # raises `Refused` for an unsafe plan

_STRENGTH = ("program", "cpu", "npu")
_REMEMBERED = 16


class Barred(Refused):
    """The request has no tiling but one that failed on a device."""


class Preference(Value):
    """Which tiling the caller wants."""

    use: Use = Field("best", description="Which results may replace the default")
    knobs: dict[str, Any] | None = Field(None, description="Use exactly these; the rest keep their default")
    cache: Cache = Field("warm", description="The cache state that the result was timed in")
    cann_version: Word | None = Field(None, description="Without it, the highest version with a result")

    @property
    def wants_tuned(self) -> bool:
        return self.use != "default" and not self.knobs

    def admits(self, result: Result) -> bool:
        if result.setup.cache != self.cache:
            return False
        if result.source == "simulated":
            return self.use != "measured"
        return self.cann_version in (None, result.setup.cann_version)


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
    times: Times | None = None  # where the two times come from
    cann_version: str | None = None  # under which they were measured
    verified: Verified | None = None
    is_finalist: bool = False
    stock: Stock | None = None

    @property
    def beats_stock(self) -> bool:
        """Whether an NPU measured this tiling faster than the stock call, beyond the noise."""
        if self.stock is None or self.best_us is None:
            return False
        return self.stock.is_beaten_by(self.plan.knobs.to_json(), self.best_us)


class Evidence:
    """All that is stored for one key, and the one rule for what its requests get.

    `results` come last stored first, less the estimates of another timing model.
    """

    def __init__(self, results: Sequence[Result] = (), bars: Sequence[Bar] = ()) -> None:
        self.results, self.bars = results, bars
        # Deciding tiles each finalist again, and one key is asked for at many offsets.
        self._decided: dict[object, Result | None] = {}
        self._passed: dict[str, dict[str, Verified]] = {}  # by kernel version
        self._applied: dict[object, Unpatched] = {}

    def choose(self, workload: Workload, preference: Preference, verify: Verify | None = None) -> Choice:
        """`verify` may refuse any plan that is not the default."""
        return next(self.choices(workload, preference, verify))

    def choices(self, workload: Workload, preference: Preference, verify: Verify | None) -> Iterator[Choice]:
        """All that the request may get, the best first. Raises `Barred` once only a barred one is left."""
        if preference.knobs:
            plan = workload.plan(preference.knobs)
            if bar := find_fault(workload, plan, self.bars):
                raise Barred(f"the tiling of these knobs is barred: {bar}")
            if verify:
                verify(workload, plan)
            yield Choice(plan, "knobs", verified=self._verified(workload, plan, verify))
            return
        if result := self.deciding(preference, workload.kernel.entry.version):
            yield from self._finalists(workload, result, verify)
        plan = workload.plan()
        bar = find_fault(workload, plan, self.bars) if self.bars else None
        if preference.use != "default" and (bar or self.has_failed(workload, plan)):
            yield from self._stand_ins(workload, verify, estimates=not bar and preference.use != "measured")
        if not bar:
            yield _default(workload, plan, result, self._verified(workload, plan))
        elif preference.use == "default":
            raise Barred(f'the default tiling is barred: {bar}. "use": "best" takes one that passed, if any')
        else:
            raise Barred(
                f"the default tiling is barred: {bar}. No other has passed: sweep this request on an NPU"
            )

    def has_failed(self, workload: Workload, default: Plan) -> bool:
        """Whether it failed in a sweep, such as by a wrong result on the CPU, and passed in none."""
        current = self._current(workload.kernel.entry.version)
        failed = [result.default_digest for result in current if result.default_us is None]
        return bool(failed) and default.tiling.digest() in failed and not self._verified(workload, default)

    def deciding(self, preference: Preference, kernel_version: str) -> Result | None:
        """The one result that counts, less the finalists that no longer give their bytes."""
        if not self.results or preference.use == "default":
            return None
        question = (preference.use == "measured", preference.cache, preference.cann_version, kernel_version)
        if question not in self._decided:
            if len(self._decided) >= _REMEMBERED:  # a caller may name any CANN version
                self._decided.clear()
            wanted = (result for result in self._current(kernel_version) if preference.admits(result))
            valid = list(filter(None, map(_still_valid, wanted)))
            self._decided[question] = prevailing(valid, self.bars) if valid else None
        return self._decided[question]

    def _current(self, kernel_version: str) -> Iterator[Result]:
        return (result for result in self.results if result.setup.kernel_version == kernel_version)

    def _stand_ins(self, workload: Workload, verify: Verify | None, estimates: bool) -> Iterator[Choice]:
        """What was right in another cache state or CANN version is right here, but its times say nothing."""
        for other in sorted(self._current(workload.kernel.entry.version), key=rank, reverse=True):
            if (estimates or other.source == "measured") and (valid := _still_valid(other)):
                for choice in self._finalists(workload, valid, verify):
                    yield choice._replace(default_us=None, best_us=None, times=None, stock=None)

    def _finalists(self, workload: Workload, result: Result, verify: Verify | None) -> Iterator[Choice]:
        source = result.source
        for finalist in result.finalists:
            try:
                plan = self._apply(workload, finalist, verify)
            except Refused:  # knobs that were legal where they were timed need not be at these offsets
                continue
            if self.bars and find_bar(workload, plan, self.bars):
                continue
            figures = (result.default_us, finalist.time_us, source, result.setup.cann_version)
            verified, stock = self._verified(workload, plan, verify), result.stock_for(workload.request)
            yield Choice(plan, source, *figures, verified, is_finalist=True, stock=stock)

    def _apply(self, workload: Workload, finalist: Finalist, verify: Verify | None) -> Plan:
        """A built-in op's is planned and checked once. Other offsets only move it within their tensors."""
        question = (id(finalist), verify, getattr(workload.request, "dtype", None))  # a key has its width
        known = self._applied.get(question)
        if known and (plan := known.patched(workload.request.free_values())):
            return plan
        plan = workload.plan(finalist.knobs)
        if verify:
            verify(workload, plan)
        if workload.kernel.program:
            self._applied[question] = unpatch(workload, plan)
        return plan

    def _verified(self, workload: Workload, plan: Plan, verify: Verify | None = None) -> Verified | None:
        """For a plan that `verify` has passed."""
        kernel = workload.kernel
        checked: Verified | None = "program" if verify and kernel.program else None
        if not self.results:
            return checked
        if (passed := self._passed.get(kernel.entry.version)) is None:
            passed = self._passed[kernel.entry.version] = _strongest(self._current(kernel.entry.version))
        return passed.get(plan.tiling.digest(), checked)


NO_EVIDENCE = Evidence()


def choose(
    workload: Workload, preference: Preference, results: Sequence[Result] = (), verify: Verify | None = None
) -> Choice:
    """For a key that has no bars."""
    return Evidence(results).choose(workload, preference, verify)


def _default(workload: Workload, plan: Plan, result: Result | None, verified: Verified | None) -> Choice:
    if result is None or result.default_us is None:
        return Choice(plan, "default", verified=verified)
    source: Source = "measured" if result.source == "measured" and not result.finalists else "default"
    figures = (result.default_us, result.default_us, result.source, result.setup.cann_version)
    return Choice(plan, source, *figures, verified, stock=result.stock_for(workload.request))


def _strongest(results: Iterable[Result]) -> dict[str, Verified]:
    """By digest, the strongest check that any of these sweeps made of those bytes."""
    checks = [
        (digest, verified)
        for result in results
        for digest in (result.default_digest, *(finalist.digest for finalist in result.finalists))
        if (verified := result.verified(digest))
    ]
    return dict(sorted(checks, key=lambda check: _STRENGTH.index(check[1])))


def _still_valid(result: Result) -> Result | None:
    """With the finalists whose knobs still give the bytes that were timed; None if nothing timed remains."""
    if not (timed := timed_workload(result.workload)):
        return None
    if not result.finalists:
        return result if timed_plan(timed, None, result.default_digest) else None
    valid = tuple(each for each in result.finalists if timed_plan(timed, each.knobs, each.digest))
    if len(valid) == len(result.finalists):
        return result
    return result.model_copy(update={"finalists": valid}) if valid else None

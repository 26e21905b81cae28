"""Stored results as files. Each writer is a stream of text, so that an export of any size starts at once."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple

from tilewright.formats.header import write_header
from tilewright.formats.records import to_line
from tilewright.tiling.bars import Bar, bars_on, by_scope, is_default_barred, unbarred
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Cache, Finalist, Result, timed_workload
from tilewright.tiling.winners import Evidence, Preference, Verify
from tilewright.tiling.workloads import parse_workload

Format = Literal["jsonl", "csv", "t4", "header"]
ExportUse = Literal["best", "measured"]


class FileType(NamedTuple):
    media_type: str
    filename: str


FORMATS: dict[Format, FileType] = {
    "jsonl": FileType("application/jsonl", "tilewright_results.jsonl"),
    "csv": FileType("text/csv", "tilewright_results.csv"),
    "t4": FileType("application/json", "tilewright_results_t4.json"),
    "header": FileType("text/x-c++hdr", "tilewright_tilings.h"),
}


class Scope(NamedTuple):
    """Which results an export takes. A header has its own defaults."""

    use: ExportUse | None = None
    cache: Cache | None = None
    cann_version: str | None = None

    def admits(self, result: Result) -> bool:
        cache = self.cache or result.setup.cache
        return Preference(use=self.use or "best", cache=cache, cann_version=self.cann_version).admits(result)

    @property
    def for_header(self) -> Preference:
        """It ships inside an operator, where nothing would tell an estimate from a measurement."""
        return Preference(
            use=self.use or "measured", cache=self.cache or "warm", cann_version=self.cann_version
        )


def export(
    results: Iterable[Result],
    format: Literal["jsonl", "t4", "header"],
    use: ExportUse | None = None,
    cache: Cache | None = None,
    cann_version: str | None = None,
    *,
    bars: Sequence[Bar] = (),
    verify: Verify,
) -> Iterator[str]:
    """`results` come grouped by key, last stored first. `verify` may refuse a header's entry."""
    scope = Scope(use, cache, cann_version)
    if format == "header":
        return write_header(_evidence(results, bars), scope.for_header, verify)
    wanted = filter(scope.admits, results)
    if format == "jsonl":
        # Bars go first, so that a file that is cut short has them. Results go in the order to store them in.
        in_order = (reversed(list(alike)) for _, alike in groupby(wanted, lambda result: result.key))
        return map(to_line, chain[Result | Bar](bars, chain.from_iterable(in_order)))
    return _t4(_without_barred(wanted, by_scope(bars)))


def has_winner(results: Iterable[Result], bars: Sequence[Bar], preference: Preference) -> bool:
    """Whether a header of these would hold one."""
    for evidence in _evidence(results, bars):
        if evidence.results and (workload := timed_workload(evidence.results[0].workload)):
            result = evidence.deciding(preference, workload.kernel.entry.version)
            with suppress(Refused):
                if result and evidence.choose(parse_workload(result.workload), preference).is_finalist:
                    return True
    return False


def _evidence(results: Iterable[Result], bars: Sequence[Bar]) -> Iterator[Evidence]:
    """Of each key that has a result or a bar. Every request in it has that key's own caps."""
    grouped, unswept = by_scope(bars), {bar.key: bar.workload for bar in bars}

    def bars_of(key: str, request: Mapping[str, Any]) -> list[Bar]:
        caps = {name: request.get(name) for name in ("cores", "ub_bytes")}
        return [bar.model_copy(update={"workload": bar.workload | caps}) for bar in bars_on(key, grouped)]

    for key, group in groupby(results, lambda result: result.key):
        unswept.pop(key, None)
        yield Evidence(alike := list(group), bars_of(key, alike[0].workload))
    yield from (Evidence((), bars_of(key, request)) for key, request in unswept.items())


def _without_barred(results: Iterable[Result], bars: Mapping[str, Sequence[Bar]]) -> Iterator[Result]:
    """For a format that cannot carry a bar."""
    for result in results:
        if own := bars_on(result.key, bars):
            default_us = None if is_default_barred(result, own) else result.default_us
            result = result.model_copy(update={"finalists": unbarred(result, own), "default_us": default_us})
        if result.finalists or result.default_us:
            yield result


def _t4(results: Iterable[Result]) -> Iterator[str]:
    yield '{"schema_version": "1.0.0", "results": ['
    separator = "\n"
    for result in results:
        default = result.default_us and Finalist(
            knobs={}, digest=result.default_digest, time_us=result.default_us
        )
        for timed in (default, *result.finalists) if default else result.finalists:
            yield separator + json.dumps(_t4_result(result, timed))
            separator = ",\n"
    yield "\n]}\n"


def _t4_result(result: Result, timed: Finalist) -> dict[str, Any]:
    objective = "time" if result.source == "measured" else "estimated_time"
    return {
        **({"timestamp": result.origin.finished_at.isoformat()} if result.origin else {}),
        "configuration": {"workload": result.key, **timed.knobs},
        "times": {},
        "invalidity": "correct",
        "correctness": 1,
        "objectives": [objective],
        "measurements": [{"name": objective, "value": timed.time_us / 1000, "unit": "ms"}],  # as Kernel Tuner
        "workload": result.workload,
        "setup": result.setup.model_dump(),
        "verified": result.verified(timed.digest),
        **result.model_dump(include={"default_is_reference", "warnings"}),
    }

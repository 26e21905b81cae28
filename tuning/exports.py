"""Which results an export holds, and why it holds none."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any

from tilewright.db.bars import every_bar
from tilewright.db.database import Database
from tilewright.db.exported import exported_rows, matching_keys
from tilewright.db.results import ResultFilter, ResultQuery, ResultRow, list_results
from tilewright.db.sweeps import get_sweep
from tilewright.db.transfer import servable_results
from tilewright.formats.export import ExportUse, Format, Scope, export, has_winner
from tilewright.formats.spreadsheet import write_csv
from tilewright.kernels.check import require_safe
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import loaded_op
from tilewright.tiling.results import Cache, Result
from tilewright.tiling.socs import find_soc
from tilewright.tuning.calibration import model_versions


class Export:
    """What the service would serve, and the bars. Bad arguments are refused at once."""

    def __init__(
        self,
        db: Database,
        format: Format,
        *,
        soc: str | None = None,
        sweep: str | None = None,
        use: ExportUse | None = None,
        cache: Cache | None = None,
        cann_version: str | None = None,
        **filters: Any,
    ) -> None:
        """`filters` are the other fields of `ResultFilter`."""
        soc, found = find_soc(soc).name if soc else None, get_sweep(db, sweep) if sweep else None
        if sweep and not found:
            raise Refused(f"sweep {sweep[:64]!r} is unknown")
        self._db, self._format, self._models = db, format, model_versions(db)
        self._filters = ResultFilter(soc=soc, sweep=sweep, **filters)
        self._scope = Scope(use, cache or (found.cache if found else None), cann_version)
        self._keys = matching_keys(db, self._filters, self._models) if any(filters.values()) else None

    def text(self) -> Iterator[str]:
        if self._format == "csv":
            return write_csv(((dict(row), result) for row, result in self._rows(self._scope)), self._bars)
        return export(self._results(), self._format, *self._scope, bars=self._bars, verify=require_safe)

    def why_empty(self, advice: dict[str, str]) -> str | None:
        """None if it holds a result, or as a header a winner. `advice` goes by the fields of `Scope`."""
        if self._holds_any(self._scope):
            return None
        other_cache = "warm" if self._scope.cache == "cold" else "cold"
        changes: dict[str, Any] = {"use": "best", "cache": other_cache, "cann_version": None}
        for names in (names for size in (1, 2, 3) for names in combinations(changes, size)):
            scope = self._scope._replace(**{name: changes[name] for name in names})
            if scope != self._scope and self._holds_any(scope):
                return ", and ".join(advice[name].format(changes[name]) for name in names)
        if lacking := sorted(op for op in {it.workload["op"] for it in self._results()} if not loaded_op(op)):
            return f"the op {lacking[0]} is not loaded, so its tilings cannot be made"
        if any(self._results()):
            return "no tiling that may be served beat its default"
        if list_results(self._db, ResultQuery(**dict(self._filters), limit=1), self._models).total:
            return "every result that matches is an error, or is no longer served"
        return "no result matches"

    def _holds_any(self, scope: Scope) -> bool:
        if self._format == "header":
            return has_winner(self._results(), self._bars, scope.for_header)
        return any(self._rows(scope) if self._format == "csv" else map(scope.admits, self._results()))

    @cached_property
    def _bars(self) -> list[Bar]:
        return every_bar(self._db, self._filters.soc, self._filters.sweep)

    def _results(self) -> Iterator[Result]:
        for result in servable_results(self._db, self._filters.soc, self._filters.sweep):
            matches = self._keys is None or (result.key, result.setup.cache) in self._keys
            matches &= self._filters.source in (None, result.source)
            if matches and not result.is_outdated(self._models.__getitem__):
                yield result

    def _rows(self, scope: Scope) -> Iterator[tuple[ResultRow, Result | None]]:
        rows = exported_rows(self._db, self._filters, self._models)
        return ((row, result) for row, result in rows if result is None or scope.admits(result))

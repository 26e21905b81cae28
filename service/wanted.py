"""What to tune next: requests are counted in memory, saved now and then, and estimated when listed."""

from collections import Counter
from contextlib import suppress
from itertools import takewhile
from time import monotonic

import anyio

from tilewright.db.database import Unavailable
from tilewright.db.wanted import (
    MAX_WANTED,
    Wanted,
    WantedCalls,
    add_calls,
    forget,
    list_wanted,
    save_estimate,
)
from tilewright.service.catalog import Catalog
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import UnknownOp
from tilewright.tiling.results import Cache
from tilewright.tiling.winners import Choice
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.predict import predict

_ESTIMATING_SECONDS = 2.0


class WantedList:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._calls: Counter[tuple[str, Cache]] = Counter()
        self._first: dict[tuple[str, Cache], WantedCalls] = {}

    def count(self, calls: WantedCalls) -> None:
        identity = calls[:2]
        if identity not in self._first:
            if len(self._first) >= 2 * MAX_WANTED:
                self._keep_most_called()
            self._first[identity] = calls
        self._calls[identity] += calls.calls

    async def save(self, most: int = MAX_WANTED) -> None:
        """A failed save loses its counts, which only guide."""
        if self._calls and self._catalog.reachable:
            taken = [
                self._first.pop(identity)._replace(calls=self._calls.pop(identity))
                for identity, _ in self._calls.most_common(most)
            ]
            with suppress(Unavailable):
                await anyio.to_thread.run_sync(add_calls, self._catalog.db, taken, abandon_on_cancel=True)

    async def unswept(self, soc: str | None) -> list[Wanted]:
        """In their rank. Those that have been swept since are forgotten."""
        await self.save()
        await self._catalog.refresh()
        listed = await anyio.to_thread.run_sync(list_wanted, self._catalog.db, soc)
        await self._catalog.load(wanted.key for wanted in listed)
        if swept := [wanted for wanted in listed if self._catalog.covers(wanted.key, wanted.cache)]:
            await anyio.to_thread.run_sync(forget, self._catalog.db, swept)
        return [wanted for wanted in listed if not self._catalog.covers(wanted.key, wanted.cache)]

    def estimate(self, listed: list[Wanted]) -> None:
        """Blocks for a bounded time. What is left waits for the next call."""
        deadline = monotonic() + _ESTIMATING_SECONDS
        for wanted in takewhile(lambda _: monotonic() < deadline, listed):
            try:
                choice = self._predict(wanted)
                if choice.default_us and choice.best_us:
                    save_estimate(self._catalog.db, wanted, choice.default_us, choice.best_us)
            except UnknownOp:  # another service on this database has it
                pass
            except Refused:  # another release counted it
                forget(self._catalog.db, [wanted])

    def _predict(self, wanted: Wanted) -> Choice:
        """By a simulated sweep's rule for a winner. A kernel that only a run could price gets no times."""
        model, bars = self._catalog.model(wanted.soc), self._catalog.bars_alone(wanted.key).bars
        return predict(parse_workload(wanted.workload), (), model, wanted.cache, bars)

    def _keep_most_called(self) -> None:
        self._calls = Counter(dict(self._calls.most_common()[:MAX_WANTED]))
        self._first = {identity: self._first[identity] for identity in self._calls}

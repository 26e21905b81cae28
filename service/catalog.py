"""What this process knows of the stored results, so that a tiling request seldom waits for the database."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import anyio
from cachetools import LRUCache

from tilewright.db.database import Damaged, Database, Unavailable
from tilewright.db.served import Changes, changes, probe, results_for, results_like
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.tiling.bars import Bar, bars_on, unbarred
from tilewright.tiling.results import Cache, Result
from tilewright.tiling.winners import NO_EVIDENCE, Evidence
from tilewright.tuning.calibration import current_model

LOADED_KEYS = 10_000
_NEIGHBOURS = 1000  # the newest results of a kernel, which a prediction may draw on
_PATIENCE_SECONDS = 2

log = logging.getLogger(__name__)
T = TypeVar("T")
# When a key's results were loaded, those results, and its evidence with the stamp that it was made at.
_Loaded = tuple[int | None, list[Result], int | None, Evidence]
_NOT_LOADED: _Loaded = (None, [], None, NO_EVIDENCE)


class Catalog:
    """Knows every bar and every key that was swept, and holds the results of the most recently used.

    It is not thread-safe.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self.reachable = True
        self.fault: Unavailable | Damaged | None = None  # of the last query that failed
        self._has_read = False
        self._unread: set[str] = set()  # the keys whose results it failed to fetch
        self._clock = 0  # counts the refreshes that found a change
        self._cursor = 0
        self._changed_at: dict[str, int] = {}
        self._models: dict[str, Model] = {}
        self._all_changed_at = 0  # by a model or a bar, which reach beyond one key
        self._loaded: LRUCache[str, _Loaded] = LRUCache(LOADED_KEYS)
        self._bars: dict[str, list[Bar]] = {}  # all, by scope, so that they hold while the database is down
        self._neighbours: LRUCache[tuple[str, str, str], tuple[int, list[Result]]] = LRUCache(8)
        self._wanted: set[str] = set()
        self._refreshing, self._loading = anyio.Lock(), anyio.Lock()
        self._threads = anyio.CapacityLimiter(4)  # its own, so that slow routes cannot hold it up

    def stamp(self, key: str | None) -> int:
        """Changes whenever the answers for this key may; for None, whenever any may."""
        return self._clock if key is None else max(self._changed_at.get(key, 0), self._all_changed_at)

    def model(self, soc_name: str) -> Model:
        return self._models.get(soc_name) or embedded_model()

    def evidence(self, key: str) -> Evidence | None:
        """Less the outdated results. None if there may be some that are not loaded."""
        if key not in self._changed_at:
            if not self._has_read:
                return None
            return Evidence((), bars) if (bars := bars_on(key, self._bars)) else NO_EVIDENCE
        loaded_at, results, stamp, evidence = self._loaded.get(key, _NOT_LOADED)
        if loaded_at != self._changed_at[key]:
            return None
        if stamp != self.stamp(key):
            evidence = Evidence(self._current(results), bars_on(key, self._bars))
            self._loaded[key] = (loaded_at, results, self.stamp(key), evidence)
        return evidence

    def bars_alone(self, key: str) -> Evidence:
        """What is left to go by while the database is out of reach."""
        if self.fault and not self._has_read:  # any tiling might be barred
            raise self.fault.with_traceback(None)
        return Evidence((), bars_on(key, self._bars))

    def covers(self, key: str, cache: Cache) -> bool:
        """Whether it is swept for this cache state, as far as can be told without the database."""
        evidence = self.evidence(key)
        return evidence is None or any(result.setup.cache == cache for result in evidence.results)

    async def load(self, keys: Iterable[str]) -> None:
        """Fetches what `evidence` lacks for these keys, unless the database is out of reach."""
        wanted = {key for key in keys if key in self._changed_at and self.evidence(key) is None}
        if not wanted or not self.reachable:
            return
        # Requests that come while one query runs share the next.
        self._wanted |= wanted
        async with self._loading:
            if self.reachable and not wanted.isdisjoint(self._wanted):
                wanted, self._wanted = self._wanted, set()
                await self._fetch(wanted, _PATIENCE_SECONDS)

    async def neighbours(self, op: str, kernel: str, soc: str) -> list[Result] | None:
        """Results for other shapes. None if the database is out of reach."""
        clock = self._clock
        loaded_at, results = self._neighbours.get((op, kernel, soc), (None, []))
        if loaded_at == clock:
            return results
        query = partial(results_like, self.db, op, kernel, soc, _NEIGHBOURS)
        if not self.reachable or (found := await self.ask(query)) is None:
            return None
        results = [
            result.model_copy(update={"finalists": unbarred(result, bars)})
            if (bars := bars_on(result.key, self._bars))
            else result
            for result in self._current(found)
        ]
        self._neighbours[op, kernel, soc] = (clock, results)
        return results

    async def diagnose(self) -> Unavailable | Damaged | None:
        """Asks the database afresh, also for whatever could not be read before."""
        await self.ask(lambda: probe(self.db))
        if self.reachable and not self._has_read:
            await self.refresh()
        if self.reachable and self._unread:
            await self._fetch(list(self._unread), patience=None)
        return None if self.reachable and not self._unread else self.fault

    async def refresh(self, load_ahead: bool = True) -> None:
        async with self._refreshing:
            if (news := await self.ask(self._fetch_news, patience=None)) is None:
                return
            changed, models = news
            self._cursor, self._has_read = changed.cursor, True
            self._bars |= changed.bars
            if changed.keys or models or changed.bars:
                self._clock += 1
                self._changed_at.update(dict.fromkeys(changed.keys, self._clock))
            if models or changed.bars:
                self._models |= models
                self._all_changed_at = self._clock
            # Loading ahead of need keeps tuned answers coming while the database is down.
            if load_ahead and 0 < len(changed.keys) <= LOADED_KEYS:
                await self._fetch(changed.keys, patience=None)

    async def ask(self, query: Callable[[], T], patience: float | None = _PATIENCE_SECONDS) -> T | None:
        """None if the database fails, or takes too long."""
        try:
            with anyio.fail_after(patience):
                found = await anyio.to_thread.run_sync(query, abandon_on_cancel=True, limiter=self._threads)
        except Damaged as error:
            if not self._unread:
                log.error("database damaged", extra={"cause": str(error)})
            self.fault = error
            return None
        except (Unavailable, TimeoutError) as error:
            self.fault = (
                error if isinstance(error, Unavailable) else Unavailable("the database does not answer")
            )
            if self.reachable:
                log.error("database out of reach", extra={"cause": str(self.fault)})
            self.reachable = False
            return None
        if not self.reachable:
            log.info("database is back")
        self.reachable = True
        return found

    async def _fetch(self, keys: Iterable[str], patience: float | None) -> None:
        stamps = {key: self._changed_at[key] for key in keys}
        found = await self.ask(lambda: results_for(self.db, stamps), patience)
        if found is not None:
            self._unread -= found.keys()
            self._loaded.update(
                {key: (stamps[key], results, None, NO_EVIDENCE) for key, results in found.items()}
            )
            return
        self._unread |= stamps.keys()
        if self.reachable and len(some := list(stamps)) > 1:  # one damaged result must not hide the others
            for half in (some[::2], some[1::2]):
                await self._fetch(half, patience)

    def _current(self, results: Iterable[Result]) -> list[Result]:
        return [result for result in results if not result.is_outdated(lambda soc: self.model(soc).version)]

    def _fetch_news(self) -> tuple[Changes, dict[str, Model]]:
        changed = changes(self.db, self._cursor)
        return changed, {soc: current_model(self.db, soc) for soc in changed.models}

"""From a request to its answer, given what the catalog knows."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, Protocol, TypeVar

import anyio
from cachetools import LRUCache
from prometheus_client import Counter

from tilewright.db.wanted import WantedCalls
from tilewright.kernels.check import require_safe
from tilewright.kernels.semantics import tensors_of
from tilewright.service.catalog import Catalog
from tilewright.service.metrics import TILINGS
from tilewright.service.wanted import WantedList
from tilewright.tiling.answers import Answer, answer
from tilewright.tiling.op import Plan
from tilewright.tiling.winners import Choice, Evidence, Preference, Source
from tilewright.tiling.workloads import Workload
from tilewright.tuning.predict import predict

T = TypeVar("T")


class Receipt(NamedTuple):
    """What it takes to count an answer again, and to tell whether it may be repeated.

    Thousands are kept, so it holds no objects that the garbage collector would have to walk.
    """

    op: str
    source: Source
    wanted: WantedCalls | None
    depends_on: str | None  # a key, or None for all of them
    stamp: int | None  # None if the database was out of reach


class Compute(Protocol):
    async def __call__(self, job: Callable[[], T]) -> T:
        """Runs it off the event loop."""


class Tiler:
    def __init__(self, catalog: Catalog, wanted: WantedList, compute: Compute) -> None:
        self.catalog, self.compute, self._wanted = catalog, compute, wanted
        self._safe: LRUCache[object, None] = LRUCache(4096)
        self._tiling_functions = anyio.CapacityLimiter(8)

    async def tile(
        self, workload: Workload, preference: Preference, counted: bool = True
    ) -> tuple[Answer, Receipt]:
        key = workload.key
        if (loaded := self.catalog.evidence(key)) is None:
            await self.catalog.load([key])
            loaded = self.catalog.evidence(key)
        evidence = loaded or self.catalog.bars_alone(key)
        depends_on: str | None = key
        stamp = self.catalog.stamp(key) if loaded else None
        if workload.kernel.registered:  # its tiling function runs in a child, which may be slow or hang
            choose = partial(evidence.choose, workload, preference)
            choice = await anyio.to_thread.run_sync(choose, limiter=self._tiling_functions)
        else:
            choice = evidence.choose(workload, preference, self._verify)
        wanted = None
        if preference.wants_tuned and loaded and choice.times is None:
            if not self.catalog.covers(key, preference.cache):
                wanted = WantedCalls.of(workload, key, preference.cache)
            if preference.use == "predicted" and choice.source == "default" and workload.kernel.program:
                depends_on, (choice, stamp) = None, await self._predict(workload, preference, evidence)
        receipt = Receipt(workload.op.name, choice.source, wanted, depends_on, stamp)
        if counted:
            self.count(receipt)
        return answer(workload, choice), receipt

    def still_holds(self, receipt: Receipt) -> bool:
        return receipt.stamp == self.catalog.stamp(receipt.depends_on)

    def count(self, receipt: Receipt) -> None:
        _tilings(receipt.op, receipt.source).inc()
        if receipt.wanted:
            self._wanted.count(receipt.wanted)

    def _verify(self, workload: Workload, plan: Plan) -> None:
        """Remembered, since a check costs more than the tiling, and batches bypass the cache of answers."""
        if not workload.kernel.program:
            return
        question = (workload.key, plan.tiling, *tensors_of(workload).values())
        if question not in self._safe:
            require_safe(workload, plan)
            self._safe[question] = None

    async def _predict(
        self, workload: Workload, preference: Preference, evidence: Evidence
    ) -> tuple[Choice, int | None]:
        soc, stamp = workload.platform.soc.name, self.catalog.stamp(None)
        swept = await self.catalog.neighbours(workload.op.name, workload.kernel.name, soc)
        usable = (
            result
            for result in swept or ()
            if result.source == "simulated" or preference.cann_version in (None, result.setup.cann_version)
        )
        model = self.catalog.model(soc)
        choice = await self.compute(lambda: predict(workload, usable, model, preference.cache, evidence.bars))
        return choice, None if swept is None or not self.catalog.reachable else stamp


@cache
def _tilings(op: str, source: Source) -> Counter:
    return TILINGS.labels(op, source)

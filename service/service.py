"""The application object: the database, and the parts that serve from it."""

import threading
from collections.abc import Callable
from typing import TypeVar

import anyio

from tilewright.db.database import Database
from tilewright.service.catalog import Catalog
from tilewright.service.tiler import Tiler
from tilewright.service.wanted import WantedList

T = TypeVar("T")


class Service:
    def __init__(self, db: Database, stopping: threading.Event | None = None) -> None:
        """Streams of events end once `stopping` is set."""
        self.db, self.stopping = db, stopping or threading.Event()
        self.catalog = Catalog(db)
        self.wanted = WantedList(self.catalog)
        self.tiler = Tiler(self.catalog, self.wanted, self.compute)
        self._computing = anyio.CapacityLimiter(2)

    async def compute(self, job: Callable[[], T]) -> T:
        """Runs the emulator or the model off the event loop, and few at a time, since each takes memory."""
        return await anyio.to_thread.run_sync(job, limiter=self._computing)

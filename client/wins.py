"""The tilings of an export that beat the stock call on this host."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tilewright.client.arrays import Fields
from tilewright.client.offline import Offline
from tilewright.kernels.check import require_safe
from tilewright.kernels.npu.prepared import the_runtime
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import ALL_KERNELS
from tilewright.tiling.results import Cache
from tilewright.tiling.winners import Preference
from tilewright.tiling.workloads import parse_for_sweep


class Win(NamedTuple):
    answer: Answer
    gain_us: float


class Wins:
    """A stock time speaks only for the CANN and torch_npu that it was taken with."""

    def __init__(self, offline: Offline, torch_npu_version: str, cache: Cache) -> None:
        self._offline, self._runtime, self._version = offline, the_runtime(), torch_npu_version
        self.soc, self.cache = self._runtime.soc().name, cache
        self._preference = Preference(use="measured", cache=cache, cann_version=self._runtime.toolkit.version)

    def __str__(self) -> str:
        versions = f"CANN {self._preference.cann_version} and torch_npu {self._version}"
        return f"{self.soc} with {versions}, with a {self.cache} cache"

    def __iter__(self) -> Iterator[tuple[Fields, Win]]:
        """Each request that was timed and has one."""
        for result in self._offline.results():
            for stock in result.stock:
                if stock.beaten_by and stock.workload["soc"] == self.soc:
                    with suppress(Refused):  # an op that is not loaded
                        if win := _best(self._raced(stock.workload, verified=False)):
                            yield stock.workload, win

    def target(self, device: int) -> Fields:
        cores = self._runtime.cores(device)
        return {"soc": self.soc} | ({"cores": cores} if cores < self._runtime.soc().cores else {})

    def find(self, workload: Fields, device: int) -> tuple[Win | None, bool]:
        """The best of any kernel, and whether the stock call has been timed at all."""
        raced = self._raced({"kernel": ALL_KERNELS, **workload, **self.target(device)}, verified=True)
        return _best(raced), bool(raced)

    def _raced(self, fields: Fields, verified: bool) -> list[Answer]:
        answers = []
        for workload in parse_for_sweep(fields):
            with suppress(Refused):  # it is barred, or this kernel does not serve it
                answers.append(
                    self._offline.answer(workload, self._preference, require_safe if verified else None)
                )
        return [answer for answer in answers if answer["torch_npu_version"] == self._version]


def _best(answers: list[Answer]) -> Win | None:
    wins = (
        Win(answer, stock_us - best_us)
        for answer in answers
        if answer["beats_stock"] and (stock_us := answer["stock_us"]) and (best_us := answer["best_us"])
    )
    return min(wins, key=lambda win: win.answer["best_us"] or 0, default=None)

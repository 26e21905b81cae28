"""Race the stock call against the tilings that a result serves, and keep what earlier races showed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tilewright.kernels.device import StockDevice, Timing
from tilewright.kernels.inspection import Inspector
from tilewright.kernels.npu.errors import OutOfService
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result, Stock, knobs_mark
from tilewright.tiling.winners import Barred, Choice, Evidence, Preference
from tilewright.tiling.workloads import Workload
from tilewright.tuning.candidates import Candidate
from tilewright.tuning.significance import EXTRA_TIMINGS, FALSE_WIN_RATE, Race
from tilewright.tuning.trials import Bench

_STOCK = -1  # its index beside the candidates'
_NOTE_LENGTH = 400  # PyTorch's errors can fill a page

KnobValues = Mapping[str, Any]


def inherited(earlier: Result | None, gains: Sequence[tuple[KnobValues, KnobValues]]) -> tuple[Stock, ...]:
    """What a result under the same set-up knew. `gains` pair knobs with those that they beat beyond doubt."""
    marks = [(knobs_mark(faster), knobs_mark(slower)) for faster, slower in gains]

    def extended(stock: Stock) -> Stock:
        heirs = {faster for faster, slower in marks if slower in stock.beaten_by}
        return stock.model_copy(update={"beaten_by": tuple(sorted({*stock.beaten_by, *heirs}))})

    return tuple(map(extended, earlier.stock if earlier else ()))


@dataclass(frozen=True)
class StockRaces:
    device: StockDevice
    inspector: Inspector
    bars: Sequence[Bar]
    on_bar: Callable[[Bar], None]
    cancelled: Callable[[], bool]
    deadline: float  # by `time.monotonic`

    def add_to(self, result: Result, workloads: Sequence[Workload]) -> Result:
        """`workloads` have its key, and differ in their dtypes. Whatever fails here becomes a note."""
        known, notes = {stock.dtypes: stock for stock in result.stock}, dict[str, list[str]]()
        for workload in workloads:
            dtypes = workload.request.dtypes()
            try:
                known[dtypes] = self._race(result, workload)
            except (Refused, OutOfService) as cause:  # a device that is unfit says so again at its next use
                notes.setdefault(" ".join(str(cause).split())[:_NOTE_LENGTH], []).extend(dtypes[:1])
        note = "; ".join(
            f"for {' and '.join(dtypes)}, {cause}" if len(dtypes) < len(workloads) > 1 else cause
            for cause, dtypes in notes.items()
        )
        return result.model_copy(update={"stock": tuple(known.values()), "stock_note": note or None})

    def _race(self, result: Result, workload: Workload) -> Stock:
        cache, served = result.setup.cache, [it for it in self._served(result, workload) if it.best_us]
        version = self.device.stock_version(workload)
        # These timings are no trials of the search, but a tiling that is at fault is barred as ever.
        candidates = [Candidate(choice.plan) for choice in served]
        bench = Bench(
            *(workload, self.device, self.inspector, result.setup, candidates),
            *(lambda trial: None, self.on_bar, self.cancelled, self.deadline),
        )
        race = Race(_STOCK, {index: choice.best_us or 1 for index, choice in enumerate(served)})

        def time(index: int) -> Timing | None:
            return self.device.measure_stock(workload, cache) if index == _STOCK else bench.time(index)

        def can_afford(count: int) -> bool:
            """No budget cuts it short of a verdict."""
            has_room = len(bench.durations) + race.rounds + count <= EXTRA_TIMINGS
            return not race.is_decisive or (has_room and bench.has_time_for(count))

        race.run(time, lambda ranked, seats: list(ranked), can_afford)
        margin, times = race.margin(FALSE_WIN_RATE), race.times()
        if len(times) < 2:
            raise Refused("no tiling could be timed beside the stock call")
        stock_us = times.pop(_STOCK)
        return Stock(
            dtypes=workload.request.dtypes(),
            workload=workload.to_json(),
            torch_npu_version=version,
            time_us=stock_us,
            beaten_by=tuple(
                sorted(knobs_mark(candidates[it].knobs) for it in times if times[it] * margin < stock_us)
            ),
        )

    def _served(self, result: Result, workload: Workload) -> Iterator[Choice]:
        with suppress(Barred):
            yield from Evidence([result], self.bars).choices(
                workload, Preference(cache=result.setup.cache), None
            )

"""When a tiling is said to beat the stock call, on a device whose true times are known."""

from math import inf

import pytest

from support.exports import made_up_result
from support.noisy import DEFAULT, FIELDS, OTHERS, SOC, WORKLOAD, NoisyDevice, sweep, winner
from tilewright.kernels.device import Failure
from tilewright.kernels.inspection import BY_PROGRAM
from tilewright.kernels.npu.errors import OutOfService
from tilewright.tiling.errors import Refused
from tilewright.tiling.winners import Evidence, Preference
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.stock import StockRaces

STOCK = "stock"
GOOD, BETTER = OTHERS[:2]
SHORTS = parse_workload(FIELDS | {"dtype": "int16"}, soc=SOC)


class Racing(NoisyDevice):
    """The default takes 10 µs, and a tiling that is not named takes 11."""

    def __init__(self, times, seed=0, **options):
        super().__init__(lambda it: ({DEFAULT: 10.0} | times).get(it, 11.0), seed, **options)

    def stock_version(self, workload):
        return "2.10.0"

    def measure_stock(self, workload, cache):
        if isinstance(error := self.truth(workload.request.dtype), Exception):
            raise error
        return self.measure(workload, STOCK, cache)


def quiet(times, **setup):
    return Racing(times, noise=0, drift=0, **setup)


def swept(device, **options):
    return sweep(device, lambda it: 5.0 if it in (GOOD, BETTER) else 10.0, **options)


def raced(device, result, workloads=(WORKLOAD,), deadline=inf, bars=None):
    on_bar = pytest.fail if bars is None else bars.append
    return StockRaces(device, BY_PROGRAM, (), on_bar, lambda: False, deadline).add_to(result, workloads)


def claims(result, workload=WORKLOAD):
    """For each tiling that the request may get, the default last."""
    return [choice.beats_stock for choice in Evidence([result]).choices(workload, Preference(), None)]


@pytest.mark.parametrize(
    ("stock_us", "wins"),
    [(6, [False, False]), (7.05, [False, False]), (8, [True, False]), (12, [True, True])],
)
def test_the_winner_and_the_default_each_race_the_stock_call(stock_us, wins):
    device = quiet({GOOD: 7.0, STOCK: stock_us})
    result = raced(device, swept(device))
    assert claims(result) == wins
    assert result.stock[0].time_us == pytest.approx(stock_us)
    assert device.timed[-6:] == [STOCK, GOOD, DEFAULT, DEFAULT, GOOD, STOCK]


def test_noise_is_seldom_taken_for_a_win_and_a_true_one_is_seldom_missed():
    result = made_up_result(WORKLOAD.to_json())

    def wins(stock_us, seeds):
        return sum(
            bool(raced(Racing({STOCK: stock_us}, it), result).stock[0].beaten_by) for it in range(seeds)
        )

    assert wins(10, 200) <= 5
    assert wins(11.5, 50) >= 48


def test_a_spent_budget_still_gets_a_verdict():
    device = quiet({STOCK: 12})
    assert claims(raced(device, made_up_result(WORKLOAD.to_json()), deadline=0)) == [True]
    assert device.timed.count(STOCK) == 3


@pytest.mark.parametrize("error", [Refused, OutOfService])
def test_a_stock_call_that_fails_costs_neither_the_result_nor_another_dtypes_time(error):
    device = quiet({GOOD: 7.0, STOCK: 8, "int16": error("no\nkernel")})
    result = raced(device, tuned := swept(device), [SHORTS, WORKLOAD])
    assert (result.finalists, result.stock_note) == (tuned.finalists, "for int16, no kernel")
    assert (claims(result), claims(result, SHORTS)) == ([True, False], [False, False])


def test_a_tiling_that_fails_beside_the_stock_call_wins_nothing_and_is_barred():
    tuned, bars = swept(quiet({GOOD: 7.0})), []
    result = raced(quiet({GOOD: Failure("wrong", "byte 3", repeated=True), STOCK: 12}), tuned, bars=bars)
    assert claims(result) == [False, True]
    assert [bar.digest for bar in bars] == [GOOD.digest()]


def test_a_later_sweep_keeps_what_is_still_known_and_no_more():
    device = quiet({GOOD: 7.0, STOCK: 8})
    first = raced(device, swept(device))
    assert claims(swept(device, incumbent=first)) == [True, False]
    # It beats the winner that beat stock.
    better = swept(quiet({GOOD: 7.0, BETTER: 5.0}), incumbent=first)
    assert winner(better) == BETTER and claims(better) == [True, True, False]
    # Nothing links it to the stock call.
    other = swept(quiet({GOOD: Failure("failed", "gone"), BETTER: 7.9}), incumbent=first)
    assert winner(other) == BETTER and other.stock and claims(other) == [False, False]
    assert claims(swept(quiet({GOOD: 8.5}), incumbent=first)) == [False, False]
    assert not swept(quiet({GOOD: 7.0}, cann_version="9.1.0"), incumbent=first).stock
    # A new race replaces the old one, unless it cannot be run.
    assert claims(raced(quiet({GOOD: 7.0, STOCK: 6}), first)) == [False, False]
    assert claims(raced(quiet({"float16": Refused("no torch_npu")}), first)) == [True, False]


def test_whatever_beats_a_default_that_beat_stock_does_so_too():
    device = quiet({STOCK: 10.5})
    first = raced(device, swept(device))
    assert claims(swept(quiet({GOOD: 7.0}), incumbent=first)) == [True, True]

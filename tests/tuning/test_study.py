import json
from dataclasses import replace

import pytest

from support.noisy import DEFAULT, FIELDS, OTHERS, SOC, TILINGS, WORKLOAD, NoisyDevice, sweep, winner
from support.vectors import ROOT
from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.sim import SimDevice
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Trial
from tilewright.tiling.winners import Evidence, Preference, choose
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning import study, trials
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.significance import estimate_wins, time_us
from tilewright.tuning.study import Budget, Cancelled, tune

WIDENED = [plan.tiling for plan in WORKLOAD.candidates() if plan.knobs.widen]
PLAIN = [tiling for tiling in OTHERS if tiling not in WIDENED]
BEST, SECOND = PLAIN[:2]
ODD = parse_workload(FIELDS | {"src": {"offset": 1}}, soc=SOC)


def times(faster):
    """The default takes 10 µs, and whatever is not named takes 11."""
    return lambda tiling: ({DEFAULT: 10.0} | faster).get(tiling, 11.0)


TRUTH = times({BEST: 5.0, SECOND: 7.0})


def quiet(truth=TRUTH, **setup):
    return NoisyDevice(truth, noise=0, drift=0, **setup)


class Estimator(NoisyDevice):
    def __init__(self, truth, what_if=None):
        super().__init__(truth, device="sim")
        self.what_if = what_if or truth

    def measure(self, workload, tiling, cache, give_up_us=None):
        self.timed.append(tiling)
        return Timing((self.truth(tiling),), (self.truth(tiling), self.what_if(tiling)))


def status_of(tiling, stored):
    return [trial.status for trial in stored.values() if trial.digest == tiling.digest()]


def test_the_default_is_trial_zero_and_every_trial_is_reported():
    stored = {}
    result = sweep(quiet(), TRUTH, stored)
    assert winner(result) == BEST
    assert (result.default_us, result.best_us) == pytest.approx((10, 5))
    assert stored[0].digest == result.default_digest == DEFAULT.digest()
    assert list(stored) == list(range(result.trials))
    assert len({trial.digest for trial in stored.values()}) == result.trials < len(TILINGS)


def test_hopeless_candidates_are_pruned_and_not_timed_again():
    slow = quiet(times(dict.fromkeys(OTHERS, 21.0)))
    sweep(slow, TRUTH, stored := {})
    assert {(trial.status, bool(trial.reason)) for number, trial in stored.items() if number} == {
        ("pruned", True)
    }
    assert len(slow.timed) == len(stored)


def test_finalists_are_timed_again_in_turns_with_the_default():
    device, stored = quiet(), {}
    result = sweep(device, TRUTH, stored)
    extra = device.timed[result.trials :]
    assert len(extra) <= 30
    rounds = extra.count(DEFAULT)
    assert rounds == extra.count(BEST) >= 6
    assert all(abs(extra[:end].count(DEFAULT) - extra[:end].count(BEST)) <= 1 for end in range(len(extra)))
    assert len(stored[0].samples_us) == 1 + rounds


@pytest.mark.parametrize("status", ["wrong", "crashed", "timed_out"])
@pytest.mark.parametrize("good_timings", [0, 3])
def test_a_candidate_that_fails_at_any_point_is_recorded_and_never_wins(status, good_timings):
    def truth(tiling):
        fails = tiling == BEST and device.timed.count(BEST) > good_timings
        return Failure(status, "the cause") if fails else TRUTH(tiling)

    device, stored = quiet(truth), {}
    assert winner(sweep(device, TRUTH, stored)) == SECOND
    (trial,) = [trial for trial in stored.values() if trial.digest == BEST.digest()]
    assert (trial.status, trial.reason, trial.time_us) == (status, "the cause", None)


@pytest.mark.parametrize("make_device", [quiet, Estimator])
@pytest.mark.parametrize(("offset", "reaches_device"), [(1 << 20, False), (1, True)], ids=["unsafe", "wrong"])
def test_a_faulty_tiling_is_rejected(make_device, offset, reaches_device):
    roomy = parse_workload(FIELDS | {"src": {"storage_shape": [4096]}}, soc=SOC)
    shifted = parse_workload(FIELDS | {"src": {"offset": offset}}, soc=SOC)
    (knobs,) = [plan.knobs for plan in WORKLOAD.candidates() if plan.tiling == BEST]
    faulty = shifted.plan(knobs)

    def plan(request, platform, knobs):
        sound = WORKLOAD.kernel.plan(request, platform, knobs)
        return faulty if sound.tiling == BEST else sound

    truth = times({faulty.tiling: 5.0, SECOND: 7.0})
    device, stored = make_device(truth), {}
    result = sweep(device, truth, stored, roomy._replace(kernel=replace(roomy.kernel, plan=plan)))
    assert winner(result) == SECOND
    assert status_of(faulty.tiling, stored) == ["rejected"]
    assert (faulty.tiling in device.timed) == reaches_device


def test_a_default_that_crashes_once_is_tried_again():
    device = quiet(lambda tiling: Failure("crashed", "boom") if len(device.timed) == 1 else TRUTH(tiling))
    stored = {}
    assert winner(sweep(device, TRUTH, stored)) == BEST
    assert status_of(DEFAULT, stored) == ["crashed", "ok"]


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("good_timings", [0, 3])
def test_a_sweep_whose_default_fails_finds_one_that_works(repeated, good_timings):
    def truth(tiling):
        fails = tiling == DEFAULT and device.timed.count(DEFAULT) > good_timings
        return Failure("wrong", "byte 7 differs", repeated) if fails else TRUTH(tiling)

    device, stored, bars = quiet(truth), {}, []
    result = sweep(device, TRUTH, stored, bars=bars)
    assert (winner(result), result.default_us, result.best_us) == (BEST, None, pytest.approx(5))
    assert [(bar.digest, bar.reason) for bar in bars] == [(DEFAULT.digest(), "byte 7 differs")] * repeated
    assert Evidence([result], bars).choose(ODD, Preference()).source == "measured"

    again = sweep(mended := quiet(), TRUTH, stored, incumbent=result, bars=bars)
    assert winner(again) == BEST
    assert (DEFAULT in mended.timed) == (again.default_us is not None) == (not repeated)


def test_a_sweep_in_which_nothing_works_ends_with_the_cause():
    with pytest.raises(Refused, match=r"default tiling cannot be timed \(wrong\): byte 7.* 4 other tilings"):
        sweep(quiet(lambda tiling: Failure("wrong", "byte 7 differs", True)), TRUTH, budget=Budget(trials=5))


def test_a_barred_tiling_is_not_launched_again_until_its_bar_is_lifted():
    stored, bars = {}, []
    sweep(quiet(times({BEST: Failure("crashed", "boom", True), SECOND: 7.0})), TRUTH, stored, bars=bars)
    assert winner(sweep(device := quiet(driver_version="new"), TRUTH, bars=bars)) == SECOND
    assert BEST not in device.timed
    lifted = [bar.model_copy(update={"lifted_at": bar.barred_at}) for bar in bars]
    assert winner(sweep(quiet(), TRUTH, stored, bars=lifted)) == BEST


@pytest.mark.parametrize("first_device", [quiet, Estimator])
@pytest.mark.parametrize(("now_us", "expected"), [(5.0, BEST), (10.5, DEFAULT)])
def test_a_sweep_with_no_time_still_compares_the_winner_of_another_set_up(first_device, now_us, expected):
    first = sweep(first_device(TRUTH), TRUTH)
    device = quiet(times({BEST: now_us}), driver_version="new")
    second = sweep(device, TRUTH, incumbent=first, budget=Budget(trials=1, seconds=0))
    assert len(device.timed) == 8
    choice = choose(WORKLOAD, Preference(), [second, first])
    assert (choice.plan.tiling, choice.source) == (expected, "measured")


def test_a_winner_that_had_no_fair_chance_keeps_its_place():
    first = sweep(quiet(), TRUTH)
    hurried = sweep(quiet(driver_version="new"), TRUTH, budget=Budget(seconds=0))
    unconfirmed = {}
    with pytest.raises(Cancelled):
        sweep(device := quiet(), TRUTH, unconfirmed, cancelled=lambda: len(device.timed) == 2)
    assert status_of(BEST, unconfirmed) == ["ok"]
    resumed = sweep(quiet(), TRUTH, unconfirmed, budget=Budget(seconds=0))
    unlucky = sweep(quiet(times({BEST: Failure("crashed", "once")})), TRUTH, incumbent=first)
    for second in (hurried, resumed, unlucky):
        assert winner(second) == DEFAULT
        assert choose(WORKLOAD, Preference(), [second, first]).plan.tiling == BEST


@pytest.mark.parametrize(
    ("estimate", "what_if", "wins"), [(8.0, 9.9, True), (8.1, 8.1, False), (5.0, 10.0, False)]
)
def test_an_estimate_needs_a_fifth_and_a_gain_in_every_what_if(estimate, what_if, wins):
    device = Estimator(times({BEST: estimate}), times({BEST: what_if}))
    assert winner(sweep(device, device.truth)) == (BEST if wins else DEFAULT)
    assert len(device.timed) == len(set(device.timed))


@pytest.mark.parametrize("make_device", [quiet, Estimator])
def test_one_sweep_serves_odd_offsets_too(make_device):
    truth = times(dict.fromkeys(WIDENED, 3.0) | {BEST: 7.0})
    result = sweep(make_device(truth), truth)
    assert winner(result) in WIDENED
    assert choose(ODD, Preference(), [result]).best_us == pytest.approx(7)


@pytest.mark.parametrize("make_device", [quiet, Estimator])
def test_a_tie_goes_to_the_candidate_that_serves_every_offset(make_device):
    truth = times({WIDENED[0]: 4.99, BEST: 5.0})
    assert winner(sweep(make_device(truth), truth)) == BEST


@pytest.mark.parametrize("budget", [1, 2, 5])
def test_the_trial_budget_holds_across_sweeps(budget):
    stored = {}
    for _ in range(2):
        assert sweep(quiet(), TRUTH, stored, budget=Budget(trials=budget)).trials == len(stored) == budget
    assert sweep(quiet(), TRUTH, stored, budget=Budget(trials=budget + 2)).trials == budget + 2


@pytest.mark.parametrize(("seconds", "expected"), [(1, DEFAULT), (4, DEFAULT), (12, BEST), (30, BEST)])
def test_the_time_budget_includes_the_finalists(monkeypatch, seconds, expected):
    device = quiet()
    for module in (study, trials):
        monkeypatch.setattr(module, "monotonic", lambda: len(device.timed))  # a second for each timing
    assert winner(sweep(device, TRUTH, budget=Budget(seconds=seconds))) == expected
    assert len(device.timed) <= seconds


@pytest.mark.parametrize("timings", [0, 1, 4, 20])
def test_a_cancelled_sweep_resumes_with_no_trial_lost_or_doubled(timings):
    whole, stored, device = {}, {}, quiet()
    sweep(quiet(), TRUTH, whole)
    with pytest.raises(Cancelled):
        sweep(device, TRUTH, stored, cancelled=lambda: len(device.timed) == timings)
    assert len(device.timed) == timings
    stored = {number: Trial.model_validate_json(trial.model_dump_json()) for number, trial in stored.items()}
    assert winner(sweep(quiet(), TRUTH, stored)) == BEST
    assert [trial.digest for trial in stored.values()] == [trial.digest for trial in whole.values()]


def test_trials_are_reused_at_another_offset():
    stored = {}
    first = sweep(Estimator(TRUTH), TRUTH, stored)
    moved = parse_workload(FIELDS | {"src": {"offset": 64}}, soc=SOC)
    truth = {there.tiling: TRUTH(here) for there, here in zip(moved.candidates(), TILINGS, strict=True)}.get
    device = Estimator(truth)
    second = sweep(device, truth, stored, moved, incumbent=first)
    assert (second.trials, second.finalists[0].knobs) == (first.trials, first.finalists[0].knobs)
    assert len(device.timed) == 2


def test_a_winner_that_is_illegal_at_the_new_offset_is_not_lost():
    truth = times({WIDENED[0]: 3.0})
    first = sweep(quiet(truth), truth)
    assert winner(sweep(quiet(truth), truth, workload=ODD, incumbent=first)) == WIDENED[0]


@pytest.mark.parametrize("make_device", [quiet, Estimator])
def test_a_revoked_winner_stays_out(make_device):
    stored = {}
    sweep(make_device(TRUTH), TRUTH, stored)
    for number, trial in stored.items():
        if trial.digest == BEST.digest():
            stored[number] = trial.model_copy(update={"status": "rejected"})
    assert winner(sweep(make_device(TRUTH), TRUTH, stored)) == SECOND


@pytest.mark.parametrize(
    ("now", "expected"),
    [({BEST: 5.0, SECOND: 4.98}, BEST), ({BEST: 5.0, SECOND: 4.0}, SECOND), ({BEST: 10.5}, DEFAULT)],
)
def test_only_a_real_gain_unseats_the_winner(now, expected):
    stored = {}
    first = sweep(quiet(), TRUTH, stored)
    assert winner(sweep(quiet(times(now)), TRUTH, stored, incumbent=first)) == expected


def test_a_second_sweep_with_no_time_keeps_the_winner():
    stored = {}
    first = sweep(quiet(), TRUTH, stored)
    assert winner(sweep(quiet(), TRUTH, stored, incumbent=first, budget=Budget(seconds=0))) == BEST


def test_the_simulator_finds_what_pricing_every_candidate_would():
    device, gains = SimDevice(embedded_model()), 0
    for line in (ROOT / "examples" / "model_workloads.jsonl").read_text().splitlines():
        workload, reported = parse_workload(json.loads(line), soc=SOC), []
        result = tune(workload, device, prior_of(device.model), on_trial=reported.append)
        default, *others = (device.measure(workload, plan.tiling, "warm") for plan in workload.candidates())
        best = min(
            (timing for timing in others if estimate_wins(timing, default)), key=time_us, default=default
        )
        assert result.best_us == pytest.approx(time_us(best), rel=0.02), workload.name
        assert not any(emulate(workload, workload.plan(each.knobs).tiling) for each in result.finalists)
        again = tune(workload, device, prior_of(device.model), earlier=reported, evidence=Evidence([result]))
        assert again == result
        gains += bool(result.finalists)
    assert gains

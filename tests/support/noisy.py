"""A device whose true times are known, and sweeps on it that put the rule for winners to the test."""

import random

from tilewright.kernels.device import Failure, Timing
from tilewright.tiling.results import Setup
from tilewright.tiling.winners import Evidence
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.study import tune

SOC = "Ascend950PR_9599"
# Small, so that the emulator is quick, yet with a few dozen candidates, some of them widened.
FIELDS = {"op": "view_copy", "dtype": "float16", "dst": {"size": [48, 16], "stride": [40, 1]}}
WORKLOAD = parse_workload(FIELDS, soc=SOC)
DEFAULT, *OTHERS = TILINGS = [plan.tiling for plan in WORKLOAD.candidates()]
DEFAULT_US = 10.0
NOISE = DRIFT = 0.05
_SWEEP_TIMINGS = 40


class NoisyDevice:
    """`truth` gives each tiling's time or `Failure`. Each timing is one sample."""

    def __init__(self, truth, seed=0, noise=NOISE, drift=DRIFT, **setup):
        self.truth, self.noise, self.timed = truth, noise, []
        self._setup = {"device": "npu", **setup}
        self._random = random.Random(seed)
        self._drift = drift * self._random.choice((-1, 1)) / _SWEEP_TIMINGS

    def setup(self, workload, cache):
        return Setup(cache=cache, kernel_version=workload.kernel.entry.version, **self._setup)

    def expect(self, workload, tilings):
        pass

    def measure(self, workload, tiling, cache, give_up_us=None):
        self.timed.append(tiling)
        if isinstance(time := self.truth(tiling), Failure):
            return time
        time *= self._random.lognormvariate(0, self.noise) * (1 + self._drift * len(self.timed))
        return Timing((time,), gave_up=give_up_us is not None and time > give_up_us)


def sweep(device, prior, stored=None, workload=WORKLOAD, incumbent=None, bars=None, **options):
    """`stored` holds trials by number, and `bars` grows, as the database does."""
    stored = {} if stored is None else stored
    bars = [] if bars is None else bars
    return tune(
        workload,
        device,
        lambda workload, tiling, cache: prior(tiling),
        earlier=list(stored.values()),
        evidence=Evidence([incumbent] if incumbent else [], list(bars)),
        on_bar=bars.append,
        on_trial=lambda trial: stored.update({trial.number: trial}),
        **options,
    )


def winner(result):
    return WORKLOAD.plan(result.finalists[0].knobs if result.finalists else None).tiling


def scene(seed, gainers, gain=0.15):
    """True times and a prior that is 5% off. The rest are barely slower than the default: the worst case."""
    draw = random.Random(f"scene {seed}")
    truth = {DEFAULT: DEFAULT_US} | dict.fromkeys(OTHERS, DEFAULT_US * 1.001)
    truth |= dict.fromkeys(draw.sample(OTHERS, gainers), DEFAULT_US * (1 - gain))
    prior = {tiling: time * draw.lognormvariate(0, 0.05) for tiling, time in truth.items()}
    return truth.get, prior.get


def serves_a_slower_one(seed):
    truth, prior = scene(seed, gainers=0)
    return winner(sweep(NoisyDevice(truth, seed), prior)) != DEFAULT


def keeps_a_true_gain(seed):
    truth, prior = scene(seed, gainers=1)
    return truth(winner(sweep(NoisyDevice(truth, seed), prior))) < DEFAULT_US


def changes_without_a_gain(seed):
    truth, prior = scene(seed, gainers=5)
    stored = {}
    first = sweep(NoisyDevice(truth, seed), prior, stored)
    second = sweep(NoisyDevice(truth, f"second {seed}"), prior, stored, incumbent=first)
    return winner(second) != winner(first) and truth(winner(second)) >= truth(winner(first))

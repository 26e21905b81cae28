import gzip
import itertools
import json
import subprocess
import sys
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.vectors import ROOT
from tilewright.tuning.sampler import Search

GRID = np.array(list(itertools.product([1, 2, 4, 8, 16, 32], range(1, 9), range(1, 9), [0, 1])))
COLUMNS = [tuple(column) for column in GRID.T.tolist()]
KNOBS = [dict(zip(("cores", "tile", "depth", "padded"), row, strict=True)) for row in GRID.tolist()]


def bowl(cores, tile, depth):
    return 1 + (np.log2(GRID[:, 0] / cores) ** 2 + (GRID[:, 1] - tile) ** 2 + (GRID[:, 2] - depth) ** 2) / 10


TIMES = bowl(8, 6, 3) * (1 + GRID[:, 3] / 4)


def trials_to_best(prior, seed=0):
    search, trials = Search(KNOBS, COLUMNS, prior.tolist(), seed), 1
    while (index := search.ask()) != TIMES.argmin():
        search.tell(TIMES[index])
        trials += 1
    return trials


def test_an_exact_prior_wins_at_once_and_the_search_soon_stops():
    search, tried = Search(KNOBS, COLUMNS, (TIMES * 1000).tolist()), []
    while not search.sampler.settled:
        tried.append(search.ask())
        search.tell(TIMES[tried[-1]])
    assert tried[0] == TIMES.argmin()
    assert len(tried) < 30


def test_optunas_trials_carry_the_knobs():
    knobs = [{"baseM": 16, "share": 0.5, "path": "rows"}, {"baseM": 64, "share": 2, "order": [1, 0]}]
    search = Search(knobs, [(16, 64)], [2.0, 1.0])
    for time in (5.0, 7.0):
        search.ask()
        search.tell(time)
    assert [(trial.params, trial.value) for trial in search.study.trials] == [
        ({"baseM": 64, "share": 2, "path": None, "order": "[1, 0]"}, 5),
        ({"baseM": 16, "share": 0.5, "path": "rows", "order": None}, 7),
    ]


def test_it_learns_the_error_of_the_prior():
    prior = bowl(2, 4, 4) * (1.25 - GRID[:, 3] / 4)
    in_prior_order = int((prior < prior[TIMES.argmin()]).sum())
    assert trials_to_best(prior) < in_prior_order / 5


@pytest.mark.parametrize("kind", ["none", "shuffled", "inverted"])
def test_a_useless_prior_still_beats_chance_tenfold(kind):
    def prior(seed):
        shuffled = np.random.default_rng(seed).permutation(TIMES)
        return {"none": TIMES * np.nan, "shuffled": shuffled, "inverted": 1 / TIMES}[kind]

    assert median(trials_to_best(prior(seed), seed) for seed in range(5)) < len(TIMES) / 2 / 10


def test_the_unit_of_the_prior_does_not_matter():
    prior = bowl(2, 4, 4)
    assert trials_to_best(prior) == trials_to_best(prior * 1024)


times = st.floats(1e-3, 1e9)
features = st.tuples(st.integers(0, 1 << 48), st.sampled_from([None, "rows", (0, 1), 4]), st.booleans())


@given(st.lists(st.tuples(features, times | st.just(np.inf), times | st.none()), min_size=1, max_size=20))
def test_no_candidate_is_repeated_whatever_fails(candidates):
    rows, prior, outcomes = zip(*candidates, strict=True)
    search, tried = Search([{}] * len(rows), list(zip(*rows, strict=True)), prior), []
    with np.errstate(divide="raise", invalid="raise"):
        for _ in candidates:
            tried.append(search.ask())
            search.tell(outcomes[tried[-1]])
    assert sorted(tried) == list(range(len(candidates)))
    assert search.sampler.settled


def test_the_benchmark_counts_trials_on_a_recorded_space(tmp_path):
    # The prior is right but for its first pick, which fails.
    lines = ["size,invalid,mean_ms,std_ms,prior_ms", "1,compile,,,1", "2,,1.04,0,2", "4,,1,0,3", "8,,9,0,"]
    space = tmp_path / "toy.csv.gz"
    space.write_bytes(gzip.compress("\n".join(lines).encode()))
    command = [sys.executable, ROOT / "benchmarks" / "search.py", "--json", "--seeds", "2", space]
    row = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (row["space"], row["trials_to_5pct"], row["trials_to_2pct"]) == ("toy", 2, 3)

"""Replay recorded search spaces through the sampler that every sweep uses.

A space is a gzipped CSV file with one row for each legal candidate: its integer parameters, then `invalid`
(empty if it runs), `mean_ms` and `prior_ms`. The figures, `trials_to_5pct` and `trials_to_2pct`, are medians
over the seeds, with the stopping rule off. The manual's are over 11 seeds for our sampler and 3 for the
peers. Given a prior, the seed only breaks our sampler's ties, so one space is in effect one run, which a
small change can move severalfold. The geometric mean is steadier.

Each peer runs with no prior, and with the prior's ten best candidates. Optuna's samplers try those first,
and Kernel Tuner's simulated annealing starts from the fastest of them. Repeated and illegal proposals are
free for the peers, up to 900 proposals for TPE and 300 for GP.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from time import process_time

import numpy as np
from numpy.typing import NDArray
from recorded import CAP, Finished, Replay, Space, read_space

from tilewright.tuning.sampler import Search

Strategy = Callable[[Replay, int], None]  # given a seed, it searches until the replay is finished
Figures = dict[str, float]
_PRIOR_PICKS = 10  # that a seeded peer tries first


def ours(prior: Callable[[Space, int], NDArray[np.float64]], replay: Replay, seed: int) -> None:
    search = Search(replay.space.knobs, replay.space.columns, prior(replay.space, seed).tolist(), seed)
    while True:
        search.tell(replay.time(search.ask()))


def in_prior_order(replay: Replay, seed: int) -> None:
    for index in np.argsort(replay.space.prior, kind="stable").tolist():
        replay.time(index)


def figures(strategy: Strategy, space: Space, seeds: int) -> Figures:
    """Medians over the seeds. The time is all of the process's CPU time, with the set-up and Optuna's own."""
    replays, start = [Replay(space) for _ in range(seeds)], process_time()
    for seed, replay in enumerate(replays):
        with suppress(Finished):
            strategy(replay, seed)
    return {
        "trials_to_5pct": median(replay.trials_to(0.05) for replay in replays),
        "trials_to_2pct": median(replay.trials_to(0.02) for replay in replays),
        "ms_per_trial": 1000 * (process_time() - start) / sum(len(replay.tried) for replay in replays),
    }


def own_stop(space: Space, seeds: int) -> Figures:
    """Where the sampler stops by itself, and what a trial costs over such a whole search."""
    trials, losses, start = [], [], process_time()
    for seed in range(seeds):
        search, times = Search(space.knobs, space.columns, space.prior.tolist(), seed), []
        while len(times) < CAP and not search.sampler.settled:
            times.append(float(space.times[search.ask()]))
            search.tell(None if np.isnan(times[-1]) else times[-1])
        trials.append(len(times))
        losses.append(float(np.nanmin(times) / np.nanmin(space.times) - 1))
    return {
        "trials_to_stop": median(trials),
        "loss_at_stop": median(losses),
        "ms_per_trial": 1000 * (process_time() - start) / sum(trials),
    }


def rivals(with_peers: bool) -> Iterator[tuple[str, Strategy]]:
    yield "no prior", partial(ours, lambda space, seed: np.full_like(space.prior, np.nan))
    yield (
        "shuffled prior",
        partial(ours, lambda space, seed: np.random.default_rng(seed).permutation(space.prior)),
    )
    yield "the prior's order", in_prior_order
    if with_peers:
        from peers import PEERS

        for name, peer in PEERS.items():
            for label, picks in ((name, 0), (f"{name} + prior's top ten", _PRIOR_PICKS)):
                yield label, partial(_seeded, peer, picks)


def _seeded(peer: Callable[[Replay, list[int], int], None], picks: int, replay: Replay, seed: int) -> None:
    peer(replay, np.argsort(replay.space.prior)[:picks].tolist(), seed)


def print_row(label: str, rows: list[Figures]) -> None:
    means = {name: geometric_mean(row[name] for row in rows) for name in rows[0] if name != "loss_at_stop"}
    cells = [f"{row['trials_to_5pct']:.3g} / {row['trials_to_2pct']:.3g}" for row in (*rows, means)]
    print(f"{label:32}", *[f"{cell:>14}" for cell in cells], f"{means['ms_per_trial']:11.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", nargs="+", type=Path, metavar="SPACE.csv.gz")
    parser.add_argument("--json", action="store_true", help="print one line a space")
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--peers", action="store_true", help="also run Optuna's samplers and Kernel Tuner")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    spaces, seeds = [read_space(path) for path in arguments.spaces], arguments.seeds
    with_prior = partial(ours, lambda space, seed: space.prior)
    rows = [figures(with_prior, space, seeds) | own_stop(space, seeds) for space in spaces]
    if arguments.json:
        for space, row in zip(spaces, rows, strict=True):
            others = rivals(True) if arguments.peers else ()
            peers = {label: figures(strategy, space, seeds) for label, strategy in others}
            print(json.dumps({"space": space.name, **row, **({"peers": peers} if peers else {})}), flush=True)
        return
    print(f"Median trials to within 5% / 2% of the optimum, over {seeds} seeds. {CAP} is the cap.")
    print(
        " " * 32,
        *[f"{name:>14}" for name in (*[space.name for space in spaces], "geometric mean")],
        " ms a trial",
    )
    print_row("tilewright", rows)
    for label, strategy in rivals(arguments.peers):
        print_row(label, [figures(strategy, space, seeds) for space in spaces])
    stops = [f"{row['trials_to_stop']:.0f} / {row['loss_at_stop']:.1%}" for row in rows]
    print(f"{'own stop: trials / loss':32}", *[f"{cell:>14}" for cell in stops])


if __name__ == "__main__":
    main()

"""The order in which a pool's candidates are tried."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf, isfinite
from statistics import median

from tilewright.tiling.launches import Tiling
from tilewright.tuning.candidates import Pool, feature_columns
from tilewright.tuning.sampler import Search

_AHEAD = 2  # candidates that are compiled while another is tried


def walk(
    pool: Pool,
    outcomes: Callable[[], Mapping[int, float | None]],
    expect: Callable[[Iterable[Tiling]], None],
    first: Sequence[int] = (),
    exhaustive: bool = False,
) -> Iterator[int]:
    """Yields each candidate to try, until more are unlikely to pay, or until none is left if `exhaustive`.

    `outcomes` gives the time of each that was tried, or None for a failure.
    """
    if exhaustive:
        expect(candidate.plan.tiling for candidate in pool)
    search, leader = None, None
    while True:
        tried = outcomes()
        best = min(tried, key=lambda index: tried[index] or inf, default=None)
        has_grown = best is not None and best != leader and pool.grow_around(leader := best)
        if search is None or has_grown:
            search = _resumed(pool, tried)
        if len(tried) == len(pool) or (search.sampler.settled and not exhaustive):
            return
        index = search.ask(next((index for index in first if index not in tried), None))
        expect(pool[likely].plan.tiling for likely in (index, *search.sampler.runners_up(_AHEAD)))
        yield index
        search.tell(outcomes()[index])


def _resumed(pool: Pool, tried: Mapping[int, float | None]) -> Search:
    priors = [candidate.prior_us for candidate in pool]
    if 0 < len(priced := list(filter(isfinite, priors))) < len(priors) / 2:
        # Most were never priced, which says nothing against them.
        typical = median(priced)
        priors = [prior if isfinite(prior) else typical for prior in priors]
    search = Search([candidate.knobs for candidate in pool], feature_columns(pool), priors)
    for index, time in tried.items():
        search.ask(index)
        search.tell(time)
    return search

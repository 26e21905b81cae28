"""Which of a key's results counts."""

import re
from collections.abc import Sequence
from itertools import takewhile

from tilewright.tiling.bars import Bar, unbarred
from tilewright.tiling.results import Result, knobs_mark


def prevailing(results: Sequence[Result], bars: Sequence[Bar] = ()) -> Result:
    """`results` come last stored first. One unseats a winner only if it ranks higher, and the two met."""
    holder = results[-1]
    for result in reversed(results[:-1]):
        if rank(result) >= rank(holder) and has_met(result, holder, bars):
            holder = result
    return holder


def rank(result: Result) -> tuple[bool, tuple[list[int], bool, list[str]], float]:
    """A measurement is above an estimate; then comes the higher CANN version, and then the newer."""
    finished_at = result.origin.finished_at.timestamp() if result.origin else 0
    return result.source == "measured", _version_order(result.setup.cann_version), finished_at


def has_met(result: Result, holder: Result, bars: Sequence[Bar] = ()) -> bool:
    """Whether it was compared with the holder's winner, if that has one."""
    if not (winners := unbarred(holder, bars)):
        return True
    if result.setup == holder.setup and result.best_us <= winners[0].time_us:  # so their times compare
        return True
    if result.compared is None:  # all that format 1 tells is whether it timed more than the default
        return result.trials > 1
    return knobs_mark(winners[0].knobs) in result.compared


def _version_order(version: str | None) -> tuple[list[int], bool, list[str]]:
    """9.10.0 is above 9.9.0, and a release is above its own alphas and betas."""
    parts = re.findall(r"[0-9]{1,9}|[a-z]+", (version or "").lower())
    release = [int(part) for part in takewhile(str.isdigit, parts)]
    suffix = [part.zfill(9) if part.isdigit() else part for part in parts[len(release) :]]
    return release, not suffix, suffix

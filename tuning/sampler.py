"""The one Optuna sampler, and the in-memory study that asks it for candidates."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from math import inf
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from tilewright.tuning.significance import TIE
from tilewright.tuning.surrogate import Surrogate

_WORTH_A_TRIAL = 0.002  # of expected gain: five such trials buy the least gain that counts
_PATIENCE = 2  # trials without a gain, for each doubling of the candidates

optuna.logging.set_verbosity(optuna.logging.WARNING)


class PriorSampler(optuna.samplers.BaseSampler):
    """Samples the one parameter `candidate`: the untried index with the highest expected gain."""

    def __init__(self, columns: Sequence[Sequence[Hashable]], prior: Sequence[float], seed: int) -> None:
        self._surrogate = Surrogate(columns, prior, seed)
        self._untried = len(prior)
        self._doublings = len(prior).bit_length()
        self._time_to_beat, self._fruitless = inf, 0

    @property
    def settled(self) -> bool:
        """Whether more trials are unlikely to pay: the last few did not, and none is expected to."""
        return not self._untried or not self._next[1]

    @cached_property
    def _next(self) -> tuple[int, bool]:
        """A candidate, and whether it is worth a trial."""
        index, gain = self._surrogate.favourite()
        if self._fruitless < _PATIENCE * self._doublings or gain >= _WORTH_A_TRIAL:
            return index, True
        # The surrogate expects smooth errors, so it can miss a lone peak that the prior has seen.
        overlooked = self._surrogate.overlooked(self._doublings)
        return (overlooked[0], True) if overlooked else (index, False)

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> int:
        return self._next[0]

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._surrogate.observe(trial.params["candidate"], values[0] if values else None)
        vars(self).pop("_next", None)
        self._untried -= 1
        self._fruitless += 1
        if values and values[0] < self._time_to_beat:
            self._time_to_beat, self._fruitless = values[0] / TIE, 0


class Search:
    """Ask and tell, by the candidate's index. The seed orders the candidates that the prior does not."""

    def __init__(self, columns: Sequence[Sequence[Hashable]], prior: Sequence[float], seed: int = 0) -> None:
        self.sampler = PriorSampler(columns, prior, seed)
        self._study = optuna.create_study(sampler=self.sampler)
        self._space: dict[str, BaseDistribution] = {"candidate": IntDistribution(0, len(prior) - 1)}

    def ask(self, index: int | None = None) -> int:
        """Open a trial of this candidate, or of the sampler's choice."""
        if index is not None:
            self._study.enqueue_trial({"candidate": index})
        self._open = self._study.ask(self._space)
        return int(self._open.params["candidate"])

    def tell(self, time: float | None) -> None:
        """Close the open trial. None means that it failed."""
        self._study.tell(self._open, time, TrialState.FAIL if time is None else TrialState.COMPLETE)

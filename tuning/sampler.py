"""The one Optuna sampler, and the in-memory study that asks it for candidates."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from tilewright.tuning.significance import TIE
from tilewright.tuning.surrogate import Surrogate

_WORTH_A_TRIAL = 0.002  # of expected gain: five such trials buy the least gain that counts
_PATIENCE = 2  # trials without a gain, for each doubling of the candidates

optuna.logging.set_verbosity(optuna.logging.WARNING)


Knobs = Mapping[str, Any]


class PriorSampler(optuna.samplers.BaseSampler):
    """Samples the knobs of the untried candidate with the highest expected gain."""

    def __init__(
        self, knobs: Sequence[Knobs], columns: Sequence[Sequence[Hashable]], prior: Sequence[float], seed: int
    ) -> None:
        self._knobs, self._surrogate = knobs, Surrogate(columns, prior, seed)
        self.demanded: int | None = None  # takes the place of its choice for the next trial
        self.chosen = 0  # for the open trial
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

    def runners_up(self, count: int) -> Iterator[int]:
        """The candidates that it is likeliest to take after the open trial."""
        yield from (index for index in self._surrogate.leaders(count + 1) if index != self.chosen)

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self.chosen = self._next[0] if self.demanded is None else self.demanded

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return as_parameter(self._knobs[self.chosen].get(param_name))

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._surrogate.observe(self.chosen, values[0] if values else None)
        vars(self).pop("_next", None)
        self._untried -= 1
        self._fruitless += 1
        if values and values[0] < self._time_to_beat:
            self._time_to_beat, self._fruitless = values[0] / TIE, 0


class Search:
    """Ask and tell, by the candidate's index. The seed orders the candidates that the prior does not."""

    def __init__(
        self,
        knobs: Sequence[Knobs],
        columns: Sequence[Sequence[Hashable]],
        prior: Sequence[float],
        seed: int = 0,
    ) -> None:
        self.sampler = PriorSampler(knobs, columns, prior, seed)
        self.study = optuna.create_study(sampler=self.sampler)
        self._space = distributions(knobs)

    def ask(self, index: int | None = None) -> int:
        """Open a trial of this candidate, or of the sampler's choice."""
        self.sampler.demanded = index
        self._open = self.study.ask(self._space)
        return self.sampler.chosen

    def tell(self, time: float | None) -> None:
        """Close the open trial. None means that it failed."""
        self.study.tell(self._open, time, TrialState.FAIL if time is None else TrialState.COMPLETE)


def distributions(knobs: Sequence[Knobs]) -> dict[str, BaseDistribution]:
    """For each knob, the range of its numbers, or else its values. None stands for one that is left out."""
    space: dict[str, BaseDistribution] = {}
    for name in dict.fromkeys(name for each in knobs for name in each):
        values = list(dict.fromkeys(as_parameter(each.get(name)) for each in knobs))
        kinds = set(map(type, values))
        if kinds <= {int, float}:
            space[name] = (IntDistribution if kinds == {int} else FloatDistribution)(min(values), max(values))
        else:
            space[name] = CategoricalDistribution(values)
    return space


def as_parameter(value: Any) -> Any:
    """Optuna takes no lists."""
    return json.dumps(value) if isinstance(value, list) else value

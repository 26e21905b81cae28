"""Which knobs matter, judged by a workload's trials."""

from collections.abc import Sequence

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from tilewright.tiling.results import Trial
from tilewright.tuning.sampler import as_parameter, distributions
from tilewright.tuning.significance import TIE

_LEAST_TRIALS = 8
# A search soon settles the knob that matters most, so its very fastest trials stand out only by the others.
_FASTEST_SHARE = 0.5


def importances(trials: Sequence[Trial]) -> dict[str, float]:
    """Each knob's share in what sets the faster trials apart. None has one if the trials cannot tell."""
    timed = [(trial.knobs, trial.time_us) for trial in trials if trial.time_us]
    times = sorted(time for _, time in timed)
    if len(times) < _LEAST_TRIALS or times[-1] <= TIE * times[int(_FASTEST_SHARE * len(times))]:
        return {}
    space = distributions([knobs for knobs, _ in timed])
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(
            params={name: as_parameter(knobs.get(name)) for name in space}, distributions=space, value=time
        )
        for knobs, time in timed
    )
    return get_param_importances(study, evaluator=PedAnovaImportanceEvaluator(target_quantile=_FASTEST_SHARE))

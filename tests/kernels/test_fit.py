"""The fit to the published timings, and its scores."""

from functools import partial

import pytest

from tilewright.kernels.model.accuracy import Accuracy, accuracy, held_out_predictions, predictions
from tilewright.kernels.model.fit import fit_device, fit_published, published
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.model.profiled import profiled
from tilewright.kernels.model.terms import GUESSED

ROWS = published()


def test_the_embedded_parameters_are_what_the_fit_gives():
    """After a change: `tilewright model fit --parameters kernels/model/data/parameters.json`."""
    parameters = fit_published(ROWS).parameters
    assert parameters == pytest.approx(embedded_model().parameters, rel=0.01)
    assert len(parameters) < 54
    assert {parameters[name] for name in GUESSED} == {1}


def test_five_fold_accuracy():
    score = accuracy(ROWS, held_out_predictions(fit_published, ROWS))
    assert score.median_error < 0.06
    assert score.p90_error < 0.25
    assert score.pairs_right > 0.95
    assert score.pick_loss < 0.015


def test_five_fold_accuracy_on_profiled_calls():
    calls = profiled()
    assert len(calls) == 62
    assert accuracy(calls, held_out_predictions(partial(fit_published, ROWS), calls)).median_error < 0.15


def test_no_row_is_predicted_by_a_fit_that_saw_its_group():
    class Witness:
        def __init__(self, seen):
            self.groups = {row.group for row in seen}

        def price_work(self, work, soc):
            return self.groups

    for row, groups in zip(ROWS, held_out_predictions(Witness, ROWS), strict=True):
        assert groups and row.group not in groups


def test_scores_of_a_worked_example():
    times = [("a", 10), ("a", 10.5), ("a", 20), ("b", 4), ("b", 5), ("alone", 1)]
    rows = [ROWS[0]._replace(group=group, measured_us=time) for group, time in times]
    # The errors are 10, 0, 0, 25, 0 and 100%. The tie in `b` is a wrong pair and a wrong pick.
    assert accuracy(rows, [11, 10.5, 20, 5, 5, 2]) == pytest.approx(Accuracy(0.05, 0.625, 2 / 3, 0.15))
    assert accuracy(rows[-1:], [1]) == Accuracy(0, 0, None, None)


def test_a_device_fit_moves_only_what_its_timings_speak_of():
    embedded = embedded_model().parameters
    truth = Model(embedded | {"block_us/2201": 4 * embedded["block_us/2201"]})
    rows = [
        row._replace(work=row.work._replace(launch="direct")) for row in ROWS if row.soc.name == "Ascend910B4"
    ]
    timed = [row._replace(measured_us=time) for row, time in zip(rows, predictions(truth, rows), strict=True)]
    assert fit_device(timed).parameters == pytest.approx(truth.parameters, rel=0.02)


@pytest.mark.parametrize("time_us", [1e-3, 1e7])
def test_absurd_timings_still_give_a_model_that_prices(time_us):
    rows = [row._replace(measured_us=time_us) for row in ROWS if row.work.launch == "direct"][:20]
    assert all(0 < time < 1e12 for time in predictions(fit_device(rows), ROWS))

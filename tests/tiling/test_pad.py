"""The request of pad: PyTorch's meaning, what it refuses, and what its results are shared by."""

import itertools

import numpy as np
import pytest

from support.boxes import SOCS, ours
from support.cann import run_on_random_data
from support.double import assert_source_is_right
from tilewright.kernels.emulator import emulate
from tilewright.tiling.errors import Refused


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate"])
def test_every_pad_and_crop_of_a_short_axis_is_pytorchs(mode):
    torch = pytest.importorskip("torch")
    served = 0
    for size, before, after in itertools.product((1, 2, 4), range(-5, 7), range(-5, 7)):
        x = torch.arange(2 * size, dtype=torch.float32).reshape(2, size)
        value = {"value": 9} if mode == "constant" else {}
        try:
            places = torch.nn.functional.pad(x, (before, after), mode, **value).long().numpy().ravel()
        except RuntimeError:
            places = ()
        fields = {"dtype": "uint8", "shape": [2, size], "pad": [before, after], "mode": mode, **value}
        if not len(places):
            with pytest.raises(Refused):
                ours("pad", **fields)
            continue
        workload = ours("pad", **fields)
        tiling = workload.plan().tiling
        tensors, result = run_on_random_data(workload, tiling)
        assert result.tolist() == np.array([*tensors["x"], *[9] * 9])[places].tolist(), fields
        assert emulate(workload, tiling) == []
        served += 1
    assert served > 50


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    "fields",
    [
        {"dtype": "int64", "shape": [2, 0, 3], "pad": [0, 1, 2, 1], "value": -100},
        {"dtype": "bool", "shape": [3, 4], "pad": [-4, 2], "value": 1},
        {"dtype": "complex64", "shape": [3, 40], "pad": [1, 2], "value": 1.5},
        {"dtype": "float64", "shape": [], "pad": []},
        {"dtype": "bfloat16", "shape": [2] * 9, "pad": [1, 0] * 8, "value": "-inf"},
        {"dtype": "float16", "shape": [2, 40_000], "pad": [200, 200], "mode": "reflect"},
        {"dtype": "int8", "shape": [2, 1], "pad": [20_000, 3], "mode": "replicate"},
    ],
)
def test_odd_requests_run_right_under_every_candidate(fields, soc):
    workload = ours("pad", soc, **fields)
    plans = workload.candidates()
    assert not any(emulate(workload, plan.tiling) for plan in plans)
    assert_source_is_right(workload, plans[0].tiling)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pad": [1]}, "two values for each padded axis"),
        ({"pad": [1] * 6}, "allow 2"),
        ({"shape": [2] * 4, "pad": [1] * 8, "mode": "reflect"}, "allow 3"),
        ({"shape": [3, -1]}, "negative size"),
        ({"pad": [-2, -2]}, "empty output"),
        ({"pad": [-5, 3]}, "crop exceeds the size"),
        ({"pad": [4, 0], "mode": "reflect"}, "must be shorter than its axis"),
        ({"shape": [3, 0], "mode": "replicate"}, "empty input"),
        ({"mode": "reflect", "value": 1}, "takes none"),
        ({"mode": "circular"}, "mode is 'circular'"),
        ({"value": 1e6}, "overflows float16"),
        ({"dtype": "float8_e4m3fn", "value": 1}, "pad as uint8"),
        ({"pad": [1 << 40, 0]}, "the limit is"),
    ],
)
def test_a_refusal_names_its_cause(fields, message):
    with pytest.raises(Refused, match=message):
        ours("pad", **{"dtype": "float16", "shape": [3, 4], "pad": [1, 1], **fields})


def test_results_are_shared_by_values_and_batches_but_not_by_modes():
    def key(**fields):
        return ours("pad", **{"dtype": "float16", "shape": [6, 9], "pad": [1, 2], **fields}).key

    assert key() == key(dtype="int16", value=5) == key(shape=[2, 3, 9], pad=[1, 2, 0, 0], mode="Constant")
    assert len({key(), key(mode="reflect"), key(mode="replicate"), key(pad=[2, 1]), key(dtype="int8")}) == 5

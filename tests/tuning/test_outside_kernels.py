"""Kernels that we did not write, unmodified, against references that we did."""

import shutil

import pytest

from support.vectors import ROOT
from support.wheels import VLLM_KERNELS
from tilewright.kernels.inspection import inspecting
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.sim import SimDevice
from tilewright.ops import load
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.study import tune

pytestmark = [
    pytest.mark.skipif(not shutil.which("g++"), reason="needs g++"),
    pytest.mark.skipif(not VLLM_KERNELS.exists(), reason="needs `python tests/support/wheels.py`"),
]

REQUESTS = {
    "store_kv_block": {"blocks": 50},
    "reshape_and_cache": {"tokens": 300},
    "inverse_rms": {"rows": 50},
    "add_rms_norm": {"rows": 100},
    "gdn_gating": {"rows": 4000},
}


@pytest.mark.parametrize("op", REQUESTS)
def test_every_candidate_is_right_and_the_sweep_finds_the_fastest(op):
    load(ROOT / "tests" / "data" / "vllm_ascend" / "ops.py", include=[VLLM_KERNELS])
    workload, model = parse_workload({"op": op, "soc": "Ascend910B2", **REQUESTS[op]}), embedded_model()
    plans = workload.candidates()
    with inspecting(workload) as inspector:
        assert [problem for plan in plans for problem in inspector.verify(workload, plan.tiling)] == []
        prior = prior_of(model, inspector)
        result = tune(workload, SimDevice(model, inspector), prior, inspector=inspector)
        default_us, *others = (prior(workload, plan.tiling, "warm") for plan in plans)
    assert (result.trials, result.default_us, result.default_verified) == (len(plans), default_us, "cpu")
    assert result.best_us == (min(others) if min(others) < 0.8 * default_us else default_us)
    assert max(others) > 1.5 * result.best_us

from dataclasses import replace

import pytest

from support.noisy import SOC
from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.sim import SimDevice
from tilewright.tiling.results import Finalist, Result, Setup
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.predict import predict
from tilewright.tuning.study import tune

MODEL = embedded_model()
FEW_CORES = {"cores": 7}


def transpose(tokens):
    view = {"size": [8, 128, tokens], "stride": [tokens * 128, 1, 128]}
    return parse_workload({"op": "view_copy", "dtype": "bfloat16", "src": view}, soc=SOC)


def kv_write(tokens, offset=0, soc=SOC):
    view = {"size": [8, tokens, 16], "stride": [65536, 32, 1], "offset": offset}
    return parse_workload({"op": "view_copy", "dtype": "bfloat16", "dst": view}, soc=soc)


def measured(workload, knobs=None, **setup):
    """A result in which these knobs took a third of the default's time; without any, the default won."""
    plan = workload.plan(knobs)
    finalist = Finalist(
        knobs=plan.knobs.model_dump(exclude_none=True), digest=plan.tiling.digest(), time_us=3
    )
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=Setup(
            **{"device": "npu", "cache": "warm", "kernel_version": workload.kernel.entry.version} | setup
        ),
        trials=2,
        default_us=9,
        default_digest=workload.plan().tiling.digest(),
        finalists=(finalist,) if knobs else (),
    )


def test_with_nothing_swept_it_is_the_pick_of_a_simulated_sweep():
    workload = transpose(512)
    choice, result = predict(workload, (), MODEL), tune(workload, SimDevice(MODEL), prior_of(MODEL))
    assert (choice.source, choice.times, choice.default_us) == ("simulated", "simulated", result.default_us)
    assert choice.best_us == pytest.approx(result.best_us, rel=0.01)


def test_without_a_gain_of_a_fifth_it_is_the_default():
    workload = kv_write(64)
    choice = predict(workload, (), MODEL)
    fastest_us = min(prior_of(MODEL)(workload, plan.tiling, "warm") for plan in workload.candidates())
    assert 0.8 < fastest_us / choice.default_us < 0.9
    assert (choice.plan, choice.source, choice.best_us) == (workload.plan(), "default", choice.default_us)


def test_a_winner_measured_nearby_outweighs_the_model_but_is_no_measurement():
    swept = [measured(kv_write(400), {"cores": 3}), measured(kv_write(100), FEW_CORES)]
    choice = predict(kv_write(101), swept, MODEL)
    assert (choice.plan.tiling.block_dim, choice.source, choice.times) == (7, "simulated", "simulated")


def test_a_pick_that_the_npu_disproved_nearby_is_not_made():
    assert predict(transpose(512), [measured(transpose(500))], MODEL).source == "default"
    assert predict(transpose(512), [measured(transpose(4))], MODEL).source == "simulated"


@pytest.mark.parametrize(
    "result",
    [
        measured(kv_write(100), FEW_CORES, device="sim"),
        measured(kv_write(100), FEW_CORES, cache="cold"),
        measured(kv_write(100), FEW_CORES, kernel_version="older"),
        measured(kv_write(100, soc="Ascend950PR_9589"), FEW_CORES),
        measured(kv_write(2000), FEW_CORES),
    ],
)
def test_other_set_ups_and_far_shapes_are_no_evidence(result):
    assert predict(kv_write(101), [result], MODEL) == predict(kv_write(101), (), MODEL)


def test_a_winner_that_is_illegal_here_is_adapted():
    knobs = {"merge": True, "narrow": False, "template": "row", "split_axis": 1, "ub_factor": 100, "cores": 4}
    winner = measured(kv_write(100), knobs | {"buffer_bytes": 3200})
    # Longer rows no longer fit that buffer.
    wider = parse_workload(
        kv_write(100).to_json() | {"dst": {"size": [8, 100, 18], "stride": [65536, 32, 1]}}
    )
    choice = predict(wider, [winner], MODEL)
    assert (choice.plan.knobs.ub_factor, choice.plan.knobs.cores) == (100, 4)
    assert choice.plan.knobs.buffer_bytes > 3200
    assert not emulate(wider, choice.plan.tiling)


def test_an_unsafe_tiling_is_never_the_answer():
    workload = transpose(512)
    no_room = workload._replace(kernel=replace(workload.kernel, ub_capacity=lambda platform: 32))
    assert predict(no_room, (), MODEL).source == "default"

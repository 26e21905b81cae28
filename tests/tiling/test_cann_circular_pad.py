from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.cann import circular_pads, launch_fields, numpy_circular_pad, run_on_random_data
from support.vectors import vectors, workload_of
from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of
from tilewright.tiling.builtin.circular_pad.cann_structs import KEYS
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend910B2"
VECTORS = vectors("circular_pad", "circular_pad.vendor_tests")
RIGHT = [vector for vector in VECTORS if "error" not in vector["expect"] and not vector.get("vendor_wrong")]
WRONG = [vector for vector in VECTORS if vector.get("vendor_wrong")]
SERVED_ANYWAY = ("fewer than 4 pad values", "last dimension too long for UB")


def pad(dtype, shape, amounts, **fields):
    return parse_workload(
        {"op": "circular_pad", "soc": SOC, "dtype": dtype, "shape": shape, "pad": amounts, **fields}
    )


def test_default_is_the_vendors_launch_on_every_key():
    keys = set()
    for vector in RIGHT:
        workload = workload_of(vector, "circular_pad", SOC)
        plan = workload.plan()
        assert launch_fields(plan.tiling) == {"local_memory_bytes": None, **vector["expect"]}, vector["name"]
        assert not plan.repaired
        assert workload.plan(plan.knobs).tiling == plan.tiling
        assert check(workload, plan.tiling) == [], vector["name"]
        keys.add(plan.tiling.key)
    assert keys == set(KEYS)


def test_defaults_of_every_size_pass_the_emulator():
    for vector in RIGHT[::8]:
        workload = workload_of(vector, "circular_pad", SOC)
        assert emulate(workload, workload.plan().tiling) == [], vector["name"]


def test_vendor_tests_equal_numpy():
    for vector in vectors("circular_pad.vendor_tests"):
        workload = workload_of(vector, "circular_pad", SOC)
        tensors, result = run_on_random_data(workload, workload.plan().tiling)
        assert np.array_equal(result, numpy_circular_pad(vector["request"], tensors)), vector["name"]


def test_vendor_faults_are_repaired_or_refused():
    assert len(WRONG) == 39
    for vector in WRONG:
        if "tiling_hex" not in vector["right_answer"]:
            with pytest.raises(Refused, match=r"no safe tiling|nothing to launch"):
                workload_of(vector, "circular_pad", SOC).plan()
            continue
        workload = workload_of(vector, "circular_pad", SOC)
        plan = workload.plan()
        assert plan.repaired
        assert emulate(workload, plan.tiling) == [], vector["name"]
        assert workload.plan(plan.knobs).tiling == plan.tiling


def test_check_finds_the_vendors_faults():
    for vector in WRONG:
        # An empty input is no request, and a workspace size that has wrapped is no longer too small.
        if vector["fault"] != "empty_input" and vector["expect"]["workspace_bytes"] < 1 << 63:
            launch = vector["expect"]
            data = bytes.fromhex(launch["tiling_hex"])
            tiling = Tiling(launch["tiling_key"], launch["block_dim"], data, launch["workspace_bytes"])
            assert check(workload_of(vector, "circular_pad", SOC), tiling), vector["name"]


def test_what_the_vendor_refuses_is_refused_or_served_rightly():
    for vector in VECTORS:
        error = vector["expect"].get("error")
        if error in SERVED_ANYWAY:
            with suppress(Refused):
                workload = workload_of(vector, "circular_pad", SOC)
                assert emulate(workload, workload.plan().tiling) == [], vector["name"]
        elif error:
            with pytest.raises(Refused, match=error):
                workload_of(vector, "circular_pad", SOC).plan()


@pytest.mark.parametrize("shape", [[26], [5, 26], [2, 3, 26]])
def test_one_axis_pad(shape):
    workload = pad("float16", shape, [2, 3])
    tensors, result = run_on_random_data(workload, workload.plan().tiling)
    assert np.array_equal(result, numpy_circular_pad({"shape": shape, "pad": [2, 3]}, tensors))


@pytest.mark.parametrize(
    ("dtype", "shape", "amounts", "knobs", "counts"),
    [
        ("float32", [1, 1, 3, 3], [1] * 4, {}, (241, 1, 3, 6, 2, 580, 580)),
        ("float16", [1, 1, 300, 300], [100] * 4 + [1, 1], {}, (322, 1, 22, 22, 4, 3268800, 3268800)),
        ("float16", [1, 3, 1024, 2048], [16, 16, 0, 0], {}, (222, 3, 141, 141, 9, 25952256, 8650752)),
        (
            "float16",
            [1, 3, 1024, 2048],
            [16, 16, 0, 0],
            {"view": "rows", "piece": 64},
            (222, 48, 336, 336, 144, 25952256, 540672),
        ),
        ("float32", [1, 69, 721, 1440], [2, 2, 0, 0], {}, (242, 48, 3243, 3243, 186, 581068320, 16842560)),
        (
            "float32",
            [1, 69, 721, 1440],
            [2, 2, 0, 0],
            {"view": "rows", "piece": 21},
            (242, 48, 14214, 14214, 4786, 581068320, 12264000),
        ),
        ("float16", [2, 1280, 16, 32], [1, 1, 0, 0], {}, (221, 48, 7680, 10240, 96, 14745600, 311040)),
        (
            "float16",
            [2, 1280, 16, 32],
            [1, 1, 0, 0],
            {"view": "rows", "piece": 512, "template": "big"},
            (222, 48, 400, 400, 208, 10813440, 270336),
        ),
        ("float32", [8, 64, 64, 64], [1] * 4, {}, (241, 48, 1536, 3072, 96, 37494784, 805552)),
        (
            "float32",
            [8, 64, 64, 64],
            [1] * 4,
            {"template": "big"},
            (242, 48, 3584, 3584, 1072, 22036480, 473440),
        ),
        ("float32", [1, 4, 128, 128, 128], [1] * 6, {}, (341, 4, 1544, 3080, 12, 143171840, 35792960)),
        (
            "float32",
            [1, 4, 128, 128, 128],
            [1] * 6,
            {"template": "big"},
            (342, 4, 3592, 3592, 1032, 78692608, 19673152),
        ),
        ("float32", [1, 1, 1024, 1024], [1] * 4, {}, (242, 1, 49, 49, 3, 8552480, 8552480)),
        ("float32", [64, 512, 8, 8], [1] * 4, {}, (241, 48, 98304, 196608, 96, 65536000, 1366000)),
    ],
)
def test_traffic_is_the_vendor_kernels(dtype, shape, amounts, knobs, counts):
    workload = pad(dtype, shape, amounts)
    tiling = workload.plan(knobs).tiling
    loads, stores, waits, loaded, stored = traffic(program_of(workload, tiling))
    moved = loaded + stored
    assert (
        tiling.key,
        tiling.block_dim,
        loads.sum(),
        stores.sum(),
        waits.sum(),
        moved.sum(),
        moved.max(),
    ) == counts


@settings(max_examples=120)
@given(circular_pads(), st.randoms(use_true_random=False))
def test_random_candidates_equal_numpy(fields, random):
    workload = parse_workload({"op": "circular_pad", "soc": SOC, **fields})
    try:
        candidates = workload.candidates()
    except Refused as refusal:
        assert "no safe tiling" in str(refusal)
        return
    for plan in candidates:
        assert check(workload, plan.tiling) == [], plan.knobs
    quick = [plan for plan in candidates if traffic(program_of(workload, plan.tiling)).loads.sum() < 500]
    tiling = random.choice(quick or candidates).tiling
    assert emulate(workload, tiling) == []
    if quick:
        tensors, result = run_on_random_data(workload, tiling)
        assert np.array_equal(result, numpy_circular_pad(fields, tensors))


def test_tight_workspace_is_the_least_that_works():
    workload = pad("float16", [4, 10, 40], [1, 1, 1, 1])
    tiling = workload.plan({"tight_workspace": True}).tiling
    assert tiling.workspace_bytes < workload.plan().tiling.workspace_bytes
    assert check(workload, tiling) == []
    assert check(workload, tiling._replace(workspace_bytes=tiling.workspace_bytes - 32))


@pytest.mark.parametrize(
    ("fields", "knobs", "message"),
    [
        ({"ub_bytes": 100_000}, {}, "always takes all of UB"),
        ({}, {"view": "rows", "piece": 4}, "only left and right pads"),
        ({}, {"view": "slab", "piece": 7}, "a divisor of 2"),
        ({}, {"template": "small"}, "a plane takes"),
        ({}, {"cores": 49}, "from 1 to 48"),
    ],
)
def test_illegal_choices_name_their_cause(fields, knobs, message):
    with pytest.raises(Refused, match=message):
        pad("float32", [2, 512, 512], [1, 1, 2, 2], **fields).plan(knobs)


def test_candidates_are_bounded_for_huge_primes():
    assert 1 < len(pad("int8", [1, 1_000_003, 10_007], [1, 1, 0, 0]).candidates()) < 400

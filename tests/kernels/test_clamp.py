import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.elementwise import (
    SOC_OF,
    assert_launch_is_right,
    broadcasting_to,
    draw_plan,
    numpy_type,
    patched,
    random_inputs,
    results,
    shapes,
)
from support.vectors import ROOT, vectors, workload_of
from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.tiling.builtin.clamp import DTYPES_BY_ARCH
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import parse_workload

both_architectures = pytest.mark.parametrize("soc", [SOC_OF["910B"], SOC_OF["950"]])


def clamp(soc=SOC_OF["910B"], **fields):
    return parse_workload({"op": "clamp", "soc": soc, "dtype": "float16", "shape": [300], "min": 0, **fields})


def assert_equals_numpy(workload, plan):
    assert_launch_is_right(workload, plan)
    request, inputs = workload.request, random_inputs(workload)
    dtype = numpy_type(request.dtype)
    wanted = inputs["x"].view(dtype).reshape(request.shape)
    with np.errstate(invalid="ignore"):
        for name, limit in (("min", np.maximum), ("max", np.minimum)):
            if (bound := getattr(request, name)) == "tensor":
                wanted = limit(wanted, inputs[name].view(dtype).reshape(request.bound_shapes[name]))
            elif bound is not None:
                wanted = limit(wanted, np.array(float(bound) if isinstance(bound, str) else bound, dtype))
        compared = np.float32 if "float" in request.dtype else dtype
        for y in results(workload, plan.tiling, inputs):
            np.testing.assert_array_equal(y.view(dtype).astype(compared), wanted.astype(compared).ravel())


@pytest.mark.parametrize(("family", "served"), [("910B", 37), ("910_93", 37), ("950", 49)])
def test_the_vendors_cases(family, served):
    workloads = [workload_of(case, "clamp", SOC_OF[family]) for case in vectors("clamp.vendor_tests")]
    for workload in workloads:
        if family == "950" or workload.request.dtype not in ("uint16", "uint32", "uint64"):
            assert_equals_numpy(workload, workload.plan())
            served -= 1
        else:
            with pytest.raises(
                Refused, match=r"which takes float16, float32, int16, int32, bfloat16, int8, uint8, int64$"
            ):
                workload.plan()
    assert served == 0


def test_the_recorded_call_is_served_on_950():
    lines = map(json.loads, (ROOT / "examples" / "model_workloads.jsonl").read_text().splitlines())
    [workload] = [parse_workload(line, soc=SOC_OF["950"]) for line in lines if line["op"] == "clamp"]
    assert_equals_numpy(workload, workload.plan())


@both_architectures
@settings(max_examples=150)
@given(data=st.data())
def test_random_requests_under_random_knobs(soc, data):
    dtype = data.draw(st.sampled_from(DTYPES_BY_ARCH[find_soc(soc).arch]))
    if "float" in dtype:
        scalars = st.sampled_from([-0.0, 0.1, -2.5, 1000, "inf", "-inf", "nan"])
    else:
        scalars = st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    bounds = st.none() | st.just("tensor") | scalars
    lower, upper = data.draw(st.tuples(bounds, bounds).filter(lambda pair: pair != (None, None)))
    shape = data.draw(st.lists(st.integers(1, 3000), min_size=1, max_size=1) | shapes)
    tensors = [name for name, bound in (("min", lower), ("max", upper)) if bound == "tensor"]
    sizes = {f"{name}_shape": data.draw(st.none() | broadcasting_to(shape)) for name in tensors}
    ub_bytes = data.draw(st.sampled_from([None, 4096]))
    workload = clamp(soc, dtype=dtype, shape=shape, min=lower, max=upper, ub_bytes=ub_bytes, **sizes)
    axes = workload.request.axes
    limits = {"row_axis": max(len(axes) - 2, 1), "rows": axes[-2].size, "tile": axes[-1].size}
    assert_equals_numpy(workload, draw_plan(data, workload, **limits))


@both_architectures
@pytest.mark.parametrize("dtype", ["int8", "bfloat16", "float32", "int64"])
@pytest.mark.parametrize("shape", [[600, 5], [3, 1100], [2, 70_000]])
def test_a_bound_for_each_row_and_one_for_each_column(soc, dtype, shape):
    bounds = {"min": "tensor", "min_shape": [shape[0], 1], "max": "tensor", "max_shape": shape[1:]}
    workload = clamp(soc, dtype=dtype, shape=shape, **bounds)
    assert_equals_numpy(workload, workload.plan({"cores": 1}))


@both_architectures
def test_a_large_bfloat16_activation_is_served(soc):
    workload = clamp(soc, dtype="bfloat16", shape=[4096, 2880], min=-7, max=7)
    assert emulate(workload, workload.plan().tiling) == []


@both_architectures
@pytest.mark.parametrize("name", ["min", "max"])
def test_int64_is_ordered_by_its_high_word_and_then_by_its_low_one(soc, name):
    words = np.array([0, 1, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFFFF], np.uint64)
    values = (words[:, None] << np.uint64(32) | words).ravel().view(np.int64)
    x, bound = (np.ascontiguousarray(it).ravel() for it in np.meshgrid(values, values))
    workload = clamp(soc, dtype="int64", shape=[len(x)], **{"min": None, name: "tensor"})
    inputs = {"x": x.view(np.uint8), name: bound.view(np.uint8), "y": np.zeros(x.nbytes, np.uint8)}
    for y in results(workload, workload.plan().tiling, inputs):
        np.testing.assert_array_equal(
            y.view(np.int64), (np.maximum if name == "min" else np.minimum)(x, bound)
        )


@both_architectures
def test_int64_bounds_keep_every_digit(soc):
    lower, upper = (1 << 62) + 1, (1 << 62) + 3
    workload = clamp(soc, dtype="int64", shape=[3], min=lower, max=upper)
    assert parse_workload(json.loads(json.dumps(workload.to_json()))).plan() == workload.plan()
    inputs = {"x": np.array([-1, lower + 1, upper + 1]).view(np.uint8), "y": np.zeros(24, np.uint8)}
    for y in results(workload, workload.plan().tiling, inputs):
        assert y.view(np.int64).tolist() == [lower, lower + 1, upper]


@both_architectures
@pytest.mark.parametrize("elements", [100_003, (1 << 37) - 25])
def test_candidates_are_few_and_safe_at_any_size(soc, elements):
    workload = clamp(soc, shape=[elements], min="tensor", max="tensor")
    candidates = workload.candidates()
    assert 10 < len(candidates) < 100
    assert emulate(workload, candidates[0].tiling) == []
    for plan in candidates:
        assert check(workload, plan.tiling) == []
        assert sum(plan.ub.values()) <= (253952 if "950" in soc else 188416)


def test_a_tiling_for_another_request_is_rejected():
    workload = clamp(min=1)
    assert "which this request does not have" in emulate(workload, clamp(min="tensor").plan().tiling)[0]
    assert "differs from NumPy" in emulate(workload, clamp(min=2).plan().tiling)[0]


def test_one_result_serves_every_scalar_and_shape():
    timed, other = clamp(min=0, max=6), clamp(shape=[3, 100], min="-inf", max=0.5)
    assert timed.key == other.key
    assert len({timed.key, clamp(max="tensor").key, clamp().key, clamp(dtype="int16", max=6).key}) == 4
    assert patched(timed, timed.plan(), other.request.free_values()) == other.plan().tiling.data


def test_only_a_bound_that_broadcasts_changes_the_key():
    def geometry(**fields):
        return clamp(shape=[4, 1, 5, 6], min="tensor", **fields).request.geometry()

    assert geometry() == geometry(min_shape=[1, 4, 1, 5, 6]) == (9, 120, 2, 0)
    assert geometry(min_shape=[5, 1]) == (9, 120, 2, 0, 4, 0, 30, 5, 1, 6, 6, 0, 1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"min": None}, "min or max is required"),
        ({"dtype": "bool"}, "unsupported dtype 'bool' for clamp"),
        ({"shape": [0]}, "nothing to launch"),
        ({"max": "vector"}, "max is 'vector': it must be a number"),
        ({"dtype": "int16", "max": 32768}, "max is 32768: int16 holds"),
        ({"min_shape": [1]}, 'min_shape is given, so min must be "tensor"'),
        ({"min": "tensor", "min_shape": [2, 300]}, "min_shape does not broadcast to shape"),
        ({"min": "tensor", "min_shape": [0]}, "min_shape does not broadcast to shape"),
        ({"ub_bytes": 63}, "bytes of UB"),
    ],
)
def test_refusals_name_the_cause(fields, message):
    with pytest.raises(Refused, match=message):
        clamp(**fields).plan()


@pytest.mark.parametrize(("ub_bytes", "buffers"), [(128, 1), (256, 2), (384, 3)])
def test_the_default_takes_fewer_buffers_where_ub_is_short(ub_bytes, buffers):
    workload = clamp(
        "Ascend910B2", dtype="float16", shape=[4000], min="tensor", max="tensor", ub_bytes=ub_bytes
    )
    assert workload.plan().knobs.buffers == buffers
    assert emulate(workload, workload.plan().tiling) == []

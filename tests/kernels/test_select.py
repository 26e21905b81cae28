import json
from math import prod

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
from tilewright.tiling.builtin.select_with_bytes_mask.plan import UbTile
from tilewright.tiling.builtin.select_with_bytes_mask.request import DTYPES, MASK_DTYPES
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

OP = "select_with_bytes_mask"
both_architectures = pytest.mark.parametrize("soc", [SOC_OF["910B"], SOC_OF["950"]])


def select(soc=SOC_OF["910B"], **fields):
    return parse_workload({"op": OP, "soc": soc, "dtype": "float16", "shape": [8, 48], "scalar": 3, **fields})


def assert_equals_numpy(workload, plan):
    assert_launch_is_right(workload, plan)
    request, inputs = workload.request, random_inputs(workload)
    bits = f"u{WIDTH[request.dtype]}"
    x = inputs["x"].view(bits).reshape(request.shape)
    mask = inputs["mask"].view(f"u{WIDTH[request.mask_dtype]}").reshape(request.mask_shape or request.shape)
    number = float(request.scalar) if isinstance(request.scalar, str) else request.scalar
    scalar, mask = np.array(number, numpy_type(request.dtype)).view(bits), mask[..., : request.shape[-1]]
    wanted = (
        np.where(mask, scalar, x) if request.scalar_where == "mask_nonzero" else np.where(mask, x, scalar)
    )
    for y in results(workload, plan.tiling, inputs):
        assert y.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("family", SOC_OF)
def test_the_vendors_cases(family):
    cases = vectors(f"{OP}.vendor_tests")
    assert len(cases) == 22
    for case in cases:
        workload = workload_of(case, OP, SOC_OF[family])
        assert_equals_numpy(workload, workload.plan())


@both_architectures
def test_every_recorded_call_is_served(soc):
    lines = map(json.loads, (ROOT / "examples" / "model_workloads.jsonl").read_text().splitlines())
    workloads = [parse_workload(line, soc=soc) for line in lines if line["op"] == OP]
    assert len(workloads) == 8
    for workload in workloads:
        assert_equals_numpy(workload, workload.plan())


@both_architectures
@settings(max_examples=150)
@given(data=st.data())
def test_random_requests_under_random_knobs(soc, data):
    *leading, columns = data.draw(shapes)
    mask_columns = data.draw(st.sampled_from([columns, columns + 1, columns + 16, 1]))
    dtype = data.draw(st.sampled_from(DTYPES))
    integers = [0, 1] if dtype == "bool" else [0, 127 << 8 * WIDTH[dtype] - 8 | 5]
    workload = select(
        soc,
        dtype=dtype,
        shape=[*leading, columns],
        mask_dtype=data.draw(st.sampled_from(MASK_DTYPES)),
        mask_shape=[*data.draw(broadcasting_to(leading)), mask_columns],
        scalar=data.draw(st.sampled_from([-0.0, "nan", "-inf", 1.5] if "float" in dtype else integers)),
        scalar_where=data.draw(st.sampled_from(["mask_nonzero", "mask_zero"])),
        reuse_mask=data.draw(st.booleans()),
        ub_bytes=data.draw(st.sampled_from([None, 4096, 20000])),
    )
    axes = workload.request.axes
    limits = {"row_axis": max(len(axes) - 2, 1), "rows": axes[-2].size, "columns": axes[-1].size}
    assert_equals_numpy(workload, draw_plan(data, workload, **limits))


@both_architectures
@pytest.mark.parametrize("mask_dtype", ["int32", "uint32"])
def test_a_4_byte_mask_is_no_float_and_nans_keep_their_payload(soc, mask_dtype):
    workload = select(soc, dtype="float32", shape=[6], mask_dtype=mask_dtype, scalar=-0.0)
    x = np.array([1, 2, 3, 4, 0x7F800001, 0xFFC12345], np.uint32)
    mask = np.array([0x80000000, 0xFFFFFFFF, 1, 0x7FC00000, 0, 0], np.uint32)
    inputs = {"x": x.view(np.uint8), "mask": mask.view(np.uint8), "y": np.zeros(24, np.uint8)}
    for y in results(workload, workload.plan().tiling, inputs):
        assert y.view(np.uint32).tolist() == [*[0x80000000] * 4, 0x7F800001, 0xFFC12345]


@both_architectures
@pytest.mark.parametrize(
    "fields",
    [
        {"dtype": "int64", "shape": [8, 512], "scalar": -100},
        {"dtype": "bfloat16", "shape": [4, 64, 768], "mask_shape": [4, 64, 1], "scalar": 0},
        {"dtype": "int8", "shape": [2, 90_000], "mask_shape": [2, 1], "scalar": -128},
        {"dtype": "bool", "shape": [700, 3], "mask_shape": [700, 1], "mask_dtype": "int16", "scalar": 1},
        {"dtype": "int8", "shape": [300_000], "cores": 1},
    ],
)
def test_ordinary_calls_of_every_width(soc, fields):
    workload = select(soc, **fields)
    assert_equals_numpy(workload, workload.plan())


@pytest.mark.parametrize("scalar_where", ["mask_nonzero", "mask_zero"])
@pytest.mark.parametrize(
    ("dtype", "columns", "shared"), [("int8", 256, 1), ("float16", 333, 8), ("int32", 64, 4)]
)
def test_a_shared_mask_row_is_turned_into_bits_once(scalar_where, dtype, columns, shared):
    workload = select(dtype=dtype, shape=[43, columns], mask_shape=[columns], scalar_where=scalar_where)
    plan = workload.plan({"rows": 20})
    assert plan.struct.unpack(plan.tiling.data)["shared_rows"] == shared
    assert_equals_numpy(workload, plan)


def test_temp_limits_are_the_vendors():
    cases = [case for case in vectors("tmp_sizes") if case["op"] == OP]
    assert len(cases) == 105
    for case in cases:
        request = case["request"]
        *leading, columns = request["shape"]
        widths = WIDTH[request["dtype"]], WIDTH[request["mask_dtype"]]
        tile = UbTile(prod(leading), columns, request["mask_shape"][-1], *widths, request["reuse_mask"])
        assert tile.temp_limits == (case["expect"]["min_bytes"], case["expect"]["max_bytes"])


@pytest.mark.parametrize(("reuse_mask", "least", "most"), [(True, 8704, 19712), (False, 18304, 29312)])
def test_the_temp_buffer_is_a_knob_within_its_limits(reuse_mask, least, most):
    workload = select(shape=[200, 48], mask_shape=[200, 64], reuse_mask=reuse_mask)
    for temp_bytes in (least, most):
        plan = workload.plan({"rows": 200, "temp_bytes": temp_bytes})
        assert plan.ub["temp"] == temp_bytes
        assert_equals_numpy(workload, plan)
    for temp_bytes in (least - 32, least + 1, most + 32):
        with pytest.raises(Refused, match=f"from {least} to {most}"):
            workload.plan({"rows": 200, "temp_bytes": temp_bytes})


@both_architectures
@pytest.mark.parametrize(
    ("shape", "mask_shape"),
    [
        ([(1 << 31) - 1, 3], [(1 << 31) - 1, 5]),
        ([4, 32, 2048, 2048], [4, 1, 1, 2048]),
        ([3, (1 << 32) + 15], [(1 << 32) + 15]),  # rows further apart than a gap on 2201 can say
        ([50000, 2, 8], [50000, 1, 8]),
        ([3, 2] * 4 + [5], [3, 1] * 4 + [5]),
    ],
)
def test_candidates_are_few_and_safe_at_any_size(soc, shape, mask_shape):
    workload = select(soc, shape=shape, mask_shape=mask_shape)
    candidates = workload.candidates()
    assert 1 < len(candidates) < 200
    assert emulate(workload, candidates[0].tiling) == []
    for plan in candidates[::7]:
        assert check(workload, plan.tiling) == []


def test_one_result_serves_every_scalar_and_every_type_of_a_width():
    timed, other = (
        select(scalar=1),
        select(dtype="bfloat16", shape=[1, 8, 48], mask_dtype="int8", scalar="-inf"),
    )
    assert timed.key == other.key != select(scalar_where="mask_zero").key
    assert patched(timed, timed.plan(), other.request.free_values()) == other.plan().tiling.data


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dtype": "hifloat8"}, "unsupported dtype 'hifloat8'"),
        ({"dtype": "bool"}, "scalar is 3: bool holds the integers from 0 to 1"),
        ({"mask_dtype": "float32"}, "for mask_dtype, which takes bool"),
        ({"mask_shape": [8, 47]}, "last axis must be at least 48"),
        ({"mask_shape": [4, 48]}, "the same or 1"),
        ({"mask_shape": [2, 8, 48]}, "the same or 1"),
        ({"shape": [8, 0]}, "nothing to launch"),
        ({"shape": [-8, -48]}, "negative size"),
        ({"shape": [1 << 40]}, "the limit is"),
        ({"shape": [2] * 11, "mask_shape": [1, 2] * 5 + [2]}, "the limit is 8"),
        ({"scalar": 1e9}, "overflows float16"),
        ({"scalar": True}, "scalar is True"),
        ({"reuse_mask": 1}, "reuse_mask is 1"),
        ({"ub_bytes": 1000}, "bytes of UB"),
    ],
)
def test_refusals_name_the_cause(fields, message):
    with pytest.raises(Refused, match=message):
        select(**fields).plan()


@pytest.mark.parametrize(
    "knobs", [{"cores": 49}, {"buffers": 5}, {"rows": 2}, {"columns": 385}, {"row_axis": 1}]
)
def test_illegal_knobs_are_named(knobs):
    with pytest.raises(Refused, match=f"knobs.{next(iter(knobs))} is"):
        select().plan(knobs)


@pytest.mark.parametrize(("ub_bytes", "buffers"), [(1500, 1), (1700, 2), (2000, 3)])
def test_the_default_takes_fewer_buffers_where_ub_is_short(ub_bytes, buffers):
    workload = select("Ascend910B2", dtype="float16", shape=[30, 333], ub_bytes=ub_bytes)
    assert workload.plan().knobs.buffers == buffers
    assert emulate(workload, workload.plan().tiling) == []

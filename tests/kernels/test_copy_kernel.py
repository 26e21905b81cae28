"""Our copy kernel's core program against NumPy, and its source against both."""

import random
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.boxes import REQUESTS, SOCS, assert_equals_numpy, draw_plan, ours
from support.double import Fault, assert_source_is_right
from support.vectors import vectors
from tilewright.kernels.emulator import emulate
from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.builtin.boxes.struct import MAX_GATHER_UNITS, STRUCT

TRANSPOSED = {"src": {"size": [3, 70, 100], "stride": [7000, 1, 70]}}
PADDED = {"shape": [2, 3, 9, 21], "pad": [1, 2, 2, 1, 1, 0]}


def assert_right(workload, tiling, fields):
    assert emulate(workload, tiling) == []
    assert_equals_numpy(workload, tiling, fields)
    # The double follows every byte's order of access, which is slow.
    if sum(tensor.nbytes for tensor in tensors_of(workload).values()) < 400_000:
        assert_source_is_right(workload, tiling)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(("op", "count"), [("view_copy", 16), ("circular_pad", 20), ("textract", 45)])
def test_the_vendors_test_shapes_equal_numpy(op, count, soc):
    requests = [vector["request"] for vector in vectors(f"{op}.vendor_tests")]
    assert len(requests) == count
    for fields in requests:
        workload = ours(op, soc, **fields)
        assert_right(workload, workload.plan().tiling, fields)


@pytest.mark.parametrize(
    ("kind", "examples"),
    [("views", 150), ("transposes", 100), ("small pads", 100), ("pads", 15), ("windows", 100)],
)
def test_random_requests_under_random_knobs_equal_numpy(kind, examples):
    op, requests = REQUESTS[kind]
    paths = Counter()

    @settings(max_examples=examples)
    @given(requests, st.sampled_from(SOCS), st.sampled_from([None, None, 20_000, 4096]), st.data())
    def copies_correctly(fields, soc, ub_bytes, data):
        workload = ours(op, soc, ub_bytes=ub_bytes, **fields)
        plan = draw_plan(data.draw, workload)
        assert workload.plan(plan.knobs) == plan
        assert_right(workload, plan.tiling, fields)
        paths[plan.knobs.path] += 1

    copies_correctly()
    assert {"rows", "gather", *["transpose"] * (kind == "transposes")} <= set(paths)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("width", [3, 127, 8191])
def test_the_largest_gather_tables_are_exact(width, dtype, soc):
    fields = {"dtype": dtype, "shape": [24_000 // width + 1, width], "pad": [width // 3, 1]}
    workload = ours("circular_pad", soc, **fields)
    plan = workload.plan({"path": "gather", "cores": 1, "buffers": 1, "tile_bytes": 150_000})
    assert MAX_GATHER_UNITS // 3 < plan.ub["table"] // 4 <= MAX_GATHER_UNITS
    assert_right(workload, plan.tiling, fields)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize("size", [[16, 4000], [4000, 16], [352, 352]])
def test_the_largest_transposes_are_right(size, dtype):
    workload = ours("view_copy", SOCS[1], dtype=dtype, src={"size": size, "stride": [1, size[0]]})
    plan = workload.plan({"path": "transpose", "cores": 1, "buffers": 1, "tile_bytes": 250_000})
    assert emulate(workload, plan.tiling) == []
    assert_source_is_right(workload, plan.tiling)


@pytest.mark.parametrize(
    ("path", "wait", "call"),
    [
        ("rows", "rowsFree_.Wait(set_);", "tile_.Move<SIDE_IN>(src, in);"),
        ("gather", "inFree_.Wait(set_);", "tile_.Move<SIDE_IN>(src, in);"),
        ("transpose", "outFree_.Wait(set_);", "Arrange(out, in);"),
    ],
)
def test_a_wait_that_comes_after_its_call_fails(path, wait, call):
    def edit(text):
        edited, count = re.subn(rf"{re.escape(wait)}\s*{re.escape(call)}", call + wait, text)
        assert count == 1
        return edited

    workload = ours("view_copy", dtype="float16", **TRANSPOSED)
    tiling = workload.plan({"path": path, "cores": 1, "tile_bytes": 4096}).tiling
    with pytest.raises(Fault, match="missing wait"):
        assert_source_is_right(workload, tiling, edit=edit)


@pytest.mark.parametrize(
    ("op", "fields", "path"),
    [
        ("view_copy", {"dtype": "int8", **TRANSPOSED}, "transpose"),
        ("view_copy", {"dtype": "float32", "src": {"size": [2, 9, 20], "stride": [180, 1, 9]}}, "transpose"),
        ("circular_pad", {"dtype": "int8", **PADDED}, "gather"),
        ("circular_pad", {"dtype": "float32", **PADDED}, "rows"),
        (
            "textract",
            {"dtype": "half", "layout": "NZ", "src_shape": [32, 64], "offset": [1, 5], "size": [9, 46]},
            "rows",
        ),
    ],
)
def test_a_corrupted_tiling_passes_the_emulator_only_if_the_source_runs_it_right(op, fields, path):
    workload = ours(op, **fields)
    tiling = workload.plan({"path": path, "cores": 2}).tiling
    draw, verdicts = random.Random(0), Counter()
    for _ in range(200):
        values = STRUCT.unpack(tiling.data)
        for member in draw.sample(STRUCT.members, draw.choice([1, 1, 2])):
            holder, key = (values[member.name], draw.randrange(4)) if member.length else (values, member.name)
            old, limit = holder[key], 1 << 8 * STRUCT.locate(member.name)[1]
            holder[key] = draw.choice([0, 1, 2, old + 1, old - 1, old + 32, old * 2, old // 2, -1]) % limit
        corrupted = tiling._replace(data=STRUCT.pack(values), block_dim=draw.randint(1, 3))
        accepted = not emulate(workload, corrupted)
        verdicts[accepted] += 1
        if accepted:
            assert_source_is_right(workload, corrupted)
    assert verdicts[False] > 80
    assert verdicts[True] > 5

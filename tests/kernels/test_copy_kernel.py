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
from tilewright.tiling.errors import Refused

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
    ("kind", "examples", "other_paths"),
    [
        ("views", 150, "gather"),
        ("transposes", 100, "gather transpose"),
        ("flips", 150, "gather transpose"),
        ("small pads", 100, "gather"),
        ("wrapped rows", 100, "gather ends"),
        ("large pads", 15, "gather"),
        ("pads", 400, "gather ends"),
        ("concats", 60, ""),
        ("narrow concats", 80, "join"),
        ("windows", 100, "gather"),
    ],
)
def test_random_requests_under_random_knobs_equal_numpy(kind, examples, other_paths):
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
    assert {"rows", *other_paths.split()} <= set(paths)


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
        ("rows", "if (isReused) free_.Wait(set);", "calls.load.Run(tile_.src, in);"),
        ("gather", "if (isReused) inFree_.Wait(set);", "Load<path>(calls, in, box, inputs);"),
        ("transpose", "if (isReused) outFree_.Wait(set);", "Arrange<path>(calls, out, in, unit);"),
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
        ("pad", {"dtype": "int64", **PADDED, "value": -100}, "gather"),
        ("pad", {"dtype": "int8", "shape": [2, 5, 100], "pad": [3, 2, 2, 0], "value": 9}, "ends"),
        ("pad", {"dtype": "float32", **PADDED, "mode": "reflect"}, "ends"),
        (
            "view_copy",
            {"dtype": "half", "src": {"size": [9, 70], "stride": [-75, -1], "offset": 700}},
            "gather",
        ),
        ("concat", {"dtype": "half", "shapes": [[30, 200], [30, 0], [30, 77]], "axis": 1}, "rows"),
        ("concat", {"dtype": "half", "shapes": [[150, 3], [150, 0], [150, 4]], "axis": 1}, "join"),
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
        for name in draw.sample(sorted(values), draw.choice([1, 1, 2])):
            is_list = isinstance(values[name], list)
            holder, key = (values[name], draw.randrange(len(values[name]))) if is_list else (values, name)
            old = holder[key]
            holder[key] = draw.choice([0, 1, 2, old + 1, old - 1, old + 32, old * 2, old // 2, -old, 255])
        try:
            corrupted = tiling._replace(data=STRUCT.pack(values), block_dim=draw.randint(1, 3))
        except Refused:
            continue
        accepted = not emulate(workload, corrupted)
        verdicts[accepted] += 1
        if accepted:
            assert_source_is_right(workload, corrupted)
    assert verdicts[False] > 80
    assert verdicts[True] > 5

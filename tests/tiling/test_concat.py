"""The request of concat, and its kernel's three entries."""

import pytest

from support.boxes import SOCS, assert_equals_numpy, ours
from support.double import assert_source_is_right
from tilewright.kernels.emulator import emulate
from tilewright.tiling.errors import Refused


@pytest.mark.parametrize(("count", "slots"), [(8, 8), (9, 32), (32, 32), (33, 256), (256, 256)])
def test_each_input_reaches_its_own_parameter(count, slots):
    fields = {"dtype": "int16", "shapes": [[5, 1 + n % 3 + n // 200] for n in range(count)], "axis": 1}
    workload = ours("concat", **fields)
    tiling = workload.plan().tiling
    assert (tiling.entry, len(tiling.arguments)) == (f"tilewright_concat_{slots}", slots + 2)
    assert_equals_numpy(workload, tiling, fields)
    assert_source_is_right(workload, tiling)


def test_an_empty_input_has_no_argument():
    workload = ours("concat", dtype="bool", shapes=[[0], [2, 3], [2, 0], [2, 1]], axis=-1)
    tiling = workload.plan().tiling
    assert tiling.arguments == (None, "x1", None, "x3", *[None] * 4, "y", "tiling")
    assert workload.request.output_shape == (2, 4)
    assert_source_is_right(workload, tiling)


def test_equal_inputs_share_their_axes():
    plan = ours("concat", dtype="float16", shapes=[[64, 700]] * 256, axis=1).plan()
    fields = plan.struct.unpack(plan.tiling.data)
    assert (fields["boxes"], fields["axes"], len(plan.tiling.data)) == (256, 2, 32 + 256 * 40 + 2 * 48)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    ("dtype", "runs", "path"),
    [
        ("float32", [3, 1], "join"),
        ("int8", [1, 1, 1], "join"),
        ("int64", [1] * 8, "join"),
        ("bfloat16", [7, 0, 30], "join"),
        ("bfloat16", [64, 64], "rows"),
    ],
)
def test_narrow_inputs_are_joined_before_they_are_stored(dtype, runs, path, soc):
    workload = ours("concat", soc, dtype=dtype, shapes=[[1001, run] for run in runs], axis=1)
    assert workload.plan().knobs.path == path
    assert not any(emulate(workload, plan.tiling) for plan in workload.candidates()[::4])
    assert_source_is_right(workload, workload.plan({"path": "join", "cores": 2, "tile_bytes": 900}).tiling)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"shapes": []}, "at least 1 item"),
        ({"shapes": [[1]] * 257}, "at most 256 items"),
        ({"shapes": [[], []]}, "has 0 axes"),
        ({"axis": 2}, "axis is 2"),
        ({"shapes": [[2, 3], [2, 4]]}, r"shapes differ: shapes.1 is \[2, 4\]"),
        ({"shapes": [[2, 3], [2]]}, "shapes differ"),
        ({"shapes": [[2, 3], [-1, 3]]}, "negative size"),
        ({"shapes": [[0, 3], [0]]}, "empty output"),
        ({"shapes": [[1 << 39, 1]] * 2}, "the limit is"),
        ({"dtype": "float4_e2m1fn"}, "unsupported dtype"),
    ],
)
def test_a_refusal_names_its_cause(fields, message):
    with pytest.raises(Refused, match=message):
        ours("concat", **{"dtype": "float16", "shapes": [[2, 3], [4, 3]], **fields})


def test_results_are_shared_by_equal_rows_and_by_no_other_list():
    def key(shapes, axis=1):
        return ours("concat", dtype="float16", shapes=shapes, axis=axis).key

    assert key([[6, 2, 4], [6, 1, 4]]) == key([[2, 3, 8], [2, 3, 4]], -1) != key([[6, 4], [6, 8]])
    assert key([[2, 1]] * 256) != key([[2, 1]] * 255 + [[2, 2]])

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

from tilewright.client import (
    Offline,
    Refused,
    circular_pad,
    clamp,
    concat,
    masked_fill,
    pad,
    textract,
    view_copy,
)

NO_RESULTS = Offline(b"", soc="Ascend950PR_9599")


def rebuilt(storage, view):
    strides = [stride * storage.itemsize for stride in view["stride"]]
    return np.lib.stride_tricks.as_strided(storage[view["offset"] :], view["size"], strides)


@given(st.data())
def test_a_view_names_the_elements_that_numpy_reads(data):
    shape = data.draw(array_shapes(max_dims=4, max_side=5))
    storage = np.arange(np.prod(shape), dtype=np.int32)
    array = storage.reshape(shape).transpose(data.draw(st.permutations(range(len(shape)))))
    src = array[(*np.index_exp[data.draw(basic_indices(array.shape, allow_ellipsis=False))], ...)]
    dst = np.empty((2, *src.shape), np.int32)
    view = view_copy(dst, src)["src"]
    assert view["storage_shape"] == [storage.size]
    np.testing.assert_array_equal(rebuilt(storage, view), np.broadcast_to(src, dst.shape))


def test_a_window_from_as_strided_counts_from_the_real_storage():
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(100, ml_dtypes.bfloat16)[10:20], 4)
    workload = view_copy(np.empty(windows.shape, windows.dtype), windows)
    assert workload["dtype"] == "bfloat16"
    assert workload["src"] == {"storage_shape": [100], "size": [7, 4], "stride": [1, 1], "offset": 10}


def test_tensors_and_arrays_give_the_same_workloads():
    torch = pytest.importorskip("torch")

    def workloads(zeros, half, boolean):
        x, cache = zeros((2, 4, 8), dtype=half), zeros((2, 16, 8), dtype=half)
        return [
            view_copy(cache[:, 5:9], x),
            circular_pad(x, (1, 2, 0, 1)),
            masked_fill(x, zeros((4, 8), dtype=boolean), -np.inf),
            clamp(x, np.float32(0.5), zeros((2, 4, 8), dtype=half)),
            textract(x, cache, (3, 0)),
            masked_fill(x, zeros((4, 1), dtype=boolean), 0),
            clamp(x, max=zeros((8,), dtype=half)),
            concat([x, cache], 1),
            pad(x, (1, 2), value=-0.0),
            pad(x, (1, 2), "reflect"),
            pad(x, (1, 2, 0, 1), "circular"),
        ]

    expected = workloads(np.zeros, np.float16, np.bool_)
    assert workloads(torch.zeros, torch.half, torch.bool) == expected
    assert expected[0]["dst"] == {
        "storage_shape": [256],
        "size": [2, 4, 8],
        "stride": [128, 8, 1],
        "offset": 40,
    }
    assert (expected[2]["mask_shape"], expected[2]["scalar"]) == ([1, 4, 8], "-inf")
    assert (expected[3]["min"], expected[3]["max"], expected[4]["size"]) == (0.5, "tensor", [4, 8])
    assert (expected[5]["mask_shape"], expected[6]["max_shape"]) == ([1, 4, 1], [1, 1, 8])
    assert (expected[7]["shapes"], expected[7]["axis"]) == ([[2, 4, 8], [2, 16, 8]], 1)
    assert (repr(expected[8]["value"]), expected[9]["mode"], expected[10]) == ("-0.0", "reflect", expected[1])
    answers = NO_RESULTS.batch(expected, kernel="tilewright")
    assert [answer["op"] for answer in answers] == [workload["op"] for workload in expected]


def test_dtypes_and_sizes_are_taken_as_people_have_them():
    torch = pytest.importorskip("torch")

    def tile(dtype, size):
        return NO_RESULTS.tile({"op": "view_copy", "dtype": dtype, "dst": {"size": size}})

    for dtype in ("fp16", "half", "DT_FLOAT16", torch.half, np.float16, np.dtype("float16")):
        for size in (torch.Size([3, 64]), np.array([3, 64]), (np.int64(3), 64)):
            assert tile(dtype, size) == tile("float16", [3, 64])


X = np.zeros((4, 6), np.float32)


def test_a_reversed_source_asks_for_our_kernel():
    assert NO_RESULTS.tile(view_copy(X, X.copy()[::-1]))["kernel"] == "tilewright"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: view_copy(X, X.astype(np.float16)), "a cast from float16 to float32"),
        (lambda: view_copy(X, X.T), r"\[6, 4\] does not broadcast to \[4, 6\]"),
        (lambda: view_copy(X[0], X), "does not broadcast"),
        (lambda: view_copy(X[::-1], X), "negative stride"),
        (lambda: view_copy(X, X.astype(">f4")), "unsupported dtype '>f4'"),
        (lambda: view_copy(X, np.zeros((4, 6), "i1,f4")["f1"]), "must be multiples of 4"),
        (lambda: view_copy(X, X.tolist()), "is needed, not list"),
        (lambda: circular_pad(X.T, (1, 1)), "takes contiguous tensors"),
        (lambda: circular_pad(X.astype(ml_dtypes.float4_e2m1fn), (1, 1)), "not packed"),
        (lambda: masked_fill(X, X[:, :2] > 0, 0), "does not broadcast"),
        (lambda: masked_fill(X, np.zeros((4, 12), bool)[:, ::2], 0), "takes contiguous tensors"),
        (lambda: clamp(X[0], X), "does not broadcast"),
        (lambda: concat([X, X.astype(np.int32)]), "a cast from int32 to float32"),
        (lambda: concat([X, X.T]), "input 1 has the strides"),
        (lambda: concat([]), "no array to join"),
        (lambda: pad(X, (1, 1), "circular", 3), "mode"),
        (lambda: {"op": "view_copy", "dst": X}, "a field holds an array"),
        (lambda: {"op": "view_copy", "dst": {1, 2}}, "a field holds a set"),
    ],
)
def test_what_a_tiling_would_get_wrong_is_refused(make, cause):
    with pytest.raises(Refused, match=cause):
        NO_RESULTS.tile(make())


def test_the_client_imports_nothing_heavy():
    program = "import sys, tilewright.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-I", "-c", program], capture_output=True, text=True, check=True)
    modules = set(loaded.stdout.split())
    assert "tilewright.client.offline" in modules
    assert not modules & {"fastapi", "optuna", "sqlalchemy", "torch", "numpy"}

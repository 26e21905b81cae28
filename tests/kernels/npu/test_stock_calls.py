"""The built-in ops' stock calls on PyTorch's CPU kernels, over requests of every form."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tilewright.kernels.cases import Case
from tilewright.kernels.npu.stock import call_into_buffers, stock_maker
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

torch = pytest.importorskip("torch")

SHAPES = st.lists(st.integers(1, 4), max_size=5)
DTYPES = st.sampled_from(["float16", "bfloat16", "float32", "int8", "int64"])


@st.composite
def copies(draw):
    size = draw(SHAPES)
    steps = st.lists(st.integers(-5, 5), min_size=len(size), max_size=len(size))
    gap, order = draw(st.integers(1, 2)), draw(st.permutations(range(len(size))))
    stride = [
        gap * int(np.prod([size[it] for it in order[: order.index(axis)]])) for axis in range(len(size))
    ]
    return {
        "op": "view_copy",
        "src": {"size": size, "stride": draw(steps), "offset": 75},
        "dst": {"stride": stride},
    }


@st.composite
def pads(draw):
    pairs = draw(st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 2)), max_size=3))
    mode = draw(st.sampled_from(["constant", "reflect", "replicate", "circular"]))
    kind = {"op": "circular_pad"} if mode == "circular" else {"op": "pad", "mode": mode}
    return kind | {"shape": draw(SHAPES), "pad": [side for pair in pairs for side in pair]}


@st.composite
def elementwise(draw):
    shape = draw(SHAPES)
    spread = [draw(st.sampled_from([1, size])) for size in [1, *shape]][
        draw(st.integers(0, len(shape) + 1)) :
    ]
    if draw(st.booleans()):
        bound = draw(st.sampled_from([None, 5, "tensor"]))
        return {"op": "clamp", "shape": shape, "min": "tensor", "min_shape": spread, "max": bound}
    longer = [*spread[:-1], 7] if draw(st.booleans()) else spread
    where = draw(st.sampled_from(["mask_zero", "mask_nonzero"]))
    fields = {"shape": shape, "mask_shape": longer, "scalar": -3, "scalar_where": where}
    return {"op": "select_with_bytes_mask", "mask_dtype": draw(st.sampled_from(["bool", "int32"])), **fields}


@pytest.mark.parametrize("requests", [copies, pads, elementwise])
@settings(max_examples=40)
@given(data=st.data(), dtype=DTYPES)
def test_a_stock_call_gives_the_references_result(requests, data, dtype):
    try:
        workload = parse_workload(data.draw(requests()), dtype=dtype, soc="Ascend910B2", kernel="tilewright")
    except Refused:
        assume(False)
    case = Case(workload)
    memory = {name: case.before(name).copy().view(np.uint8) for name in case.tensors}
    tensors = {
        name: torch.from_numpy(memory[name]).view(getattr(torch, it.dtype)).view(it.shape)
        for name, it in case.tensors.items()
    }
    call_into_buffers(stock_maker(workload)(tensors))
    assert [case.difference(name, memory[name]) for name in case.outputs] == [None]

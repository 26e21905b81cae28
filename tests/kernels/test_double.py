"""The test double catches what it claims to: each mutation of a right source fails."""

import re

import pytest

from support.double import Fault, assert_source_is_right
from tilewright.tiling.workloads import parse_workload

# A pattern for statements of the select kernel, what replaces them, and the complaint that must follow.
MUTATIONS = {
    "no wait for the loads": (r"loaded.Set\(set\);\s+loaded.Wait\(set\);", "", "missing wait"),
    "no wait for the vector calls": (r"computed.Set\(set\);\s+computed.Wait\(set\);", "", "missing wait"),
    "no wait for the store": (r"stored.Wait\(set\);", "", "missing wait"),
    "no barrier": (r"(Adds\(.*;)\s+Then\(\);", r"\1", "missing wait: Adds"),
    "a flag set twice": (r"stored.Set\(set\);", "stored.Set(0);", "set twice"),
    "one flag for all sets": (
        r"loaded.Set\(set\);\s+loaded.Wait\(set\);",
        "loaded.Set(0); loaded.Wait(0);",
        "set again",
    ),
    "a flag never set": (r"op.Compute\(\);", "loaded.Wait(set);", "nothing has set"),
    "a flag left set": (r"op.Store\(\);", r"\g<0> if (task + 1 == end) stored.Set(set);", "left set"),
    "too much UB": (r"pipe.InitBuffer\(temp_.*;", "pipe.InitBuffer(temp_, 188416);", "more UB"),
    "too little UB": (r"pipe.InitBuffer\(sets_.*;", "pipe.InitBuffer(sets_, setBytes_);", "past its UB"),
    "unaligned UB": (r"ubMask_ = .*;", "ubMask_ = ubData_[dataBytes_ + 8];", "multiple of 32"),
    "past the tensor": (r"columns_ = Least.*;", r"\g<0> ++offset_[0];", "outside its tensor"),
    "too many bursts": (r"operand.dma.blockCount = rows;", "operand.dma.blockCount = 4096;", "4095 bursts"),
    "a negative gap": (
        r"operand.dma.srcStride = store.*;",
        r"\g<0> if (!store) operand.dma.srcStride = -1;",
        "outside",
    ),
    "fresh UB stored": (r"grid_.Load\(ubData_.*;", "", "that nothing wrote"),
    "a mask read as floats": (r"Cast\(As<float>.*;", "", "differs from NumPy"),
    "a transfer not listed": (
        r"op.Load\(\);",
        "op.Load(); PipeBarrier<PIPE_MTE2>(); op.Load();",
        "program lists",
    ),
}

WORKLOAD = {
    "op": "select_with_bytes_mask",
    "soc": "Ascend910B2",
    "dtype": "float16",
    "shape": [40, 49],
    "mask_dtype": "uint32",
    "mask_shape": [49],
    "scalar": 1,
}


def with_every_mutation(text):
    """A variable picks one at run time, so that one build serves all."""
    for name, (pattern, replacement, _) in MUTATIONS.items():
        chosen = f'!strcmp(getenv("MUTATION"), "{name}")'
        text, found = re.subn(pattern, rf"if ({chosen}) {{ {replacement} }} else {{ \g<0> }}", text)
        assert found == 1, f"the source has {found} places for {name}"
    return "#include <stdlib.h>\n#include <string.h>\n" + text


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_mutation_fails(mutation, monkeypatch):
    workload = parse_workload(WORKLOAD)
    tiling = workload.plan({"cores": 1, "rows": 5, "buffers": 2}).tiling
    monkeypatch.setenv("MUTATION", "none")
    assert_source_is_right(workload, tiling, edit=with_every_mutation)
    monkeypatch.setenv("MUTATION", mutation)
    with pytest.raises((Fault, AssertionError), match=MUTATIONS[mutation][2]):
        assert_source_is_right(workload, tiling, edit=with_every_mutation)


def test_a_type_that_the_architecture_lacks_is_a_fault():
    workload = parse_workload({"op": "clamp", "soc": "Ascend910B2", "dtype": "int16", "shape": [8], "min": 0})
    with pytest.raises(Fault, match="Maxs cannot take int8"):
        assert_source_is_right(
            workload,
            workload.plan().tiling,
            edit=lambda text: text.replace("ClampAs<int16_t>", "ClampAs<int8_t>"),
        )

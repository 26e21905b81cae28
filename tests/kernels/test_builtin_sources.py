import re

import pytest

from tilewright.kernels.npu.compiler import compile_commands
from tilewright.tiling.builtin.concat.plan import ENTRIES
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import find_soc

OURS = [(op, kernel) for op in all_ops() for kernel in op.kernels if kernel.name == "tilewright"]
each_kernel = pytest.mark.parametrize(("op", "kernel"), OURS, ids=[op.name for op, _ in OURS])


@each_kernel
def test_a_source_stands_alone_and_takes_only_its_pointers(op, kernel):
    assert re.findall(r"#include (\S+)", kernel.code.standalone) == ['"kernel_operator.h"']
    assert all(struct.c_declaration() in kernel.code.standalone for struct in kernel.structs)
    found = re.findall(
        r'extern "C" __global__ __vector__ void (\w+)\((.*?)\)\n', kernel.code.standalone, re.S
    )
    entries = dict(found)
    assert list(entries) == ([*ENTRIES.values()] if op.name == "concat" else [kernel.entry.name])
    parameters = re.sub(
        r"INPUTS_(\d+)\((.*?), x\), ", lambda it: f"{it[2]} x," * int(it[1]), entries[kernel.entry.name]
    )
    assert [parameter.split()[0] for parameter in parameters.split(",")] == ["GM_ADDR"] * len(
        kernel.entry.arguments
    )
    assert kernel.entry.arguments[-1] == "tiling"


@pytest.mark.parametrize(
    ("soc", "arch"), [("Ascend910B4", 2201), ("Ascend910_9391", 2201), ("Ascend950DT_9591", 3510)]
)
def test_the_commands_suit_the_soc(soc, arch):
    compiler, extractor = compile_commands("tilewright_clamp", find_soc(soc).arch)
    assert {"tilewright_clamp.asc", f"--npu-arch=dav-{arch}"} <= set(compiler)
    assert extractor[-2:] == (compiler[compiler.index("-o") + 1], "tilewright_clamp.o")

"""What the runner makes of whole source files: host code, signatures, and whose fault an error is."""

import numpy as np
import pytest

from support.cpu import built, by_value, needs_compiler, run
from tilewright.kernels.cpu.child import Child
from tilewright.kernels.cpu.findings import NotBuilt
from tilewright.kernels.cpu.launch import Launch, Parameter, parameters_of
from tilewright.tiling.launches import ByValue

pytestmark = needs_compiler
WITH_HOST_CODE = """
#include <cstdio>
#include "acl/acl.h"
#include <torch/extension.h>
#define EXTRA 100
struct Shape { uint64_t rows; uint8_t columns; };
inline int Twice(int value) { return 2 * value; }
namespace inner::most {
template <typename T, int extra>
__global__ __aicore__ void kernel(__gm__ T *y, Shape shape, half scale, uint8_t last)
{
    y[0] = Twice(shape.rows) + shape.columns * scale + last + extra;  // as if kernel<<<1>>>(y) "}"
}
void Start(aclrtStream stream, float *y);
void Start(aclrtStream stream, float *y) { kernel<float, 1><<<8, nullptr, stream>>>(y, Shape{1, 2}, 1, 1); }
at::Tensor Wrapped(const at::Tensor &y) { Start(nullptr, y.data_ptr<float>()); return y; }
}
TORCH_LIBRARY(mine, library) { library.def("wrapped", inner::most::Wrapped); }
int32_t main(int argc, char *argv[]) { aclInit(nullptr); printf("{%d", argc); inner::most::Start(0, 0); }
"""
SHAPE = np.array([(10, 3)], np.dtype("u8,u1", align=True)).tobytes()


@pytest.fixture(scope="module")
def binary():
    return built(WITH_HOST_CODE, entry="kernel<float, EXTRA>")


def launch(binary, child, *arguments):
    buffer, memory = child.share("y", 4, "out")
    return child.run(Launch(binary, 1, arguments, [buffer])), np.frombuffer(memory, np.float32)


def test_a_source_may_hold_host_code(binary):
    with Child() as child:
        scalars = map(by_value, (np.float16(0.5), np.uint8(7)))
        outcome, y = launch(binary, child, "y", ByValue(None, SHAPE, None), *scalars)
        assert not outcome.problems and y[0] == 128.5
        assert child.parameters(binary) == parameters_of(binary)
    assert parameters_of(binary) == (
        Parameter(8, 8, "pointer"),
        Parameter(16, 8, "struct"),
        Parameter(2, 2, "float"),
        Parameter(1, 1, "integer"),
    )


@pytest.mark.parametrize(
    ("at", "given", "text"),
    [
        (4, [None], "takes 4 arguments, but gets 5"),
        (0, [by_value(np.uint64(0))], "argument 1 of kernel<float, EXTRA> must be a pointer"),
        (1, [ByValue(None, SHAPE[:9], None)], "must be a 16-byte struct, but is 9 bytes"),
        (2, [by_value(np.int16(1))], "must be a 2-byte float, but is a value of the type int16"),
        (3, [by_value(np.uint32(1))], "must be a 1-byte integer"),
        (3, ["y"], "but is the address of y"),
    ],
)
def test_an_argument_that_the_entry_would_misread_is_named(binary, at, given, text):
    arguments = ["y", ByValue(None, SHAPE, None), by_value(np.float16(1)), by_value(np.uint8(1))]
    arguments[at : at + 1] = given
    with Child() as child:
        [problem] = launch(binary, child, *arguments)[0].problems
    assert problem.kind == "arguments" and text in problem.text


def kernel(statement, before=""):
    return f"{before}\n__global__ __aicore__ void kernel(GM_ADDR x) {{ LocalTensor<half> t;\n{statement}; }}"


@pytest.mark.parametrize(
    ("source", "kind", "text", "line"),
    [
        (kernel("int length = 1; lenght += 1"), "compile", "lenght", 3),
        (kernel("int length = 1 1", '#include "acl/acl.h"'), "compile", "expected", 3),
        (kernel("Mine().Run()", "struct Mine {};"), "compile", "Run", 3),
        ("__global__ void other() {}", "compile", "no __global__ function named kernel", None),
        (kernel("AscendC::Unheard(t, t, 8)"), "lacking", "lacks Unheard", 3),
        (kernel("Unheard<half>(t, t, 8)"), "lacking", "lacks Unheard", 3),
        (kernel("t.Unheard()"), "lacking", "lacks Unheard", 3),
        (kernel("Add(t, t)"), "lacking", "this form of Add", 3),
        (kernel("x += width", '#include "lib/unheard.h"'), "lacking", "the header lib/unheard.h", 3),
        (kernel("MicroAPI::RegTensor<half> lanes"), "lacking", "lacks MicroAPI", None),
        (kernel("Simt::GetThreadIdx()"), "lacking", "lacks SIMT", None),
        (
            kernel("matmul::Matmul<A, B, C> product", '#include "lib/matmul_intf.h"'),
            "refused",
            "uses Matmul",
            None,
        ),
        ("__global__ __mix__(1, 2) void kernel() {}", "refused", "cube or mixed", None),
    ],
)
def test_an_error_tells_whose_fault_it_is(source, kind, text, line):
    with pytest.raises(NotBuilt) as raised:
        built(source)
    finding = raised.value.finding
    assert (finding.kind, finding.line) == (kind, line) and text in finding.text
    assert finding.file == (line and "kernel.cpp")


def test_with_no_compiler_the_runner_is_what_lacks(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(NotBuilt, match=r"lacking: .* CXX names no-such-compiler"):
        built(kernel(""))


def test_what_the_devices_clang_accepts_compiles():
    source = """
    extern "C" __global__ inline void hypot(float *y) {
        AscendC::LocalTensor<float> t(AscendC::TPosition::VECCALC, 0, 8);
        Duplicate<float>(t, sqrt(max(9.0f, 1)), 8);
        *y = *(__ubuf__ float *)t.GetPhyAddr(7) + uint32_t(t[2].GetPhyAddr());
    }
    __global__ void kernel(float *y) { hypot(y); }"""
    y = np.zeros(1, np.float32)
    assert not run(built(source, using=False), y).problems and y[0] == 11


def test_a_launch_that_is_only_slow_is_not_taken_for_a_hang():
    binary = built("__global__ void kernel() { for (volatile int i = 0; i < 1 << 21;) i = i + 1; }")
    [problem] = run(binary, block_dim=60000, cores=48, deadline_s=0.5).problems
    assert problem.is_obstacle and "needs more than 0.5 s" in problem.text


def test_the_child_has_a_cap_on_memory_and_outlives_an_exit():
    binary = built(
        "#include <stdlib.h>\n__global__ void kernel(int32_t exits) {"
        " if (exits) exit(3); char *volatile all = new char[1 << 30]; }"
    )
    with Child(memory_bytes=200 << 20) as child:
        died, full = (
            child.run(Launch(binary, 1, [by_value(np.int32(exits))], [])).problems[0] for exits in (1, 0)
        )
    assert str(died) == "crash: the kernel's process died: exit status 3"
    assert full.is_obstacle and "more than 200 MiB" in full.text

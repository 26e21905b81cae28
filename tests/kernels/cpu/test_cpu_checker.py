"""Traces without data, and checks without a reference."""

import pytest

from support.cpu import needs_compiler, op_apart
from tilewright.kernels.cpu.checker import Checker

pytestmark = needs_compiler
SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;
enum { PLAIN, SCALES, GLOBAL_STEP, POINTER_STEP, LOCAL_STEP, FLOAT_STEERS, DOUBLES, IDLE, STOPS_SHORT };
__global__ __aicore__ void kernel(GM_ADDR x, __gm__ int32_t *steps, GM_ADDR y, uint32_t n, uint32_t way)
{
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 256);
    const LocalTensor<float> tile = buffer.Get<float>();
    GlobalTensor<float> xs, ys;
    GlobalTensor<int32_t> table;
    xs.SetGlobalBuffer((__gm__ float *)x), ys.SetGlobalBuffer((__gm__ float *)y);
    table.SetGlobalBuffer(steps);
    uint32_t step = way == GLOBAL_STEP ? table.GetValue(0) : way == POINTER_STEP ? steps[0] : 64;
    if (way == LOCAL_STEP) DataCopy(buffer.Get<int32_t>(), table, 8), step = buffer.Get<int32_t>()(0);
    const uint32_t share = AlignUp(DivCeil(n, GetBlockNum()), 64), first = GetBlockIdx() * share;
    const uint32_t end = way == IDLE ? 0 : min(first + share, n - 64 * (way == STOPS_SHORT));
    for (uint32_t at = first; at < end; at += step) {
        PipeBarrier<PIPE_ALL>();
        DataCopy(tile, xs[at], step);
        PipeBarrier<PIPE_ALL>();
        if (way == SCALES) Muls(tile, tile, tile.GetValue(0) * 0 + 1, step);
        if (way == FLOAT_STEERS && tile.GetValue(0) > 0) Muls(tile, tile, 1, step);
        if (way == DOUBLES) Muls(tile, tile, 2, step);
        PipeBarrier<PIPE_ALL>();
        DataCopy(ys[at], tile, step);
    }
}
"""
OP = """
import numpy as np
from tilewright.ops import In, Launch, Out, tunable

@tunable(source="kernel.cpp", entry="kernel")
class Mine:
    n: int = 64 * 12001
    usual: int = 0
    def tensors(self):
        return {"x": In(self.n, "float32"), "steps": In(8, "int32", data=32), "y": Out(self.n, "float32")}
    def knobs(self, soc):
        return {"cores": range(1, 49), "way": range(9)}
    def launch(self, soc, cores=48, way=None):
        way = self.usual if way is None else way
        return Launch(cores, ["x", "steps", "y", np.uint32(self.n), np.uint32(way)])
"""
PLAIN, SCALES, GLOBAL_STEP, POINTER_STEP, LOCAL_STEP, FLOAT_STEERS, DOUBLES, IDLE, STOPS_SHORT = range(9)


@pytest.fixture(scope="module")
def op_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("op")
    (folder / "kernel.cpp").write_text(SOURCE)
    (folder / "mine.py").write_text(OP)
    return folder / "mine.py"


def totals(trace):
    return (
        sum(core.blocks * row.calls * row.burst_bytes for core in trace.cores for row in core.transfers),
        sum(core.blocks * row.elements for core in trace.cores for row in core.vectors),
        sum(core.blocks * core.drains for core in trace.cores),
    )


@pytest.mark.parametrize(
    ("way", "needs_data"),
    [
        *((way, False) for way in (PLAIN, SCALES, GLOBAL_STEP, POINTER_STEP)),
        *((way, True) for way in (LOCAL_STEP, FLOAT_STEERS)),
    ],
)
def test_a_trace_moves_data_only_where_data_steers_the_kernel(op_file, way, needs_data):
    workload = op_apart(op_file)
    first, second = (workload.plan({"way": way, "cores": cores}).tiling for cores in (7, 47))
    with Checker(workload) as checker:
        checker.trace(first)
        cheap, full = checker.trace(second), checker.check(second)
    assert full.ok and cheap.computed == needs_data and totals(cheap.trace) == totals(full.trace)
    assert len(full.trace.cores) == 47 and (needs_data or len(cheap.trace.cores) < 10)
    assert totals(full.trace)[0] >= 2 * 4 * 64 * 12001 and full.trace.ub_bytes == 256


def test_a_trace_needs_no_memory_for_its_tensors(op_file):
    workload = op_apart(op_file, n=1 << 28)
    with Checker(workload, memory_bytes=200 << 20) as checker:
        assert totals(checker.trace(workload.plan().tiling).trace)[0] == 2 << 30


def test_with_no_reference_the_default_is_the_judge(op_file):
    workload = op_apart(op_file, n=4096)
    with Checker(workload) as checker:
        [wrong], [gap] = (
            checker.check(workload.plan({"way": way}).tiling).problems for way in (DOUBLES, STOPS_SHORT)
        )
    assert (wrong.kind, wrong.core) == ("wrong", 0) and "the default tiling has" in wrong.text
    assert str(gap) == "unwritten: nothing writes element 4032 of y, which has 4096"


def test_a_default_may_leave_a_part_unwritten_but_not_all(op_file):
    partly, idle = (op_apart(op_file, n=4096, usual=way) for way in (STOPS_SHORT, IDLE))
    with Checker(partly) as checker:
        verdict = checker.check(partly.plan().tiling)
        assert verdict.ok and [warning.kind for warning in verdict.warnings] == ["unwritten"]
    with Checker(idle) as checker:
        assert [problem.kind for problem in checker.check(idle.plan().tiling).problems] == ["unwritten"]
        assert "no output to compare" in checker.check(idle.plan({"cores": 2}).tiling).obstacle.text


def test_a_request_may_cap_ub(op_file):
    workload = op_apart(op_file, n=4096, ub_bytes=224)
    with Checker(workload) as checker:
        assert "end at 256, of 224" in checker.trace(workload.plan().tiling).problems[0].text

"""Prices from the CPU runner's traces: equal to those of core programs, and dearer where overlap is lost."""

from itertools import pairwise

import numpy as np
import pytest

from support.cpu import built, by_value, needs_compiler
from tilewright.kernels.cpu.checker import Checker
from tilewright.kernels.cpu.launch import Buffer, Launch, run_here
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.terms import GUESSED
from tilewright.kernels.model.timeline import MAX_DRAWN_TILES, timeline_of_trace
from tilewright.kernels.model.traced import traffic_of_trace, work_of_trace
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import parse_workload

pytestmark = needs_compiler
MODEL, SOC = embedded_model(), find_soc("Ascend910B2")
TILE = 4096
SOURCE = """
enum Habit { NONE, BARRIER, SCALAR_READ, SYNC_ALL, BYPASS, DIVIDE, SCALAR_LOOP, LONG_FIRST };

extern "C" __global__ __aicore__ void kernel(GM_ADDR x, GM_ADDR y, int tiles, int buffers, int habit)
{
    constexpr uint32_t TILE = 4096;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, buffers, TILE * sizeof(float));
    pipe.InitBuffer(out, buffers, TILE * sizeof(float));
    GlobalTensor<float> from, to;
    from.SetGlobalBuffer((__gm__ float *)x + GetBlockIdx() * tiles * TILE);
    to.SetGlobalBuffer((__gm__ float *)y + GetBlockIdx() * tiles * TILE);
    if (habit == BYPASS) from.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    if (habit == LONG_FIRST && GetBlockIdx()) tiles = 1;
    for (int i = 0; i < tiles; ++i) {
        LocalTensor<float> a = in.AllocTensor<float>();
        DataCopy(a, from[i * TILE], TILE);
        in.EnQue(a);
        a = in.DeQue<float>();
        LocalTensor<float> b = out.AllocTensor<float>();
        if (habit == DIVIDE) Div(b, a, a, TILE); else Add(b, a, a, TILE);
        if (habit == SCALAR_READ) Muls(b, b, b.GetValue(0), 8);
        for (volatile int turn = 0; habit == SCALAR_LOOP && turn < 500; turn = turn + 1) {}
        in.FreeTensor(a);
        out.EnQue(b);
        b = out.DeQue<float>();
        DataCopy(to[i * TILE], b, TILE);
        out.FreeTensor(b);
        if (habit == BARRIER) PipeBarrier<PIPE_ALL>();
        if (habit == SYNC_ALL) SyncAll();
    }
}
"""
NONE, BARRIER, SCALAR_READ, SYNC_ALL, BYPASS, DIVIDE, SCALAR_LOOP, LONG_FIRST = range(8)


@pytest.fixture(scope="module")
def trace_of():
    binary = built(SOURCE)

    def trace(habit=NONE, tiles=40, buffers=2, blocks=1):
        tensors = [
            Buffer(name, blocks * tiles * TILE * 4, role) for name, role in (("x", "in"), ("y", "out"))
        ]
        values = [by_value(np.int32(value)) for value in (tiles, buffers, habit)]
        outcome = run_here(Launch(binary, blocks, ["x", "y", *values], tensors, computes=False))
        assert not outcome.problems
        return outcome.trace

    return trace


def price(trace, struct=b"", cache="warm"):
    return MODEL.price_work(work_of_trace(trace, struct, SOC, cache), SOC)


def cycles_a_tile(trace_of, tiles=40, **options):
    longer, shorter = (price(trace_of(tiles=count, **options)) for count in (2 * tiles, tiles))
    return (longer - shorter) * SOC.clock_mhz / tiles


def stage_cycles():
    """Of one tile's load, Add and store, each with its latency."""
    terms = MODEL.parameters
    load = TILE * 4 / terms["core_read_bytes_per_cycle/2201"] + terms["read_latency_cycles"]
    store = TILE * 4 / terms["core_write_bytes_per_cycle/2201"] + terms["write_latency_cycles"]
    return load, 24 + 2 * TILE // 64, store


@pytest.mark.parametrize("tiles", [40, 400])  # the longer run's log has gaps
def test_each_way_to_lose_overlap_costs_the_stages_that_it_puts_in_a_row(trace_of, tiles):
    load, add, store = stage_cycles()
    scalar = pytest.approx(50, abs=50)  # that a stopped scalar unit cannot do ahead
    assert cycles_a_tile(trace_of, tiles) < 0.8 * store
    assert cycles_a_tile(trace_of, tiles, buffers=1) == pytest.approx(add + max(load, store), rel=0.03)
    assert cycles_a_tile(trace_of, tiles, habit=SCALAR_READ) - (load + add) == scalar
    assert cycles_a_tile(trace_of, tiles, habit=BARRIER) - (load + add + store) == scalar


def test_waiting_for_other_cores_costs_more_than_a_barrier(trace_of):
    assert price(trace_of(SYNC_ALL, blocks=4)) > 1.5 * price(trace_of(BARRIER, blocks=4))


def test_a_call_is_priced_by_its_kind(trace_of):
    dividing, adding = (cycles_a_tile(trace_of, buffers=1, habit=habit) for habit in (DIVIDE, NONE))
    assert dividing - adding == pytest.approx((4 - 2) * TILE / 64, rel=0.05)


def test_a_scalar_loop_is_priced_and_doubted_as_a_guess(trace_of):
    assert cycles_a_tile(trace_of, habit=SCALAR_LOOP) > 500 * 5
    work = work_of_trace(trace_of(SCALAR_LOOP), b"", SOC, "warm")
    at = 2 * GUESSED.index("scalar_work")
    halved, doubled = MODEL.what_if(work, SOC)[at : at + 2]
    assert 3.5 < doubled / halved < 4


def test_bypassing_l2_gains_only_where_it_makes_room_for_the_output(trace_of):
    def gain(tiles):
        return price(trace_of(tiles=tiles, blocks=48)) / price(trace_of(BYPASS, tiles=tiles, blocks=48))

    assert gain(40) < 0.7 and gain(180) > 1.2


def test_the_slowest_core_sets_the_time_and_the_struct_adds_to_it(trace_of):
    uneven = trace_of(LONG_FIRST, tiles=400, blocks=16)
    assert price(uneven) == pytest.approx(price(trace_of(tiles=400)), rel=0.03)
    assert traffic_of_trace(uneven).stored_bytes.tolist() == [400 * TILE * 4, *[TILE * 4] * 15]
    assert price(uneven, b"\1" * 640) - price(uneven) > 1


def test_a_kernel_that_does_nothing_costs_its_launch(trace_of):
    trace = trace_of(tiles=0, blocks=2)
    assert 1 < price(trace) < 1.5
    assert timeline_of_trace(trace, work_of_trace(trace, b"", SOC, "warm"), SOC, MODEL).spans == []


@pytest.mark.parametrize("habit", [NONE, SCALAR_READ, BARRIER])
def test_a_timeline_keeps_the_order_of_the_calls_and_ends_at_the_price(trace_of, habit):
    def drawn(tiles):
        trace = trace_of(habit, tiles)
        return timeline_of_trace(trace, work_of_trace(trace, b"", SOC, "warm"), SOC, MODEL)

    whole, long = drawn(40), drawn(4000)
    assert (whole.tiles, whole.drawn_tiles, long.tiles) == (40, 40, 4000)
    assert 30 < long.drawn_tiles <= MAX_DRAWN_TILES
    assert whole.spans[-1].end_us == pytest.approx(whole.estimated_us, rel=0.05)
    for first, second in pairwise(whole.spans):
        overlaps = second.start_us < first.end_us
        assert not overlaps or (first.tile < second.tile and habit != BARRIER)


OWN = [
    {"op": "clamp", "shape": [2048, 2880], "min": 0, "max": 1},
    {"op": "clamp", "dtype": "float32", "shape": [30011], "min": 0},
    {"op": "select_with_bytes_mask", "shape": [64, 197, 197], "mask_shape": [1, 197, 197], "scalar": 1},
    {"op": "select_with_bytes_mask", "dtype": "int64", "shape": [512, 640], "scalar": 1},
    {"op": "view_copy", "dst": {"size": [4096, 96], "stride": [128, 1]}},
    {"op": "view_copy", "src": {"size": [1024, 768], "stride": [1, 1024]}},
    {"op": "view_copy", "dtype": "int8", "src": {"size": [1024, 768], "stride": [1, 1024]}},
    {"op": "view_copy", "dtype": "float32", "src": {"size": [100000], "stride": [3]}},
    {"op": "circular_pad", "shape": [8, 64, 56, 56], "pad": [1, 1, 1, 1]},
]


@pytest.mark.parametrize("fields", OWN, ids=lambda fields: fields["op"])
def test_our_kernels_cost_by_their_traces_what_their_core_programs_do(fields):
    """If this fails after a change to a kernel, `benchmarks/scalar_work.py` gives its new counts."""
    workload = parse_workload(fields, soc=SOC.name, kernel="tilewright", dtype="float16")
    plans = workload.candidates()
    with Checker(workload) as checker:
        for plan in (workload.plan(), *plans[:: len(plans) // 8 + 1]):
            trace, program = checker.trace(plan.tiling).trace, program_of(workload, plan.tiling)
            assert traffic_of_trace(trace).stored_bytes.sum() == traffic(program).stored_bytes.sum()
            for cache in ("warm", "cold"):
                wanted = pytest.approx(MODEL.price(program, SOC, cache), rel=0.1)
                assert price(trace, plan.tiling.data, cache) == wanted, (cache, plan.knobs)

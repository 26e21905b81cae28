"""Transfers, and what passes between cores."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.cpu import built, needs_compiler, run

pytestmark = needs_compiler
SOURCE = """
__global__ void kernel(int16_t *x, int16_t *y, uint32_t *p)
{
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
    pipe.InitBufPool(pool, 4096);
    pool.InitBuffer(queue, 1, 4096);
    GlobalTensor<int16_t> xs, ys;
    xs.SetGlobalBuffer(x), ys.SetGlobalBuffer(y);
    const int core = GetBlockIdx();
    if (p[0] == 1) {
        if (core == 0) InitGlobalMemory(ys, 16, 5);
        SyncAll();
        p[1] == 0 ? SetAtomicAdd<int16_t>() : p[1] == 1 ? SetAtomicMax<int16_t>() : SetAtomicMin<int16_t>();
    }
    LocalTensor<int16_t> tile = queue.AllocTensor<int16_t>();
    if (p[0] == 0) {
        Duplicate(tile, -7, 2048);
        PipeBarrier<PIPE_ALL>();
        DataCopyPad(tile, xs, {p[1], 2 * p[2], 2 * p[3], p[4], 0}, {true, p[5], p[6], 99});
    } else {
        DataCopy(tile, xs[16 * core], 16);
    }
    queue.EnQue(tile);
    if (p[0] == 2) SyncAll();
    DataCopy(ys[p[0] == 2 ? 16 * (GetBlockNum() - 1 - core) : 0], queue.DeQue<int16_t>(), p[0] ? 16 : 2048);
    queue.FreeTensor(tile);
}
"""
X = np.arange(2048, dtype=np.int16) % 251


@cache
def binary():
    return built(SOURCE)


def moved(*parameters, block_dim=1):
    y = np.zeros_like(X)
    outcome = run(binary(), X, y, np.array(parameters, np.uint32), block_dim=block_dim)
    assert not outcome.problems + outcome.warnings
    return y


@given(*(st.integers(least, most) for least, most in [(0, 9), (1, 40), (0, 30), (0, 2), (0, 16), (0, 16)]))
def test_a_load_pads_each_burst_to_whole_blocks(bursts, length, gap, ub_gap, left, right):
    wanted, padded = np.full_like(X, -7), -(-(left + length + right) // 16) * 16
    for burst in range(bursts):
        row, values = wanted[burst * (padded + 16 * ub_gap) :][:padded], X[burst * (length + gap) :][:length]
        row[:] = 99 if left or right else values[0]
        row[left : left + length] = values
    assert (moved(0, bursts, length, gap, ub_gap, left, right) == wanted).all()


@pytest.mark.parametrize(("mode", "fold"), [(0, np.add), (1, np.maximum), (2, np.minimum)])
def test_atomic_stores_of_all_cores_combine(mode, fold):
    assert (moved(1, mode, block_dim=8)[:16] == fold.reduce(X[:128].reshape(8, 16), initial=5)).all()


def test_a_core_keeps_its_ub_while_it_waits():
    assert (moved(2, block_dim=40)[:640].reshape(40, 16) == X[:640].reshape(40, 16)[::-1]).all()

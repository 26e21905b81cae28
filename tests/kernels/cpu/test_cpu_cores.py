"""Flags between cores, and lists of tensors."""

from functools import cache

import numpy as np
import pytest

from support.cpu import built, needs_compiler, run

pytestmark = needs_compiler

# In each round a core passes its block on to the next core, which adds one.
SOURCE = """
void Meet(int how, GlobalTensor<int32_t> &flags, LocalTensor<int32_t> &ub)
{
    const int core = GetBlockIdx(), cores = GetBlockNum();
    if (how == 1 || (how == 3 && core)) CrossCoreSetFlag<0, PIPE_MTE3>(3);
    if (how == 1 || how == 3) CrossCoreWaitFlag(3);
    if (how == 2) IBSet(flags, ub, core, 0), IBWait(flags, ub, (core + cores - 1) % cores, 0);
    if (how == 4) CrossCoreSetFlag<2, PIPE_MTE3>(3);
}

void Relay(int32_t *memory, int32_t *zeros, int how)
{
    GlobalTensor<int32_t> all, flags;
    all.SetGlobalBuffer(memory), flags.SetGlobalBuffer(zeros);
    LocalTensor<int32_t> ub(TPosition::VECCALC, 0, 8);
    const int core = GetBlockIdx(), cores = GetBlockNum();
    for (int round = 0; round < 3; ++round) {
        DataCopy(ub, all[8 * (round * cores + (core + cores - 1) % cores)], 8);
        PipeBarrier<PIPE_ALL>();
        Adds(ub, ub, 1, 8);
        PipeBarrier<PIPE_ALL>();
        DataCopy(all[8 * ((round + 1) * cores + core)], ub, 8);
        if (!how) PipeBarrier<PIPE_ALL>();
        Meet(how, flags, ub);
    }
}

void Describe(int32_t *results, int32_t *words, int index)
{
    ListTensorDesc list(words);
    TensorDesc<int32_t> tensor;
    uint64_t shape[2];
    tensor.SetShapeAddr(shape);
    list.GetDesc(tensor, index);
    results[0] = list.GetSize(), results[1] = tensor.GetDim();
    results[2] = tensor.GetShape(0), results[3] = tensor.GetShape(1);
    results[4] = list.GetDataPtr<int32_t>(index) - results;
}

__global__ void kernel(int32_t *first, int32_t *second, int32_t how)
{
    how < 10 ? Relay(first, second, how) : Describe(first, second, how - 10);
}
"""
NO_FLAGS, HARDWARE, MEMORY, ONE_FORGETS, WITH_CUBE = map(np.int32, range(5))


@cache
def binary():
    return built(SOURCE)


def relay(how):
    memory = np.zeros((4, 5, 8), np.int32)
    memory[0] = 10 * np.arange(5)[:, None]
    return run(binary(), memory, np.zeros(40, np.int32), how, block_dim=5), memory


@pytest.mark.parametrize("how", [HARDWARE, MEMORY])
def test_flags_order_the_cores(how):
    outcome, memory = relay(how)
    assert not outcome.problems
    assert (memory[3] == np.roll(memory[0], 3, 0) + 3).all()
    assert outcome.syncs_cores == (how == HARDWARE)


@pytest.mark.parametrize(
    ("how", "kind"), [(NO_FLAGS, "race"), (ONE_FORGETS, "deadlock"), (WITH_CUBE, "refused")]
)
def test_a_wrong_use_of_flags_is_found(how, kind):
    assert {problem.kind for problem in relay(how)[0].problems} == {kind}


@pytest.mark.parametrize("first_mark", [0, 2])
def test_a_list_gives_each_tensors_shape_and_address(first_mark):
    results = np.zeros(16, np.int32)
    shapes = [2 | first_mark << 32, 3, 4, 2 | 1 << 32, 5, 6]
    words = np.array([56, *shapes, results.ctypes.data, results.ctypes.data + 36], np.uint64)
    assert not run(binary(), results, words, np.int32(11)).problems
    assert list(results[:5]) == [2, 2, 5, 6, 9]
    [problem, *_] = run(binary(), results, words, np.int32(12)).problems
    assert problem.kind == "parameter"

// y = 2x + the first x of each tile. An argument seeds one fault, and a comment names it on the line to be blamed.
#include "kernel_operator.h"
using namespace AscendC;

enum Fault {
    NONE, TOO_MUCH_UB, RESERVED_UB, PAST_BUFFER, NO_BUFFER, PAST_INPUT, ROUNDED_READ, PAST_OUTPUT, INPUT_WRITTEN,
    POINTER_PAST, UNALIGNED, TOO_MANY_BURSTS, TOO_MANY_REPEATS, WIDE_MASK, NO_SUCH_CAST, OVERLAP, NO_QUEUE,
    STORE_NOT_AWAITED, NO_BARRIER, NO_SCALAR_FLAG, LOADS_OVERLAP, SET_TWICE, LEFT_SET, NEVER_SET, NEVER_FREED,
    NEVER_QUEUED, QUEUE_FULL, ONE_CORE_LEAVES, SAME_PLACE, SAME_VALUES, NO_SYNC_ALL, SAME_LINE, SKIPPED, NOT_LOADED,
    FRESH_WORKSPACE, ADDS_TO_NOTHING, WRONG, SLIGHTLY_WRONG, ENDLESS, STRAY, RECURSION, CUBE_BUFFER, MIXED,
    DIRTY_COUNTERS, ROUNDED_RACE, ROUNDED_DOWN, FRESH_VALUE, UNUSED_GARBAGE, SPINS,
};

constexpr uint32_t TILE = 256;

__aicore__ inline int Deep(volatile int *outer)
{
    volatile int inner[256] = {outer[0]};
    return Deep(inner) + inner[1];
}

// Only the first lane of `fresh` is written. The bits of the others are shifted out, and Select takes none of them.
__aicore__ inline void PickFirst(const LocalTensor<float> &out, const LocalTensor<float> &fresh)
{
    const LocalTensor<uint16_t> bits = fresh[512].ReinterpretCast<uint16_t>();
    Duplicate(fresh, 1.0f, 1), PipeBarrier<PIPE_V>();
    Compares(bits, fresh, 1.0f, CMPMODE::EQ, 64), PipeBarrier<PIPE_V>();
    ShiftLeft(bits, bits, 15, 1), PipeBarrier<PIPE_V>();
    Select(out, bits, fresh[64], out, SELMODE::VSEL_TENSOR_TENSOR_MODE, 15);
}

extern "C" __global__ __aicore__ void seeded(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, uint32_t n, uint32_t fault)
{
    if (fault == MIXED) KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);  // MIXED
    const uint32_t core = GetBlockIdx(), share = n / GetBlockNum();
    // Most faults are the second core's alone.
    const auto is = [&](Fault some) { return fault == some && core == 1; };
    GlobalTensor<float> xs, ys, shared;
    xs.SetGlobalBuffer((__gm__ float *)x);
    ys.SetGlobalBuffer((__gm__ float *)y);
    shared.SetGlobalBuffer((__gm__ float *)workspace);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> loaded;
    TQue<TPosition::VECOUT, 1> computed;
    TBuf<TPosition::VECCALC> spare;
    TBuf<TPosition::A1> cube;
    pipe.InitBuffer(loaded, 2, TILE * sizeof(float));
    pipe.InitBuffer(computed, 1, TILE * sizeof(float));
    pipe.InitBuffer(spare, is(TOO_MUCH_UB) ? 190 << 10 : is(RESERVED_UB) ? 185 << 10 : 4096);  // TOO_MUCH_UB
    if (is(CUBE_BUFFER)) pipe.InitBuffer(cube, 32);  // CUBE_BUFFER
    const LocalTensor<float> work = spare.Get<float>();

    for (uint32_t at = core * share; at < (core + 1) * share - is(SKIPPED) * TILE; at += TILE) {
        LocalTensor<float> in = loaded.AllocTensor<float>();  // NEVER_FREED
        if (!is(NOT_LOADED)) DataCopy(in, xs[at], TILE);
        if (is(LOADS_OVERLAP)) DataCopy(in[8], xs[at + 8], 8);  // LOADS_OVERLAP
        if (!is(NO_QUEUE) && !is(NEVER_QUEUED)) loaded.EnQue(in);
        if (is(QUEUE_FULL)) loaded.EnQue(loaded.AllocTensor<float>());  // QUEUE_FULL
        if (!is(NO_QUEUE)) in = loaded.DeQue<float>();  // NEVER_QUEUED
        LocalTensor<float> out = computed.AllocTensor<float>();
        Muls(out, in, is(WRONG) ? 3.0f : is(SLIGHTLY_WRONG) ? 2.001f : 2.0f, TILE);  // NO_QUEUE
        if (!is(NO_SCALAR_FLAG)) SetFlag<HardEvent::V_S>(EVENT_ID0), WaitFlag<HardEvent::V_S>(EVENT_ID0);
        const float first = in.GetValue(0);  // NO_SCALAR_FLAG
        SetFlag<HardEvent::S_V>(EVENT_ID0), WaitFlag<HardEvent::S_V>(EVENT_ID0);
        Adds(out, out, first, TILE);
        if (is(UNUSED_GARBAGE)) PickFirst(out, work);
        if (is(NO_BARRIER)) Muls(out, out, 1.0f, TILE);  // NO_BARRIER
        if (!is(NEVER_FREED)) loaded.FreeTensor(in);
        computed.EnQue(out);
        out = computed.DeQue<float>();
        if (is(ADDS_TO_NOTHING)) SetAtomicAdd<float>();
        DataCopy(ys[at], out, TILE);  // NOT_LOADED ADDS_TO_NOTHING WRONG SLIGHTLY_WRONG
        SetAtomicNone();
        if (is(STORE_NOT_AWAITED)) Duplicate(out, 0.0f, 8);  // STORE_NOT_AWAITED
        computed.FreeTensor(out);
    }

    // The cores swap a block through the workspace, which changes no result.
    Duplicate(work, fault == SAME_VALUES ? 0.0f : float(core), 1024);
    PipeBarrier<PIPE_ALL>();
    DataCopy(shared[fault == SAME_PLACE || fault == SAME_VALUES ? 0 : 64 * core], work, 8);  // SAME_PLACE SAME_VALUES
    PipeBarrier<PIPE_ALL>();
    if (is(ROUNDED_RACE)) DataCopy(work[64], ys[share - 1], 8);  // ROUNDED_RACE
    if (fault != NO_SYNC_ALL && !(fault == ONE_CORE_LEAVES && core == 3)) SyncAll();  // ONE_CORE_LEAVES
    if (fault == DIRTY_COUNTERS) SyncAll(shared[1024].ReinterpretCast<int32_t>(), spare.Get<int32_t>());  // DIRTY_COUNTERS
    if (core == 1) DataCopy(work, shared[fault == FRESH_WORKSPACE ? 32 : 0], 8);  // NO_SYNC_ALL
    PipeBarrier<PIPE_ALL>();
    if (is(FRESH_WORKSPACE)) DataCopy(ys[share], work, 8);  // FRESH_WORKSPACE
    if (fault == SPINS && core == 0) while (((volatile __gm__ int32_t *)workspace)[900]) {}
    if (is(SPINS)) ((__gm__ int32_t *)workspace)[900] = 0;
    if (fault == SAME_LINE) shared.SetValue(512 + core, 1);  // SAME_LINE

    if (is(RESERVED_UB)) Duplicate(work[1024], 0.0f, 45 << 10);
    if (is(RESERVED_UB)) Select(work, work[64], work, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);  // RESERVED_UB
    if (is(PAST_BUFFER)) Duplicate(work[1000], 0.0f, 32);  // PAST_BUFFER
    if (is(NO_BUFFER)) Duplicate(LocalTensor<float>(), 0.0f, 8);  // NO_BUFFER
    if (is(PAST_INPUT)) DataCopy(work, xs[n - 8], 16);  // PAST_INPUT
    if (is(ROUNDED_READ)) DataCopy(work, xs[n - 5], 8);  // ROUNDED_READ
    if (is(ROUNDED_DOWN)) DataCopy(work, xs, 12);  // ROUNDED_DOWN
    if (is(FRESH_VALUE)) LocalTensor<float>(TPosition::VECCALC, 1 << 16, 8).GetValue(0);  // FRESH_VALUE
    if (is(PAST_OUTPUT)) DataCopy(ys[n], work, 8);  // PAST_OUTPUT
    if (is(INPUT_WRITTEN)) DataCopy(xs, work, 8);  // INPUT_WRITTEN
    if (is(UNALIGNED)) Abs(work[4], work[64], 8);  // UNALIGNED
    if (is(TOO_MANY_BURSTS)) DataCopyPad(shared, work, DataCopyExtParams{4096, 4, 0, 0, 0});  // TOO_MANY_BURSTS
    if (is(TOO_MANY_REPEATS)) Abs(work, work, 64, TILE, {1, 1, 0, 0});  // TOO_MANY_REPEATS
    if (is(WIDE_MASK)) Abs(work, work, 129, 1, {1, 1, 8, 8});  // WIDE_MASK
    if (is(NO_SUCH_CAST)) Cast(work.ReinterpretCast<int32_t>(), work, RoundMode::CAST_NONE, 8);  // NO_SUCH_CAST
    if (is(OVERLAP)) Abs(work[64], work, 256);  // OVERLAP
    if (is(SET_TWICE) || is(LEFT_SET)) SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);  // LEFT_SET
    if (is(SET_TWICE)) SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);  // SET_TWICE
    if (is(NEVER_SET)) WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID1);  // NEVER_SET
    PipeBarrier<PIPE_ALL>();
    volatile int flag = work.GetValue(0) < 9;  // POINTER_PAST ENDLESS STRAY RECURSION
    if (is(POINTER_PAST)) ((__gm__ float *)y)[n + (1 << 16)] = 0;
    while (is(ENDLESS) && flag) {}
    if (is(STRAY)) *(volatile int *)uintptr_t(8 * flag) = 0;
    if (is(RECURSION)) Deep(&flag);
}

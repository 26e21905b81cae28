// Library calls that fill a tensor: Broadcast in UB, and Fill in global memory.
#pragma once

#include "library.h"
#include "transfers.h"

namespace OnCpu {

// The source has `rows` or `columns` elements, whichever is not `axis`.
inline void Spread(Site site, const View &to, const View &from, const View *temp, int width, int64_t rows,
                   int64_t columns, int axis)
{
    const Uncounted ours;
    const Call call{"Broadcast", axis ? "vbrcb" : "vcopy", site};
    Barrier(VECTOR);
    IssueVector(call, rows * columns, width);
    if (axis && columns * width != BLOCK) Cost({call.name, "vcopy", site}, rows * columns, width);
    if (columns * width % BLOCK) Cost({call.name, "vreducev2", site}, rows * columns, width);
    RequireAligned(to), RequireAligned(from);
    Reads(from, 0, (axis ? rows : columns) * width);
    Writes(to, 0, rows * columns * width);
    for (int64_t row = Computes() && columns ? rows : 0, bytes = columns * width; row-- > 0;) {
        const uint32_t start = to.address + row * bytes;
        CopyBytes(start, from.address + axis * row * width, axis ? width : bytes);
        for (int64_t done = width; axis && done < bytes; done *= 2)
            CopyBytes(start + done, start, min(done, bytes - done));
    }
    if (axis && rows > 1 && columns * width != BLOCK) UseScratch(call, temp, 1, rows * BLOCK);
    Barrier(VECTOR);
}

// It stores from the UB that nothing has claimed yet.
template <typename T>
void FillGlobal(Site site, const GlobalTensor<T> &dst, uint64_t count, T value, uint64_t mostBytes)
{
    const Uncounted ours;
    const LocalTensor<T> spare(Unclaimed());
    const uint64_t some = min(spare.view.bytes, mostBytes) / sizeof(T);
    if (!some) Stop(Kind::OVERFLOW_, site, "no unclaimed UB is left to fill global memory from");
    Map({"Fill", "vector_dup", site}, Count(some), [a = Wide<T>(value)] { return a; }, Lay(spare));
    Sync(VECTOR, STORE);
    for (uint64_t done = 0; done < count; done += some) {
        AscendC::DataCopyPad(dst[done], spare,
                             AscendC::DataCopyExtParams(1, min(some, count - done) * sizeof(T), 0, 0, 0), site);
    }
}

}  // namespace OnCpu

namespace AscendC {

#define BROADCAST(Name)                                                                                             \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                                   \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t to[], const uint32_t from[],     \
              OnCpu::Optional scratch = {}, CALL_SITE)                                                              \
    {                                                                                                               \
        static_assert(rank == 1 || rank == 2);                                                                      \
        const int64_t rows = rank == 2 ? to[0] : 1, columns = to[rank - 1];                                         \
        const int64_t given = (rank == 2 ? from[0] : 1) * from[rank - 1];                                           \
        if (given == rows * columns || given == 1) {                                                                \
            return OnCpu::Spread(site, dst.view, src.view, scratch.temp, sizeof(T), 1, rows * columns, given == 1); \
        }                                                                                                           \
        OnCpu::RequireRange({#Name, "", site}, "elements on the axis to spread", from[axis], 1, 1);                 \
        OnCpu::Spread(site, dst.view, src.view, scratch.temp, sizeof(T), rows, columns, axis);                      \
    }
BROADCAST(Broadcast)
BROADCAST(BroadCast)
#undef BROADCAST

template <typename T>
void Fill(const GlobalTensor<T> &dst, uint64_t count, OnCpu::Like<T> value, CALL_SITE)
{
    OnCpu::FillGlobal(site, dst, count, value, MAX_REPEAT_TIMES * OnCpu::REPEAT);
    PipeBarrier<PIPE_MTE3>();
}

template <typename T>
void InitGlobalMemory(const GlobalTensor<T> &dst, uint64_t count, OnCpu::Like<T> value, CALL_SITE)
{
    Fill(dst, count, value, site);
}

template <typename T>
void InitOutput(const GlobalTensor<T> &dst, uint32_t count, OnCpu::Like<T> value = 0, CALL_SITE)
{
    OnCpu::FillGlobal(site, dst, count, value, MAX_REPEAT_TIMES * OnCpu::BLOCK);
}

}  // namespace AscendC

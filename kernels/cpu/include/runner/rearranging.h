// Calls that number elements, or move them about in UB.
#pragma once

#include "arithmetic.h"

namespace OnCpu {

// On 2201 the scalar unit writes the first block, with no wait for what other pipes do there.
template <typename T>
void Progression(const Call &call, const LocalTensor<T> &dst, Wide<T> first, Wide<T> step, int64_t count)
{
    const Uncounted ours;
    if (__NPU_ARCH__ == 2201 && count > 0) dst.SetValue(0, first, call.site), Sync(SCALAR, VECTOR);
    int64_t lane = 0;
    Map(call, Count(count), [&, first, step] { return first + Wide<T>(lane++) * step; }, Lay(dst));
}

}  // namespace OnCpu

namespace AscendC {

template <typename T>
void CreateVecIndex(const LocalTensor<T> &dst, OnCpu::Like<T> first, uint32_t count, CALL_SITE)
{
    OnCpu::Progression(TYPED(CreateVecIndex, "vadds", COMMON, (COMMON | Of<int8_t, int64_t>)), dst, first, 1, count);
}

template <typename T>
void CreateVecIndex(const LocalTensor<T> &dst, OnCpu::Like<T> first, OnCpu::Mask mask, OnCpu::RepeatTime repeats,
                    uint16_t blockStride, uint8_t repeatStride, CALL_SITE)
{
    using namespace OnCpu;
    const Enabled enabled(mask, REPEAT / sizeof(T), repeats);
    int64_t place = -1;
    Map(
        TYPED(CreateVecIndex, "vadds", COMMON, COMMON), mask.Over(repeats),
        [&] { return Wide<T>(first) + Wide<T>(place = enabled.From(place + 1)); }, Lay(dst, blockStride, repeatStride));
    Barrier(VECTOR);
}

template <typename T>
void ArithProgression(const LocalTensor<T> &dst, OnCpu::Like<T> first, OnCpu::Like<T> step, int32_t count, CALL_SITE)
{
    OnCpu::Progression(TYPED(ArithProgression, "vadds", COMMON, COMMON | Of<int64_t>), dst, first, step, count);
    PipeBarrier<PIPE_V>();
}

template <typename T>
void Arange(const LocalTensor<T> &dst, OnCpu::Like<T> first, OnCpu::Like<T> step, int32_t count, CALL_SITE)
{
    ArithProgression(dst, first, step, count, site);
}

struct CopyRepeatParams {
    CopyRepeatParams() {}
    CopyRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat)
        : dstStride(dstBlock), srcStride(srcBlock), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat)
    {
    }
    uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

// Unlike other calls, it keeps its repeats while the mask counts elements: each of them copies that many.
template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T> &dst, const LocalTensor<T> &src, BY_MASK(CopyRepeatParams))
{
    using namespace OnCpu;
    const Uncounted ours;
    const Call call = TYPED(Copy, "vcopy", (COMMON | SHIFTABLE | Of<bfloat16_t>), EVERY_TYPE);
    RequireRange(call, "blocks from one repeat to the next", max(strides.dstRepeatSize, strides.srcRepeatSize), 0,
                 4095);
    const auto same = [](Wide<T> a) { return a; };
    if (!State().maskCounts) {
        return Map(call, mask.Over(repeats, isSetMask), same, Lay(dst, strides.dstStride, strides.dstRepeatSize),
                   Lay(src, strides.srcStride, strides.srcRepeatSize));
    }
    for (int64_t repeat = 0, inBlock = BLOCK / sizeof(T); repeat < repeats; ++repeat) {
        Map(call, mask.Over(1, isSetMask), same,
            Lay(dst[repeat * strides.dstRepeatSize * inBlock], strides.dstStride, 8 * strides.dstStride),
            Lay(src[repeat * strides.srcRepeatSize * inBlock], strides.srcStride, 8 * strides.srcStride));
    }
}

struct BrcbRepeatParams {
    BrcbRepeatParams() {}
    BrcbRepeatParams(uint16_t dstBlock, uint16_t dstRepeat) : dstBlkStride(dstBlock), dstRepStride(dstRepeat) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

// Each repeat fills eight blocks, each with the next element of the source.
template <typename T>
void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::RepeatTime repeats,
          const BrcbRepeatParams &strides, CALL_SITE)
{
    using namespace OnCpu;
    const Uncounted ours;
    const Call call = TYPED(Brcb, "vbrcb", (COMMON | SHIFTABLE | Of<bfloat16_t>), NUMBERS);
    if (repeats > 1 && dst.view.address == src.view.address)
        Problem(Kind::PARAMETER, site, "Brcb cannot work in place");
    IssueVector(call, repeats * REPEAT / sizeof(T), sizeof(T));
    RequireAligned(dst.view), RequireAligned(src.view);
    Reads(src.view, 0, repeats * 8 * sizeof(T));
    const int64_t blockStride = max(strides.dstBlkStride, 1);
    for (int64_t i = 0, together = blockStride == 1 ? 8 : 1; i < 8 * repeats; i += together) {
        Writes(dst.view, (i / 8 * strides.dstRepStride + i % 8 * blockStride) * BLOCK, together * BLOCK);
    }
    for (int64_t repeat = 0, end = Computes() ? int64_t(repeats) : 0; repeat < end; ++repeat) {
        T values[8];
        bool garbage[8] = {};
        for (int i = 0; i < 8; ++i) values[i] = Peek(src, 8 * repeat + i, garbage[i]);
        for (int64_t lane = 0, inBlock = BLOCK / sizeof(T); lane < 8 * inBlock; ++lane) {
            const int64_t i = lane / inBlock, block = repeat * strides.dstRepStride + i * blockStride;
            Poke(dst, block * inBlock + lane % inBlock, values[i], garbage[i]);
        }
    }
}

struct TransDataTo5HDParams {
    TransDataTo5HDParams() {}
    TransDataTo5HDParams(bool toHighHalf, bool fromHighHalf, uint8_t repeats, uint16_t dstStride, uint16_t srcStride)
        : dstHighHalf(toHighHalf), srcHighHalf(fromHighHalf), repeatTimes(repeats), dstRepStride(dstStride),
          srcRepStride(srcStride)
    {
    }
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

// Each repeat turns the columns of 16 blocks into rows of 16 elements.
template <typename T>
void TransDataTo5HD(const uint64_t dstList[16], const uint64_t srcList[16], const TransDataTo5HDParams &params,
                    CALL_SITE)
{
    using namespace OnCpu;
    constexpr int columns = sizeof(T) == 4 ? 8 : 16, blocksInRow = 16 / columns, bytes = columns * sizeof(T);
    const Uncounted ours;
    const Call call =
        TYPED(TransDataTo5HD, "vnchwconv", COMMON | SHIFTABLE | BYTES, COMMON | SHIFTABLE | BYTES | Of<bfloat16_t>);
    IssueVector(call, params.repeatTimes * 16 * columns, sizeof(T), params.repeatTimes);
    View to[16], from[16];
    for (int row = 0; row < 16; ++row)
        RequireAligned(to[row] = ViewAt(dstList[row])), RequireAligned(from[row] = ViewAt(srcList[row]));
    const int first = params.repeatTimes == 1;  // a single repeat adds its strides before it starts
    for (int repeat = first; repeat < first + params.repeatTimes; ++repeat) {
        const int64_t srcStart = repeat * params.srcRepStride * BLOCK + (sizeof(T) == 1 && params.srcHighHalf ? 16 : 0);
        const int64_t dstStart = repeat * params.dstRepStride * BLOCK + (sizeof(T) == 1 && params.dstHighHalf ? 16 : 0);
        for (int row = 0; row < 16; ++row) Reads(from[row], srcStart, bytes), Writes(to[row], dstStart, bytes);
        if (!Computes()) continue;
        T values[16][columns];
        bool garbage[16][columns] = {};
        for (int i = 0, row, column; row = i / columns, column = i % columns, row < 16; ++i) {
            values[row][column] = Peek(LocalTensor<T>(from[row]), srcStart / sizeof(T) + column, garbage[row][column]);
        }
        for (int i = 0, row, column; row = i / columns, column = i % columns, row < 16; ++i) {
            const LocalTensor<T> block(to[column * blocksInRow + row / columns]);
            Poke(block, dstStart / sizeof(T) + row % columns, values[row][column], garbage[row][column]);
        }
    }
}

template <typename T, typename Row>
void TransDataTo5HDImpl(const Row dstRows[16], const Row srcRows[16], const TransDataTo5HDParams &params, CALL_SITE)
{
    const OnCpu::Uncounted ours;
    uint64_t to[16], from[16];
    for (int row = 0; row < 16; ++row) {
        if constexpr (std::is_class_v<Row>) {
            to[row] = dstRows[row].view.address, from[row] = srcRows[row].view.address;
        } else {
            to[row] = uint64_t(dstRows[row]), from[row] = uint64_t(srcRows[row]);
        }
    }
    TransDataTo5HD<T>(to, from, params, site);
}

template <typename T>
void TransDataTo5HDImpl(T *dstRows[16], T *srcRows[16], const TransDataTo5HDParams &params, CALL_SITE)
{
    TransDataTo5HDImpl<T, T *>(dstRows, srcRows, params, site);
}

template <typename T>
void TransDataTo5HD(const LocalTensor<T> (&dstRows)[16], const LocalTensor<T> (&srcRows)[16],
                    const TransDataTo5HDParams &params, CALL_SITE)
{
    TransDataTo5HDImpl<T, LocalTensor<T>>(dstRows, srcRows, params, site);
}

// Of 16 by 16 elements.
template <typename T>
void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src, CALL_SITE)
{
    const OnCpu::Uncounted ours;
    TYPED(Transpose, "vtranspose", SHORTS | Of<half>, SHORTS | Of<half>);
    LocalTensor<T> to[16], from[16];
    for (int row = 0; row < 16; ++row) to[row] = dst[16 * row], from[row] = src[16 * row];
    TransDataTo5HD(to, from, {}, site);
}

}  // namespace AscendC

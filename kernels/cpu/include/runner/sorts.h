// Sorts, from the greatest score down. They give pairs of 8 bytes: a score, and at byte 4 its index.
#pragma once

#include "gathers.h"

namespace AscendC {

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t lengths[4], bool stopsEarly, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(stopsEarly),
          validBit(valid), repeatTimes(repeats)
    {
    }
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T> &a, const LocalTensor<T> &b, const LocalTensor<T> &c, const LocalTensor<T> &d)
        : src1(a), src2(b), src3(c), src4(d)
    {
    }
    LocalTensor<T> src1, src2, src3, src4;
};

template <typename T>
void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
            int32_t repeats, CALL_SITE)
{
    OnCpu::SortPairs(TYPED(Sort32, "vbitsort", FLOATS, FLOATS), dst.view, OnCpu::Lay(scores), indices.view, repeats,
                     nullptr);
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
          const LocalTensor<T> &temp, int32_t repeats, CALL_SITE)
{
    OnCpu::SortPairs(TYPED(Sort, "vbitsort", FLOATS, FLOATS), dst.view, OnCpu::Lay(scores), indices.view, repeats,
                     isFullSort ? &temp.view : nullptr);
}

template <typename T>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const MrgSort4Info &info, CALL_SITE)
{
    const OnCpu::View lists[] = {src.src1.view, src.src2.view, src.src3.view, src.src4.view};
    OnCpu::MergePairs(TYPED(MrgSort, "vmrgsort4", FLOATS, FLOATS), OnCpu::TypeOf<T>, dst.view, lists,
                      info.elementLengths, info.validBit, info.ifExhaustedSuspension, info.repeatTimes);
}

template <typename Count>
void GetMrgSortResult(Count &first, Count &second, Count &third, Count &fourth)
{
    const uint16_t *taken = OnCpu::State().merged;
    OnCpu::NeedsData(), OnCpu::Sync(OnCpu::VECTOR, OnCpu::SCALAR);
    first = taken[0], second = taken[1], third = taken[2], fourth = taken[3];
}

template <typename T, bool stopsEarly = false>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const uint16_t lengths[4], uint32_t taken[4],
             uint16_t validBits, int32_t repeats, CALL_SITE)
{
    MrgSort(dst, src, {lengths, stopsEarly, validBits, uint16_t(repeats)}, site);
    if (stopsEarly) GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
}

// Only older architectures have to rearrange the scores.
template <typename T>
void Concat(LocalTensor<T> &scores, const LocalTensor<T> &src, const LocalTensor<T> &temp, int32_t repeats)
{
    scores = src;
}

// Each repeat splits 32 pairs.
template <typename T>
void Extract(const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices, const LocalTensor<T> &pairs,
             int32_t repeats, CALL_SITE)
{
    using namespace OnCpu;
    const Call call = TYPED(Extract, "vreducev2", FLOATS, FLOATS);
    RequireRange(call, "repeats", repeats, 0, 255);
    Compact(call, scores.view, Lay(pairs, 1, 8), {sizeof(T) == 2 ? 3 : 1}, REPEAT / sizeof(T), repeats);
    Barrier(VECTOR);
    Compact(call, indices.view, {pairs.view, Type::UINT32, 1, 8}, {2}, REPEAT / 4, repeats);
}

// Both count elements of T.
template <typename T>
uint32_t GetSortLen(uint32_t pairs)
{
    return pairs * (8 / sizeof(T));
}
template <typename T>
uint32_t GetSortOffset(uint32_t pair)
{
    return GetSortLen<T>(pair);
}

}  // namespace AscendC

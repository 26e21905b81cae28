// Reductions: of a whole tensor, and of each repeat, block or pair.
#pragma once

#include "arithmetic.h"

namespace AscendC {

#define REDUCE(Name, kind, fold, lanes, source, withIndex)                                                             \
    OnCpu::Reduce(TYPED(Name, kind, FLOATS, (FLOATS | INTEGERS) & ~BYTES), OnCpu::Fold::fold, lanes, dst.view, source, \
                  work.view, withIndex)
#define TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work

template <typename T, bool isSetMask = true>
void ReduceSum(TENSORS, int32_t count, CALL_SITE)
{
    REDUCE(ReduceSum, "vcadd", SUM, isSetMask ? OnCpu::Count(count) : OnCpu::Mask(0).Over(1, false), OnCpu::Lay(src),
           false);
}

template <typename T>
void ReduceSum(TENSORS, OnCpu::Mask mask, int32_t repeats, int32_t repeatStride, CALL_SITE)
{
    REDUCE(ReduceSum, "vcadd", SUM, mask.Over(repeats), OnCpu::Lay(src, 1, repeatStride), false);
}

#define EXTREME(Name, kind, fold)                                                                                  \
    template <typename T>                                                                                          \
    void Name(TENSORS, int32_t count, bool withIndex = false, CALL_SITE)                                           \
    {                                                                                                              \
        REDUCE(Name, kind, fold, OnCpu::Count(count), OnCpu::Lay(src), withIndex);                                 \
    }                                                                                                              \
    template <typename T>                                                                                          \
    void Name(TENSORS, OnCpu::Mask mask, int32_t repeats, int32_t repeatStride, bool withIndex = false, CALL_SITE) \
    {                                                                                                              \
        REDUCE(Name, kind, fold, mask.Over(repeats), OnCpu::Lay(src, 1, repeatStride), withIndex);                 \
    }
EXTREME(ReduceMax, "vcmax", MAX)
EXTREME(ReduceMin, "vcmin", MIN)
#undef EXTREME
#undef TENSORS
#undef REDUCE

template <typename T>
T GetAccVal()
{
    return OnCpu::Element<T>(OnCpu::LastSum(OnCpu::TypeOf<T>), 0);
}

template <typename T>
T GetReduceRepeatSumSpr()
{
    return GetAccVal<T>();
}

using ReduceOrder = OnCpu::Order;

#define TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &src
#define STRIDES int32_t dstRepeatStride, int32_t srcBlockStride, int32_t srcRepeatStride
#define GROUPS(Name, kind, fold, bytes, order)                                                                     \
    OnCpu::ReduceGroups(TYPED(Name, kind, FLOATS, FLOATS | SHIFTABLE), OnCpu::Fold::fold,                          \
                        mask.Over(repeats, isSetMask), dst.view, OnCpu::Lay(src, srcBlockStride, srcRepeatStride), \
                        (bytes) / sizeof(T), dstRepeatStride, order)

template <typename T, bool isSetMask = true>
void WholeReduceSum(TENSORS, OnCpu::Mask mask, int32_t repeats, STRIDES, CALL_SITE)
{
    GROUPS(WholeReduceSum, "vcadd", SUM, OnCpu::REPEAT, ReduceOrder::ORDER_ONLY_VALUE);
}

#define OF_REPEATS(Name, kind, fold)                                                                                   \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(TENSORS, OnCpu::Mask mask, int32_t repeats, STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, \
              CALL_SITE)                                                                                               \
    {                                                                                                                  \
        GROUPS(Name, kind, fold, OnCpu::REPEAT, order);                                                                \
    }
OF_REPEATS(WholeReduceMax, "vcmax", MAX)
OF_REPEATS(WholeReduceMin, "vcmin", MIN)

#define OF_PARTS(Name, kind, fold, bytes)                                     \
    template <typename T, bool isSetMask = true>                              \
    void Name(TENSORS, int32_t repeats, OnCpu::Mask mask, STRIDES, CALL_SITE) \
    {                                                                         \
        GROUPS(Name, kind, fold, bytes, ReduceOrder::ORDER_ONLY_VALUE);       \
    }
OF_PARTS(BlockReduceSum, "vcgadd", SUM, OnCpu::BLOCK)
OF_PARTS(BlockReduceMax, "vcgmax", MAX, OnCpu::BLOCK)
OF_PARTS(BlockReduceMin, "vcgmin", MIN, OnCpu::BLOCK)
OF_PARTS(PairReduceSum, "vcpadd", SUM, 2 * sizeof(T))

template <typename T, bool isSetMask = true>
void RepeatReduceSum(TENSORS, int32_t repeats, OnCpu::Mask mask, int32_t, int32_t srcBlockStride,
                     int32_t dstRepeatStride, int32_t srcRepeatStride, CALL_SITE)
{
    GROUPS(RepeatReduceSum, "vcadd", SUM, OnCpu::REPEAT, ReduceOrder::ORDER_ONLY_VALUE);
}

// The newer names of the same.
using ReduceType = OnCpu::Fold;
#define NEWER(Name, bytes, ...)                                                                                        \
    template <ReduceType fold, typename T, typename U = T, bool isSetMask = true>                                      \
    void Name(TENSORS, OnCpu::Mask mask, int32_t repeats, STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, \
              CALL_SITE)                                                                                               \
    {                                                                                                                  \
        constexpr const char *kinds[] = {__VA_ARGS__};                                                                 \
        if (fold == ReduceType::SUM || (bytes) != OnCpu::REPEAT) order = ReduceOrder::ORDER_ONLY_VALUE;                \
        OnCpu::ReduceGroups(TYPED(Name, kinds[int(fold)], FLOATS, FLOATS | SHIFTABLE), fold,                           \
                            mask.Over(repeats, isSetMask), dst.view, OnCpu::Lay(src, srcBlockStride, srcRepeatStride), \
                            (bytes) / sizeof(T), dstRepeatStride, order);                                              \
    }
NEWER(ReduceRepeat, OnCpu::REPEAT, "vcadd", "vcmax", "vcmin")
NEWER(ReduceDataBlock, OnCpu::BLOCK, "vcgadd", "vcgmax", "vcgmin")
NEWER(ReducePairElem, 2 * sizeof(T), "vcpadd")

#undef NEWER
#undef OF_PARTS
#undef OF_REPEATS
#undef GROUPS
#undef STRIDES
#undef TENSORS

}  // namespace AscendC

// Reductions of a whole tensor to one element.
#pragma once

#include "lanes.h"

namespace AscendC {

#define REDUCE(Name, kind, fold, lanes, source, withIndex) \
    OnCpu::Reduce(TYPED(Name, kind, FLOATS, (FLOATS | INTEGERS) & ~BYTES), OnCpu::Fold::fold, lanes, dst.view, source, work.view, withIndex)
#define TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work

template <typename T, bool isSetMask = true>
void ReduceSum(TENSORS, int32_t count, CALL_SITE)
{
    REDUCE(ReduceSum, "vcadd", SUM, isSetMask ? OnCpu::Count(count) : OnCpu::Mask(0).Over(1, false), OnCpu::Lay(src), false);
}

template <typename T>
void ReduceSum(TENSORS, OnCpu::Mask mask, int32_t repeats, int32_t repeatStride, CALL_SITE)
{
    REDUCE(ReduceSum, "vcadd", SUM, mask.Over(repeats), OnCpu::Lay(src, 1, repeatStride), false);
}

#define EXTREME(Name, kind, fold)                                                                               \
    template <typename T>                                                                                       \
    void Name(TENSORS, int32_t count, bool withIndex = false, CALL_SITE)                                        \
    {                                                                                                           \
        REDUCE(Name, kind, fold, OnCpu::Count(count), OnCpu::Lay(src), withIndex);                              \
    }                                                                                                           \
    template <typename T>                                                                                       \
    void Name(TENSORS, OnCpu::Mask mask, int32_t repeats, int32_t repeatStride, bool withIndex = false, CALL_SITE) \
    {                                                                                                           \
        REDUCE(Name, kind, fold, mask.Over(repeats), OnCpu::Lay(src, 1, repeatStride), withIndex);              \
    }
EXTREME(ReduceMax, "vcmax", MAX)
EXTREME(ReduceMin, "vcmin", MIN)
#undef EXTREME
#undef TENSORS
#undef REDUCE

}  // namespace AscendC

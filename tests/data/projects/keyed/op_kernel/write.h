#pragma once

#include "kernel_operator.h"

__aicore__ inline void Write(GM_ADDR y, int32_t number) {
    AscendC::GlobalTensor<int32_t> out;
    out.SetGlobalBuffer((__gm__ int32_t*)y);
    out.SetValue(0, number);
    AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::ENTIRE_DATA_CACHE>(out);
}

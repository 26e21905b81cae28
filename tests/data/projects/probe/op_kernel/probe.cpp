// Writes what it sees of its tiling data, its macros and its workspace into eight floats.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void probe(GM_ADDR x, GM_ADDR bias, GM_ADDR sizes, GM_ADDR y, GM_ADDR x_ref,
                                            GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GET_TILING_DATA_MEMBER(ProbeData, told, told, tiling);
    if (!TILING_KEY_IS(7)) return;
#if ORIG_DTYPE_X == DT_FLOAT16
    const int is_half = 1;
#else
    const int is_half = 0;
#endif
    const float seen[] = {float(data.flag),
                          float(int(told.cores)),
                          float(data.sizes[1]),
                          float(int(data.ub)),
                          data.scale,
                          float(is_half + 10 * int(sizeof(DTYPE_BIAS))),
                          float(bias == nullptr),
                          float(int(workspace - GetSysWorkSpacePtr()))};
    GlobalTensor<float> out;
    out.SetGlobalBuffer((__gm__ float*)y);
    for (int i = 0; i < 8; ++i) out.SetValue(i, seen[i]);
    DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(out);
}

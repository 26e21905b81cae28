#include "write.h"

struct Short {
    uint16_t value;
};

struct Long {
    uint64_t unused, value;
};

extern "C" __global__ __aicore__ void plain_kv(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(Short);
    REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR == 1", Long);
    GET_TILING_DATA(data, tiling);
    Write(y, data.value);
}

#include "shared.h"
#include "write.h"

template <typename T, int STEP, bool IS_WIDE>
__global__ __aicore__ void keyed(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(Narrow);
    GET_TILING_DATA(data, tiling);
    Write(y, 1000 * data.value + 100 * sizeof(T) + STEP);
}

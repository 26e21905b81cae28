#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;

extern "C" __global__ __aicore__ void scale_custom(GM_ADDR x, GM_ADDR y, uint32_t n, uint32_t tile)
{
    const uint32_t share = n / GetBlockNum();
    GlobalTensor<half> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ half *)x + share * GetBlockIdx(), share);
    yGm.SetGlobalBuffer((__gm__ half *)y + share * GetBlockIdx(), share);
    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> loaded;
    TQue<TPosition::VECOUT, BUFFER_NUM> scaled;
    pipe.InitBuffer(loaded, BUFFER_NUM, tile * sizeof(half));
    pipe.InitBuffer(scaled, BUFFER_NUM, tile * sizeof(half));
    for (uint32_t at = 0; at < share; at += tile) {
        LocalTensor<half> in = loaded.AllocTensor<half>();
        DataCopy(in, xGm[at], tile);
        loaded.EnQue(in);
        in = loaded.DeQue<half>();
        LocalTensor<half> out = scaled.AllocTensor<half>();
        Muls(out, in, half(2), tile);
        scaled.EnQue(out);
        loaded.FreeTensor(in);
        out = scaled.DeQue<half>();
        DataCopy(yGm[at], out, tile);
        scaled.FreeTensor(out);
    }
}

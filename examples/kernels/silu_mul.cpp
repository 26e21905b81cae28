// y = silu(gate) * up, on float16, computed in float32. Each core takes `share` elements, a tile at a time.
#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;

extern "C" __global__ __aicore__ void silu_mul(GM_ADDR gate, GM_ADDR up, GM_ADDR y, uint64_t n, uint64_t share,
                                               uint32_t tile)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GlobalTensor<half> gateGm, upGm, yGm;
    gateGm.SetGlobalBuffer((__gm__ half *)gate, n);
    upGm.SetGlobalBuffer((__gm__ half *)up, n);
    yGm.SetGlobalBuffer((__gm__ half *)y, n);

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> loaded;
    TQue<TPosition::VECOUT, BUFFER_NUM> results;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBuffer(loaded, BUFFER_NUM, 2 * tile * sizeof(half));
    pipe.InitBuffer(results, BUFFER_NUM, tile * sizeof(half));
    pipe.InitBuffer(scratch, 2 * tile * sizeof(float));
    LocalTensor<float> a = scratch.Get<float>(), b = a[tile];

    const uint64_t start = GetBlockIdx() * share, end = start + share < n ? start + share : n;
    for (uint64_t at = start; at < end; at += tile) {
        const uint32_t count = end - at < tile ? end - at : tile;
        const DataCopyExtParams run{1, static_cast<uint32_t>(count * sizeof(half)), 0, 0, 0};
        const DataCopyPadExtParams<half> noPadding{false, 0, 0, 0};

        LocalTensor<half> in = loaded.AllocTensor<half>();
        DataCopyPad(in, gateGm[at], run, noPadding);
        DataCopyPad(in[tile], upGm[at], run, noPadding);
        loaded.EnQue(in);

        in = loaded.DeQue<half>();
        Cast(a, in, RoundMode::CAST_NONE, count);
        Muls(b, a, -1.0f, count);
        Exp(b, b, count);
        Adds(b, b, 1.0f, count);
        Div(a, a, b, count);
        Cast(b, in[tile], RoundMode::CAST_NONE, count);
        loaded.FreeTensor(in);
        Mul(a, a, b, count);
        LocalTensor<half> out = results.AllocTensor<half>();
        Cast(out, a, RoundMode::CAST_RINT, count);
        results.EnQue(out);

        out = results.DeQue<half>();
        DataCopyPad(yGm[at], out, run);
        results.FreeTensor(out);
    }
}

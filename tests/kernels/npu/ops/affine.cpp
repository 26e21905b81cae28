// A template in a namespace, with arguments of every kind, in a file that also holds host code.
#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;
static_assert(BUFFER_NUM < 3, "a queue has one buffer or two");

namespace demo {
struct Wide { int64_t first; int32_t second, third; };
struct Narrow { int32_t first, second; };

template <typename T>
__global__ __aicore__ void affine(GM_ADDR x, uint8_t byte, int16_t word, float scale, GM_ADDR y, uint32_t n, Wide wide,
                                  uint32_t tile, Narrow narrow, GM_ADDR absent, GM_ADDR tiling, GM_ADDR echo)
{
    if (GetBlockIdx() == 0) {
        const int64_t seen[] = {byte, word, wide.first, wide.third, narrow.second, absent == nullptr,
                                ((__gm__ int32_t *)tiling)[1], OFFSET};
        GlobalTensor<int64_t> echoGm;
        echoGm.SetGlobalBuffer((__gm__ int64_t *)echo, 8);
        for (int i = 0; i < 8; ++i) echoGm.SetValue(i, seen[i]);
    }
    const uint32_t share = n / GetBlockNum();
    GlobalTensor<T> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ T *)x + share * GetBlockIdx(), share);
    yGm.SetGlobalBuffer((__gm__ T *)y + share * GetBlockIdx(), share);
    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> loaded;
    TQue<TPosition::VECOUT, BUFFER_NUM> scaled;
    pipe.InitBuffer(loaded, BUFFER_NUM, tile * sizeof(T));
    pipe.InitBuffer(scaled, BUFFER_NUM, tile * sizeof(T));
    for (uint32_t at = 0; at < share; at += tile) {
        LocalTensor<T> in = loaded.template AllocTensor<T>();
        DataCopy(in, xGm[at], tile);
        loaded.EnQue(in);
        in = loaded.template DeQue<T>();
        LocalTensor<T> out = scaled.template AllocTensor<T>();
        Muls(out, in, T(scale), tile);
        scaled.EnQue(out);
        loaded.FreeTensor(in);
        out = scaled.template DeQue<T>();
        DataCopy(yGm[at], out, tile);
        scaled.FreeTensor(out);
    }
}
}  // namespace demo

int main()
{
    demo::affine<int16_t><<<8, nullptr, nullptr>>>(nullptr, 0, 0, 0, nullptr, 0, {}, 0, {}, nullptr, nullptr, nullptr);
    return 0;
}

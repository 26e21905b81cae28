#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;

// Each core takes a run of whole rows. It moves them a tile at a time, and computes each row in float.
template <typename T>
class KernelResidualRmsNorm {
public:
    __aicore__ inline KernelResidualRmsNorm(TPipe* pipe, const ResidualRmsNormTilingData* tiling)
        : pipe(pipe), tiling(tiling), width(tiling->width) {}

    __aicore__ inline void Init(GM_ADDR x, GM_ADDR residual, GM_ADDR gamma, GM_ADDR y, GM_ADDR sum) {
        xGm.SetGlobalBuffer((__gm__ T*)x);
        residualGm.SetGlobalBuffer((__gm__ T*)residual);
        gammaGm.SetGlobalBuffer((__gm__ T*)gamma);
        yGm.SetGlobalBuffer((__gm__ T*)y);
        sumGm.SetGlobalBuffer((__gm__ T*)sum);
        const uint32_t tileBytes = tiling->rowsPerTile * width * sizeof(T);
        pipe->InitBuffer(xQueue, BUFFER_NUM, tileBytes);
        pipe->InitBuffer(residualQueue, BUFFER_NUM, tileBytes);
        pipe->InitBuffer(yQueue, BUFFER_NUM, tileBytes);
        pipe->InitBuffer(sumQueue, BUFFER_NUM, tileBytes);
        pipe->InitBuffer(gammaQueue, 1, width * sizeof(T));
        pipe->InitBuffer(gammaBuffer, width * sizeof(float));
        pipe->InitBuffer(rowBuffer, width * sizeof(float));
        pipe->InitBuffer(squareBuffer, width * sizeof(float));
        pipe->InitBuffer(scratchBuffer, width * sizeof(float));
    }

    __aicore__ inline void Process() {
        const uint64_t first = GetBlockIdx() * tiling->rowsPerCore;
        const uint64_t end = Least(first + tiling->rowsPerCore, tiling->rows);
        LoadGamma();
        for (uint64_t row = first; row < end; row += tiling->rowsPerTile) {
            const uint32_t elements = Least(tiling->rowsPerTile, end - row) * width;
            CopyIn(row * width, elements);
            Compute(elements);
            CopyOut(row * width, elements);
        }
    }

private:
    __aicore__ inline uint64_t Least(uint64_t a, uint64_t b) { return a < b ? a : b; }

    __aicore__ inline void LoadGamma() {
        LocalTensor<T> gamma = gammaQueue.AllocTensor<T>();
        DataCopy(gamma, gammaGm, width);
        gammaQueue.EnQue(gamma);
        gamma = gammaQueue.DeQue<T>();
        Cast(gammaBuffer.Get<float>(), gamma, RoundMode::CAST_NONE, width);
        gammaQueue.FreeTensor(gamma);
    }

    __aicore__ inline void CopyIn(uint64_t offset, uint32_t elements) {
        LocalTensor<T> x = xQueue.AllocTensor<T>();
        LocalTensor<T> residual = residualQueue.AllocTensor<T>();
        DataCopy(x, xGm[offset], elements);
        DataCopy(residual, residualGm[offset], elements);
        xQueue.EnQue(x);
        residualQueue.EnQue(residual);
    }

    __aicore__ inline void Compute(uint32_t elements) {
        LocalTensor<T> x = xQueue.DeQue<T>();
        LocalTensor<T> residual = residualQueue.DeQue<T>();
        LocalTensor<T> y = yQueue.AllocTensor<T>();
        LocalTensor<T> sum = sumQueue.AllocTensor<T>();
        LocalTensor<float> row = rowBuffer.Get<float>();
        LocalTensor<float> squares = squareBuffer.Get<float>();
        for (uint32_t at = 0; at < elements; at += width) {
            Cast(row, x[at], RoundMode::CAST_NONE, width);
            Cast(squares, residual[at], RoundMode::CAST_NONE, width);
            Add(row, row, squares, width);
            Cast(sum[at], row, RoundMode::CAST_RINT, width);
            Mul(squares, row, row, width);
            ReduceSum(squares, squares, scratchBuffer.Get<float>(), width);
            Muls(squares, squares, tiling->inverseWidth, 1);
            Adds(squares, squares, tiling->epsilon, 1);
            Sqrt(squares, squares, 1);
            Muls(row, row, 1.0f / squares.GetValue(0), width);
            Mul(row, row, gammaBuffer.Get<float>(), width);
            Cast(y[at], row, RoundMode::CAST_RINT, width);
        }
        yQueue.EnQue(y);
        sumQueue.EnQue(sum);
        xQueue.FreeTensor(x);
        residualQueue.FreeTensor(residual);
    }

    __aicore__ inline void CopyOut(uint64_t offset, uint32_t elements) {
        LocalTensor<T> y = yQueue.DeQue<T>();
        LocalTensor<T> sum = sumQueue.DeQue<T>();
        DataCopy(yGm[offset], y, elements);
        DataCopy(sumGm[offset], sum, elements);
        yQueue.FreeTensor(y);
        sumQueue.FreeTensor(sum);
    }

    TPipe* pipe;
    const ResidualRmsNormTilingData* tiling;
    uint32_t width;
    GlobalTensor<T> xGm, residualGm, gammaGm, yGm, sumGm;
    TQue<TPosition::VECIN, 1> xQueue, residualQueue, gammaQueue;
    TQue<TPosition::VECOUT, 1> yQueue, sumQueue;
    TBuf<TPosition::VECCALC> gammaBuffer, rowBuffer, squareBuffer, scratchBuffer;
};

extern "C" __global__ __aicore__ void residual_rms_norm(GM_ADDR x, GM_ADDR residual, GM_ADDR gamma, GM_ADDR y,
                                                        GM_ADDR sum, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    TPipe pipe;
    KernelResidualRmsNorm<DTYPE_X> kernel(&pipe, &tilingData);
    kernel.Init(x, residual, gamma, y, sum);
    kernel.Process();
}

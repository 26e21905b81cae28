// Each row over its root mean square, times a weight for each column.
#include "rows.h"
using namespace AscendC;

struct RowNorm {
    uint32_t columns;
    float epsilon;
    LocalTensor<float> weight;

    __aicore__ inline void Apply(const LocalTensor<float> &row, const LocalTensor<float> &work)
    {
        Mul(work, row, row, columns);
        ReduceSum(work, work, work, columns);
        Muls(work, work, 1.0f / static_cast<int32_t>(columns), 1);
        Adds(work, work, epsilon, 1);
        Sqrt(work, work, 1);
        Muls(row, row, 1.0f / work.GetValue(0), columns);
        Mul(row, row, weight, columns);
    }
};

extern "C" __global__ __aicore__ void rms_norm(GM_ADDR x, GM_ADDR weight, GM_ADDR y, uint32_t rows, uint32_t columns,
                                               uint32_t share, uint32_t tile, float epsilon)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GlobalTensor<float> weightGm;
    weightGm.SetGlobalBuffer((__gm__ float *)weight, columns);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> weights;
    pipe.InitBuffer(weights, 1, columns * sizeof(float));
    LocalTensor<float> loaded = weights.AllocTensor<float>();
    DataCopy(loaded, weightGm, columns);
    weights.EnQue(loaded);

    RowNorm op{columns, epsilon, weights.DeQue<float>()};
    ForEachRow(pipe, x, y, Rows{rows, columns, share, tile}, op);
    weights.FreeTensor(op.weight);
}

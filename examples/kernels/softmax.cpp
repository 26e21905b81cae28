// The softmax of each row.
#include "rows.h"
using namespace AscendC;

struct RowSoftmax {
    uint32_t columns;

    __aicore__ inline void Apply(const LocalTensor<float> &row, const LocalTensor<float> &work)
    {
        ReduceMax(work, row, work, columns);
        Adds(row, row, -work.GetValue(0), columns);
        Exp(row, row, columns);
        ReduceSum(work, row, work, columns);
        Muls(row, row, 1.0f / work.GetValue(0), columns);
    }
};

extern "C" __global__ __aicore__ void softmax(GM_ADDR x, GM_ADDR y, uint32_t rows, uint32_t columns, uint32_t share,
                                              uint32_t tile)
{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    TPipe pipe;
    RowSoftmax op{columns};
    ForEachRow(pipe, x, y, Rows{rows, columns, share, tile}, op);
}

// The loop of a kernel that works row by row on float16, in float32. A row has a multiple of 16 columns.
#pragma once
#include "kernel_operator.h"

constexpr int32_t BUFFER_NUM = 2;

struct Rows {
    uint32_t rows, columns;
    uint32_t share;  // rows of each core
    uint32_t tile;   // rows that are loaded at once
};

// `op.Apply(row, work)` changes one row in place. `work` has room for another.
template <typename RowOp>
__aicore__ inline void ForEachRow(AscendC::TPipe &pipe, GM_ADDR x, GM_ADDR y, const Rows &shape, RowOp &op)
{
    using namespace AscendC;
    GlobalTensor<half> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ half *)x);
    yGm.SetGlobalBuffer((__gm__ half *)y);

    TQue<TPosition::VECIN, BUFFER_NUM> loaded;
    TQue<TPosition::VECOUT, BUFFER_NUM> results;
    TBuf<TPosition::VECCALC> scratch;
    const uint32_t elements = shape.tile * shape.columns;
    pipe.InitBuffer(loaded, BUFFER_NUM, elements * sizeof(half));
    pipe.InitBuffer(results, BUFFER_NUM, elements * sizeof(half));
    pipe.InitBuffer(scratch, (elements + shape.columns) * sizeof(float));
    LocalTensor<float> wide = scratch.Get<float>(), work = wide[elements];

    const uint32_t start = GetBlockIdx() * shape.share;
    const uint32_t end = start + shape.share < shape.rows ? start + shape.share : shape.rows;
    for (uint32_t first = start; first < end; first += shape.tile) {
        const uint32_t rows = end - first < shape.tile ? end - first : shape.tile;
        const uint32_t count = rows * shape.columns;
        const uint64_t at = static_cast<uint64_t>(first) * shape.columns;

        LocalTensor<half> in = loaded.AllocTensor<half>();
        DataCopy(in, xGm[at], count);
        loaded.EnQue(in);

        in = loaded.DeQue<half>();
        Cast(wide, in, RoundMode::CAST_NONE, count);
        loaded.FreeTensor(in);
        for (uint32_t row = 0; row < rows; ++row) {
            op.Apply(wide[row * shape.columns], work);
        }
        LocalTensor<half> out = results.AllocTensor<half>();
        Cast(out, wide, RoundMode::CAST_RINT, count);
        results.EnQue(out);

        out = results.DeQue<half>();
        DataCopy(yGm[at], out, count);
        results.FreeTensor(out);
    }
}

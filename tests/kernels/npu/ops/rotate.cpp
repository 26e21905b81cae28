// Each core passes a row to the next, through the workspace.
#include "kernel_operator.h"
using namespace AscendC;

constexpr uint32_t ROW = 64;

extern "C" __global__ __aicore__ void rotate_rows(GM_ADDR x, GM_ADDR y, GM_ADDR workspace)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, ROW * sizeof(float));
    const LocalTensor<float> row = buffer.Get<float>();
    GlobalTensor<float> xGm, yGm, passed;
    xGm.SetGlobalBuffer((__gm__ float *)x);
    yGm.SetGlobalBuffer((__gm__ float *)y);
    passed.SetGlobalBuffer((__gm__ float *)workspace);
    DataCopy(row, xGm[GetBlockIdx() * ROW], ROW);
    PipeBarrier<PIPE_ALL>();
    DataCopy(passed[(GetBlockIdx() + 1) % GetBlockNum() * ROW], row, ROW);
    PipeBarrier<PIPE_ALL>();
    SyncAll();
    DataCopy(row, passed[GetBlockIdx() * ROW], ROW);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm[GetBlockIdx() * ROW], row, ROW);
}

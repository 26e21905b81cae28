// Flags between cores, apart from SyncAll.
#pragma once

#include "sync.h"

namespace AscendC {

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flag, CALL_SITE)
{
    if (mode) OnCpu::Stop(OnCpu::Kind::REFUSED, site, "its CrossCoreSetFlag of mode %d is for mixed kernels", mode);
    OnCpu::SetFlagOfAll(OnCpu::PipeOf(pipe), flag % 16);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flag, CALL_SITE)
{
    OnCpu::AwaitFlagOfAll({"CrossCoreWaitFlag", "", site}, flag % 16);
}

// On the device each of these flags is a block of `shared`.
template <bool onlyVectorCores = true>
void IBSet(const GlobalTensor<int32_t> &shared, const LocalTensor<int32_t> &, int32_t block, int32_t event, CALL_SITE)
{
    const uint32_t flag = event * GetBlockNum() + block;
    OnCpu::RequireZeroed("IBSet", site, shared[8 * flag]);
    OnCpu::SetFlagInMemory(flag);
}

template <bool onlyVectorCores = true>
void IBWait(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t block, int32_t event, CALL_SITE)
{
    OnCpu::AwaitFlagInMemory({"IBWait", "", site}, event * GetBlockNum() + block);
}

}  // namespace AscendC

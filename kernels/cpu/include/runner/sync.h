// Flags and barriers.
#pragma once

#include "tensors.h"

namespace OnCpu {

constexpr Pipe PipeOf(int pipe)
{
    return pipe == PIPE_S      ? SCALAR
           : pipe == PIPE_V    ? VECTOR
           : pipe == PIPE_MTE2 ? LOAD
           : pipe == PIPE_MTE3 ? STORE
                               : PIPES;
}

inline void RequireZeroed(const char *name, Site site, const GlobalTensor<int32_t> &counter)
{
    if (!Computes() || *counter.start != -1) return;
    Problem(Kind::UNINITIALIZED, site, "%s counts in global memory that must start as zeros", name);
}

}  // namespace OnCpu

inline void pipe_barrier(pipe_t pipe)
{
    if (pipe == PIPE_ALL || OnCpu::PipeOf(pipe) != OnCpu::PIPES) OnCpu::Barrier(OnCpu::PipeOf(pipe));
}
inline void set_flag(pipe_t from, pipe_t to, int id, CALL_SITE)
{
    OnCpu::SetFlag(site, OnCpu::PipeOf(from), OnCpu::PipeOf(to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int id, CALL_SITE)
{
    OnCpu::WaitFlag(site, OnCpu::PipeOf(from), OnCpu::PipeOf(to), id);
}

namespace AscendC {

#define EVENT(from, to) from##_##to = PIPE_##from << 4 | PIPE_##to
#define BOTH(a, b) EVENT(a, b), EVENT(b, a)
enum class HardEvent : uint8_t {
    BOTH(S, V),
    BOTH(S, MTE2),
    BOTH(S, MTE3),
    BOTH(V, MTE2),
    BOTH(V, MTE3),
    BOTH(MTE2, MTE3),
    EVENT(V, V),
    BOTH(MTE1, MTE2),
    BOTH(MTE1, MTE3),
    BOTH(MTE1, M),
    BOTH(MTE1, V),
    BOTH(MTE1, FIX),
    BOTH(M, V),
    BOTH(M, MTE2),
    BOTH(M, FIX),
    BOTH(MTE2, FIX),
    EVENT(FIX, S),
    EVENT(M, S),
    EVENT(FIX, MTE3),
    EVENT(FIX, FIX),
    MAX,
};
#undef BOTH
#undef EVENT
using TEventID = int8_t;

template <HardEvent event>
void SetFlag(int32_t id, CALL_SITE)
{
    set_flag(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id, site);
}
template <HardEvent event>
void WaitFlag(int32_t id, CALL_SITE)
{
    wait_flag(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id, site);
}
template <pipe_t pipe>
void PipeBarrier()
{
    pipe_barrier(pipe);
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(TEventID id, CALL_SITE) { set_flag(from, to, id, site); }
    void WaitFlag(TEventID id, CALL_SITE) { wait_flag(from, to, id, site); }
};

template <bool onlyVectorCores = true>
void SyncAll(CALL_SITE)
{
    if (!onlyVectorCores) OnCpu::Stop(OnCpu::Kind::REFUSED, site, "its SyncAll waits for cube cores");
    OnCpu::SyncCores(site, 0, true);
}

// On the device each core counts in its own block of `shared`.
template <bool onlyVectorCores = true>
void SyncAll(const GlobalTensor<int32_t> &shared, const LocalTensor<int32_t> &local, int32_t cores = 0, CALL_SITE)
{
    OnCpu::RequireZeroed("SyncAll", site, shared[8 * GetBlockIdx()]);
    OnCpu::SyncCores(site, cores, false);
}

}  // namespace AscendC

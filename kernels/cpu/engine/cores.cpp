// Flags between cores. Each setting of one is a channel of its own, so a core that runs ahead counts for no other.
#include "state.h"

namespace OnCpu {
namespace {

enum Family : uint64_t { AMONG_ALL = 1, IN_MEMORY, SETS, WAITS };

uint64_t ChannelOf(Family family, uint64_t flag, uint64_t turn) { return family << 60 | flag << 28 | turn; }

// How often this was called before with the same arguments.
uint64_t Turn(Family family, Family counter, uint64_t flag, uint64_t caller)
{
    return run->channels[ChannelOf(counter, flag, caller << 2 | family)].signals++;
}

}  // namespace

void SetFlagOfAll(Pipe pipe, int flag)
{
    if (pipe != PIPES) Sync(pipe, SCALAR);
    Signal(ChannelOf(AMONG_ALL, flag, Turn(AMONG_ALL, SETS, flag, core->registers.block)), true);
}

void AwaitFlagOfAll(const Call &call, int flag)
{
    Await(call, ChannelOf(AMONG_ALL, flag, Turn(AMONG_ALL, WAITS, flag, core->registers.block)), run->blocks);
}

void SetFlagInMemory(uint32_t flag)
{
    Barrier(PIPES);
    Signal(ChannelOf(IN_MEMORY, flag, Turn(IN_MEMORY, SETS, flag, 0)), false);
}

void AwaitFlagInMemory(const Call &call, uint32_t flag)
{
    Barrier(PIPES);
    Await(call, ChannelOf(IN_MEMORY, flag, Turn(IN_MEMORY, WAITS, flag, 0)), 1);
}

}  // namespace OnCpu

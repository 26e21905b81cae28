// Claims of UB, and the queues that hand its buffers from pipe to pipe.
#include "state.h"

namespace OnCpu {

constexpr int FIRST_UB_POSITION = 9, LAST_UB_POSITION = 11, MOST_BUFFERS = 64;

View ClaimAt(Site site, int position, uint64_t address, uint64_t bytes)
{
    core->site = site;
    if (position < FIRST_UB_POSITION || position > LAST_UB_POSITION) {
        Stop(Kind::REFUSED, site, "it claims a buffer of the cube core");
    }
    const uint64_t end = address + RoundUp(bytes, BLOCK);
    if (end > uint64_t(run->ubBytes) && (core->trace.ubBytes <= run->ubBytes || end > UB_WINDOW)) {
        Problem(Kind::OVERFLOW_, site, "claims more UB than there is: these %lu bytes end at %lu, of %ld", bytes, end,
                run->ubBytes);
        if (end > UB_WINDOW) Leave();
    }
    core->trace.ubBytes = std::max<int64_t>(core->trace.ubBytes, end);
    return {uint32_t(address), uint32_t(bytes), uint32_t(address), uint32_t(end), -1, uint8_t(position)};
}

View Claim(Site site, int position, uint64_t bytes)
{
    const View view = ClaimAt(site, position, core->claimed, RoundUp(bytes, BLOCK));
    core->claimed = view.end;
    return view;
}

View Unclaimed()
{
    const uint32_t end = std::max<uint32_t>(core->claimed, run->ubBytes);
    return {core->claimed, end - core->claimed, core->claimed, end, -1, LAST_UB_POSITION};
}

int NewQueue(Site site, const View &all, int buffers, int depth, Pipe producer, Pipe consumer)
{
    RequireRange({"InitBuffer", "", site}, "buffers", buffers, 1, MOST_BUFFERS);
    core->queues.push_back({int(core->slots.size()), buffers, depth, 0, producer, consumer, {}});
    const uint32_t bytes = all.bytes / buffers;
    for (uint32_t i = 0, at = all.address; i < uint32_t(buffers); ++i, at += bytes) {
        const View view{at, bytes, at, at + bytes, int16_t(core->slots.size()), all.position};
        core->slots.push_back({view, false, site, {}, {}});
    }
    return core->queues.size() - 1;
}

static Queue &QueueOf(const char *name, Site site, int queue)
{
    core->site = site;
    if (size_t(queue) >= core->queues.size())
        Stop(Kind::DEADLOCK, site, "%s uses a queue that no InitBuffer has set up", name);
    return core->queues[queue];
}

static Slot &SlotOf(const char *name, Site site, const View &view)
{
    if (size_t(view.slot) >= core->slots.size())
        Stop(Kind::PARAMETER, site, "%s gets a tensor that no queue gave", name);
    return core->slots[view.slot];
}

static void Receive(Handover &handover, bool waits = true)
{
    if (handover.id < 0) return;
    if (waits) Learn(handover.to, handover.clock);
    ReleaseEventId(handover.from, handover.to, handover.id);
    core->queueIds[handover.from][handover.to] &= ~(1u << handover.id);
    handover.id = -1;
}

static void Hand(Handover &handover, Site site, Pipe from, Pipe to)
{
    Receive(handover, false);
    CountFlag(from);
    handover = {FreeEventId(site, from, to, true), from, to, ClockOf(from)};
    core->queueIds[from][to] |= 1u << handover.id;
}

View Allocate(Site site, int id)
{
    Queue &queue = QueueOf("AllocTensor", site, id);
    for (int tries = 0; tries < queue.buffers; ++tries) {
        Slot &slot = core->slots[queue.first + queue.cursor];
        if (++queue.cursor == queue.buffers) queue.cursor = 0;
        if (slot.taken) continue;
        slot.taken = true;
        slot.site = site;
        Receive(slot.freed);
        return slot.view;
    }
    Stop(Kind::DEADLOCK, site,
         "AllocTensor would wait for ever: its queue has %d buffer(s), and the one taken on line %d "
         "has had no FreeTensor",
         queue.buffers, core->slots[queue.first + queue.cursor].site.line);
}

void Enqueue(Site site, int id, const View &view, Pipe from, Pipe to)
{
    Queue &queue = QueueOf("EnQue", site, id);
    Slot &slot = SlotOf("EnQue", site, view);
    if (queue.depth) {
        if (int(queue.waiting.size()) == queue.depth) {
            Stop(Kind::DEADLOCK, site, "EnQue finds its queue full: its depth is %d, and no DeQue has made room",
                 queue.depth);
        }
        queue.waiting.push_back(view.slot);
    }
    Hand(slot.filled, site, from == PIPES ? queue.producer : from, to == PIPES ? queue.consumer : to);
}

View Dequeue(Site site, int id, const View *inPlace)
{
    Queue &queue = QueueOf("DeQue", site, id);
    if (inPlace ? SlotOf("DeQue", site, *inPlace).filled.id < 0 : queue.waiting.empty()) {
        Stop(Kind::DEADLOCK, site, "DeQue would wait for ever: no EnQue has put a tensor in its queue");
    }
    Slot &slot = core->slots[inPlace ? inPlace->slot : queue.waiting.front()];
    if (!inPlace) queue.waiting.erase(queue.waiting.begin());
    Receive(slot.filled);
    return slot.view;
}

void Free(Site site, int id, const View &view)
{
    const Queue &queue = QueueOf("FreeTensor", site, id);
    Slot &slot = SlotOf("FreeTensor", site, view);
    if (!slot.taken) Warning(Kind::SYNC, site, "FreeTensor gets a tensor that is already free");
    slot.taken = false;
    Hand(slot.freed, site, queue.consumer, queue.producer);
}

int Queued(int id) { return QueueOf("a question", core->site, id).waiting.size(); }

int IdleBuffers(int id)
{
    const Queue &queue = QueueOf("HasIdleBuffer", core->site, id);
    const auto first = core->slots.begin() + queue.first;
    return std::count_if(first, first + queue.buffers, [](const Slot &slot) { return !slot.taken; });
}

void AwaitFreed(int id)
{
    const Queue &queue = QueueOf("FreeAllEvent", core->site, id);
    for (int i = 0; i < queue.buffers; ++i) Receive(core->slots[queue.first + i].freed);
}

void AwaitFreedIn(const View &pool)
{
    for (Slot &slot : core->slots) {
        if (pool.begin <= slot.view.address && slot.view.address < pool.end) Receive(slot.freed);
    }
}

void ResetPipe()
{
    for (Slot &slot : core->slots) Receive(slot.freed), Receive(slot.filled, false);
    core->slots.clear();
    core->queues.clear();
    memset(core->takenIds, 0, sizeof core->takenIds);
    core->claimed = 0;
}

}  // namespace OnCpu

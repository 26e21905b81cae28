// What is sure to have ended before what: among the pipes of a core, and among cores.
#include "state.h"

namespace OnCpu {

Registers &State() { return core->registers; }

static uint16_t PlaceOf(const char *name, Site site)
{
    const auto matches = [&](const Place &place) {
        return place.site.line == site.line && place.site.file == site.file && place.name == name;
    };
    std::vector<Place> &places = run->places;
    uint16_t &cached = run->placeCache[(site.line * 7 + uintptr_t(site.file) + uintptr_t(name)) % 1024];
    if (cached >= places.size() || !matches(places[cached])) {
        cached = std::find_if(places.begin(), places.end(), matches) - places.begin();
        if (cached == places.size()) places.push_back({site, name});
    }
    return cached;
}

// The scalar unit issues every call, so what it has waited for has ended for all of them.
static Clock EndedFor(Pipe pipe)
{
    Clock clock = core->known[pipe];
    for (Pipe other : {VECTOR, LOAD, STORE}) clock[other] = std::max(clock[other], core->known[SCALAR][other]);
    if (pipe == SCALAR) clock[SCALAR] = core->issued[SCALAR];
    return clock;
}

// What has ended once a flag that this pipe sets now is seen.
Clock ClockOf(Pipe pipe)
{
    Clock clock = EndedFor(pipe);
    clock[pipe] = core->issued[pipe];
    return clock;
}

void Learn(Pipe pipe, const Clock &clock)
{
    for (int other = 0; other < PIPES; ++other) {
        core->known[pipe][other] = std::max(core->known[pipe][other], clock[other]);
    }
}

void Issue(Pipe pipe, const char *name, Site site)
{
    core->site = site;
    core->after = EndedFor(pipe);
    core->issued[pipe] = ++core->calls;
    BeginCall(pipe);
    core->now = {core->calls, PlaceOf(name, site), pipe};
    if (core->calls % 1024 == 0) CheckDeadline();
}

bool IsUnordered(const Stamp &earlier)
{
    const Pipe from = earlier.pipe, to = core->now.pipe;
    if (earlier.number <= core->after[from] || earlier.number == core->now.number) return false;
    const bool withinVector = from == VECTOR && to == VECTOR;
    const bool byHardware = withinVector && run->arch == 3510 && !run->strict;
    if (!byHardware && !(run->autoSync && (withinVector || from == SCALAR || to == SCALAR))) return true;
    Clock clock = ClockOf(from);
    if (withinVector) clock[VECTOR] = core->now.number - 1;
    Learn(to, clock);
    core->after = EndedFor(to);
    core->trace.steps.call.waits = core->after;
    core->trace.steps.call.scalarWaits = core->known[SCALAR];
    return false;
}

void MissingSync(const Stamp &earlier, bool earlierWrites, bool writes, const char *memory, uint64_t byte)
{
    const Pipe from = earlier.pipe, to = core->now.pipe;
    // These two units start their calls in order, so only a read of what is still being written is sure to hurt.
    // A scalar write has long landed once a later call has ended, and the vendor's own operators count on that.
    const bool isOutlasted = *std::max_element(core->after.begin(), core->after.end()) > earlier.number;
    const bool isMild =
        (from == VECTOR && to == VECTOR && writes) || (from == SCALAR && (!earlierWrites || isOutlasted));
    if (IsReported(Kind::SYNC, isMild, Here().site)) return;
    const std::string cure = from == to ? std::string("PipeBarrier<PIPE_") + PIPE_NAMES[to] + ">"
                                        : std::string(PIPE_NAMES[from]) + "_" + PIPE_NAMES[to] + " flag or queue";
    Report(Kind::SYNC, isMild, Here().site,
           "missing wait: %s %s byte %lu of %s while %s may still be %s it; no %s "
           "lies between them",
           Here().name, writes ? "writes" : "reads", byte, memory, Describe(earlier).c_str(),
           earlierWrites ? "writing" : "reading", cure.c_str());
}

void Sync(Pipe from, Pipe to) { Learn(to, ClockOf(from)); }

void Barrier(Pipe pipe)
{
    if (pipe != PIPES) return Sync(pipe, pipe);
    for (Clock &clock : core->known) clock = core->issued;
    ++core->trace.drains;
}

static Flag &FlagOf(const char *name, Site site, Pipe from, Pipe to, int id)
{
    core->site = site;
    if (from == PIPES || to == PIPES) Stop(Kind::REFUSED, site, "%s names a pipe of the cube core", name);
    RequireRange({name, "", site}, "as its event id", id, 0, EVENT_IDS - 1);
    return core->flags[from][to][id];
}

void SetFlag(Site site, Pipe from, Pipe to, int id)
{
    if (from == to && from != PIPES) return Barrier(from);
    Flag &flag = FlagOf("SetFlag", site, from, to, id);
    const char *source = PIPE_NAMES[from], *target = PIPE_NAMES[to];
    const Clock clock = ClockOf(from);
    if (!flag.sets.empty()) {
        Problem(Kind::SYNC, site, "flag %d of %s_%s is set twice with no wait between, first on line %d", id, source,
                target, flag.site.line);
    } else if (core->queueIds[from][to] >> id & 1) {
        Warning(Kind::SYNC, site, "flag %d of %s_%s is set while a queue has it set: take the id from FetchEventID", id,
                source, target);
    } else if (run->strict && to != SCALAR && clock[to] < flag.lastWait) {
        Warning(Kind::SYNC, site, "flag %d of %s_%s is set again before its last wait is sure to have ended", id,
                source, target);
    }
    CountFlag(from);
    flag.sets.push_back(clock);
    flag.site = site;
}

void WaitFlag(Site site, Pipe from, Pipe to, int id)
{
    if (from == to && from != PIPES) return;
    Flag &flag = FlagOf("WaitFlag", site, from, to, id);
    if (flag.sets.empty()) {
        Stop(Kind::DEADLOCK, site, "WaitFlag waits for flag %d of %s_%s, which nothing has set", id, PIPE_NAMES[from],
             PIPE_NAMES[to]);
    }
    Learn(to, flag.sets.front());
    flag.sets.erase(flag.sets.begin());
    if (run->strict) flag.lastWait = core->issued[to] = ++core->calls;
}

void RequireNoFlags()
{
    for (int from = 0; from < PIPES; ++from) {
        for (int to = 0; to < PIPES; ++to) {
            for (int id = 0; id < EVENT_IDS; ++id) {
                const Flag &flag = core->flags[from][to][id];
                if (flag.sets.empty()) continue;
                Problem(Kind::SYNC, flag.site, "flag %d of %s_%s is left set, for the next kernel to trip over", id,
                        PIPE_NAMES[from], PIPE_NAMES[to]);
            }
        }
    }
}

int FreeEventId(Site site, Pipe from, Pipe to, bool takes)
{
    if (from == PIPES || to == PIPES) return 0;
    const int id = __builtin_ctz(~core->takenIds[from][to]), ids = run->strict ? 6 : EVENT_IDS;  // two are reserved
    if (id >= ids) {
        Stop(Kind::DEADLOCK, site, "all %d event ids of %s_%s are in use", ids, PIPE_NAMES[from], PIPE_NAMES[to]);
    }
    core->takenIds[from][to] |= takes << id;
    return id;
}

void ReleaseEventId(Pipe from, Pipe to, int id)
{
    if (from != PIPES && to != PIPES) core->takenIds[from][to] &= ~(1u << (id & 31));
}

static void Join(std::vector<uint32_t> &seen, const std::vector<uint32_t> &other)
{
    seen.resize(run->blocks);
    for (size_t i = 0; i < other.size(); ++i) seen[i] = std::max(seen[i], other[i]);
}

void Signal(uint64_t name, bool byHardware)
{
    run->syncsByHardware |= byHardware;
    Channel &channel = run->channels[name];
    Join(channel.seen, core->seen);
    channel.seen[core->registers.block] = ++core->epoch;
    ++channel.signals;
}

void Await(const Call &call, uint64_t channel, int64_t signals)
{
    core->site = call.site;
    ++core->trace.coreSyncs;
    if (run->blocks > run->cores) {
        Stop(Kind::DEADLOCK, call.site, "%s waits for other blocks, but only %ld of the %ld can run at once", call.name,
             run->cores, run->blocks);
    }
    if (!run->computes) return;
    core->waitsAt = {call.site, call.name};
    core->channel = channel;
    core->wantedSignals = signals;
    while (run->channels[channel].signals < signals) Yield();
    core->wantedSignals = 0;
    Join(core->seen, run->channels[channel].seen);
}

void SyncCores(Site site, int64_t cores, bool byHardware)
{
    const uint64_t channel = 1ull << 63 | core->syncAlls++;
    Barrier(PIPES);
    Signal(channel, byHardware);
    Await({"SyncAll", "", site}, channel, cores ? cores : run->blocks);
}

}  // namespace OnCpu

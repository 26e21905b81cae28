// Reads and writes of global memory, by transfers and by the scalar unit.
#include "state.h"

namespace OnCpu {

constexpr int64_t CACHE_LINE = 64;  // of the scalar unit

// The buffer that holds an address, or else the nearest. Of two that hold it, the one that starts later.
static Memory &MemoryAt(const void *pointer)
{
    const int64_t address = intptr_t(pointer);
    const auto distance = [&](const Memory &memory) {
        const int64_t offset = address - intptr_t(memory.start);
        const int64_t outside = offset < 0 ? -offset : std::max<int64_t>(offset - memory.bytes + 1, 0);
        return std::array<int64_t, 3>{outside, offset, memory.role == Role::IN};
    };
    const auto nearest = std::min_element(run->memories.begin(), run->memories.end(),
                                          [&](const Memory &a, const Memory &b) { return distance(a) < distance(b); });
    if (nearest == run->memories.end() || distance(*nearest)[0] > std::abs(address)) {
        Stop(Kind::BOUNDS, Here().site, "%s uses the address %#lx, which is null or lies in no tensor", Here().name,
             address);
    }
    return *nearest;
}

// A load that only rounds its end up to a block gets a warning.
static bool RequireInside(const Memory &memory, int64_t begin, int64_t end, bool writes)
{
    if (begin < 0 || end > memory.bytes) {
        const bool isMild = !writes && begin >= 0 && end - memory.bytes < BLOCK && core->now.pipe == LOAD;
        Report(Kind::BOUNDS, isMild, Here().site,
               "%s reaches outside its tensor: it %s bytes %ld to %ld of %s, which has %ld", Here().name,
               writes ? "writes" : "reads", begin, end, memory.name, memory.bytes);
        return false;
    }
    return true;
}

static bool RequireWritable(const Memory &memory, int64_t offset)
{
    if (memory.role != Role::IN) return true;
    Problem(Kind::BOUNDS, Here().site, "%s writes byte %ld of %s, which is declared as an input only", Here().name,
            offset, memory.name);
    return false;
}

static uint32_t NewAccess(bool atomic, bool isGarbage, bool inBlocks)
{
    run->accesses.push_back({core->now, uint32_t(core->registers.block), core->epoch, atomic, isGarbage, inBlocks});
    return run->accesses.size() - 1;
}

static bool IsRival(const Access &other)
{
    return other.core != core->registers.block && (core->seen.empty() || other.epoch >= core->seen[other.core]);
}

// The first earlier access that nothing orders before the current one, and the bytes that all such share with it.
struct Clash {
    uint32_t access = 0;
    uint64_t first = 0, bytes = 0;

    void Add(uint32_t id, uint64_t from, uint64_t to)
    {
        const Access &other = run->accesses[id];
        if (!id || !(other.core == core->registers.block ? IsUnordered(other.stamp) : IsRival(other))) return;
        if (!access) access = id, first = from;
        bytes += to - from;
    }

    // Block-wise loads often take in the first bytes of a neighbour's share, and do not use them.
    void Tell(const Memory &memory, bool otherWrites, bool writes, bool inBlocks) const
    {
        const Access &other = run->accesses[access];
        if (!access) return;
        const bool isRounding = bytes < BLOCK && (writes ? !otherWrites && other.inBlocks : inBlocks);
        if (other.core == core->registers.block && !isRounding) {
            return MissingSync(other.stamp, otherWrites, writes, memory.name, first);
        }
        if (IsReported(Kind::RACE, isRounding, Here().site)) return;
        Report(Kind::RACE, isRounding, Here().site,
               "%s %s %lu byte(s) from byte %lu of %s, which core %u %s by %s, with no "
               "sync between them",
               Here().name, writes ? "writes" : "reads", bytes, first, memory.name, other.core,
               otherWrites ? "writes" : "reads", Describe(other.stamp).c_str());
    }
};

static bool IsPoison(const uint8_t *bytes, int64_t count)
{
    return std::all_of(bytes, bytes + count, [](uint8_t byte) { return byte == POISON; });
}

// A write through a raw pointer leaves no access, but it leaves no poison either.
static bool HoldsGarbage(const Memory &memory, uint32_t write, uint64_t from, uint64_t to)
{
    if (write) return run->accesses[write].garbage;
    return (memory.role == Role::OUT || memory.role == Role::SCRATCH) && !memory.hasRawWrites &&
           IsPoison(memory.start + from, to - from);
}

static void Read(Memory &memory, int64_t begin, int64_t end, uint32_t access, uint8_t *marks)
{
    Clash clash;
    memory.writes.Look(begin, end, [&](uint32_t write, uint64_t from, uint64_t to) {
        clash.Add(write, from, to);
        if (marks && HoldsGarbage(memory, write, from, to)) memset(marks + (from - begin), 0xFF, to - from);
    });
    clash.Tell(memory, true, false, run->accesses[access].inBlocks);
    memory.reads.Change(begin, end, [&](Readers &readers, uint64_t) {
        if (readers.last && run->accesses[readers.last].core != core->registers.block) readers.other = readers.last;
        readers.last = access;
    });
}

static void RequireOwnLine(const Memory &memory, uint32_t other, int64_t line)
{
    if (!other || !IsRival(run->accesses[other]) || IsReported(Kind::RACE, false, Here().site)) return;
    Problem(Kind::RACE, Here().site,
            "%s writes within bytes %ld to %ld of %s, as core %u does by %s. A scalar write goes "
            "back as that whole cache line, so one undoes the other",
            Here().name, line * CACHE_LINE, (line + 1) * CACHE_LINE, memory.name, run->accesses[other].core,
            Describe(run->accesses[other].stamp).c_str());
}

// With `values`, bytes that do not change are no problem: cores often overlap to keep their tails aligned.
static void Write(Memory &memory, int64_t begin, int64_t end, uint32_t access, const uint8_t *values)
{
    const bool atomic = run->accesses[access].atomic;
    const auto changes = [&](uint64_t from, uint64_t to) {
        return !values || memcmp(memory.start + from, values + (from - begin), to - from);
    };
    Clash writers, readers;
    memory.writes.Look(begin, end, [&](uint32_t write, uint64_t from, uint64_t to) {
        const Access &other = run->accesses[write];
        if (!write || (atomic && other.atomic)) return;
        if (changes(from, to)) return writers.Add(write, from, to);
        if (!IsRival(other) || IsReported(Kind::RACE, true, Here().site)) return;
        Warning(Kind::RACE, Here().site,
                "%s writes from byte %lu of %s, as core %u does by %s. Both write the same values", Here().name, from,
                memory.name, other.core, Describe(other.stamp).c_str());
    });
    memory.reads.Look(begin, end, [&](const Readers &cell, uint64_t from, uint64_t to) {
        if (!cell.last || !changes(from, to)) return;
        const uint64_t before = readers.bytes;
        readers.Add(cell.other, from, to);
        if (readers.bytes == before) readers.Add(cell.last, from, to);
    });
    writers.Tell(memory, true, true, false);
    readers.Tell(memory, false, true, false);
    memory.writes.Fill(begin, end, access);
    if (memory.cachedLines.empty()) return;
    for (int64_t line : {begin / CACHE_LINE, (end - 1) / CACHE_LINE}) {
        const auto found = memory.cachedLines.find(line);
        if (found != memory.cachedLines.end()) RequireOwnLine(memory, found->second, line);
    }
}

void *GlobalElement(Site site, const void *address, int width, Use use)
{
    alignas(16) static uint8_t nowhere[BLOCK];
    const bool writes = use == Use::WRITE;
    Issue(SCALAR, writes ? "SetValue" : use == Use::READ ? "GetValue" : "operator()", site);
    ++(writes ? core->trace.globalWrites : core->trace.globalReads);
    Memory &memory = MemoryAt(address);
    const int64_t begin = intptr_t(address) - intptr_t(memory.start), end = begin + width;
    if (!RequireInside(memory, begin, end, writes) || (writes && !RequireWritable(memory, begin))) {
        return memset(nowhere, 0, sizeof nowhere);
    }
    if (!run->computes && writes) return nowhere;
    if (!memory.hasData) NeedsData();
    if (memory.role == Role::IN) return memory.start + begin;
    memory.hasRawWrites |= use == Use::EITHER;
    const uint32_t access = NewAccess(false, false, false);
    if (!writes) {
        Read(memory, begin, end, access, nullptr);
        return memory.start + begin;
    }
    Write(memory, begin, end, access, nullptr);
    const int64_t line = begin / CACHE_LINE;
    if (!std::exchange(memory.cachedLines[line], access)) {
        memory.writes.Look(line * CACHE_LINE, (line + 1) * CACHE_LINE,
                           [&](uint32_t write, uint64_t, uint64_t) { RequireOwnLine(memory, write, line); });
    }
    return memory.start + begin;
}

int64_t WholeBlocks(const Call &call, uint64_t count, int bits)
{
    const uint64_t bytes = count * bits / 8;
    if (bytes % BLOCK) {
        Warning(Kind::ALIGNMENT, call.site, "%s moves only whole blocks of 32 bytes, so %lu of these %lu bytes",
                call.name, bytes / BLOCK * BLOCK, bytes);
    }
    return bytes / BLOCK;
}

static void Pad(const Transfer &load, uint32_t address, int64_t padded)
{
    const Registers &registers = core->registers;
    const bool repeatsFirst = !load.left && !load.right && !registers.hasPadValue && !run->strict;
    const bool isKnown = repeatsFirst || ((load.left || load.right) && load.fills) || registers.hasPadValue;
    uint64_t value = load.fills ? load.filling : registers.padValue;
    if (repeatsFirst) memcpy(&value, ub + address, load.width);
    const uint8_t mark = isKnown ? (repeatsFirst ? garbage[address] : 0) : 0xFF;
    for (int64_t at = load.left ? 0 : load.bytes; at < padded; ++at) {
        if (at == load.left) at += load.bytes;
        if (at == padded) break;
        ub[address + at] = isKnown ? value >> at % load.width * 8 : POISON;
        garbage[address + at] = mark;
    }
}

// Bytes outside the tensor arrive as garbage.
static void Load(Memory &memory, int64_t offset, int64_t bytes, uint32_t address, uint32_t access)
{
    const int64_t begin = std::max<int64_t>(offset, 0), end = std::min(offset + bytes, memory.bytes);
    if (end - begin != bytes) memset(ub + address, POISON, bytes), memset(garbage + address, 0xFF, bytes);
    if (begin >= end) return;
    address += begin - offset;
    memcpy(ub + address, memory.start + begin, end - begin);
    memset(garbage + address, 0, end - begin);
    if (memory.role != Role::IN) Read(memory, begin, end, access, garbage + address);
}

// `accesses` are the call's, for right bytes and for garbage.
static void Store(Memory &memory, int64_t offset, int64_t bytes, uint32_t address, const uint32_t accesses[2])
{
    const int64_t begin = std::max<int64_t>(offset, 0), end = std::min(offset + bytes, memory.bytes);
    const uint8_t *values = ub + address - offset, *marks = garbage + address - offset;
    const Registers &registers = core->registers;
    const bool atomic = registers.atomic != Atomic::NONE;
    if (begin >= end) return;
    bool isSpoiled = false;
    if (atomic) {
        memory.writes.Look(begin, end, [&](uint32_t write, uint64_t from, uint64_t to) {
            if (!HoldsGarbage(memory, write, from, to)) return;
            isSpoiled = true;
            if (write || memory.role != Role::OUT) return;
            Problem(Kind::UNINITIALIZED, Here().site,
                    "an atomic %s builds on byte %lu of %s, which nothing has written. If "
                    "the caller clears it, declare it as an input too",
                    Here().name, from, memory.name);
        });
    }
    const bool isClean =
        core->hasRawPointer || (!marks[begin] && !memcmp(marks + begin, marks + begin + 1, end - begin - 1));
    for (int64_t from = begin, to; from < end; from = to) {
        const bool isGarbage = !isClean && marks[from];
        for (to = isClean ? end : from; to < end && bool(marks[to]) == isGarbage;) ++to;
        Write(memory, from, to, accesses[isGarbage || isSpoiled], atomic ? nullptr : values + from);
    }
    if (atomic)
        return Combine(registers.atomic, registers.atomicType, memory.start + begin, values + begin, end - begin);
    memcpy(memory.start + begin, values + begin, end - begin);
}

static void RequireLimits(const Call &call, const Transfer &move)
{
    const bool is3510 = run->arch == 3510;
    RequireRange(call, "bursts", move.bursts, 0, 4095);
    RequireRange(call, "bytes in a burst", move.bytes, 0, (1 << 21) - 1);
    RequireRange(call, "bytes of gap in global memory", move.gap, move.stores ? 0 : -move.bytes, (1ll << 40) - 1);
    RequireRange(call, "blocks of gap in UB", move.localGap, 0, is3510 ? 65535 : UINT32_MAX);
    RequireRange(call, "bytes of padding on a side", std::max(move.left, move.right), 0, BLOCK);
    if (move.compact && !is3510) Problem(Kind::PARAMETER, call.site, "only architecture 3510 has PaddingMode::Compact");
    if (move.bytes % move.width) {
        Report(Kind::PARAMETER, !run->strict, call.site, "%s takes whole elements of %d bytes, and gets a burst of %ld",
               call.name, move.width, move.bytes);
    }
    if (move.inBlocks && uintptr_t(move.global) % move.width) {
        Problem(Kind::ALIGNMENT, call.site, "%s starts %lu byte(s) into an element of %d in global memory", call.name,
                uintptr_t(move.global) % move.width, move.width);
    }
    RequireAligned(move.local);
}

void Move(const Call &call, const Transfer &move)
{
    if (!move.bursts || !move.bytes) {
        if (run->strict) Warning(Kind::PARAMETER, call.site, "%s moves nothing", call.name);
        return;
    }
    Issue(move.stores ? STORE : LOAD, call.name, call.site);
    RequireLimits(call, move);
    Memory &memory = MemoryAt(move.global);
    const int64_t index = &memory - run->memories.data(), offset = intptr_t(move.global) - intptr_t(memory.start);
    const int64_t pitch = move.bytes + move.gap, span = (move.bursts - 1) * pitch + move.bytes;
    const int64_t padded = move.compact ? move.bytes : RoundUp(move.left + move.bytes + move.right, BLOCK);
    const int64_t ubPitch = move.compact ? move.bytes : padded + move.localGap * BLOCK;
    const bool atomic = move.stores && core->registers.atomic != Atomic::NONE, isSingle = move.bursts == 1;
    RequireInside(memory, offset, offset + span, move.stores);

    const auto touch = move.stores ? Reads : Writes;
    if (ubPitch == padded) touch(move.local, 0, RoundUp(move.bursts * padded, BLOCK));
    for (int64_t burst = 0; burst < move.bursts && ubPitch != padded; ++burst)
        touch(move.local, burst * ubPitch, padded);

    CountTransfer({core->now.place, move.stores, index, move.bursts, move.bytes, isSingle ? 0 : pitch,
                   isSingle ? 0 : ubPitch, move.width, move.bypassesL2, atomic},
                  offset, span);
    if (run->logsTransfers) {
        run->log.push_back(
            {core->registers.block, move.stores, index, offset, move.bursts, move.bytes, pitch, ubPitch});
    }
    if ((move.stores && !RequireWritable(memory, offset)) || !run->computes) return;

    uint32_t accesses[2] = {};
    if (memory.role != Role::IN) accesses[0] = NewAccess(atomic, false, move.inBlocks);
    if (move.stores) accesses[1] = NewAccess(atomic, true, move.inBlocks);
    for (int64_t burst = 0; burst < move.bursts; ++burst) {
        const uint32_t address = move.local.address + burst * ubPitch;
        if (move.stores) {
            Store(memory, offset + burst * pitch, move.bytes, address, accesses);
        } else {
            Load(memory, offset + burst * pitch, move.bytes, address + move.left, accesses[0]);
            if (padded != move.bytes) Pad(move, address, padded);
        }
    }
}

// Garbage that a later store has replaced did no harm, so this looks only once the launch has ended.
void ReportGarbage()
{
    for (Memory &memory : run->memories) {
        if (memory.role != Role::OUT && memory.role != Role::INOUT) continue;
        memory.writes.Look(0, memory.bytes, [&](uint32_t write, uint64_t from, uint64_t) {
            const Access &access = run->accesses[write];
            if (!write && memory.firstGap < 0) memory.firstGap = from;
            if (!access.garbage) return;
            const Place &place = run->places[access.stamp.place];
            if (IsReported(Kind::UNINITIALIZED, false, place.site)) return;
            Problem(Kind::UNINITIALIZED, place.site,
                    "%s stores a value at byte %lu of %s that stems from UB or other memory "
                    "that nothing wrote",
                    place.name, from, memory.name);
            run->findings.back().core = access.core;
        });
    }
}

}  // namespace OnCpu

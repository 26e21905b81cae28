// Reads and writes of UB.
#include "state.h"

namespace OnCpu {

bool Computes() { return run->computes; }
uint8_t *Ub() { return ub; }
uint8_t *Garbage() { return garbage; }

void NeedsData()
{
    if (run->computes) return;
    run->needsData = true;
    Leave();
}

void RequireAligned(const View &view, int bytes)
{
    if (view.address % bytes == 0) return;
    Problem(Kind::ALIGNMENT, Here().site, "%s has an operand at byte %u of UB, which is no multiple of %d", Here().name,
            view.address, bytes);
}

// Vector calls often read a whole last repeat, of which nothing is used.
static void Outside(const View &view, int64_t begin, int64_t end, bool writes)
{
    const bool isMild = !writes && begin >= view.begin && end - view.end < (core->now.pipe == VECTOR ? REPEAT : 0);
    const char *verb = writes ? "writes" : "reads";
    if (!view.position && !view.end) {
        Problem(Kind::BOUNDS, Here().site, "%s %s a LocalTensor that was never given a buffer", Here().name, verb);
    } else {
        Report(Kind::BOUNDS, isMild, Here().site,
               "%s reaches past its UB buffer: it %s bytes %ld to %ld, and the buffer has %u", Here().name, verb,
               begin - view.begin, end - view.begin, view.end - view.begin);
    }
    if (begin < 0 || end > int64_t(UB_WINDOW)) Leave();
}

static inline void Follow(const Stamp &earlier, bool earlierWrites, bool writes, uint64_t byte)
{
    if (earlier.number > core->after[earlier.pipe] && IsUnordered(earlier)) {
        MissingSync(earlier, earlierWrites, writes, "UB", byte);
    }
}

void Reads(const View &view, int64_t offset, int64_t bytes)
{
    int64_t begin = view.address + offset, end = begin + bytes;
    if (bytes <= 0) return;
    if (begin < view.begin || end > view.end) {
        Outside(view, begin, end, false);
        begin = std::max<int64_t>(begin, view.begin), end = std::min<int64_t>(end, view.end);
    }
    const Stamp now = core->now;
    core->ub.Change(begin, end, [&](UbCell &cell, uint64_t byte) {
        Follow(cell.write, true, false, byte);
        cell.reads[now.pipe] = now;
    });
}

void Writes(const View &view, int64_t offset, int64_t bytes)
{
    const int64_t begin = view.address + offset, end = begin + bytes;
    if (bytes <= 0) return;
    if (begin < view.begin || end > view.end) Outside(view, begin, end, true);
    core->ub.Look(begin, end, [](const UbCell &cell, uint64_t byte, uint64_t) {
        for (const Stamp &read : cell.reads) Follow(read, false, true, byte);
        Follow(cell.write, true, true, byte);
    });
    core->ub.Fill(begin, end, {core->now, {}});
    core->touched = std::max<uint32_t>(core->touched, end);
}

void Spoils(const View &view, int64_t offset, int64_t bytes)
{
    Writes(view, offset, bytes);
    if (!run->computes || bytes <= 0) return;
    memset(ub + view.address + offset, POISON, bytes);
    memset(garbage + view.address + offset, 0xFF, bytes);
}

void CopyBytes(uint32_t to, uint32_t from, int64_t bytes)
{
    memmove(ub + to, ub + from, bytes);
    memmove(garbage + to, garbage + from, bytes);
}

// Floats seldom steer a kernel, so a run without data goes on with a guess, and says so. A write needs none.
static void *Guess(Type type, Use use)
{
    alignas(16) static uint8_t guess[BLOCK];
    const float one = 1;
    if (use == Use::WRITE) return guess;
    if (type != Type::FLOAT && !IsShortFloat(type)) NeedsData();
    Narrow(type, guess, &one, 1);
    run->guessed = true;
    return guess;
}

void *LastSum(Type type)
{
    Sync(VECTOR, SCALAR);
    return run->computes ? &core->registers.accumulator : Guess(type, Use::READ);
}

void *LocalElement(Site site, const View &view, uint64_t offset, Type type, int width, Use use)
{
    Issue(SCALAR, use == Use::READ ? "GetValue" : use == Use::WRITE ? "SetValue" : "operator()", site);
    ++core->trace.localScalars;
    // An index that went below zero wraps around, as an address does on the device.
    const uint32_t address = view.address + offset;
    (use == Use::WRITE ? Writes : Reads)(view, int64_t(address) - view.address, width);
    if (!run->computes) return Guess(type, use);
    if (use != Use::READ) {
        memset(garbage + address, 0, width);
        core->touched = std::max<uint32_t>(core->touched, address + width);
    } else if (garbage[address] == 0xFF && !core->hasRawPointer) {
        Warning(Kind::UNINITIALIZED, site,
                "GetValue reads byte %u of UB, whose value stems from memory that nothing wrote", address);
    }
    return ub + address;
}

uint64_t HostAddress(const View &view)
{
    core->hasRawPointer = true;
    return uintptr_t(ub) + view.address;
}

View ViewAt(uint64_t hostAddress)
{
    const uint32_t address = hostAddress, end = core->trace.ubBytes;
    return {address, end - address, 0, end};
}

void UsesReservedUb(const Call &call)
{
    if (run->arch == 2201) core->reservedUbUser = {call.site, call.name};
}

void RequireReservedUbFree()
{
    const Place &user = core->reservedUbUser;
    if (!user.name) return;
    core->ub.Look(RESERVED_UB, RESERVED_UB + RESERVED_UB_USED, [&](const UbCell &cell, uint64_t, uint64_t) {
        if (!cell.write.number) return;
        Problem(Kind::OVERFLOW_, user.site,
                "%s overwrites UB from byte %lu, which must stay free for it, but %s keeps data "
                "there",
                user.name, RESERVED_UB, Describe(cell.write).c_str());
    });
}

void MoveLocal(const Call &call, const View &to, const View &from, int64_t bursts, int64_t blocks, int64_t toGap,
               int64_t fromGap)
{
    RequireRange(call, "bursts", bursts, 0, 4095);
    const int64_t bytes = blocks * BLOCK, toPitch = bytes + toGap * BLOCK, fromPitch = bytes + fromGap * BLOCK;
    IssueVector(call, bursts * bytes / 2, 2);
    RequireAligned(to);
    RequireAligned(from);
    for (int64_t burst = 0; burst < bursts && bytes; ++burst) {
        Reads(from, burst * fromPitch, bytes);
        Writes(to, burst * toPitch, bytes);
        if (run->computes) CopyBytes(to.address + burst * toPitch, from.address + burst * fromPitch, bytes);
    }
}

}  // namespace OnCpu

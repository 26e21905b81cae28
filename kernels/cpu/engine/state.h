// The state of one launch. Calls run at once, in the order of the source. Each also carries a clock of the
// calls that are sure to have ended before it starts, so a missing sync is found even where it does no harm here.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "engine.h"
#include "shadow.h"

namespace OnCpu {

constexpr uint64_t UB_WINDOW = 1 << 19;  // more than any UB, so that a run can go on after an overflow
constexpr uint8_t POISON = 0xFF;         // a NaN in every kind of float
constexpr uint64_t RESERVED_UB = 184 << 10, RESERVED_UB_USED = 128;  // on 2201
constexpr int EVENT_IDS = 8;
constexpr const char *PIPE_NAMES[] = {"S", "V", "MTE2", "MTE3"};

// These two are laid out as in `launch.py`.
enum class Role : int64_t { IN, OUT, INOUT, SCRATCH };
struct Buffer {
    const char *name;
    uint8_t *start;  // null for the engine to map `file`, or with no file to leave it without data
    int64_t file, fileOffset, bytes;
    Role role;
};

struct Launch {
    void (*enter)(void *const *arguments);
    void **arguments;
    const int64_t *argumentBuffers;  // the buffer whose address an argument is, or -1
    Buffer *buffers;
    int64_t argumentCount, bufferCount, blocks, cores, arch, ubBytes;
    int64_t autoSync, computes, strict, logsTransfers, catchesSignals;
    double deadlineSeconds;
};

using Clock = std::array<uint32_t, PIPES>;  // for each pipe, the number of one of its calls

struct Stamp {
    uint32_t number;  // on its core, from 1
    uint16_t place;
    Pipe pipe;
};

struct Place {
    Site site;
    const char *name;
};

struct UbCell {
    Stamp write, reads[PIPES];
};

// One call's reads or writes of global memory.
struct Access {
    Stamp stamp;
    uint32_t core, epoch;
    bool atomic, garbage, inBlocks;
};

struct Readers {
    uint32_t last, other;  // accesses, the second by another core than the first
};

struct Memory : Buffer {
    bool hasData, hasRawWrites;
    int64_t firstGap = -1;  // the first byte that no call wrote
    Shadow<uint32_t, 12> writes;
    Shadow<Readers, 12> reads;
    std::unordered_map<uint64_t, uint32_t> cachedLines;  // those that a scalar unit wrote
};

struct Flag {
    std::vector<Clock> sets;
    Site site;
    uint32_t lastWait;
};

// A flag that a queue has set for one buffer.
struct Handover {
    int id = -1;
    Pipe from, to;
    Clock clock;
};

struct Slot {
    View view;
    bool taken;
    Site site;
    Handover filled, freed;
};

struct Queue {
    int first, buffers, depth, cursor;
    Pipe producer, consumer;
    std::vector<int> waiting;
};

using TransferShape = std::array<int64_t, 10>;  // as `Transfers` in `trace.py` begins
struct ShapeHash {
    size_t operator()(const TransferShape &shape) const
    {
        size_t hash = 0;
        for (int64_t field : shape) hash = hash * 1000003 + field;
        return hash;
    }
};

struct TransferRow {
    TransferShape shape;
    int64_t calls, addressBits, low, high, step, last;
};

struct VectorRow {
    const char *name, *kind;
    int64_t width, calls, elements, repeats;
};

// A run of calls on one pipe with no wait or flag between them, as `Step` in `trace.py` says.
struct Step {
    int64_t number, pipe, round, last, calls, amount, basicBlocks;
    Clock waits, scalarWaits;
    std::array<uint32_t, 24> repeats;  // by vector row; the last takes those of all later rows
    bool setsFlag;
};

struct Steps {
    std::vector<Step> kept;
    Step open, call;
    int64_t rounds, spacing = 1;
    bool isLoading;
};

struct Trace {
    std::vector<TransferRow> transfers;
    std::unordered_map<TransferShape, size_t, ShapeHash> rowOfShape;
    std::vector<VectorRow> vectors;
    int64_t drains, coreSyncs;
    int64_t basicBlocks, localScalars, globalReads, globalWrites, ubBytes;
    Steps steps;
};

struct Core {
    Registers registers;
    uint32_t calls;
    Clock issued, known[PIPES];  // what each pipe has waited for
    Stamp now;
    Clock after;  // what has ended before the current call
    Site site;    // of the last call of any kind
    Shadow<UbCell, 9> ub;
    uint32_t claimed, touched;
    bool hasRawPointer;
    Place reservedUbUser;
    Flag flags[PIPES][PIPES][EVENT_IDS];
    uint32_t takenIds[PIPES][PIPES], queueIds[PIPES][PIPES];
    std::vector<Slot> slots;
    std::vector<Queue> queues;
    std::vector<uint32_t> seen;  // for each other core, its first epoch that may still be running
    uint32_t epoch, syncAlls;
    Trace trace;

    ucontext_t context;
    uint8_t *stack;
    std::vector<uint8_t> savedUb;
    bool ended;
    Place waitsAt;
    uint64_t channel;
    int64_t wantedSignals;
};

struct Channel {
    int64_t signals;
    std::vector<uint32_t> seen;
};

struct Finding {
    Kind kind;
    bool isWarning;
    Site site;
    int64_t core;
    std::string text;
};

struct Run : Launch {
    std::vector<Memory> memories;
    std::vector<Access> accesses{1};  // 0 stands for none
    std::vector<Place> places;
    uint16_t placeCache[1024];
    std::map<uint64_t, Channel> channels;
    std::vector<std::unique_ptr<Core>> live;
    std::map<int64_t, Trace> traces;
    std::vector<std::array<int64_t, 8>> log;
    std::vector<Finding> findings;
    bool ended, needsData, guessed, syncsByHardware, isMixed, isOutOfMemory;
    int64_t calls;  // of the cores that have ended
    int uncounted;
    double endsAt;
    ucontext_t scheduler;
    sigjmp_buf exit;
};

inline Run *run;
inline Core *core;
inline uint8_t *ub, garbage[UB_WINDOW];  // of the running core
inline uint64_t basicBlocks;

constexpr int64_t RoundUp(int64_t amount, int64_t unit) { return (amount + unit - 1) / unit * unit; }
constexpr bool IsShortFloat(Type type) { return type == Type::HALF || type == Type::BFLOAT16; }
int BitsOf(Type type);
const char *NameOf(Type type);
void Widen(Type type, void *values, const uint8_t *from, int64_t count);
void Narrow(Type type, uint8_t *to, const void *values, int64_t count);
void Combine(Atomic operation, Type type, uint8_t *to, const uint8_t *from, int64_t bytes);

void Report(Kind kind, bool isWarning, Site site, const char *format, ...) LIKE_PRINTF(4);
bool IsReported(Kind kind, bool isWarning, Site site);
std::string Describe(const Stamp &stamp);
inline const Place &Here() { return run->places[core->now.place]; }
[[noreturn]] inline void Leave() { siglongjmp(run->exit, 1); }

void Issue(Pipe pipe, const char *name, Site site);
Clock ClockOf(Pipe pipe);
void Learn(Pipe pipe, const Clock &clock);
// Whether an earlier call of this core may still be running, and the compiler adds no wait for it.
bool IsUnordered(const Stamp &earlier);
void MissingSync(const Stamp &earlier, bool earlierWrites, bool writes, const char *memory, uint64_t byte);
void CheckDeadline();
void Yield();
void RequireNoFlags();
void RequireReservedUbFree();
void ReportGarbage();
void BeginCall(Pipe pipe);
void EndSteps();
inline void CountFlag(Pipe from) { core->trace.steps.call.setsFlag |= core->now.pipe == from; }
void CountTransfer(const TransferShape &shape, int64_t offset, int64_t span);
bool DoSameWork(const Trace &a, const Trace &b);
std::string Json();

}  // namespace OnCpu

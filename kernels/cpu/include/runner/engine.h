// What the calls ask of the engine, which is compiled once and holds all state and nearly all rules.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
namespace OnCpu {

constexpr int64_t BLOCK = 32, REPEAT = 256;  // bytes

struct Site {
    const char *file;
    int line;
    static constexpr Site Here(const char *file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return {file, line};
    }
};
// The last parameter of every call. Its default is the line in the user's source.
#define CALL_SITE ::OnCpu::Site site = ::OnCpu::Site::Here()

struct Call {
    const char *name;
    const char *kind;  // the instruction that it is priced as, such as "vadd"
    Site site;
};

// Findings. Each is reported once for its line, and the run goes on.

enum class Kind {
    OVERFLOW_,
    BOUNDS,
    ALIGNMENT,
    PARAMETER,
    SYNC,
    DEADLOCK,
    RACE,
    UNINITIALIZED,
    HANG,
    CRASH,
    LACKING,
    REFUSED
};
#define LIKE_PRINTF(at) __attribute__((format(__printf__, at, at + 1)))
void Problem(Kind kind, Site site, const char *format, ...) LIKE_PRINTF(3);
void Warning(Kind kind, Site site, const char *format, ...) LIKE_PRINTF(3);
[[noreturn]] void Stop(Kind kind, Site site, const char *format, ...) LIKE_PRINTF(3);
void RequireRange(const Call &call, const char *parameter, int64_t value, int64_t least, int64_t most);

// Numbers

enum class Type : uint8_t {
    BIT,
    INT4,
    INT8,
    UINT8,
    INT16,
    UINT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    HALF,
    BFLOAT16,
    FLOAT,
    DOUBLE,
    OTHER
};
enum class Rounding : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID
};

using Types = uint32_t;
template <Type... types>
constexpr Types SetOf = ((1u << int(types)) | ...);

void RequireType(const Call &call, Type type, Types on2201, Types on3510);
__attribute__((const)) uint16_t Narrowed(Type type, double value);  // to half or bfloat16, ties to even
__attribute__((const)) float Widened(Type type, uint16_t bits);
// Both arrays hold half and bfloat16 as floats, and int4 as int8. Integers saturate.
void Convert(Type to, void *results, Type from, const void *values, int64_t count, Rounding mode);

// One core

enum Pipe : uint8_t { SCALAR, VECTOR, LOAD, STORE, PIPES };
enum class Atomic : uint8_t { NONE, ADD, MAX, MIN };

struct Registers {
    int64_t block, blocks;
    uint64_t maskLow = ~0ull, maskHigh = ~0ull;
    bool maskCounts = false;  // then `maskLow` is a number of elements
    Atomic atomic = Atomic::NONE;
    Type atomicType = Type::FLOAT;
    bool hasPadValue = false;
    uint64_t padValue = 0;
    float deqScale = 1;
    uint64_t accumulator = 0;  // the bits of the last sum
    uint16_t merged[4] = {};   // the pairs that the last merge took from each list
    int64_t ticks = 0;
    uint8_t *systemWorkspace = nullptr;
    void *pipe = nullptr;
};
Registers &State();
void DeclareMixed();  // the launch is of the mixed kind, though no cube core has work

// Ordering

void SetFlag(Site site, Pipe from, Pipe to, int id);
void WaitFlag(Site site, Pipe from, Pipe to, int id);
void Barrier(Pipe pipe);        // PIPES waits for all of them
void Sync(Pipe from, Pipe to);  // a flag that a call sets and waits for within itself
int FreeEventId(Site site, Pipe from, Pipe to, bool takes);
void ReleaseEventId(Pipe from, Pipe to, int id);
// Between cores. What a core did before its `Signal` has ended for one that gets past `Await`.
void Signal(uint64_t channel, bool byHardware);
void Await(const Call &call, uint64_t channel, int64_t signals);
void SyncCores(Site site, int64_t cores, bool byHardware);
void SetFlagOfAll(Pipe pipe, int flag);  // every core sets it, once this pipe has ended its calls
void AwaitFlagOfAll(const Call &call, int flag);
void SetFlagInMemory(uint32_t flag);  // one core sets it for one other
void AwaitFlagInMemory(const Call &call, uint32_t flag);

// UB

struct View {
    uint32_t address = 0, bytes = 0;
    uint32_t begin = 0, end = 0;  // of its buffer
    int16_t slot = -1;            // the buffer, if a queue holds it
    uint8_t position = 0;
};

View Claim(Site site, int position, uint64_t bytes);
View ClaimAt(Site site, int position, uint64_t address, uint64_t bytes);
View Unclaimed();  // the rest of UB, where library calls keep what they need
int NewQueue(Site site, const View &first, int buffers, int depth, Pipe producer, Pipe consumer);
View Allocate(Site site, int queue);
void Enqueue(Site site, int queue, const View &view, Pipe from = PIPES, Pipe to = PIPES);
View Dequeue(Site site, int queue, const View *inPlace = nullptr);
void Free(Site site, int queue, const View &view);
int Queued(int queue);
int IdleBuffers(int queue);
void AwaitFreed(int queue);
void AwaitFreedIn(const View &pool);
void ResetPipe();
uint64_t HostAddress(const View &view);  // its low 32 bits are the address in UB
View ViewAt(uint64_t hostAddress);
void UsesReservedUb(const Call &call);

// The scalar unit. Each gives the place to read or write.

enum class Use { READ, WRITE, EITHER };
void *LocalElement(Site site, const View &view, uint64_t offset, Type type, int width, Use use);
void *LastSum(Type type);
void *GlobalElement(Site site, const void *address, int width, Use use);

// Transfers

struct Transfer {
    View local;
    const void *global;
    bool stores, bypassesL2;
    int width;
    int64_t bursts, bytes, gap, localGap;  // the gap in global memory counts bytes, and the one in UB blocks
    bool inBlocks;                         // DataCopy, as opposed to DataCopyPad
    bool compact = false, fills = false;
    int left = 0, right = 0;  // bytes of padding
    uint64_t filling = 0;
};
void Move(const Call &call, const Transfer &transfer);
void MoveLocal(const Call &call, const View &to, const View &from, int64_t bursts, int64_t blocks, int64_t toGap,
               int64_t fromGap);
int64_t WholeBlocks(const Call &call, uint64_t count, int bits);

// Vector calls that work lane by lane

struct Lanes {
    enum Form { COUNT, FIRST, BITS, REGISTER, EVERY } form;
    uint64_t low, high;  // the count, the number of first lanes, or one bit for each
    int64_t repeats;
};

struct Operand {
    static constexpr int64_t DENSE = -1;
    View view;
    Type type;
    int64_t blockStride = 1, repeatStride = DENSE;  // in blocks
};

int64_t ByteOfRepeats(Site site, int64_t repeats);

// It gets one array for each operand, in the types of `Convert`, and fills the first.
using Loop = void (*)(const void *function, void *const *arrays, int64_t count);
// The first operand is the target. If the second is of bits, it picks between the others.
void MapLanes(const Call &call, const Lanes &lanes, const Operand *operands, int count, Loop loop,
              const void *function);
void CastLanes(const Call &call, const Lanes &lanes, const Operand &to, const Operand &from, Rounding mode);

// Other vector calls: issue one, declare what it touches, and work on `Ub()` if the run `Computes()`.

void IssueVector(const Call &call, int64_t elements, int width, int64_t repeats = -1);
void Cost(const Call &call, int64_t elements, int width, int64_t times = 1);  // more work, in the trace alone
void RequireAligned(const View &view, int bytes = BLOCK);
void Reads(const View &view, int64_t offset, int64_t bytes);
void Writes(const View &view, int64_t offset, int64_t bytes);
void Spoils(const View &view, int64_t offset, int64_t bytes);  // writes what is of no use afterwards
bool Computes();
void NeedsData();  // the call's result steers the kernel, so a run without data ends here
__attribute__((const)) uint8_t *Ub();
__attribute__((const)) uint8_t *Garbage();  // for each byte of UB, the bits that stem from memory that nothing wrote
void CopyBytes(uint32_t to, uint32_t from, int64_t bytes);

// Issues a call and reads one source under its mask. It is valid until the next one.
struct Repeats {
    enum Lane : uint8_t { OFF, ON, GARBAGE };
    int64_t count, lanes;
    const void *values;  // count * lanes of them, in the types of `Convert`; null unless the run computes
    const Lane *states;
    int64_t lastLanes;  // where a count ends the last repeat
};
Repeats ReadRepeats(const Call &call, const Lanes &lanes, const Operand &source);

enum class Fold { SUM, MAX, MIN };
void Reduce(const Call &call, Fold fold, const Lanes &lanes, const View &to, const Operand &from, const View &work,
            bool withIndex);
// One result for each `group` lanes of each repeat. `stride` counts what a repeat writes.
enum class Order { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
void ReduceGroups(const Call &call, Fold fold, const Lanes &lanes, const View &to, const Operand &from, int group,
                  int64_t stride, Order order);

// Part of a call that has been issued.
void GatherElements(const Call &call, const View &to, const View &from, const View &offsets, uint32_t base,
                    int64_t count, int width);
struct Picker {
    int number;  // of a fixed pattern, unless there are bits
    const View *bits = nullptr;
    int64_t repeatStride = 0;
};
// Packs the picked lanes of each repeat, and gives their number.
int64_t Compact(const Call &call, const View &to, const Operand &from, const Picker &pattern, int64_t lanes,
                int64_t repeats);

// It sorts each 32 scores apart, unless it has a buffer to merge them in.
void SortPairs(const Call &call, const View &to, const Operand &scores, const View &indices, int64_t repeats,
               const View *mergesIn);
void MergePairs(const Call &call, Type type, const View &to, const View lists[4], const uint16_t lengths[4],
                int validBits, bool stopsEarly, int64_t repeats);

// Library calls. Their scratch is the temp buffer that they are given, or else unclaimed UB.

View ScratchOf(const Call &call, const View *given);
// Spoils the scratch of an issued call, which would like some arrays of `bytes` each. Gives the rounds that it takes.
int64_t UseScratch(const Call &call, const View *given, int arrays, int64_t bytes);
void MapRecipe(const char *name, Site site, const Operand *operands, int count, float scalar, const View *temp,
               int64_t elements);

// While one lives, basic blocks are a call's own work and not the kernel's.
struct Uncounted {
    Uncounted();
    ~Uncounted();
    uint64_t blocks;
};

}  // namespace OnCpu
#pragma GCC visibility pop

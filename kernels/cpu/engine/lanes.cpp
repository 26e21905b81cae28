// Masks, repeats and strides: the one engine under every form of a vector call.
#include <bitset>

#include "state.h"

namespace OnCpu {

constexpr int MOST_OPERANDS = 5, BATCH_REPEATS = 8, BLOCK_BITS = 8 * BLOCK;
constexpr int BATCH_LANES = BATCH_REPEATS * REPEAT;

struct Stretch {
    int16_t first, end;
};

// Which lanes of which repeats a call works on.
struct Shape {
    int64_t repeats, lanes, elements;
    int64_t lastLanes;  // where the last repeat ends
    bool isFull;        // every lane up to there
    int count;
    Stretch stretches[64];
};

int64_t ByteOfRepeats(Site site, int64_t repeats)
{
    if (repeats != uint8_t(repeats) && !core->registers.maskCounts) {
        Problem(Kind::PARAMETER, site, "a vector call takes 0 to 255 repeats, and gets %ld", repeats);
    }
    return uint8_t(repeats);
}

static void ApplyMask(const Call &call, const Lanes &given, int64_t lanes)
{
    Registers &registers = core->registers;
    if (given.form == Lanes::BITS || (given.form == Lanes::FIRST && registers.maskCounts)) {
        registers.maskLow = given.low, registers.maskHigh = given.high;
    } else if (given.form == Lanes::FIRST) {
        if (given.low > uint64_t(lanes)) {
            // The register has 128 bits, and wider types ignore the upper ones.
            Report(Kind::PARAMETER, given.low <= 128, call.site,
                   "%s takes a mask of 0 to %ld for this type, and gets %ld", call.name, lanes, int64_t(given.low));
        }
        const auto ones = [](int64_t count) { return count >= 64 ? ~0ull : count > 0 ? (1ull << count) - 1 : 0; };
        registers.maskLow = ones(given.low), registers.maskHigh = ones(given.low - 64);
    } else if (given.form == Lanes::COUNT) {
        registers.maskLow = registers.maskHigh = ~0ull, registers.maskCounts = false;
    }
}

static void FindShape(Shape &shape, const Call &call, const Lanes &given, int bits)
{
    const Registers &registers = core->registers;
    const int64_t lanes = shape.lanes = shape.lastLanes = 8 * REPEAT / bits;
    ApplyMask(call, given, lanes);
    shape.isFull = true, shape.count = 1, shape.stretches[0] = {0, int16_t(lanes)};
    if (given.form == Lanes::COUNT || (registers.maskCounts && given.form != Lanes::EVERY)) {
        shape.elements = given.form == Lanes::COUNT ? given.low : registers.maskLow;
        RequireRange(call, "elements", shape.elements, 0, INT32_MAX);
        shape.repeats = (shape.elements + lanes - 1) / lanes;
        shape.lastLanes = shape.elements - (shape.repeats - 1) * lanes;
        return;
    }
    RequireRange(call, "repeats", given.repeats, 0, 65535);
    shape.repeats = given.repeats;
    shape.elements = shape.repeats * lanes;
    const bool isAll = registers.maskLow == ~0ull && (lanes <= 64 || registers.maskHigh == ~0ull);
    if (given.form == Lanes::EVERY || isAll) return;
    shape.isFull = false, shape.count = 0, shape.elements = 0;
    for (int16_t lane = 0; lane < std::min<int64_t>(lanes, 128); ++lane) {
        if (!((lane < 64 ? registers.maskLow : registers.maskHigh) >> lane % 64 & 1)) continue;
        if (!shape.count || shape.stretches[shape.count - 1].end != lane) shape.stretches[shape.count++].first = lane;
        shape.stretches[shape.count - 1].end = lane + 1;
        shape.elements += shape.repeats;
    }
}

// Calls `visit(bit, lanes, place)` for each contiguous part of an operand in these repeats. `bit` counts from the
// operand's start, and `place` is the number of the part's first lane among all lanes of the call.
template <typename Function>
static void ForParts(const Shape &shape, const Operand &operand, int64_t first, int64_t end, Function visit)
{
    const int64_t bits = BitsOf(operand.type), dense = shape.lanes * bits, inBlock = BLOCK_BITS / bits;
    const int64_t pitch = operand.repeatStride == Operand::DENSE ? dense : operand.repeatStride * BLOCK_BITS;
    const bool isPacked = operand.blockStride == 1 || dense <= BLOCK_BITS;
    if (shape.isFull && isPacked && pitch == dense) {
        const int64_t place = first * shape.lanes;
        return visit(first * pitch, std::min(end * shape.lanes, shape.elements) - place, place);
    }
    for (int64_t repeat = first; repeat < end; ++repeat) {
        for (int i = 0; i < shape.count; ++i) {
            const int64_t stop =
                std::min<int64_t>(shape.stretches[i].end, repeat + 1 == shape.repeats ? shape.lastLanes : REPEAT);
            for (int64_t lane = shape.stretches[i].first, next; lane < stop; lane = next) {
                next = isPacked ? stop : std::min(stop, (lane / inBlock + 1) * inBlock);
                const int64_t within = lane / inBlock * operand.blockStride * BLOCK_BITS + lane % inBlock * bits;
                visit(repeat * pitch + within, next - lane, repeat * shape.lanes + lane);
            }
        }
    }
}

// Neighbouring parts are declared as one, and a part that comes again is declared once.
static Stretch Touch(const Shape &shape, const Operand &operand, bool writes)
{
    const int64_t bits = BitsOf(operand.type);
    int64_t begin = 0, end = 0, lowest = INT32_MAX, highest = 0;
    const auto flush = [&] { (writes ? Writes : Reads)(operand.view, begin, end - begin); };
    RequireAligned(operand.view);
    ForParts(shape, operand, 0, shape.repeats, [&](int64_t bit, int64_t lanes, int64_t) {
        const int64_t from = bit / 8, to = (bit + lanes * bits + 7) / 8;
        if (from < begin || from > end) flush(), begin = end = from;
        end = std::max(end, to), lowest = std::min(lowest, from), highest = std::max(highest, to);
    });
    flush();
    const int64_t address = operand.view.address;
    return {int16_t((address + lowest) / BLOCK), int16_t((address + highest + BLOCK - 1) / BLOCK)};
}

static int WideBytes(Type type) { return IsShortFloat(type) ? 4 : std::max(BitsOf(type) / 8, 1); }

// Returns whether any lane is garbage. Only then has it set `marks`, and it leaves the other lanes' alone.
static bool Fetch(const Operand &operand, int64_t bit, int64_t lanes, uint8_t *values, uint8_t *marks)
{
    const int64_t bits = BitsOf(operand.type), width = bits / 8, start = operand.view.address * 8ll + bit;
    const uint8_t *from = garbage + start / 8;
    uint8_t any = 0;
    if (bits < 8) {
        for (int64_t i = 0, at = start, mask = (1 << bits) - 1; i < lanes; ++i, at += bits) {
            const uint8_t raw = ub[at / 8] >> at % 8 & mask;
            values[i] = bits == 4 ? (raw ^ 8) - 8 : raw;
            if (garbage[at / 8] >> at % 8 & mask) any = marks[i] = 1;
        }
        return any;
    }
    Widen(operand.type, values, ub + start / 8, lanes);
    if (!from[0] && !memcmp(from, from + 1, lanes * width - 1)) return false;
    for (int64_t i = 0; i < lanes; ++i)
        marks[i] = std::any_of(from + i * width, from + (i + 1) * width, [](uint8_t mark) { return mark; });
    return true;
}

static void Put(const Operand &operand, int64_t bit, int64_t lanes, const uint8_t *values, const uint8_t *marks)
{
    const int64_t bits = BitsOf(operand.type), width = bits / 8, start = operand.view.address * 8ll + bit;
    if (bits < 8) {
        for (int64_t i = 0, at = start; i < lanes; ++i, at += bits) {
            const uint8_t mask = ((1 << bits) - 1) << at % 8;
            ub[at / 8] = (ub[at / 8] & ~mask) | (values[i] << at % 8 & mask);
            garbage[at / 8] = (garbage[at / 8] & ~mask) | (marks && marks[i] ? mask : 0);
        }
        return;
    }
    Narrow(operand.type, ub + start / 8, values, lanes);
    memset(garbage + start / 8, 0, lanes * width);
    for (int64_t i = 0; marks && i < lanes; ++i) {
        if (marks[i]) memset(garbage + start / 8 + i * width, 0xFF, width);
    }
}

static bool IsSame(const Operand &a, const Operand &b)
{
    return a.view.address == b.view.address && BitsOf(a.type) == BitsOf(b.type) && a.blockStride == b.blockStride &&
           a.repeatStride == b.repeatStride;
}

// A repeat may not read what an earlier one wrote, unless the call accumulates in one place.
static void RequireNoFeedback(const Call &call, const Shape &shape, const Operand &target, const Operand &source)
{
    std::bitset<UB_WINDOW / BLOCK> written;
    const auto forBlocks = [&](const Operand &operand, int64_t repeat, auto visit) {
        ForParts(shape, operand, repeat, repeat + 1, [&](int64_t bit, int64_t lanes, int64_t) {
            const int64_t start = operand.view.address * 8ll + bit, end = start + lanes * BitsOf(operand.type);
            for (int64_t block = start / BLOCK_BITS; block * BLOCK_BITS < end; ++block) visit(block);
        });
    };
    if (BitsOf(target.type) < 8 || source.repeatStride == 0 || target.repeatStride == 0) return;
    for (int64_t repeat = 0; repeat < shape.repeats; ++repeat) {
        forBlocks(source, repeat, [&](int64_t block) {
            if (!written[block]) return;
            Problem(Kind::PARAMETER, call.site,
                    "the operands of %s overlap: repeat %ld reads byte %ld of UB, which an earlier "
                    "repeat writes",
                    call.name, repeat, block * BLOCK);
        });
        forBlocks(target, repeat, [&](int64_t block) { written[block] = true; });
    }
}

// Some repeats of a call, with each operand's lanes side by side.
struct Batch {
    const Shape &shape;
    const Operand *operands;
    int count;
    Loop loop;
    const void *function;
    bool isBitwise;
    int64_t first, end, lanes;

    alignas(64) static inline uint8_t values[MOST_OPERANDS][BATCH_LANES * sizeof(float)],
        marks[MOST_OPERANDS][BATCH_LANES];

    // Calls `visit(bit, lanes, lanes before)`.
    template <typename Function>
    void ForOperand(int i, Function visit)
    {
        lanes = 0;
        ForParts(shape, operands[i], first, end,
                 [&](int64_t bit, int64_t some, int64_t) { visit(bit, some, lanes), lanes += some; });
    }

    void RunLoop()
    {
        void *arrays[MOST_OPERANDS] = {values[0], values[1], values[2], values[3], values[4]};
        loop(function, arrays, lanes);
    }

    void Compute()
    {
        bool hasGarbage = false;
        if (count == 1) ForOperand(0, [](int64_t, int64_t, int64_t) {});
        for (int i = 1; i < count; ++i) {
            ForOperand(i, [&](int64_t bit, int64_t some, int64_t done) {
                hasGarbage |=
                    Fetch(operands[i], bit, some, values[i] + done * WideBytes(operands[i].type), marks[i] + done);
            });
        }
        RunLoop();
        if (hasGarbage) MarkLanes();
        if (hasGarbage && isBitwise) return PutBits();
        ForOperand(0, [&](int64_t bit, int64_t some, int64_t done) {
            Put(operands[0], bit, some, values[0] + done * WideBytes(operands[0].type),
                hasGarbage ? marks[0] + done : nullptr);
        });
    }

    void MarkLanes()
    {
        const bool picks = operands[1].type == Type::BIT;
        for (int64_t lane = 0; lane < lanes; ++lane) {
            marks[0][lane] = picks ? marks[1][lane] | marks[values[1][lane] ? 2 : 3][lane]
                                   : marks[1][lane] | marks[2][lane] | marks[3][lane] | marks[4][lane];
        }
        for (int i = 1; i < count; ++i) memset(marks[i], 0, lanes);
    }

    // An integer often holds several things side by side. Its garbage is the bits that flip with the sources' garbage.
    void PutBits()
    {
        static uint8_t results[sizeof values[0]];
        const int64_t width = WideBytes(operands[0].type);
        memcpy(results, values[0], lanes * width);
        for (int i = 1; i < count; ++i) {
            ForOperand(i, [&](int64_t bit, int64_t some, int64_t done) {
                const uint8_t *flips = garbage + operands[i].view.address + bit / 8;
                for (int64_t at = 0; at < some * width; ++at) values[i][done * width + at] ^= flips[at];
            });
        }
        RunLoop();
        ForOperand(0, [&](int64_t bit, int64_t some, int64_t done) {
            for (int64_t at = done * width, to = operands[0].view.address + bit / 8; at < (done + some) * width;
                 ++at, ++to) {
                ub[to] = results[at], garbage[to] = results[at] ^ values[0][at];
            }
        });
    }
};

static bool IsBitwise(const Call &call, const Operand *operands, int count)
{
    const Type type = operands[0].type;
    const auto isKind = [&](const char *kind) { return !strcmp(call.kind, kind); };
    static constexpr const char *KINDS[] = {"vand", "vor", "vnot", "vshl", "vshr", "vadds", "vcopy"};
    return Type::INT8 <= type && type <= Type::UINT64 && std::any_of(std::begin(KINDS), std::end(KINDS), isKind) &&
           std::all_of(operands, operands + count, [&](const Operand &operand) { return operand.type == type; });
}

static bool Begin(Shape &shape, const Call &call, const Lanes &lanes, int bits)
{
    FindShape(shape, call, lanes, bits);
    if (shape.elements) IssueVector(call, shape.elements, bits / 8, shape.repeats);
    if (!shape.elements && (run->strict || run->arch == 3510)) {
        Warning(Kind::PARAMETER, call.site, "%s has no elements, and architecture 3510 may still write some",
                call.name);
    }
    return shape.elements;
}

void MapLanes(const Call &call, const Lanes &lanes, const Operand *operands, int count, Loop loop, const void *function)
{
    int bits = 8;
    for (int i = 0; i < count; ++i) bits = std::max(bits, BitsOf(operands[i].type));
    Shape shape;
    if (!Begin(shape, call, lanes, bits)) return;
    Stretch blocks[MOST_OPERANDS];
    for (int i = count; i-- > 0;) blocks[i] = Touch(shape, operands[i], i == 0);
    if (!run->computes) return;
    int64_t batch = BATCH_REPEATS;
    for (int i = 1; i < count && shape.repeats > 1; ++i) {
        if (blocks[i].end <= blocks[0].first || blocks[0].end <= blocks[i].first) continue;
        const bool isSame = IsSame(operands[0], operands[i]);
        if (!isSame) RequireNoFeedback(call, shape, operands[0], operands[i]);
        if (!isSame || (operands[0].repeatStride != Operand::DENSE && operands[0].repeatStride < 8)) batch = 1;
    }
    const Uncounted ours;
    const bool isBitwise = IsBitwise(call, operands, count);
    for (int64_t first = 0; first < shape.repeats; first += batch) {
        Batch{shape, operands, count, loop, function, isBitwise, first, std::min(first + batch, shape.repeats), 0}
            .Compute();
    }
}

Repeats ReadRepeats(const Call &call, const Lanes &lanes, const Operand &source)
{
    static std::vector<uint64_t> values;
    static std::vector<uint8_t> states;
    Shape shape;
    if (!Begin(shape, call, lanes, BitsOf(source.type))) return {0, shape.lanes, nullptr, nullptr, 0};
    Touch(shape, source, false);
    if (!run->computes) return {shape.repeats, shape.lanes, nullptr, nullptr, shape.lastLanes};
    const int64_t width = WideBytes(source.type);
    values.assign(shape.repeats * shape.lanes * width / 8, 0);
    states.assign(shape.repeats * shape.lanes, Repeats::OFF);
    ForParts(shape, source, 0, shape.repeats, [&](int64_t bit, int64_t some, int64_t place) {
        Fetch(source, bit, some, reinterpret_cast<uint8_t *>(values.data()) + place * width, &states[place]);
        for (int64_t i = 0; i < some; ++i) ++states[place + i];
    });
    return {shape.repeats, shape.lanes, values.data(), reinterpret_cast<const Repeats::Lane *>(states.data()),
            shape.lastLanes};
}

}  // namespace OnCpu

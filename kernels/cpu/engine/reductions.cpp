// Sums, maxima and minima: of a whole tensor, and of each repeat, block or pair.
#include <limits>

#include "state.h"

namespace OnCpu {

// Neighbours are added in pairs, as the hardware does, and each sum is rounded to the type.
template <typename T>
static T PairwiseSum(Type type, const T *first, int64_t count)
{
    static std::vector<T> sums;
    sums.assign(first, first + count);
    for (; count > 1; count = (count + 1) / 2) {
        for (int64_t i = 0; i < count; i += 2) sums[i / 2] = i + 1 < count ? sums[i] + sums[i + 1] : sums[i];
        for (int64_t i = 0; IsShortFloat(type) && 2 * i < count; ++i) {
            uint8_t bits[sizeof(T)];
            Narrow(type, bits, &sums[i], 1);
            Widen(type, &sums[i], bits, 1);
        }
    }
    return sums[0];
}

template <typename T>
static T Neutral(Fold fold)
{
    using Limits = std::numeric_limits<T>;
    if (Limits::has_infinity) return fold == Fold::MAX ? -Limits::infinity() : Limits::infinity();
    return fold == Fold::MAX ? Limits::min() : Limits::max();
}

// The result's bits, and the lane where it was first found.
template <typename T>
static std::pair<uint64_t, uint64_t> FoldAs(Fold fold, Type type, const Repeats &source)
{
    const T *values = static_cast<const T *>(source.values);
    const int64_t count = source.count * source.lanes;
    int64_t best = -1;
    for (int64_t i = 0; i < count && fold != Fold::SUM && (best < 0 || values[best] == values[best]); ++i) {
        if (source.states[i] == Repeats::OFF) continue;
        if (best < 0 || !(fold == Fold::MAX ? values[i] <= values[best] : values[i] >= values[best])) best = i;
    }
    const T result = fold == Fold::SUM ? PairwiseSum(type, values, count) : best >= 0 ? values[best] : Neutral<T>(fold);
    uint64_t bits = 0;
    Narrow(type, reinterpret_cast<uint8_t *>(&bits), &result, 1);
    return {bits, best};
}

static std::pair<uint64_t, uint64_t> Folded(Fold fold, Type type, const Repeats &source)
{
    switch (type) {
        case Type::INT16: return FoldAs<int16_t>(fold, type, source);
        case Type::UINT16: return FoldAs<uint16_t>(fold, type, source);
        case Type::INT32: return FoldAs<int32_t>(fold, type, source);
        case Type::UINT32: return FoldAs<uint32_t>(fold, type, source);
        case Type::INT64: return FoldAs<int64_t>(fold, type, source);
        case Type::UINT64: return FoldAs<uint64_t>(fold, type, source);
        case Type::HALF:
        case Type::BFLOAT16:
        case Type::FLOAT: return FoldAs<float>(fold, type, source);
        default: Leave();  // the call has reported its type
    }
}

void Reduce(const Call &call, Fold fold, const Lanes &lanes, const View &to, const Operand &from, const View &work,
            bool withIndex)
{
    const Repeats source = ReadRepeats(call, lanes, from);
    const int width = BitsOf(from.type) / 8, results = 1 + withIndex;
    if (!source.count) return;
    RequireAligned(to, width);
    if (run->arch == 2201) {
        // A sum by count stays in a register. The others keep each repeat's result in `work`, and go over that.
        const bool inRegister = fold == Fold::SUM && lanes.form != Lanes::FIRST && lanes.form != Lanes::BITS;
        const bool hasTail = lanes.form == Lanes::COUNT && source.count > 1 && lanes.low % source.lanes;
        if (!inRegister) {
            const int64_t kept = source.count * (fold == Fold::SUM ? 1 : 2);
            RequireAligned(work);
            Spoils(work, 0, kept * width);
            Barrier(VECTOR);
            IssueVector(call, kept, width);
        }
        if (fold == Fold::SUM || hasTail || withIndex) {
            Sync(VECTOR, SCALAR);
            Issue(SCALAR, call.name, call.site);
        }
    }
    Writes(to, 0, results * width);
    if (core->now.pipe == SCALAR) Sync(SCALAR, VECTOR), Sync(SCALAR, STORE);
    if (!run->computes) return;
    const auto [bits, index] = Folded(fold, from.type, source);
    memcpy(ub + to.address, &bits, width);
    if (withIndex) memcpy(ub + to.address + width, &index, width);
    const bool isGarbage = memchr(source.states, Repeats::GARBAGE, source.count * source.lanes);
    memset(garbage + to.address, isGarbage ? 0xFF : 0, results * width);
    core->registers.accumulator = bits;
}

static bool HasLanes(const Repeats &source, int64_t repeat, int first, int count)
{
    const Registers &registers = core->registers;
    if (registers.maskCounts) return repeat + 1 < source.count || first < source.lastLanes;
    return count >= 64 || (first < 64 ? registers.maskLow : registers.maskHigh) >> first % 64 & ((1ull << count) - 1);
}

void ReduceGroups(const Call &call, Fold fold, const Lanes &lanes, const View &to, const Operand &from, int group,
                  int64_t stride, Order order)
{
    if (!core->registers.maskCounts) RequireRange(call, "repeats", lanes.repeats, 0, 255);
    const Repeats source = ReadRepeats(call, lanes, from);
    const int width = BitsOf(from.type) / 8, groups = source.lanes / group,
              wide = std::max(width, 4 * IsShortFloat(from.type));
    const int bytes = order == Order::ORDER_ONLY_VALUE ? width : order == Order::ORDER_ONLY_INDEX ? 4 : 2 * width;
    if (!source.count) return;
    RequireAligned(to, std::min<int>(groups * bytes, BLOCK));
    int64_t begin = 0, end = 0;  // of results that are yet to be declared
    for (int64_t repeat = 0; repeat < source.count; ++repeat) {
        for (int i = 0; i < groups; ++i) {
            if (groups > 1 && run->arch == 2201 && !HasLanes(source, repeat, i * group, group)) continue;
            const int64_t at = (repeat * stride * groups + i) * bytes, lane = repeat * source.lanes + i * group;
            if (at != end) Writes(to, begin, end - begin), begin = at;
            end = at + bytes;
            if (!run->computes || to.address + end > int64_t(UB_WINDOW)) continue;
            const void *values = static_cast<const uint8_t *>(source.values) + lane * wide;
            const auto [bits, index] = Folded(fold, from.type, {1, group, values, source.states + lane, group});
            const bool indexFirst = order == Order::ORDER_INDEX_VALUE || order == Order::ORDER_ONLY_INDEX;
            uint8_t *result = ub + to.address + at;
            memcpy(result, indexFirst ? &index : &bits, order == Order::ORDER_ONLY_INDEX ? bytes : width);
            if (order < Order::ORDER_ONLY_VALUE) memcpy(result + width, indexFirst ? &bits : &index, width);
            memset(garbage + to.address + at, memchr(source.states + lane, Repeats::GARBAGE, group) ? 0xFF : 0, bytes);
        }
    }
    Writes(to, begin, end - begin);
}

}  // namespace OnCpu

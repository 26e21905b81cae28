// Sorts and merges. They work on pairs of 8 bytes: a score, and at byte 4 its index.
#include "state.h"

namespace OnCpu {
namespace {

constexpr int64_t PAIR = 8, SORTED_AT_ONCE = 32;

struct Pair {
    uint8_t bytes[PAIR], marks[PAIR];
    float score;

    void Load(int at, uint32_t address, int count)
    {
        memcpy(bytes + at, ub + address, count), memcpy(marks + at, garbage + address, count);
    }
    void Store(uint32_t address) const { memcpy(ub + address, bytes, PAIR), memcpy(garbage + address, marks, PAIR); }

    // A NaN comes first, so that a score which nothing wrote shows in the result.
    bool Precedes(const Pair &other) const { return other.score == other.score && !(score <= other.score); }
};

Pair PairAt(Type type, uint32_t address)
{
    Pair pair;
    pair.Load(0, address, PAIR);
    Widen(type, &pair.score, pair.bytes, 1);
    return pair;
}

}  // namespace

void SortPairs(const Call &call, const View &to, const Operand &scores, const View &indices, int64_t repeats,
               const View *mergesIn)
{
    const int64_t width = BitsOf(scores.type) / 8, count = repeats * SORTED_AT_ONCE;
    RequireRange(call, "repeats", repeats, 0, 255);
    if (repeats <= 0) return;
    IssueVector(call, count, PAIR);
    RequireAligned(to), RequireAligned(scores.view), RequireAligned(indices);
    Reads(scores.view, 0, count * width), Reads(indices, 0, count * 4), Writes(to, 0, count * PAIR);
    std::vector<Pair> pairs(run->computes ? count : 0);
    for (int64_t i = 0, run = mergesIn ? count : SORTED_AT_ONCE; i < int64_t(pairs.size()); ++i) {
        Pair pair{};
        pair.Load(0, scores.view.address + i * width, width), pair.Load(4, indices.address + i * 4, 4);
        Widen(scores.type, &pair.score, pair.bytes, 1);
        Pair *const end = &pairs[i];
        Pair *const place =
            std::partition_point(end - i % run, end, [&](const Pair &it) { return !pair.Precedes(it); });
        std::move_backward(place, end, end + 1);
        *place = pair;
    }
    if (mergesIn) {
        RequireAligned(*mergesIn), Spoils(*mergesIn, 0, count * PAIR);
        int passes = 0;
        for (int64_t runs = repeats; runs > 1; runs = (runs + 3) / 4) ++passes;
        if (passes) Cost({call.name, "vmrgsort4", call.site}, count, PAIR, passes);
        Cost({call.name, "vcopy", call.site}, count, PAIR, passes + 1);
        Barrier(VECTOR);
    }
    for (size_t i = 0; i < pairs.size(); ++i) pairs[i].Store(to.address + i * PAIR);
}

void MergePairs(const Call &call, Type type, const View &to, const View lists[4], const uint16_t lengths[4],
                int validBits, bool stopsEarly, int64_t repeats)
{
    if (validBits != 3 && validBits != 7 && validBits != 15) {
        Stop(Kind::PARAMETER, call.site, "%s takes 3, 7 or 15 as its valid bits, and gets %d", call.name, validBits);
    }
    if (stopsEarly) NeedsData();
    const int count = __builtin_popcount(validBits);
    int64_t total = 0;
    bool canRepeat = count == 4 && !stopsEarly;
    for (int list = 0; list < count; total += lengths[list++]) {
        RequireRange(call, "pairs in a list", lengths[list], 0, 4095);
        canRepeat &= lengths[list] == lengths[0] && lists[list].address == lists[0].address + total * PAIR;
    }
    if (repeats > 1 && !canRepeat) {
        Warning(Kind::PARAMETER, call.site, "%s repeats only over four whole lists of one length in a row", call.name);
        repeats = 1;
    }
    IssueVector(call, repeats * total, PAIR);
    RequireAligned(to);
    for (int64_t start = 0; start < repeats * total * PAIR; start += total * PAIR) {
        uint16_t *const taken = core->registers.merged;
        std::fill_n(taken, 4, 0);
        for (int list = 0; list < count; ++list) {
            RequireAligned(lists[list], PAIR), Reads(lists[list], start, lengths[list] * PAIR);
        }
        int64_t done = run->computes ? 0 : total;
        for (bool goesOn = true; goesOn && done < total && to.address + start + done * PAIR < UB_WINDOW; ++done) {
            Pair best;
            int winner = -1;
            for (int list = 0; list < count; ++list) {
                if (taken[list] == lengths[list]) continue;
                const Pair head = PairAt(type, lists[list].address + start + taken[list] * PAIR);
                if (winner < 0 || head.Precedes(best)) best = head, winner = list;
            }
            best.Store(to.address + start + done * PAIR);
            goesOn = ++taken[winner] < lengths[winner] || !stopsEarly;
        }
        Writes(to, start, done * PAIR);
        for (int list = 0; list < count; ++list) {
            const int64_t ahead = int64_t(to.address) - lists[list].address;
            if (!lengths[list] || ahead >= lengths[list] * PAIR || -ahead >= done * PAIR) continue;
            Problem(Kind::PARAMETER, call.site, "the target of %s overlaps its list %d", call.name, list + 1);
        }
    }
}

}  // namespace OnCpu

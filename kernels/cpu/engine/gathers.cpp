// Gather, which takes elements by their offsets, and GatherMask, which keeps those that a pattern of bits picks.
#include "state.h"

namespace OnCpu {

void GatherElements(const Call &call, const View &to, const View &from, const View &offsets, uint32_t base,
                    int64_t count, int width)
{
    Reads(offsets, 0, count * sizeof(uint32_t));
    Writes(to, 0, count * width);
    if (!run->computes) return Reads(from, base, width);
    int64_t lowest = INT64_MAX, highest = -1;
    for (int64_t i = 0; i < count; ++i) {
        uint32_t offset, isGarbage;
        memcpy(&offset, ub + offsets.address + i * sizeof offset, sizeof offset);
        memcpy(&isGarbage, garbage + offsets.address + i * sizeof offset, sizeof offset);
        const int64_t byte = int32_t(base + offset), source = from.address + byte, target = to.address + i * width;
        if (!isGarbage && (byte % width || (run->arch == 3510 && width < 4 && offset >= uint32_t(width) << 16))) {
            Problem(Kind::ALIGNMENT, call.site, "%s cannot take the offset %ld for elements of %d bytes", call.name,
                    byte, width);
        }
        if (!isGarbage) lowest = std::min(lowest, byte), highest = std::max(highest, byte);
        if (!isGarbage && from.begin <= source && source < from.end) {
            CopyBytes(target, source, width);
        } else {
            memset(ub + target, 0, width), memset(garbage + target, 0xFF, width);
        }
    }
    if (lowest <= highest) Reads(from, lowest, highest + width - lowest);
}

int64_t Compact(const Call &call, const View &to, const Operand &from, const Picker &pattern, int64_t lanes,
                int64_t repeats)
{
    static constexpr uint8_t FIXED[] = {0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};
    const int64_t width = BitsOf(from.type) / 8, inBlock = BLOCK / width;
    const uint8_t fixed = FIXED[pattern.number % 8];
    if (pattern.bits) NeedsData();
    if (!pattern.bits) RequireRange(call, "as the number of its pattern", pattern.number, 1, 7);
    IssueVector(call, repeats * lanes, width, repeats * ((lanes * width + REPEAT - 1) / REPEAT));
    RequireAligned(to), RequireAligned(from.view);
    if (pattern.bits) RequireAligned(*pattern.bits);
    int64_t kept = 0;
    bool isShifted = false;  // by a bit that nothing wrote
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        const int64_t start = repeat * from.repeatStride * BLOCK, bitsStart = repeat * pattern.repeatStride * BLOCK;
        const auto byteOf = [&](int64_t lane) {
            return start + lane / inBlock * from.blockStride * BLOCK + lane % inBlock * width;
        };
        for (int64_t lane = 0, some = from.blockStride == 1 ? lanes : inBlock; lane < lanes; lane += some) {
            Reads(from.view, byteOf(lane), std::min(some, lanes - lane) * width);
        }
        if (pattern.bits) Reads(*pattern.bits, bitsStart, (lanes + 7) / 8);
        if (!run->computes) {
            kept += lanes / 8 * __builtin_popcount(fixed) + __builtin_popcount(fixed & ((1 << lanes % 8) - 1));
            continue;
        }
        for (int64_t lane = 0; lane < lanes; ++lane) {
            const int64_t at = pattern.bits ? pattern.bits->address + bitsStart + lane / 8 : 0;
            isShifted |= pattern.bits && garbage[at] >> lane % 8 & 1;
            if (!((pattern.bits ? ub[at] : fixed) >> lane % 8 & 1)) continue;
            const uint64_t target = to.address + kept++ * width;
            if (target + width > UB_WINDOW) continue;
            CopyBytes(target, from.view.address + byteOf(lane), width);
            if (isShifted) memset(garbage + target, 0xFF, width);
        }
    }
    Writes(to, 0, kept * width);
    return kept;
}

}  // namespace OnCpu

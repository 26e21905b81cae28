// Calls that pick elements in UB: by their offsets, or by a pattern of bits.
#pragma once

#include "arithmetic.h"
#include "masks.h"

namespace AscendC {

#define GATHER_TYPES(Name, kind) TYPED(Name, kind, (COMMON | SHIFTABLE | Of<bfloat16_t>), EVERY_TYPE)

template <typename T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint32_t> &offsets, uint32_t base,
            uint32_t count, CALL_SITE)
{
    using namespace OnCpu;
    const Call call = GATHER_TYPES(Gather, "vgather");
    if (__NPU_ARCH__ == 2201) RequireRange(call, "whole repeats", count * sizeof(T) / REPEAT, 0, 255);
    if (dst.view.address == src.view.address && count * sizeof(T) > REPEAT)
        Problem(Kind::PARAMETER, site, "Gather cannot work in place");
    IssueVector(call, count, sizeof(T));
    RequireAligned(dst.view), RequireAligned(src.view), RequireAligned(offsets.view);
    GatherElements(call, dst.view, src.view, offsets.view, base, count, sizeof(T));
}

template <typename T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint32_t> &offsets, uint32_t base,
            OnCpu::Mask mask, OnCpu::RepeatTime repeats, uint16_t dstRepeatStride, CALL_SITE)
{
    using namespace OnCpu;
    constexpr int lanes = REPEAT / sizeof(T);
    const Uncounted ours;
    const Call call = GATHER_TYPES(Gather, "vgather");
    const Enabled enabled(mask, lanes, repeats);
    IssueVector(call, enabled.end, sizeof(T));
    RequireAligned(dst.view), RequireAligned(src.view), RequireAligned(offsets.view);
    for (int64_t first = enabled.From(0), end; first < enabled.end; first = enabled.From(end)) {
        for (end = first + 1; end % lanes && enabled.Has(end);) ++end;
        const LocalTensor<T> to = dst[first / lanes * dstRepeatStride * (BLOCK / sizeof(T)) + first % lanes];
        GatherElements(call, to.view, src.view, offsets[first].view, base, end - first, sizeof(T));
    }
}

struct GatherMaskParams {
    GatherMaskParams() {}
    GatherMaskParams(uint8_t blockStride, uint16_t repeats, uint16_t repeatStride, uint8_t patternStride)
        : src0BlockStride(blockStride), repeatTimes(repeats), src0RepeatStride(repeatStride),
          src1RepeatStride(patternStride)
    {
    }
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

// The pattern is a tensor of bits, or the number of a fixed one. With `counts`, each repeat has `mask` elements.
template <typename T, typename U = void, typename Picks>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, const Picks &picks, bool counts, uint32_t mask,
                const GatherMaskParams &strides, uint64_t &kept, CALL_SITE)
{
    using namespace OnCpu;
    Picker pattern{0, nullptr, strides.src1RepeatStride};
    if constexpr (std::is_class_v<Picks>) {
        pattern.bits = &picks.view;
    } else {
        pattern.number = picks;
    }
    kept = Compact(GATHER_TYPES(GatherMask, "vreducev2"), dst.view,
                   Lay(src, strides.src0BlockStride, strides.src0RepeatStride), pattern,
                   counts ? mask : REPEAT / sizeof(T), strides.repeatTimes);
    if (__NPU_ARCH__ == 2201) set_vector_mask(0, mask);
    set_mask_norm();
}

#undef GATHER_TYPES

struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};

template <typename T, typename Tiling>
void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &pads, const Tiling &shape,
           CALL_SITE)
{
    uint64_t kept;
    OnCpu::RequireRange({"UnPad", "", site}, "bytes past a multiple of 32 in a row", shape.srcWidth * sizeof(T) % 32, 0,
                        0);
    GatherMask(dst, src, 7, true, shape.srcWidth - pads.rightPad,
               GatherMaskParams(1, shape.srcHeight, shape.srcWidth * sizeof(T) / OnCpu::BLOCK, 0), kept, site);
    ResetMask();
}
template <typename T, typename Tiling>
void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &pads, const LocalTensor<uint8_t> &,
           const Tiling &shape, CALL_SITE)
{
    UnPad(dst, src, pads, shape, site);
}

}  // namespace AscendC

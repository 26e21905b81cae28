// The mask register, which calls with `isSetMask` off go by.
#pragma once

#include "numbers.h"

inline void set_mask_count() { OnCpu::State().maskCounts = true; }
inline void set_mask_norm() { OnCpu::State().maskCounts = false; }
inline void set_vector_mask(uint64_t high, uint64_t low)
{
    OnCpu::State().maskHigh = high, OnCpu::State().maskLow = low;
}

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount() { set_mask_count(); }
inline void SetMaskNorm() { set_mask_norm(); }
inline void ResetMask() { set_vector_mask(~0ull, ~0ull); }
inline void InitSocState() { SetMaskNorm(), ResetMask(), OnCpu::State().atomic = OnCpu::Atomic::NONE; }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low)
{
    set_vector_mask(high, low);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t lanes)
{
    const auto ones = [](int32_t count) { return count >= 64 ? ~0ull : count > 0 ? (1ull << count) - 1 : 0; };
    mode == MaskMode::COUNTER ? set_vector_mask(0, lanes) : set_vector_mask(ones(lanes - 64), ones(lanes));
}

// The vendor's own operators call these, though no page lists them.
struct AscendCUtils {
    template <typename T, bool isSetMask = true, typename... Mask>
    static void SetMask(Mask... mask)
    {
        if (isSetMask) SetVectorMask<T>(mask...);
    }
    template <typename T = void>
    static void SetMaskCount()
    {
        set_mask_count();
    }
    template <typename T = void>
    static void SetMaskNorm()
    {
        set_mask_norm();
    }
    static void ResetMask() { AscendC::ResetMask(); }
    static int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    static int32_t GetC0Size() { return OnCpu::BLOCK; }
    static int32_t GetC0Count(int32_t width) { return OnCpu::BLOCK / width; }
};

}  // namespace AscendC

// Calls of the scalar unit, and the vendor's constants and traits.
#pragma once

#include "sync.h"

inline uint64_t sbitset0(uint64_t bits, int64_t place) { return bits & ~(1ull << (place & 63)); }
inline uint64_t sbitset1(uint64_t bits, int64_t place) { return bits | 1ull << (place & 63); }

namespace AscendC {

constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64, BRCB_BROADCAST_NUMBER = 8;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, MRG_SORT_ELEMENT_LEN = 4;
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr int32_t DEFAULT_C0_SIZE = 32, BLOCK_CUBE = 16, ONE_BYTE_BIT_SIZE = 8, NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr uint32_t F32_INF = 0x7F800000, F32_NEG_INF = 0xFF800000, F32_NAN = 0x7FC00000;
constexpr uint64_t FULL_MASK = ~0ull;
// Library calls leave these two in the namespace, and kernels use them.
constexpr float PI = 3.14159265f;
constexpr uint32_t TWO = 2;

constexpr int16_t GetDataBlockSizeInBytes() { return OnCpu::BLOCK; }
constexpr uint32_t Ceil(uint32_t amount, uint32_t unit) { return DivCeil(amount, unit); }
constexpr uint32_t ConstCeil(uint32_t amount, uint32_t unit) { return DivCeil(amount, unit); }
constexpr int32_t CeilDivision(int32_t amount, int32_t unit) { return unit ? (amount + unit - 1) / unit : 0; }

template <typename From, typename To, RoundMode mode>
To Cast(From value)
{
    const OnCpu::Wide<From> wide = value;
    OnCpu::Wide<To> result;
    OnCpu::Convert(OnCpu::TypeOf<To>, &result, OnCpu::TypeOf<From>, &wide, 1, mode);
    return result;
}
inline bfloat16_t Cast(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
template <typename From, typename To, RoundMode mode>
To ScalarCast(From value)
{
    return Cast<From, To, mode>(value);
}

// The place of the lowest bit of this value, or -1.
template <int bit>
int64_t GetSFFValue(uint64_t bits)
{
    return __builtin_ffsll(bit ? bits : ~bits) - 1;
}
template <int bit>
int64_t ScalarGetSFFValue(uint64_t bits)
{
    return GetSFFValue<bit>(bits);
}
template <int bit>
int64_t GetBitCount(uint64_t bits)
{
    return __builtin_popcountll(bit ? bits : ~bits);
}
template <int bit>
int64_t ScalarGetCountOfValue(uint64_t bits)
{
    return GetBitCount<bit>(bits);
}
inline int64_t CountLeadingZero(uint64_t bits) { return bits ? __builtin_clzll(bits) : 64; }
inline int64_t ScalarCountLeadingZero(uint64_t bits) { return CountLeadingZero(bits); }

inline void Trap(CALL_SITE) { OnCpu::Stop(OnCpu::Kind::CRASH, site, "the kernel calls Trap"); }

// There is no clock, so it ticks each time that it is read.
inline int64_t GetSystemCycle() { return ++OnCpu::State().ticks; }

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

// What the scalar unit has read and written has ended for the calls that follow.
template <MemDsbT memory>
void DataSyncBarrier()
{
    for (int pipe = 0; pipe < OnCpu::PIPES; ++pipe) OnCpu::Sync(OnCpu::SCALAR, OnCpu::Pipe(pipe));
}

// Caches are not modelled.
inline void ICachePreLoad(int64_t) {}
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t> &, T)
{
}

template <bool condition, typename Then, typename Otherwise>
using Conditional = std::conditional<condition, Then, Otherwise>;
template <typename T, typename... Others>
constexpr bool SupportType()
{
    return OnCpu::OneOf<T, Others...>;
}

namespace Std {
using ::max, ::min;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::is_base_of, std::is_base_of_v, std::is_convertible, std::is_convertible_v, std::is_same, std::is_same_v;
using std::is_integral, std::is_integral_v, std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t;
using std::remove_pointer, std::remove_pointer_t, std::remove_reference, std::remove_reference_t;
}  // namespace Std

}  // namespace AscendC

// Calls that work lane by lane: `Map`, and macros that give a call all its forms.
#pragma once

#include "masks.h"
#include "tensors.h"

namespace AscendC {

struct UnaryRepeatParams {
    UnaryRepeatParams() {}
    UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat, bool half = false)
        : dstBlkStride(dstBlock), srcBlkStride(srcBlock), dstRepStride(dstRepeat), srcRepStride(srcRepeat),
          halfBlock(half)
    {
    }
    uint32_t blockNumber = 8;
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() {}
    BinaryRepeatParams(uint8_t dstBlock, uint8_t block0, uint8_t block1, uint8_t dstRepeat, uint8_t repeat0,
                       uint8_t repeat1)
        : dstBlkStride(dstBlock), src0BlkStride(block0), src1BlkStride(block1), dstRepStride(dstRepeat),
          src0RepStride(repeat0), src1RepStride(repeat1)
    {
    }
    uint32_t blockNumber = 8;
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8,
            src1RepStride = 8;
    bool repeatStrideMode = false, strideSizeMode = false;
};

}  // namespace AscendC

namespace OnCpu {

// A number of first lanes, or an array with a bit for each.
struct Mask {
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, uint64_t>>>
    Mask(T first) : form(Lanes::FIRST), low(first), high(0)
    {
    }
    Mask(const uint64_t bits[]) : form(Lanes::BITS), low(bits[0]), high(bits[1]) {}

    Lanes Over(int64_t repeats, bool isSetMask = true) const
    {
        return {isSetMask ? form : Lanes::REGISTER, low, high, repeats};
    }

    Lanes::Form form;
    uint64_t low, high;
};

// The device takes the low 8 bits of it.
struct RepeatTime {
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, int64_t>>>
    RepeatTime(T given, CALL_SITE) : count(ByteOfRepeats(site, given))
    {
    }
    operator int64_t() const { return count; }
    int64_t count;
};

// Sets the mask register, for a call whose results depend on each lane's place among all its repeats.
struct Enabled {
    Enabled(Mask mask, int lanes, int64_t repeats) : lanes(lanes), end(State().maskCounts ? mask.low : lanes * repeats)
    {
        if (mask.form == Lanes::BITS || State().maskCounts) {
            set_vector_mask(mask.high, mask.low);
        } else {
            AscendC::SetVectorMask<void>(mask.low);
        }
    }
    bool Has(int64_t place) const
    {
        const Registers &mask = State();
        const int lane = place % lanes;
        return place < end && (mask.maskCounts || (lane < 64 ? mask.maskLow : mask.maskHigh) >> lane % 64 & 1);
    }
    int64_t From(int64_t place) const
    {
        while (place < end && !Has(place)) ++place;
        return place;
    }
    int64_t lanes, end;
};

inline Lanes Count(int64_t elements) { return {Lanes::COUNT, uint64_t(elements), 0, 0}; }

template <typename T>
struct Strided : Operand {};

template <typename T>
Strided<T> Lay(const LocalTensor<T> &tensor, int64_t blockStride = 1, int64_t repeatStride = Operand::DENSE)
{
    return {{tensor.view, TypeOf<T>, blockStride, repeatStride}};
}

#if __has_attribute(no_sanitize_coverage)
#define UNCOUNTED __attribute__((no_sanitize_coverage))
#elif defined(__clang__) && __clang_major__ >= 13
#define UNCOUNTED __attribute__((no_sanitize("coverage")))
#else
#define UNCOUNTED
#endif

template <typename Function, typename T, typename... Sources>
struct LoopOf {
    template <typename... Places>
    UNCOUNTED static void Run(const void *function, void *const *arrays, int64_t count)
    {
        if constexpr (sizeof...(Places) < sizeof...(Sources)) {
            Run<Places..., std::integral_constant<int, sizeof...(Places) + 1>>(function, arrays, count);
        } else {
            const Function lane = *static_cast<const Function *>(function);
            for (int64_t i = 0; i < count; ++i) {
                static_cast<Wide<T> *>(arrays[0])[i] =
                    lane(static_cast<const Wide<Sources> *>(arrays[Places::value])[i]...);
            }
        }
    }
};

// `lane` takes one `Wide` value for each of up to four sources. The engine rounds its result to the target's type.
template <typename Function, typename T, typename... Sources>
void Map(const Call &call, const Lanes &lanes, Function lane, const Strided<T> &target,
         const Strided<Sources> &...sources)
{
    const Operand operands[] = {target, sources...};
    MapLanes(call, lanes, operands, 1 + sizeof...(Sources), LoopOf<Function, T, Sources...>::template Run<>, &lane);
}

template <typename T>
Call Typed(const char *name, const char *kind, Site site, Types on2201, Types on3510)
{
    RequireType({name, kind, site}, TypeOf<T>, on2201, on3510);
    return {name, kind, site};
}

}  // namespace OnCpu

#define TYPED(Name, kind, on2201, on3510) \
    ::OnCpu::Typed<T>(                    \
        #Name, kind, site,                \
        [] {                              \
            using namespace OnCpu;        \
            return on2201;                \
        }(),                              \
        [] {                              \
            using namespace OnCpu;        \
            return on3510;                \
        }())
#define BY_MASK(Params) ::OnCpu::Mask mask, ::OnCpu::RepeatTime repeats, const Params &strides, CALL_SITE
#define LAID(tensor) ::OnCpu::Lay(tensor, strides.tensor##BlkStride, strides.tensor##RepStride)

// For a kernel that passes a call as a pointer, whose type has no `CALL_SITE`. No direct call can deduce `Void`.
#define AS_POINTER(Name)                                                          \
    template <typename T, bool isSetMask = true, typename Void, typename... Rest> \
    Void Name(const LocalTensor<T> &dst, Rest... rest)                            \
    {                                                                             \
        if constexpr (isSetMask) Name<T>(dst, rest...);                           \
        if constexpr (!isSetMask) Name<T, false>(dst, rest...);                   \
    }

// In each, the last argument is the result for one lane, from `a` and `b`. `kind` names the instruction in the trace.
#define UNARY_CALL(Name, kind, on2201, on3510, ...)                                                               \
    template <typename T, bool isSetMask = true>                                                                  \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, BY_MASK(UnaryRepeatParams))                   \
    {                                                                                                             \
        OnCpu::Map(                                                                                               \
            TYPED(Name, kind, on2201, on3510), mask.Over(repeats, isSetMask),                                     \
            [](OnCpu::Wide<T> a) { return __VA_ARGS__; }, LAID(dst), LAID(src));                                  \
    }                                                                                                             \
    template <typename T>                                                                                         \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count, CALL_SITE)                     \
    {                                                                                                             \
        OnCpu::Map(                                                                                               \
            TYPED(Name, kind, on2201, on3510), OnCpu::Count(count), [](OnCpu::Wide<T> a) { return __VA_ARGS__; }, \
            OnCpu::Lay(dst), OnCpu::Lay(src));                                                                    \
    }                                                                                                             \
    AS_POINTER(Name)

#define BINARY_CALL(Name, kind, on2201, on3510, ...)                                                            \
    template <typename T, bool isSetMask = true>                                                                \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1,                \
              BY_MASK(BinaryRepeatParams))                                                                      \
    {                                                                                                           \
        OnCpu::Map(                                                                                             \
            TYPED(Name, kind, on2201, on3510), mask.Over(repeats, isSetMask),                                   \
            [](OnCpu::Wide<T> a, OnCpu::Wide<T> b) { return __VA_ARGS__; }, LAID(dst), LAID(src0), LAID(src1)); \
    }                                                                                                           \
    template <typename T>                                                                                       \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, int32_t count, \
              CALL_SITE)                                                                                        \
    {                                                                                                           \
        OnCpu::Map(                                                                                             \
            TYPED(Name, kind, on2201, on3510), OnCpu::Count(count),                                             \
            [](OnCpu::Wide<T> a, OnCpu::Wide<T> b) { return __VA_ARGS__; }, OnCpu::Lay(dst), OnCpu::Lay(src0),  \
            OnCpu::Lay(src1));                                                                                  \
    }                                                                                                           \
    AS_POINTER(Name)

// `b` is the scalar.
#define SCALAR_CALL(Name, kind, on2201, on3510, ...)                                                                   \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::Like<T> scalar, BY_MASK(UnaryRepeatParams)) \
    {                                                                                                                  \
        OnCpu::Map(                                                                                                    \
            TYPED(Name, kind, on2201, on3510), mask.Over(repeats, isSetMask),                                          \
            [b = OnCpu::Wide<T>(scalar)](OnCpu::Wide<T> a) { return __VA_ARGS__; }, LAID(dst), LAID(src));             \
    }                                                                                                                  \
    template <typename T, bool isSetMask = true>                                                                       \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::Like<T> scalar, int32_t count, CALL_SITE)   \
    {                                                                                                                  \
        OnCpu::Map(                                                                                                    \
            TYPED(Name, kind, on2201, on3510), isSetMask ? OnCpu::Count(count) : OnCpu::Mask(0).Over(1, false),        \
            [b = OnCpu::Wide<T>(scalar)](OnCpu::Wide<T> a) { return __VA_ARGS__; }, OnCpu::Lay(dst), OnCpu::Lay(src)); \
    }                                                                                                                  \
    AS_POINTER(Name)

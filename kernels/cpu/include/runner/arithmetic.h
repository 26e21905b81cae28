// Element-wise arithmetic, with the types that each architecture has for it.
#pragma once

#include "lanes.h"
#include "sync.h"

namespace OnCpu {

constexpr Types NUMBERS = FLOATS | INTEGERS | Of<bfloat16_t>, BYTES = Of<int8_t, uint8_t>;
constexpr Types SHORTS = Of<int16_t, uint16_t>, SHIFTABLE = SHORTS | Of<int32_t, uint32_t>;

// A NaN wins.
template <typename T>
T Greater(T a, T b)
{
    return a != a || a >= b ? a : b;
}
template <typename T>
T Lesser(T a, T b)
{
    return a != a || a <= b ? a : b;
}

template <typename T>
T Quotient(T a, T b)
{
    if constexpr (std::is_integral_v<T>)
        return b == 0 ? T(-1) : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
    else
        return a / b;
}

template <typename T>
T Magnitude(T a)
{
    if constexpr (std::is_integral_v<T>)
        return a < 0 ? -a : a;
    else
        return __builtin_fabsf(a);
}

template <typename T>
T Shifted(T a, int64_t bits, bool left)
{
    if (uint64_t(bits) >= 8 * sizeof(T)) return left || a >= 0 ? 0 : -1;
    return left ? uint64_t(a) << bits : a >> bits;
}

}  // namespace OnCpu

namespace AscendC {

BINARY_CALL(Add, "vadd", COMMON, NUMBERS, a + b)
BINARY_CALL(Sub, "vsub", COMMON, NUMBERS, a - b)
BINARY_CALL(Mul, "vmul", COMMON, NUMBERS & ~BYTES, a *b)
BINARY_CALL(Div, "vdiv", FLOATS, (FLOATS | INTEGERS) & ~BYTES, OnCpu::Quotient(a, b))
BINARY_CALL(Max, "vmax", COMMON, NUMBERS, OnCpu::Greater(a, b))
BINARY_CALL(Min, "vmin", COMMON, NUMBERS, OnCpu::Lesser(a, b))
BINARY_CALL(AddRelu, "vadd", FLOATS | Of<int16_t>, NUMBERS, OnCpu::Greater<decltype(a)>(a + b, 0))
BINARY_CALL(SubRelu, "vsub", FLOATS | Of<int16_t>, NUMBERS, OnCpu::Greater<decltype(a)>(a - b, 0))

SCALAR_CALL(Adds, "vadds", COMMON, NUMBERS, a + b)
SCALAR_CALL(Muls, "vmuls", COMMON, NUMBERS & ~BYTES, a *b)
SCALAR_CALL(Maxs, "vmaxs", COMMON, NUMBERS, OnCpu::Greater(a, b))
SCALAR_CALL(Mins, "vmins", COMMON, NUMBERS, OnCpu::Lesser(a, b))
SCALAR_CALL(LeakyRelu, "vlrelu", FLOATS, FLOATS, a < 0 ? a * b : a)
SCALAR_CALL(ShiftLeft, "vshl", SHIFTABLE, INTEGERS, OnCpu::Shifted(a, b, true))
SCALAR_CALL(ShiftRight, "vshr", SHIFTABLE, INTEGERS, OnCpu::Shifted(a, b, false))

// With `rounds`, a signed result gets the last bit that was shifted out.
template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::Like<T> bits, OnCpu::Mask mask,
                OnCpu::RepeatTime repeats, const UnaryRepeatParams &strides, bool rounds, CALL_SITE)
{
    rounds &= std::is_signed_v<T> && bits > 0;
    OnCpu::Map(
        TYPED(ShiftRight, "vshr", SHIFTABLE, INTEGERS), mask.Over(repeats, isSetMask),
        [=](T a) { return OnCpu::Shifted(a, bits, false) + (OnCpu::Shifted(a, bits - 1, false) & rounds); }, LAID(dst),
        LAID(src));
}

UNARY_CALL(Abs, "vabs", FLOATS, (COMMON | Of<int8_t, int64_t>), OnCpu::Magnitude(a))
UNARY_CALL(Relu, "vrelu", FLOATS | Of<int32_t>, (FLOATS | Of<int32_t, int64_t>), OnCpu::Greater<decltype(a)>(a, 0))
UNARY_CALL(Exp, "vexp", FLOATS, FLOATS, __builtin_expf(a))
UNARY_CALL(Ln, "vln", FLOATS, FLOATS, __builtin_logf(a))
UNARY_CALL(Sqrt, "vsqrt", FLOATS, FLOATS, __builtin_sqrtf(a))
// The device's are less precise.
UNARY_CALL(Reciprocal, "vrec", FLOATS, FLOATS, 1 / a)
UNARY_CALL(Rsqrt, "vrsqrt", FLOATS, FLOATS, 1 / __builtin_sqrtf(a))

// The last argument is the result for one lane, from the target's `c` and the sources' `a` and `b`.
#define UPDATING_CALL(Name, ...)                                                                                    \
    template <typename T, typename U, bool isSetMask = true>                                                        \
    void Name(const LocalTensor<T> &dst, const LocalTensor<U> &src0, const LocalTensor<U> &src1,                    \
              BY_MASK(BinaryRepeatParams))                                                                          \
    {                                                                                                               \
        OnCpu::Map(                                                                                                 \
            TYPED(Name, "vmla", FLOATS, NUMBERS), mask.Over(repeats, isSetMask),                                    \
            [](auto c, auto a, auto b) { return __VA_ARGS__; }, LAID(dst), LAID(dst), LAID(src0), LAID(src1));      \
    }                                                                                                               \
    template <typename T, bool isSetMask>                                                                           \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1,                    \
              BY_MASK(BinaryRepeatParams))                                                                          \
    {                                                                                                               \
        Name<T, T, isSetMask>(dst, src0, src1, mask, repeats, strides, site);                                       \
    }                                                                                                               \
    template <typename T, typename U>                                                                               \
    void Name(const LocalTensor<T> &dst, const LocalTensor<U> &src0, const LocalTensor<U> &src1, int32_t count,     \
              CALL_SITE)                                                                                            \
    {                                                                                                               \
        OnCpu::Map(                                                                                                 \
            TYPED(Name, "vmla", FLOATS, NUMBERS), OnCpu::Count(count),                                              \
            [](auto c, auto a, auto b) { return __VA_ARGS__; }, OnCpu::Lay(dst), OnCpu::Lay(dst), OnCpu::Lay(src0), \
            OnCpu::Lay(src1));                                                                                      \
    }
UPDATING_CALL(MulAddDst, a *b + c)
UPDATING_CALL(FusedMulAdd, a *c + b)
UPDATING_CALL(MulAddRelu, OnCpu::Greater<decltype(c)>(a *c + b, 0))
UPDATING_CALL(FusedMulAddRelu, OnCpu::Greater<decltype(c)>(a *c + b, 0))
#undef UPDATING_CALL

namespace Bitwise {
BINARY_CALL(And, "vand", SHORTS, INTEGERS, uint64_t(a) & uint64_t(b))
BINARY_CALL(Or, "vor", SHORTS, INTEGERS, uint64_t(a) | uint64_t(b))
UNARY_CALL(Not, "vnot", SHORTS, INTEGERS, ~uint64_t(a))

// With a count, 2201 takes any type, and works on that many elements of two bytes.
template <typename T>
auto Counted(const LocalTensor<T> &tensor)
{
    return tensor.template ReinterpretCast<std::conditional_t<__NPU_ARCH__ == 2201, uint16_t, T>>();
}
}  // namespace Bitwise

#define BITWISE(Name)                                                                                                \
    template <typename T, bool isSetMask = true>                                                                     \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &a, const LocalTensor<T> &b,                           \
              BY_MASK(BinaryRepeatParams))                                                                           \
    {                                                                                                                \
        Bitwise::Name<T, isSetMask>(dst, a, b, mask, repeats, strides, site);                                        \
    }                                                                                                                \
    template <typename T>                                                                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &a, const LocalTensor<T> &b, int32_t count, CALL_SITE) \
    {                                                                                                                \
        Bitwise::Name(Bitwise::Counted(dst), Bitwise::Counted(a), Bitwise::Counted(b), count, site);                 \
    }
BITWISE(And)
BITWISE(Or)
#undef BITWISE

template <typename T, bool isSetMask = true>
void Not(const LocalTensor<T> &dst, const LocalTensor<T> &src, BY_MASK(UnaryRepeatParams))
{
    Bitwise::Not<T, isSetMask>(dst, src, mask, repeats, strides, site);
}

template <typename T>
void Not(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count, CALL_SITE)
{
    Bitwise::Not(Bitwise::Counted(dst), Bitwise::Counted(src), count, site);
}

template <typename T, bool isReuseSource = false>
void Log(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t count, CALL_SITE)
{
    Ln(dst, src, count, site);
}
template <typename T, bool isReuseSource = false>
void Log(const LocalTensor<T> &dst, const LocalTensor<T> &src, CALL_SITE)
{
    Ln(dst, src, src.GetSize(), site);
}

template <typename T, typename U, bool isSetMask = true>
void Axpy(const LocalTensor<T> &dst, const LocalTensor<U> &src, OnCpu::Like<U> factor, BY_MASK(UnaryRepeatParams))
{
    OnCpu::Map(
        TYPED(Axpy, "vaxpy", FLOATS, NUMBERS), mask.Over(repeats, isSetMask),
        [c = OnCpu::Wide<U>(factor)](auto sum, auto a) { return sum + a * c; }, LAID(dst), LAID(dst), LAID(src));
}

template <typename T, typename U>
void Axpy(const LocalTensor<T> &dst, const LocalTensor<U> &src, OnCpu::Like<U> factor, int32_t count, CALL_SITE)
{
    OnCpu::Map(
        TYPED(Axpy, "vaxpy", FLOATS, NUMBERS), OnCpu::Count(count),
        [c = OnCpu::Wide<U>(factor)](auto sum, auto a) { return sum + a * c; }, OnCpu::Lay(dst), OnCpu::Lay(dst),
        OnCpu::Lay(src));
}

#define DUPLICATE TYPED(Duplicate, "vector_dup", (COMMON | SHIFTABLE | Of<bfloat16_t>), EVERY_TYPE)

template <typename T, bool isSetMask = true>
void Duplicate(const LocalTensor<T> &dst, OnCpu::Like<T> value, OnCpu::Mask mask, OnCpu::RepeatTime repeats,
               uint16_t blockStride, uint8_t repeatStride, CALL_SITE)
{
    OnCpu::Map(
        DUPLICATE, mask.Over(repeats, isSetMask), [a = OnCpu::Wide<T>(value)] { return a; },
        OnCpu::Lay(dst, blockStride, repeatStride));
}

template <typename T>
void Duplicate(const LocalTensor<T> &dst, OnCpu::Like<T> value, int32_t count, CALL_SITE)
{
    OnCpu::Map(DUPLICATE, OnCpu::Count(count), [a = OnCpu::Wide<T>(value)] { return a; }, OnCpu::Lay(dst));
}

#undef DUPLICATE

template <typename T, typename U, bool isSetMask = true>
void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode, BY_MASK(UnaryRepeatParams))
{
    OnCpu::CastLanes({"Cast", "vconv", site}, mask.Over(repeats, isSetMask), LAID(dst), LAID(src), mode);
}

template <typename T, typename U>
void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode, uint32_t count, CALL_SITE)
{
    OnCpu::CastLanes({"Cast", "vconv", site}, OnCpu::Count(count), OnCpu::Lay(dst), OnCpu::Lay(src), mode);
}

inline void SetDeqScale(half scale) { OnCpu::State().deqScale = scale; }

// As the vendor's does, it writes nothing on 2201. Each bound is a scalar or a tensor.
template <typename T, typename Lower, typename Upper>
void Clamp(const LocalTensor<T> &dst, const LocalTensor<T> &src, const Lower &lower, const Upper &upper, uint32_t count,
           CALL_SITE)
{
    using namespace OnCpu;
    if (__NPU_ARCH__ == 2201) return Problem(Kind::PARAMETER, site, "Clamp does nothing on architecture 2201");
    if (dst.view.address == src.view.address) Problem(Kind::PARAMETER, site, "Clamp cannot work in place");
    const auto limit = [&](const char *kind, const LocalTensor<T> &from, const auto &bound, auto pick) {
        if constexpr (std::is_same_v<decltype(bound), const LocalTensor<T> &>) {
            Map({"Clamp", kind, site}, Count(count), pick, Lay(dst), Lay(from), Lay(bound));
        } else {
            Map(
                {"Clamp", kind, site}, Count(count), [pick, b = Wide<T>(bound)](Wide<T> a) { return pick(a, b); },
                Lay(dst), Lay(from));
        }
    };
    limit("vmax", src, lower, [](Wide<T> a, Wide<T> b) { return Greater(a, b); });
    Barrier(VECTOR);
    limit("vmin", dst, upper, [](Wide<T> a, Wide<T> b) { return Lesser(a, b); });
}

}  // namespace AscendC

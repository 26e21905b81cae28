// half and bfloat16_t. As on the device, scalar arithmetic on them is done in float.
#pragma once

#include "language.h"

// It stays out of our namespace, or an argument of this type would draw our names into the user's calls.
template <int fraction>
struct ShortFloat {
    static constexpr OnCpu::Type TYPE = fraction == 10 ? OnCpu::Type::HALF : OnCpu::Type::BFLOAT16;
    uint16_t bits;

    ShortFloat() = default;
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    constexpr ShortFloat(T value)
        : bits(__builtin_is_constant_evaluated() ? Encoded(double(value)) : OnCpu::Narrowed(TYPE, double(value)))
    {
    }
    template <int other>
    constexpr explicit ShortFloat(ShortFloat<other> value) : ShortFloat(float(value))
    {
    }

    constexpr operator float() const
    {
        return __builtin_is_constant_evaluated() ? Decoded() : OnCpu::Widened(TYPE, bits);
    }
    constexpr ShortFloat operator-() const
    {
        ShortFloat negated = *this;
        negated.bits ^= 0x8000;
        return negated;
    }
    constexpr ShortFloat &operator+=(float other) { return *this = float(*this) + other; }
    constexpr ShortFloat &operator-=(float other) { return *this = float(*this) - other; }
    constexpr ShortFloat &operator*=(float other) { return *this = float(*this) * other; }
    constexpr ShortFloat &operator/=(float other) { return *this = float(*this) / other; }

private:
    // C++17 cannot read a float's bits in a constant, so constants take this slow way.
    static constexpr uint32_t ONE = 1 << fraction, INFINITE = 0x8000 - ONE;
    static constexpr double LEAST = fraction == 10 ? 0x1p-24 : 0x1p-133;

    static constexpr uint16_t Encoded(double value)
    {
        if (value != value) return INFINITE | ONE / 2;
        const uint32_t sign = __builtin_copysign(1.0, value) < 0 ? 0x8000 : 0;
        double units = sign ? -value : value;
        if (units > 0x1p128) return sign | INFINITE;
        uint32_t code = 0;
        for (units /= LEAST; units >= 2 * ONE; units /= 2) code += ONE;
        const uint32_t whole = uint32_t(units);
        code += whole + (units - whole > 0.5 || (units - whole == 0.5 && whole % 2));
        return sign | (code < INFINITE ? code : INFINITE);
    }

    constexpr float Decoded() const
    {
        uint32_t code = bits & 0x7FFF;
        if (code > INFINITE) return __builtin_nanf("");
        double unit = code == INFINITE ? __builtin_inf() : LEAST;
        for (; code >= 2 * ONE; code -= ONE) unit *= 2;
        return float(bits & 0x8000 ? -unit * code : unit * code);
    }
};
using half = ShortFloat<10>;
using bfloat16_t = ShortFloat<7>;
using float16_t = half;
using float32_t = float;
#define __fp16 half
#define __bf16 bfloat16_t

namespace AscendC {

struct int4b_t {
    int8_t storage;
    int4b_t() = default;
    constexpr int4b_t(int value) : storage(value & 15) {}
    constexpr operator int() const { return (storage ^ 8) - 8; }
};

using RoundMode = OnCpu::Rounding;

constexpr float ToFloat(float value) { return value; }
constexpr bfloat16_t ToBfloat16(float value) { return value; }

}  // namespace AscendC

namespace OnCpu {

struct Bit {};  // the element of what Compare writes and Select reads

template <typename T>
constexpr Type FindType()
{
    if (std::is_same_v<T, Bit>) return Type::BIT;
    if (std::is_same_v<T, AscendC::int4b_t>) return Type::INT4;
    if (OneOf<T, half, bfloat16_t>) return std::is_same_v<T, half> ? Type::HALF : Type::BFLOAT16;
    if (OneOf<T, float, double>) return sizeof(T) == 4 ? Type::FLOAT : Type::DOUBLE;
    return std::is_integral_v<T> ? Type(int(Type::INT8) + 2 * __builtin_ctz(sizeof(T)) + std::is_unsigned_v<T>)
                                 : Type::OTHER;
}
template <typename T>
constexpr Type TypeOf = FindType<std::remove_cv_t<T>>();
template <typename T>
constexpr int BitsIn = TypeOf<T> == Type::INT4 ? 4 : 8 * sizeof(T);

// The type in which lanes are computed. A float has room for exact sums and products of the short floats.
template <typename T>
using Wide = std::conditional_t<
    OneOf<T, half, bfloat16_t>, float,
    std::conditional_t<OneOf<T, Bit, bool>, uint8_t, std::conditional_t<OneOf<T, AscendC::int4b_t>, int8_t, T>>>;

template <typename... Elements>
constexpr Types Of = SetOf<TypeOf<Elements>...>;
constexpr Types FLOATS = Of<half, float>, COMMON = FLOATS | Of<int16_t, int32_t>, EVERY_TYPE = ~Of<Bit>;
constexpr Types INTEGERS = Of<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t>;

}  // namespace OnCpu

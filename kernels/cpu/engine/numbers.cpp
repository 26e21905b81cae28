// Conversions between number types, in every rounding mode.
#include <cmath>

#include "state.h"

namespace OnCpu {

int BitsOf(Type type)
{
    static constexpr int BITS[] = {1, 4, 8, 8, 16, 16, 32, 32, 64, 64, 16, 16, 32, 64, 8};
    return BITS[int(type)];
}

const char *NameOf(Type type)
{
    static constexpr const char *NAMES[] = {"bits",   "int4",     "int8",   "uint8",  "int16",
                                            "uint16", "int32",    "uint32", "int64",  "uint64",
                                            "half",   "bfloat16", "float",  "double", "this type"};
    return NAMES[int(type)];
}

template <typename To, typename From>
static inline To Punned(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// These four keep a NaN's payload, since kernels move bits through float types.
static inline float FromBfloat(uint16_t bits) { return Punned<float>(uint32_t(bits) << 16); }

static inline float FromHalf(uint16_t bits)
{
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, rest = bits & 0x7FFF;
    const uint32_t small = Punned<uint32_t>(float(int32_t(rest)) * 0x1p-24f);
    const uint32_t large = (rest << 13) + (rest >= 0x7C00 ? 0x70000000 : 0x38000000);
    return Punned<float>(sign | (rest < 0x400 ? small : large));
}

static inline uint16_t ToBfloat(float value)
{
    const uint32_t bits = Punned<uint32_t>(value), high = bits >> 16;
    if ((bits & 0x7FFFFFFF) > 0x7F800000) return high & 0x7F ? high : high | 0x40;
    return (bits + 0x7FFF + (high & 1)) >> 16;
}

static inline uint16_t ToHalf(float value)
{
    const uint32_t bits = Punned<uint32_t>(value), sign = bits >> 16 & 0x8000, rest = bits & 0x7FFFFFFF;
    if (rest > 0x7F800000) return sign | 0x7C00 | (rest >> 13 & 0x3FF ? rest >> 13 & 0x3FF : 0x200);
    if (rest >= 0x47800000) return sign | 0x7C00;
    if (rest < 0x38800000) return sign | (Punned<uint32_t>(Punned<float>(rest) + 0.5f) - 0x3F000000);
    return sign | (rest - 0x38000000 + 0xFFF + (rest >> 13 & 1)) >> 13;
}

float Widened(Type type, uint16_t bits) { return type == Type::HALF ? FromHalf(bits) : FromBfloat(bits); }

void Widen(Type type, void *values, const uint8_t *from, int64_t count)
{
    float *floats = static_cast<float *>(values);
    const auto bits = [&](int64_t i) { return uint16_t(from[2 * i] | from[2 * i + 1] << 8); };
    if (!IsShortFloat(type)) memcpy(values, from, count * BitsOf(type) / 8);
    if (type == Type::HALF)
        for (int64_t i = 0; i < count; ++i) floats[i] = FromHalf(bits(i));
    if (type == Type::BFLOAT16)
        for (int64_t i = 0; i < count; ++i) floats[i] = FromBfloat(bits(i));
}

void Narrow(Type type, uint8_t *to, const void *values, int64_t count)
{
    const float *floats = static_cast<const float *>(values);
    const auto put = [&](int64_t i, uint16_t bits) { memcpy(to + 2 * i, &bits, 2); };
    if (!IsShortFloat(type)) memcpy(to, values, count * BitsOf(type) / 8);
    if (type == Type::HALF)
        for (int64_t i = 0; i < count; ++i) put(i, ToHalf(floats[i]));
    if (type == Type::BFLOAT16)
        for (int64_t i = 0; i < count; ++i) put(i, ToBfloat(floats[i]));
}

// Any finite value of any type, as digits * 2^exponent.
struct Exact {
    bool negative;
    uint64_t digits;
    int exponent;
};

static Exact ExactOf(double value)
{
    const uint64_t bits = Punned<uint64_t>(value), field = bits >> 52 & 0x7FF, fraction = bits & ((1ull << 52) - 1);
    return {bool(bits >> 63), field ? fraction | 1ull << 52 : fraction, int(field ? field : 1) - 1075};
}

// The magnitude in whole units of 2^unit, which must fit 64 bits.
static uint64_t Units(const Exact &value, int unit, Rounding mode)
{
    const int drop = unit - value.exponent;
    if (drop <= 0) return value.digits << -drop;
    const uint64_t kept = drop < 64 ? value.digits >> drop : 0;
    const uint64_t rest = drop < 64 ? value.digits << (64 - drop) : drop == 64 ? value.digits : value.digits != 0;
    constexpr uint64_t HALFWAY = 1ull << 63;
    switch (mode) {
        case Rounding::CAST_FLOOR: return kept + (rest && value.negative);
        case Rounding::CAST_CEIL: return kept + (rest && !value.negative);
        case Rounding::CAST_ROUND: return kept + (rest >= HALFWAY);
        case Rounding::CAST_TRUNC: return kept;
        case Rounding::CAST_ODD: return kept | (rest != 0);
        default: return kept + (rest > HALFWAY || (rest == HALFWAY && kept & 1));
    }
}

static int TopBit(const Exact &value) { return 63 - __builtin_clzll(value.digits | 1) + value.exponent; }

static double AsFloat(Type type, const Exact &value, Rounding mode)
{
    const int fraction = type == Type::HALF ? 10 : type == Type::BFLOAT16 ? 7 : type == Type::FLOAT ? 23 : 52;
    const int highest = type == Type::HALF ? 15 : type == Type::DOUBLE ? 1023 : 127;
    const int unit = std::max(TopBit(value), 1 - highest) - fraction;
    double size = value.digits ? std::ldexp(double(Units(value, unit, mode)), unit) : 0;
    if (size >= 65536 && size >= std::ldexp(2.0, highest)) {
        const Rounding inwards = value.negative ? Rounding::CAST_CEIL : Rounding::CAST_FLOOR;
        const bool staysFinite = mode == inwards || mode == Rounding::CAST_TRUNC || mode == Rounding::CAST_ODD;
        size = staysFinite ? std::ldexp(2 - std::ldexp(1.0, -fraction), highest) : INFINITY;
    }
    return value.negative ? -size : size;
}

static uint64_t AsInteger(Type type, const Exact &value, Rounding mode)
{
    const bool isSigned = type == Type::INT4 || int(type) % 2 == 0;
    const uint64_t most = ~0ull >> (64 - BitsOf(type) + isSigned),
                   limit = value.negative ? isSigned * (most + 1) : most;
    const uint64_t size = TopBit(value) > 63 ? limit : std::min(Units(value, 0, mode), limit);
    return value.negative ? -size : size;
}

uint16_t Narrowed(Type type, double value)
{
    const float near = std::isfinite(value) ? AsFloat(type, ExactOf(value), Rounding::CAST_RINT) : value;
    return type == Type::HALF ? ToHalf(near) : ToBfloat(near);
}

static bool IsFloat(Type type) { return type >= Type::HALF; }

static Exact IntegerAt(Type type, const void *values, int64_t i)
{
    const int bits = std::max(BitsOf(type), 8);
    uint64_t raw = 0;
    memcpy(&raw, static_cast<const uint8_t *>(values) + i * bits / 8, bits / 8);
    const bool negative = (type == Type::INT4 || int(type) % 2 == 0) && raw >> (bits - 1);
    return {negative, negative ? -(raw | ~0ull << (bits - 1)) : raw, 0};
}

void Convert(Type to, void *results, Type from, const void *values, int64_t count, Rounding mode)
{
    const int width = std::max(BitsOf(to), 8) / 8;
    const bool toWhole = to == Type::FLOAT && from == Type::FLOAT;
    for (int64_t i = 0; i < count; ++i) {
        double real = 0;
        if (IsFloat(from)) {
            real =
                from == Type::DOUBLE ? static_cast<const double *>(values)[i] : static_cast<const float *>(values)[i];
        }
        const Exact value = IsFloat(from) ? ExactOf(real) : IntegerAt(from, values, i);
        if (!IsFloat(to)) {
            const uint64_t whole = std::isnan(real) ? 0 : AsInteger(to, value, mode);
            memcpy(static_cast<uint8_t *>(results) + i * width, &whole, width);
            continue;
        }
        if (toWhole && TopBit(value) < 23) real = std::copysign(double(Units(value, 0, mode)), real);
        if (!toWhole && std::isfinite(real)) real = AsFloat(to, value, mode);
        if (to == Type::DOUBLE) static_cast<double *>(results)[i] = real;
        if (to != Type::DOUBLE) static_cast<float *>(results)[i] = real;
    }
}

template <typename T>
static void CombineAs(Atomic operation, Type type, uint8_t *to, const uint8_t *from, int64_t bytes)
{
    const int width = BitsOf(type) / 8;
    for (int64_t at = 0; at + width <= bytes; at += width) {
        T a, b;
        Widen(type, &a, to + at, 1);
        Widen(type, &b, from + at, 1);
        const T result = operation == Atomic::ADD                               ? T(a + b)
                         : a != a || (operation == Atomic::MAX ? a > b : a < b) ? a
                                                                                : b;
        Narrow(type, to + at, &result, 1);
    }
}

void Combine(Atomic operation, Type type, uint8_t *to, const uint8_t *from, int64_t bytes)
{
    const auto combine = type == Type::INT8    ? CombineAs<int8_t>
                         : type == Type::INT16 ? CombineAs<int16_t>
                         : type == Type::INT32 ? CombineAs<int32_t>
                                               : CombineAs<float>;
    combine(operation, type, to, from, bytes);
}

}  // namespace OnCpu

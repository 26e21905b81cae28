// Cast, and the pairs of types and rounding modes that each architecture has for it.
#include "state.h"

namespace OnCpu {
namespace {

using T = Type;
constexpr int NONE = 1 << int(Rounding::CAST_NONE), ODD = 1 << int(Rounding::CAST_ODD), FIVE = 0x3E, ANY = 0xFF;
constexpr const char *MODE_NAMES[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD", "HYBRID"};

constexpr struct Casts {
    Type from;
    Types to;
    int on2201, on3510;
} CASTS[] = {
    {T::INT4, SetOf<T::HALF>, NONE, NONE},
    {T::INT4, SetOf<T::INT16, T::BFLOAT16>, 0, NONE},
    {T::INT8, SetOf<T::HALF>, NONE, NONE},
    {T::INT8, SetOf<T::INT16, T::INT32>, 0, NONE},
    {T::UINT8, SetOf<T::HALF>, NONE, NONE},
    {T::UINT8, SetOf<T::UINT16, T::UINT32>, 0, NONE},
    {T::INT16, SetOf<T::HALF>, FIVE | NONE, FIVE},
    {T::INT16, SetOf<T::FLOAT>, NONE, NONE},
    {T::INT16, SetOf<T::INT4, T::UINT8, T::INT32, T::UINT32>, 0, NONE},
    {T::UINT16, SetOf<T::UINT8, T::UINT32>, 0, NONE},
    {T::HALF, SetOf<T::INT4, T::INT8, T::UINT8>, FIVE | NONE, FIVE},
    {T::HALF, SetOf<T::INT16, T::INT32>, FIVE, FIVE},
    {T::HALF, SetOf<T::FLOAT>, NONE, NONE},
    {T::HALF, SetOf<T::BFLOAT16>, 0, FIVE},
    {T::BFLOAT16, SetOf<T::INT32>, FIVE, FIVE},
    {T::BFLOAT16, SetOf<T::FLOAT>, NONE, NONE},
    {T::BFLOAT16, SetOf<T::HALF>, 0, FIVE},
    {T::INT32, SetOf<T::INT16, T::INT64>, NONE, NONE},
    {T::INT32, SetOf<T::UINT8, T::UINT16>, 0, NONE},
    {T::INT32, SetOf<T::HALF>, ANY, ANY},
    {T::INT32, SetOf<T::FLOAT>, FIVE | NONE, FIVE},
    {T::UINT32, SetOf<T::UINT8, T::INT16, T::UINT16>, 0, NONE},
    {T::FLOAT, SetOf<T::INT16, T::BFLOAT16, T::INT32, T::FLOAT, T::INT64>, FIVE, FIVE},
    {T::FLOAT, SetOf<T::HALF>, FIVE | NONE | ODD, FIVE | NONE | ODD},
    {T::INT64, SetOf<T::INT32>, NONE, NONE},
    {T::INT64, SetOf<T::FLOAT>, FIVE, FIVE},
    {T::INT64, SetOf<T::DOUBLE>, 0, FIVE},
    {T::DOUBLE, SetOf<T::BFLOAT16, T::FLOAT>, 0, FIVE},
    {T::DOUBLE, SetOf<T::INT32, T::INT64>, 0, 1 << int(Rounding::CAST_TRUNC)},
};

struct Conversion {
    Type to, from;
    Rounding mode;
};

void CastLoop(const void *function, void *const *arrays, int64_t count)
{
    const auto [to, from, mode] = *static_cast<const Conversion *>(function);
    const bool toNearest = mode == Rounding::CAST_NONE || mode == Rounding::CAST_RINT;
    if ((IsShortFloat(from) && to == Type::FLOAT) || (from == Type::FLOAT && IsShortFloat(to) && toNearest)) {
        memcpy(arrays[0], arrays[1], count * sizeof(float));  // the engine widens and narrows every operand so
    } else if (from == Type::INT32 && to == Type::HALF) {
        for (int64_t i = 0; i < count; ++i) {
            static_cast<float *>(arrays[0])[i] = static_cast<int32_t *>(arrays[1])[i] * core->registers.deqScale;
        }
    } else {
        Convert(to, arrays[0], from, arrays[1], count, mode);
    }
}

}  // namespace

void CastLanes(const Call &call, const Lanes &lanes, const Operand &to, const Operand &from, Rounding mode)
{
    RequireType(call, to.type, ~0u, ~0u);
    RequireType(call, from.type, ~0u, ~0u);
    const bool exists = std::any_of(std::begin(CASTS), std::end(CASTS), [&](const Casts &casts) {
        const int modes = run->arch == 2201 ? casts.on2201 : casts.on3510;
        return casts.from == from.type && casts.to >> int(to.type) & 1 && modes >> int(mode) & 1;
    });
    if (!exists) {
        Problem(Kind::PARAMETER, call.site, "architecture %ld has no Cast from %s to %s with CAST_%s", run->arch,
                NameOf(from.type), NameOf(to.type), MODE_NAMES[int(mode) % 8]);
    }
    const Operand operands[] = {to, from};
    const Conversion conversion{to.type, from.type, mode};
    MapLanes(call, lanes, operands, 2, CastLoop, &conversion);
}

}  // namespace OnCpu

// Power, whose base or exponent may be a scalar.
#pragma once

#include "lanes.h"

namespace OnCpu {

inline float Raised(float base, float exponent) { return __builtin_powf(base, exponent); }

inline int32_t Raised(int32_t base, int32_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int32_t result = 1;
    for (uint32_t rest = exponent; rest; rest /= 2, base *= base) result *= rest % 2 ? base : 1;
    return result;
}

template <typename T, typename Base, typename Exponent>
void Raise(Site site, const LocalTensor<T> &dst, const Base &base, const Exponent &exponent, int64_t count)
{
    using Number = std::conditional_t<std::is_integral_v<T>, int32_t, float>;
    const Call call = Typed<T>("Power", "vexp", site, FLOATS | Of<int32_t>, COMMON | INTEGERS | Of<bfloat16_t>);
    Barrier(VECTOR);
    if constexpr (!std::is_same_v<Base, LocalTensor<T>>) {
        Map(call, Count(count), [a = Number(T(base))](Number b) { return Raised(a, b); }, Lay(dst), Lay(exponent));
    } else if constexpr (!std::is_same_v<Exponent, LocalTensor<T>>) {
        Map(call, Count(count), [b = Number(T(exponent))](Number a) { return Raised(a, b); }, Lay(dst), Lay(base));
    } else {
        Map(call, Count(count), [](Number a, Number b) { return Raised(a, b); }, Lay(dst), Lay(base), Lay(exponent));
    }
    Barrier(VECTOR);
    // The logarithm and the product, and a guess at the choices among signs, zeros and infinities.
    Cost({"Power", "vln", site}, count, 4), Cost({"Power", "vmul", site}, count, 4);
    Cost({"Power", "vcmpvs", site}, count, 4, 6), Cost({"Power", "vsel", site}, count, 4, 6);
}

}  // namespace OnCpu

namespace AscendC {

#define POWER(...)                                                                      \
    template <typename T, bool isReuseSource = false, typename Base, typename Exponent> \
    void Power(const LocalTensor<T> &dst, const Base &base, const Exponent &exponent, __VA_ARGS__)

POWER(uint32_t count, CALL_SITE) { OnCpu::Raise(site, dst, base, exponent, count); }
POWER(const LocalTensor<uint8_t> &temp, uint32_t count, CALL_SITE) { OnCpu::Raise(site, dst, base, exponent, count); }

POWER(CALL_SITE)
{
    if constexpr (std::is_same_v<Base, LocalTensor<T>>)
        OnCpu::Raise(site, dst, base, exponent, base.GetSize());
    else
        OnCpu::Raise(site, dst, base, exponent, exponent.GetSize());
}

POWER(const LocalTensor<uint8_t> &temp, CALL_SITE) { Power(dst, base, exponent, site); }

#undef POWER

}  // namespace AscendC

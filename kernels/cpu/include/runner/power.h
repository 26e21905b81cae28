// Power, whose base or exponent may be a scalar.
#pragma once

#include "library.h"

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
void Raise(Site site, const LocalTensor<T> &dst, const Base &base, const Exponent &exponent, const View *temp,
           int64_t count)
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
    UseScratch(call, temp, std::is_integral_v<T> ? 6 : sizeof(T) == 2 ? 7 : 4, 4 * count);
    Barrier(VECTOR);
    // The logarithm and the product, and a guess at the choices among signs, zeros and infinities.
    Cost({"Power", "vln", site}, count, 4), Cost({"Power", "vmul", site}, count, 4);
    Cost({"Power", "vcmpvs", site}, count, 4, 6), Cost({"Power", "vsel", site}, count, 4, 6);
}

}  // namespace OnCpu

namespace AscendC {

template <typename T, bool isReuseSource = false, typename Base, typename Exponent>
void Power(const LocalTensor<T> &dst, const Base &base, const Exponent &exponent, TEMP_AND_COUNT)
{
    int64_t size;
    if constexpr (std::is_same_v<Base, LocalTensor<T>>)
        size = base.GetSize();
    else
        size = exponent.GetSize();
    OnCpu::Raise(site, dst, base, exponent, first.temp, second.CountOr(first.CountOr(size)));
}

}  // namespace AscendC

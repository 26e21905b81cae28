// Library calls that work lane by lane. `engine/library.cpp` has what each computes, takes as scratch and costs.
#pragma once

#include "arithmetic.h"

namespace OnCpu {

// A library call may end with a temp buffer, a count, both or neither.
struct Optional {
    Optional() {}
    Optional(const LocalTensor<uint8_t> &given) : temp(&given.view) {}
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, uint32_t>>>
    Optional(T given) : count(uint32_t(given))
    {
    }
    int64_t CountOr(int64_t otherwise) const { return count < 0 ? otherwise : count; }

    const View *temp = nullptr;
    int64_t count = -1;
};
#define TEMP_AND_COUNT ::OnCpu::Optional first = {}, ::OnCpu::Optional second = {}, CALL_SITE

template <typename T, typename... Others>
void FollowRecipe(const char *name, Site site, Optional first, Optional second, float scalar, const LocalTensor<T> &dst,
                  const LocalTensor<T> &src, const Others &...others)
{
    const Operand operands[] = {Lay(dst), Lay(src), Lay(others)...};
    MapRecipe(name, site, operands, 2 + sizeof...(Others), scalar, first.temp,
              second.CountOr(first.CountOr(src.GetSize())));
}

}  // namespace OnCpu

namespace AscendC {

// The flags allow it to spoil the source, or trade precision for speed.
#define LIBRARY_CALL(Name)                                                          \
    template <typename T, bool... flags>                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, TEMP_AND_COUNT) \
    {                                                                               \
        OnCpu::FollowRecipe(#Name, site, first, second, 0, dst, src);               \
    }
LIBRARY_CALL(Sin)
LIBRARY_CALL(Cos)
LIBRARY_CALL(Tan)
LIBRARY_CALL(Asin)
LIBRARY_CALL(Acos)
LIBRARY_CALL(Atan)
LIBRARY_CALL(Sinh)
LIBRARY_CALL(Cosh)
LIBRARY_CALL(Tanh)
LIBRARY_CALL(Asinh)
LIBRARY_CALL(Acosh)
LIBRARY_CALL(Atanh)
LIBRARY_CALL(Erf)
LIBRARY_CALL(Erfc)
LIBRARY_CALL(Log2)
LIBRARY_CALL(Log10)
LIBRARY_CALL(Floor)
LIBRARY_CALL(Ceil)
LIBRARY_CALL(Round)
LIBRARY_CALL(Trunc)
LIBRARY_CALL(Frac)
LIBRARY_CALL(Sign)
LIBRARY_CALL(Sigmoid)
LIBRARY_CALL(Silu)
LIBRARY_CALL(Gelu)
LIBRARY_CALL(FasterGelu)
#undef LIBRARY_CALL

template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t count, OnCpu::Like<T> beta, CALL_SITE)
{
    OnCpu::FollowRecipe("Swish", site, count, {}, beta, dst, src);
}

#define CLAMP(Name)                                                                                                  \
    template <typename T, bool isReuseSource = false>                                                                \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::Like<T> bound, uint32_t count, CALL_SITE) \
    {                                                                                                                \
        OnCpu::FollowRecipe(#Name, site, count, {}, bound, dst, src);                                                \
    }                                                                                                                \
    template <typename T, bool isReuseSource = false>                                                                \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<uint8_t> &temp,                \
              OnCpu::Like<T> bound, uint32_t count, CALL_SITE)                                                       \
    {                                                                                                                \
        OnCpu::FollowRecipe(#Name, site, temp, count, bound, dst, src);                                              \
    }
CLAMP(ClampMax)
CLAMP(ClampMin)
#undef CLAMP

template <typename T, bool isReuseSource = false>
void Fmod(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, TEMP_AND_COUNT)
{
    OnCpu::FollowRecipe("Fmod", site, first, second, 0, dst, src0, src1);
}

template <typename T, bool isReuseSource = false>
void Xor(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, TEMP_AND_COUNT)
{
    using namespace OnCpu;
    const Call call = TYPED(Xor, "vor", SHORTS, SHORTS);
    const int64_t count = second.CountOr(first.CountOr(src0.GetSize()));
    Barrier(VECTOR);
    Map(call, Count(count), [](T a, T b) { return a ^ b; }, Lay(dst), Lay(src0), Lay(src1));
    UseScratch(call, first.temp, 1, count * sizeof(T));
    Cost({call.name, "vand", site}, count, sizeof(T), 3);
    Barrier(VECTOR);
}

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T> &rest)
{
    return rest.view = OnCpu::Unclaimed(), true;
}

}  // namespace AscendC

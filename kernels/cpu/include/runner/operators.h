// `z = x + y` and its like, on whole tensors.
#pragma once

#include "arithmetic.h"
#include "choosing.h"

namespace OnCpu {

// An operator has no default arguments, so its right side finds the caller's line.
template <typename T>
struct RightSide {
    RightSide(const LocalTensor<T> &tensor, CALL_SITE) : tensor(tensor), site(site) {}
    LocalTensor<T> tensor;
    Site site;
};

}  // namespace OnCpu

namespace AscendC {

#define OPERATOR(sign, ...)                                                                           \
    template <typename T>                                                                             \
    auto operator sign(const LocalTensor<T> &a, OnCpu::Like<OnCpu::RightSide<T>> right)               \
    {                                                                                                 \
        const auto fill = [a, b = right.tensor, site = right.site](const auto &dst) { __VA_ARGS__; }; \
        return OnCpu::Pending<decltype(fill)>{fill};                                                  \
    }
#define ARITHMETIC(sign, Name) OPERATOR(sign, Name(dst, a, b, dst.GetSize(), site))
#define BITWISE(sign, Name) OPERATOR(sign, Name(dst, a, b, dst.GetLength() / (Bitwise::Counted(dst).BITS / 8), site))
#define COMPARISON(sign, mode) OPERATOR(sign, Compare(dst, a, b, CMPMODE::mode, a.GetSize(), site))
ARITHMETIC(+, Add)
ARITHMETIC(-, Sub)
ARITHMETIC(*, Mul)
ARITHMETIC(/, Div)
BITWISE(&, And)
BITWISE(|, Or)
COMPARISON(<, LT)
COMPARISON(>, GT)
COMPARISON(==, EQ)
COMPARISON(<=, LE)
COMPARISON(>=, GE)
COMPARISON(!=, NE)
#undef COMPARISON
#undef BITWISE
#undef ARITHMETIC
#undef OPERATOR

}  // namespace AscendC

// CANN's operator libraries share this header.
#pragma once

#include <kernel_operator.h>

namespace Ops::Base {

template <typename T>
constexpr T CeilDiv(T amount, T unit)
{
    return (uint64_t(amount) + unit - 1) / unit;
}
template <typename T>
constexpr T FloorDiv(T amount, T unit)
{
    return amount / unit;
}
template <typename T>
constexpr T CeilAlign(T amount, T unit)
{
    return CeilDiv(amount, unit) * unit;
}
template <typename T>
constexpr T FloorAlign(T amount, T unit)
{
    return amount / unit * unit;
}

}  // namespace Ops::Base

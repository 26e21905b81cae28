// Describes the parameters of a kernel's entry, and calls it.
#pragma once

#include <kernel_operator.h>

namespace OnCpu {

// As `Form` in `launch.py` numbers them.
template <typename T>
constexpr int FORM = std::is_pointer_v<T>                        ? 1
                     : OneOf<T, half, bfloat16_t, float, double> ? 2
                     : std::is_scalar_v<T>                       ? 3
                                                                 : 0;

template <typename Function>
struct Entry;

template <typename... Parameters>
struct Entry<void (*)(Parameters...)> {
    // Their number, and for each its size, its alignment and its form.
    static void Describe(int64_t *fields)
    {
        *fields++ = sizeof...(Parameters);
        ((*fields++ = sizeof(Parameters), *fields++ = alignof(Parameters), *fields++ = FORM<Parameters>), ...);
    }

    template <typename... Places>
    static void Enter(void (*entry)(Parameters...), void *const *values)
    {
        if constexpr (sizeof...(Places) < sizeof...(Parameters)) {
            Enter<Places..., std::integral_constant<int, sizeof...(Places)>>(entry, values);
        } else {
            entry(*static_cast<std::remove_reference_t<Parameters> *>(values[Places::value])...);
        }
    }
};

}  // namespace OnCpu

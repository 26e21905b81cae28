// CANN's operator libraries share this header.
#pragma once

#include <kernel_operator.h>

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return OnCpu::BLOCK; }
constexpr uint32_t GetVRegSize() { return OnCpu::REPEAT; }

}  // namespace Ops::Base

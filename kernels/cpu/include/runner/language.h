// What the device's compiler has built in. `__aicore__` and its like are left for `host_code.py` to find and blank.
#pragma once

#include <type_traits>

#include "engine.h"

#define __gm__
#define __ubuf__
#define __local_mem__
#define __BLOCK_LOCAL__
#define __sync_alias__
#define __forceinline__ inline
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __schedmode__(...)
#define GM_ADDR uint8_t *
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

// A release build drops these.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define ascendc_assert(...)
#define KERNEL_LOG(...)
#ifndef assert
#define assert(...)
#endif

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_AICORE,
    KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE,
    KERNEL_TYPE_MIX_VECTOR_CORE,
};

namespace OnCpu {

template <typename T>
struct Identity {
    using Is = T;
};
// For a parameter that takes its type from another, as a scalar does from its tensor.
template <typename T>
using Like = typename Identity<T>::Is;

template <typename T, typename... Others>
constexpr bool OneOf = (std::is_same_v<T, Others> || ...);

inline void DeclareKernel(KernelMetaType type, CALL_SITE)
{
    if (type == KERNEL_TYPE_MIX_AIV_1_0) return DeclareMixed();
    if (type != KERNEL_TYPE_AIV_ONLY && type != KERNEL_TYPE_VECTORCORE && type != KERNEL_TYPE_AICORE) {
        Stop(Kind::REFUSED, site, "its task type asks for cube cores");
    }
}

}  // namespace OnCpu

#define KERNEL_TASK_TYPE_DEFAULT(type) ::OnCpu::DeclareKernel(type)
#define KERNEL_TASK_TYPE(key, type) (TILING_KEY_VAR == (key) ? ::OnCpu::DeclareKernel(type) : void())
constexpr uint64_t TILING_KEY_VAR = 0;  // unless a macro of this name follows

// As templates, they give way to the standard library's and the user's own.
template <typename T, typename U, typename = std::enable_if_t<std::is_convertible_v<T, float>>>
constexpr std::common_type_t<T, U> min(T a, U b)
{
    return b < a ? b : a;
}
template <typename T, typename U, typename = std::enable_if_t<std::is_convertible_v<T, float>>>
constexpr std::common_type_t<T, U> max(T a, U b)
{
    return a < b ? b : a;
}
template <typename T, typename... None>
constexpr T abs(T value, None...)
{
    return value < 0 ? T(-value) : value;
}
template <typename T, typename... None>
T sqrt(T value, None...)
{
    return T(__builtin_sqrt(value));
}

inline int64_t get_block_idx() { return OnCpu::State().block; }
inline int64_t get_block_num() { return OnCpu::State().blocks; }
// The device's compiler also has these two as variables.
template <int64_t (*get)()>
struct BuiltInVariable {
    operator int64_t() const { return get(); }
};
constexpr BuiltInVariable<get_block_idx> block_idx;
constexpr BuiltInVariable<get_block_num> block_num;
inline int64_t get_subblockid() { return 0; }
inline int64_t get_subblockdim() { return 1; }
inline void set_ffts_base_addr(uint64_t) {}
inline GM_ADDR GetSysWorkSpacePtr() { return OnCpu::State().systemWorkspace; }

namespace AscendC {

using ::GetSysWorkSpacePtr;

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr size_t RESERVED_WORKSPACE = 16 << 20;
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, MAX_REPEAT_TIMES = 255;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint32_t TOTAL_UB_SIZE = (__NPU_ARCH__ == 2201 ? 192 : 248) << 10;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = (__NPU_ARCH__ == 2201 ? 184 : 248) << 10;

inline int64_t GetBlockIdx() { return get_block_idx(); }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRation() { return 1; }

inline void SetSysWorkspaceForce(GM_ADDR workspace) { OnCpu::State().systemWorkspace = workspace; }
inline void SetSysWorkspace(GM_ADDR workspace)
{
    SetSysWorkspaceForce(GetSysWorkSpacePtr() ? GetSysWorkSpacePtr() : workspace);
}
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace)
{
    return SetSysWorkspace(workspace), GetSysWorkSpacePtr() + RESERVED_WORKSPACE;
}

constexpr uint32_t DivCeil(uint32_t amount, uint32_t unit) { return (amount + unit - 1) / unit; }
constexpr uint32_t AlignUp(uint32_t amount, uint32_t unit) { return DivCeil(amount, unit) * unit; }

template <typename... Values>
void printf(const char *, const Values &...)
{
}
template <typename... Values>
void PRINTF(const char *, const Values &...)
{
}
template <typename... Values>
void DumpTensor(const Values &...)
{
}

template <typename T, typename U>
using IsSameType = std::is_same<T, U>;
template <typename T>
using PrimT = T;

}  // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIV;

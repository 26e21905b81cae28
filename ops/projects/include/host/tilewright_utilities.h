// The arithmetic, shape and platform helpers of CANN's operator libraries.
#ifndef TILEWRIGHT_UTILITIES_H
#define TILEWRIGHT_UTILITIES_H

#include "tilewright_log.h"

namespace Ops::Base {

template <class T>
using IfInteger = std::enable_if_t<std::is_integral_v<T>, T>;

// A divisor of 0 gives the number back, and an alignment of 0 gives 0.
template <class T>
IfInteger<T> FloorDiv(T number, T divisor) { return divisor ? number / divisor : number; }
template <class T>
IfInteger<T> CeilDiv(T number, T divisor) {
    return FloorDiv(number, divisor) + (divisor && number % divisor && (number < 0) == (divisor < 0));
}
template <class T>
IfInteger<T> FloorAlign(T number, T alignment) { return FloorDiv(number, alignment) * alignment; }
template <class T>
IfInteger<T> CeilAlign(T number, T alignment) {
    T aligned;
    return ge::MulOverflow(CeilDiv(number, alignment), alignment, aligned) ?
            std::numeric_limits<T>::max() : aligned;
}
template <class T>
std::enable_if_t<std::is_floating_point_v<T>, bool> IsFloatEqual(T a, T b) {
    return a == b || std::abs(a - b) <= std::numeric_limits<T>::epsilon();
}

template <class Context>
platform_ascendc::PlatformAscendC PlatformOf(const Context* context) {
    return platform_ascendc::PlatformAscendC(context->GetPlatformInfo());
}
template <class Context>
uint32_t GetUbSize(const Context* context) {
    uint64_t size;
    PlatformOf(context).GetCoreMemSize(platform_ascendc::CoreMemType::UB, size);
    return size;
}
#define TILEWRIGHT_FIGURE(name, value) \
    template <class Context>           \
    uint32_t name(const Context* context) { return value; }
TILEWRIGHT_FIGURE(GetAivCoreNum, PlatformOf(context).GetCoreNumAiv())
TILEWRIGHT_FIGURE(GetAicCoreNum, PlatformOf(context).GetCoreNumAic())
TILEWRIGHT_FIGURE(GetWorkspaceSize, PlatformOf(context).GetLibApiWorkSpaceSize())
TILEWRIGHT_FIGURE(GetUbBlockSize, 32)
TILEWRIGHT_FIGURE(GetVRegSize, 256)
TILEWRIGHT_FIGURE(GetCacheLineSize, 256)
TILEWRIGHT_FIGURE(GetSectorCacheLineSize, 128)
TILEWRIGHT_FIGURE(GetNddmaDcacheSize, 8192)
TILEWRIGHT_FIGURE(GetSimtMaxThreadNum, 2048)
TILEWRIGHT_FIGURE(GetSimtMaxDCacheSize, 131072)
#undef TILEWRIGHT_FIGURE

inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) {
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) > 0;
}
inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline void SetUnknownShape(int64_t rank, gert::Shape& shape) {
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
}

template <class Context>
bool GetConstIntToShape(const Context* context, int64_t input, gert::Shape& values) {
    const gert::Tensor* tensor = context->GetInputTensor(input);
    const auto read = [&](auto zero) {
        values.SetScalar();
        for (int64_t i = 0; i < tensor->GetShapeSize(); ++i) {
            values.AppendDim(tensor->GetData<decltype(zero)>()[i]);
        }
        return true;
    };
    switch (tensor ? tensor->GetDataType() : ge::DT_UNDEFINED) {
        case ge::DT_INT32: return read(int32_t());
        case ge::DT_UINT32: return read(uint32_t());
        case ge::DT_INT64: case ge::DT_UINT64: return read(int64_t());
        default: return false;
    }
}
template <class Context, class T>
bool GetConstInt(const Context* context, int64_t input, T& value) {
    gert::Shape values;
    return GetConstIntToShape(context, input, values) && !values.IsScalar() && (value = T(values[0]), true);
}

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext*) { return ge::GRAPH_FAILED; }
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext*) { return ge::GRAPH_FAILED; }

}  // namespace Ops::Base

#endif

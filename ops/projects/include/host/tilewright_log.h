// The logging and checking macros of CANN's operator libraries. Errors become the text of a refusal.
#ifndef TILEWRIGHT_LOG_H
#define TILEWRIGHT_LOG_H

#include "tilewright_slog.h"

namespace Ops::Base {

inline std::string ToString(ge::DataType dtype) { return ge::TypeUtils::DataTypeToSerialString(dtype); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }
inline std::string ToString(const gert::Shape& shape) {
    std::string text;
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
        text += (axis ? ", " : "") + std::to_string(shape[axis]);
    }
    return "[" + text + "]";
}

inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }
template <class Named>
const char* GetOpInfo(const Named&) { return ""; }

}  // namespace Ops::Base

namespace tilewright_host {
template <class... Parts>
std::string Text(const Parts&... parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
}
}  // namespace tilewright_host

#ifndef likely
#define likely(condition) (condition)
#define unlikely(condition) (condition)
#endif

#define OP_LOGD(...) do {} while (0)
#define OP_LOGI OP_LOGD
#define OP_LOGW OP_LOGD
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGD
#define D_OP_LOGW OP_LOGD
#define TILEWRIGHT_LOG_ERROR(...) tilewright_host::LogError(__FILE__, __LINE__, __VA_ARGS__)
#define OP_LOGE(op, ...) TILEWRIGHT_LOG_ERROR(__VA_ARGS__)
#define D_OP_LOGE(op, ...) TILEWRIGHT_LOG_ERROR(__VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(op, ...) TILEWRIGHT_LOG_ERROR(__VA_ARGS__)
#define OP_LOGE_LIBOPAPI_REPORT(op, ...) TILEWRIGHT_LOG_ERROR(__VA_ARGS__)

#define OP_CHECK_IF(condition, log, leave) \
    do {                                   \
        if (condition) {                   \
            log;                           \
            leave;                         \
        }                                  \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, TILEWRIGHT_LOG_ERROR("%s is null", #pointer), return ge::GRAPH_FAILED)

#define TILEWRIGHT_LOG_TEXT(...) TILEWRIGHT_LOG_ERROR("%s", tilewright_host::Text(__VA_ARGS__).c_str())
#define TILEWRIGHT_WRONG(what, lead, name, found, rule) \
    TILEWRIGHT_LOG_TEXT(name, " has the " what " ", found, ": " lead, rule)
#define OP_LOGE_WITH_INVALID_INPUT(op, name) TILEWRIGHT_LOG_TEXT(name, " is missing")
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, name, reason) TILEWRIGHT_LOG_TEXT(name, ": ", reason)
#define OP_LOGE_FOR_INVALID_SHAPE(op, ...) TILEWRIGHT_WRONG("shape", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(op, ...) TILEWRIGHT_WRONG("rank", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(op, ...) TILEWRIGHT_WRONG("element count", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(op, ...) TILEWRIGHT_WRONG("format", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(op, ...) TILEWRIGHT_WRONG("dtype", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(op, ...) TILEWRIGHT_WRONG("value", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(op, ...) TILEWRIGHT_WRONG("length", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(op, ...) TILEWRIGHT_WRONG("tensor count", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(op, ...) TILEWRIGHT_WRONG("stride", "it must be ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(op, ...) TILEWRIGHT_WRONG("shape", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(op, ...) TILEWRIGHT_WRONG("shapes", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(op, ...) TILEWRIGHT_WRONG("rank", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(op, ...) TILEWRIGHT_WRONG("ranks", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(op, ...) TILEWRIGHT_WRONG("element count", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(op, ...) \
    TILEWRIGHT_WRONG("element counts", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(op, ...) TILEWRIGHT_WRONG("format", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(op, ...) TILEWRIGHT_WRONG("formats", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(op, ...) TILEWRIGHT_WRONG("dtype", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(op, ...) TILEWRIGHT_WRONG("dtypes", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(op, ...) TILEWRIGHT_WRONG("value", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(op, ...) TILEWRIGHT_WRONG("values", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(op, ...) TILEWRIGHT_WRONG("length", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(op, ...) TILEWRIGHT_WRONG("tensor counts", "", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR OP_LOGE_FOR_INVALID_VALUE
#define OP_LOGE_WITH_INVALID_ATTR_SIZE OP_LOGE_FOR_INVALID_LISTSIZE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE OP_LOGE_FOR_INVALID_SHAPE
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE OP_LOGE_FOR_INVALID_SHAPESIZE
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT OP_LOGE_FOR_INVALID_FORMAT
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE

#endif

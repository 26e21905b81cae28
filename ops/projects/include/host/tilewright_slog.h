// The plain logging calls, on which projects build macros of their own. Only errors are kept.
#ifndef TILEWRIGHT_SLOG_H
#define TILEWRIGHT_SLOG_H

#include <sys/syscall.h>
#include <unistd.h>

#include "tilewright_context.h"

namespace tilewright_host {
void LogError(const char* file, int line, const char* format, ...);
}

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
#define DLOG_TYPE_DEBUG 0
// The builds of CANN's libraries define these two for their own logging macros.
#define OPS_UTILS_LOG_SUB_MOD_NAME "OP_TILING"
#define OPS_UTILS_LOG_PACKAGE_TYPE ""
enum { OP = 63 };
constexpr int32_t OP_MODULE_ID = OP;

#define TILEWRIGHT_LOG(is_error, ...) \
    ((is_error) ? tilewright_host::LogError(nullptr, 0, __VA_ARGS__) : void())
#define CheckLogLevel(module, level) ((level) == DLOG_ERROR)
#define AlogCheckDebugLevel CheckLogLevel
#define DlogRecord(module, level, ...) TILEWRIGHT_LOG((level) == DLOG_ERROR, __VA_ARGS__)
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define DlogSub(module, part, level, ...) DlogRecord(module, level, __VA_ARGS__)
#define dlog_error(module, ...) DlogRecord(module, DLOG_ERROR, __VA_ARGS__)
#define dlog_warn(...) void()
#define dlog_info dlog_warn
#define dlog_debug dlog_warn
// These repeat for CANN's error manager what was just logged.
#define REPORT_INNER_ERR_MSG(...) void()
#define REPORT_PREDEFINED_ERR_MSG REPORT_INNER_ERR_MSG
#define REPORT_INNER_ERROR REPORT_INNER_ERR_MSG
#define REPORT_CALL_ERROR REPORT_INNER_ERR_MSG

enum aclLogLevel { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR };
#define aclAppLog(level, function, file, line, ...) TILEWRIGHT_LOG((level) == ACL_ERROR, __VA_ARGS__)

#endif

// A stand-in for libopapi.so. Each argument of an operator, and then the call, is JSON text for `operators.py`.
#define _GNU_SOURCE
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"

extern bool standin_drops_work;
aclError standin_enqueue_operator(char *description, aclrtStream stream);

static char *Print(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    bool failed = !standin_drops_work && vasprintf(&text, format, arguments) < 0;
    va_end(arguments);
    if (failed) abort();
    return text;
}

static char *List(const char *format, const int64_t *items, uint64_t count)
{
    char *text = Print("");
    for (uint64_t i = 0; text && i < count; ++i) {
        char *before = text;
        text = Print(format, before, i ? "," : "", items[i]);
        free(before);
    }
    char *list = Print("[%s]", text);
    free(text);
    return list;
}

char *aclCreateIntArray(const int64_t *values, uint64_t count) { return List("%s%s%ld", values, count); }

char *aclCreateBoolArray(const bool *values, uint64_t count)
{
    int64_t numbers[count];
    for (uint64_t i = 0; i < count; ++i) numbers[i] = values[i];
    return aclCreateIntArray(numbers, count);
}

char *aclCreateTensorList(char **tensors, uint64_t count)
{
    char *list = List("%s%s%s", (int64_t *)tensors, count);
    while (count) free(tensors[--count]);
    return list;
}

char *aclCreateTensor(const int64_t *size, uint64_t rank, aclDataType dtype, const int64_t *stride, int64_t offset,
                      aclFormat format, const int64_t *storageSize, uint64_t storageRank, void *storage)
{
    char *sizes = aclCreateIntArray(size, rank), *strides = aclCreateIntArray(stride, rank);
    char *tensor = Print("{\"dtype\":%d,\"address\":%lu,\"size\":%s,\"stride\":%s,\"offset\":%ld}", dtype, storage,
                         sizes, strides, offset);
    free(sizes);
    free(strides);
    return tensor;
}

// torch_npu gives a bool, an int64, a double or two doubles.
char *aclCreateScalar(void *value, aclDataType dtype)
{
    int64_t *words = value, first = dtype == ACL_BOOL ? *(bool *)value : words[0];
    return Print("{\"dtype\":%d,\"words\":[%ld,%ld]}", dtype, first, dtype == ACL_COMPLEX128 ? words[1] : 0);
}

#define DESTRUCTOR(kind) int aclDestroy##kind(char *text) { return free(text), 0; }
DESTRUCTOR(Tensor) DESTRUCTOR(TensorList) DESTRUCTOR(Scalar) DESTRUCTOR(IntArray) DESTRUCTOR(BoolArray)

#define OPERATOR(name, parameters, format, ...) \
    int aclnn##name##GetWorkspaceSize(UNWRAP parameters, uint64_t *workspaceBytes, char **executor) \
    { \
        *executor = Print("[\"" #name "\"," format "]", __VA_ARGS__); \
        return *workspaceBytes = 0; \
    } \
    int aclnn##name(void *workspace, uint64_t workspaceBytes, char *executor, aclrtStream stream) \
    { \
        return executor ? standin_enqueue_operator(executor, stream) : 0; \
    }
#define UNWRAP(...) __VA_ARGS__

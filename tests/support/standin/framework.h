// The further calls that torch_npu makes. `runtime.c` includes them.
#include "acl/acl_op_compiler.h"

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) { return ACL_SUCCESS; }
aclError aclSetCompileopt(aclCompileOpt opt, const char *value) { return ACL_SUCCESS; }
aclError aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value) { return ACL_SUCCESS; }
aclError aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value) { return ACL_SUCCESS; }
aclError aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value) { return *value = 0; }
aclError aclrtDestroyStreamForce(aclrtStream stream) { return ACL_SUCCESS; }
void aclAppLog(aclLogLevel logLevel, const char *func, const char *file, uint32_t line, const char *fmt, ...) {}

// A context is its device's number, plus one.
aclError aclrtGetCurrentContext(aclrtContext *context)
{
    *context = (aclrtContext)(intptr_t)(device + 1);
    return device < 0 ? Fail(ACL_ERROR_RT_CONTEXT_NULL, "the context is null") : ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context) { return aclrtSetDevice((intptr_t)context - 1); }

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    return aclrtMalloc(devPtr, size, ACL_MEM_MALLOC_HUGE_FIRST);
}

aclError aclrtMallocHost(void **hostPtr, size_t size) { return posix_memalign(hostPtr, 64, size); }
aclError aclrtFreeHost(void *hostPtr) { return ACL_SUCCESS; }

aclError aclrtMemcpyAsync(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream)
{
    ON_DEVICE();
    REQUIRE(count <= destMax);
    void *from = Room(src) ? (void *)src : memcpy(malloc(count), src, count);  // the host's may be gone by then
    return Enqueue(stream, (Task){.to = dst, .from = from, .copied = count});
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag)
{
    ON_DEVICE();
    Object *made = *stream = Create(STREAM);
    made->isFrameworks = true;
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return aclrtSynchronizeStreamWithTimeout(stream, -1); }

aclError aclrtSynchronizeDevice(void)
{
    ON_DEVICE();
    for (Object *object = objects; object; object = object->next)
        if (object->kind == STREAM && object->done < object->count) TRY(Await(object, object->count));
    return ACL_SUCCESS;
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag)
{
    return aclrtCreateEventWithFlag(event, ACL_EVENT_TIME_LINE);
}

aclError aclrtSynchronizeEvent(aclrtEvent event)
{
    ON_DEVICE();
    REQUIRE(Is(EVENT, event));
    const Object *awaited = event;
    return awaited->stream ? Await(awaited->stream, awaited->count) : ACL_SUCCESS;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event)
{
    ON_DEVICE();
    REQUIRE(Is(EVENT, event));
    return Enqueue(stream, (Task){.awaited = ((Object *)event)->stream, .place = ((Object *)event)->count});
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status)
{
    ON_DEVICE();
    REQUIRE(Is(EVENT, event));
    *status = Reached(event) ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode)
{
    aclmdlRICaptureMode before = captureMode;
    captureMode = *mode;
    *mode = before;
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status, aclmdlRI *modelRI)
{
    bool active = stream && stream == capturing;
    *status = active ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (modelRI) *modelRI = active ? captured : NULL;
    return ACL_SUCCESS;
}

// For `opapi.h`. This is the thread of torch_npu's queue, which must not call Python.
aclError standin_enqueue_operator(char *description, aclrtStream stream)
{
    ON_DEVICE();
    Launch *launch = Intern((Launch){.bytes = strlen(description) + 1}, (uint8_t *)description, NULL, 0);
    free(description);
    return Enqueue(stream, (Task){.launch = launch});
}

// For the functions that torch_npu links to and that no test should reach. It would go on after an error.
aclError standin_lacks(const char *function)
{
    Misuse(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, function, "a stand-in, or its caller one in operators.py");
    abort();
}

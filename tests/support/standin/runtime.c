// A stand-in for libascendcl.so. It is C, so a signature that differs from the vendor's headers does not
// compile. It enforces the runtime's rules, queues tasks until the stream is waited for, and keeps a clock
// of its own. `chip.py` runs and prices the kernels. Settings are files in $ASCEND_HOME_PATH/standin.
#include "state.h"

aclError aclInit(const char *configPath)
{
    TRY(Injected(__func__));
    if (initialised) return ACL_ERROR_REPEAT_INITIALIZE;
    int gil = PyGILState_Ensure();
    int failed = PyRun_SimpleStringFlags(
        "import os, runpy; runpy.run_path(os.environ['ASCEND_HOME_PATH'] + '/standin/boot.py')", NULL);
    PyGILState_Release(gil);
    REQUIRE(!failed);
    srand48(1);
    initialised = true;
    return ACL_SUCCESS;
}

aclError aclFinalize()
{
    STARTED();
    REQUIRE(device < 0 || HasFramework());
    fclose(Open("finalized", "w"));
    initialised = false;
    return ACL_SUCCESS;
}

const char *aclGetRecentErrMsg()
{
    static __thread char copy[TEXT];
    strcpy(copy, message);
    message[0] = '\0';
    return copy[0] ? copy : NULL;
}

const char *aclrtGetSocName() { return (initialised || HasFramework()) && *Text("soc") ? Text("soc") : NULL; }

aclError aclsysGetVersionStr(char *pkgName, char *versionStr)
{
    TRY(Injected(__func__));
    bool isDriver = strcmp(pkgName, "driver") == 0;
    REQUIRE(isDriver || HasFramework());
    strncpy(versionStr, Text(isDriver ? "driver_version" : "cann_version"), ACL_PKG_VERSION_MAX_SIZE);
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceCount(uint32_t *count)
{
    TRY(Injected(__func__));
    REQUIRE(initialised || HasFramework());
    *count = Setting("devices");
    return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId)
{
    STARTED();
    if (deviceId < 0 || deviceId >= Setting("devices")) return Fail(ACL_ERROR_RT_INVALID_DEVICEID, "no such device");
    device = deviceId;
    return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t *deviceId)
{
    *deviceId = device;
    return device < 0 ? Fail(ACL_ERROR_RT_CONTEXT_NULL, "the context is null") : ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t deviceId)
{
    ON_DEVICE();
    if (HasFramework()) return ACL_SUCCESS;  // it leaves its objects to the process's end
    REQUIRE(deviceId == device && !Find(STREAM, NULL) && !Find(EVENT, NULL) && !Find(BINARY, NULL));
    REQUIRE(allocated == 0 && !Find(MODEL, NULL));
    device = -1;
    return ACL_SUCCESS;
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value)
{
    STARTED();
    REQUIRE(deviceId < Setting("devices"));
    switch (attr) {
        case ACL_DEV_ATTR_VECTOR_CORE_NUM: *value = Setting("cores"); break;
        case ACL_DEV_ATTR_AICORE_CORE_NUM: *value = Setting("cores") / 2; break;
        case ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE: *value = Setting("arch") == 3510 ? 221184 : 0; break;
        case ACL_DEV_ATTR_L2_CACHE_SIZE: *value = Setting("l2_bytes"); break;
        case ACL_DEV_ATTR_IS_VIRTUAL: *value = Setting("virtual"); break;
        default: return Fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "no such attribute");
    }
    return ACL_SUCCESS;
}

static size_t FreeBytes(void) { return Setting("memory_bytes") - Setting("used_bytes") - allocated; }

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total)
{
    ON_DEVICE();
    REQUIRE(attr == ACL_HBM_MEM);
    *free = FreeBytes();
    *total = Setting("memory_bytes");
    return ACL_SUCCESS;
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout)
{
    ON_DEVICE();
    REQUIRE(timeout > 0);  // 0 is for ever
    *actualTimeout = timeout;
    return ACL_SUCCESS;
}

aclError aclrtCreateStream(aclrtStream *stream)
{
    ON_DEVICE();
    *stream = Create(STREAM);
    tuning = true;
    return ACL_SUCCESS;
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode)
{
    ON_DEVICE();
    REQUIRE(Is(STREAM, stream) && mode <= ACL_STOP_ON_FAILURE && !((Object *)stream)->hasFailureMode);
    ((Object *)stream)->hasFailureMode = true;
    return ACL_SUCCESS;
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout)
{
    ON_DEVICE();
    REQUIRE(Is(STREAM, stream) && stream != capturing && (timeout > 0 || timeout == -1));
    return Await(stream, ((Object *)stream)->count);
}

aclError aclrtDestroyStream(aclrtStream stream)
{
    ON_DEVICE();
    REQUIRE(Idle() && Destroy(STREAM, stream));
    return ACL_SUCCESS;
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy)
{
    ON_DEVICE();
    REQUIRE(size > 0 && policy == ACL_MEM_MALLOC_HUGE_FIRST);
    if (size > FreeBytes() || posix_memalign(devPtr, HasFramework() ? 512 : 64, size))
        return Fail(ACL_ERROR_RT_MEMORY_ALLOCATION, "EL0004: cannot allocate %zu bytes", size);
    Object *memory = Create(MEMORY);
    memory->data = memset(*devPtr, 0xCD, size < 65536 ? size : 65536);
    allocated += memory->bytes = size;
    return ACL_SUCCESS;
}

aclError aclrtFree(void *devPtr)
{
    ON_DEVICE();
    allocated -= Room(devPtr);
    REQUIRE(Idle() && Destroy(MEMORY, devPtr));
    free(devPtr);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void *dst, size_t destMax, const void *src, size_t count, aclrtMemcpyKind kind)
{
    ON_DEVICE();
    REQUIRE(Idle() && count > 0 && count <= destMax);
    REQUIRE(kind >= ACL_MEMCPY_HOST_TO_DEVICE && kind <= ACL_MEMCPY_DEVICE_TO_DEVICE);
    REQUIRE(kind == ACL_MEMCPY_HOST_TO_DEVICE ? !Room(src) : Room(src) >= count);
    REQUIRE(kind == ACL_MEMCPY_DEVICE_TO_HOST ? !Room(dst) : Room(dst) >= count);
    memcpy(dst, src, count);
    hostWrites += kind != ACL_MEMCPY_DEVICE_TO_HOST;
    return ACL_SUCCESS;
}

aclError aclrtMemset(void *devPtr, size_t maxCount, int32_t value, size_t count)
{
    ON_DEVICE();
    REQUIRE(Idle() && count <= maxCount && Room(devPtr) >= count);
    memset(devPtr, value, count);
    ++hostWrites;
    return ACL_SUCCESS;
}

aclError aclrtCmoAsync(void *src, size_t size, aclrtCmoType cmoType, aclrtStream stream)
{
    ON_DEVICE();
    REQUIRE(cmoType == ACL_RT_CMO_TYPE_PREFETCH && size > 0 && Room(src) >= size);
    return Enqueue(stream, (Task){.prefetched = size});
}

aclError aclrtBinaryLoadFromData(const void *data, size_t length, const aclrtBinaryLoadOptions *options,
                                 aclrtBinHandle *binHandle)
{
    ON_DEVICE();
    REQUIRE(!capturing || captureMode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED);  // it copies to the device at once
    REQUIRE(length > 4 && memcmp(data, "\177ELF", 4) == 0);
    REQUIRE(options && options->numOpt == 1 && options->options->type == ACL_RT_BINARY_LOAD_OPT_MAGIC);
    Object *binary = *binHandle = Create(BINARY);
    binary->image = data;  // not copied: the caller must keep it
    binary->bytes = length;
    binary->key = options->options->value.magic;
    return ACL_SUCCESS;
}

static aclError GetFunction(Object *binary, const char *name, uint64_t key, aclrtFuncHandle *funcHandle)
{
    REQUIRE(Is(BINARY, binary));
    if (!UNLOCKED(standin_find(binary->image, binary->bytes, binary->key, name, key)))
        return Fail(ACL_ERROR_RT_PARAM_INVALID, "the binary has no such vector kernel");
    Object *function = objects;
    name = name ? name : "";
    while (function && !(function->binary == binary && function->key == key && !strcmp(function->name, name)))
        function = function->next;
    *funcHandle = function = function ? function : Create(FUNCTION);
    function->binary = binary;
    function->key = key;
    function->name = function->name ? function->name : strdup(name);
    return ACL_SUCCESS;
}

aclError aclrtBinaryGetFunction(const aclrtBinHandle binHandle, const char *kernelName, aclrtFuncHandle *funcHandle)
{
    ON_DEVICE();
    return GetFunction(binHandle, kernelName, 0, funcHandle);
}

aclError aclrtBinaryGetFunctionByEntry(aclrtBinHandle binHandle, uint64_t funcEntry, aclrtFuncHandle *funcHandle)
{
    ON_DEVICE();
    return GetFunction(binHandle, NULL, funcEntry, funcHandle);
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binHandle)
{
    ON_DEVICE();
    REQUIRE(Idle() && Destroy(BINARY, binHandle));
    return ACL_SUCCESS;
}

aclError aclrtGetHardwareSyncAddr(void **addr)
{
    ON_DEVICE();
    REQUIRE(Setting("arch") == 2201);
    *addr = &standin_sync_word;
    return ACL_SUCCESS;
}

static Launch *Intern(Launch wanted, const uint8_t *block, const aclrtPlaceHolderInfo *placeHolders, size_t count)
{
    uint32_t hash = 0;
    for (uint32_t i = 0; i < wanted.bytes; ++i) hash = hash * 31 + block[i];
    Launch **bucket = &launches[hash % (BUCKETS - 3)];
    for (Launch *known = *bucket; known; known = known->next)
        if (known->function == wanted.function && known->blocks == wanted.blocks && known->bytes == wanted.bytes &&
            known->dynamicUb == wanted.dynamicUb && known->scheduleMode == wanted.scheduleMode &&
            !memcmp(known->given, block, wanted.bytes))
            return known;
    Launch *launch = aligned_alloc(32, sizeof wanted + (wanted.bytes + 31) / 32 * 32);
    *launch = wanted;
    launch->given = memcpy(malloc(wanted.bytes), block, wanted.bytes);
    memcpy(launch->block, block, wanted.bytes);
    for (const aclrtPlaceHolderInfo *place = placeHolders; place < placeHolders + count; ++place)
        *(uint8_t **)(launch->block + place->addrOffset) = launch->block + place->dataOffset;
    launch->next = *bucket;
    return *bucket = launch;
}

aclError aclrtLaunchKernelWithHostArgs(aclrtFuncHandle funcHandle, uint32_t numBlocks, aclrtStream stream,
                                       aclrtLaunchKernelCfg *cfg, void *hostArgs, size_t argsSize,
                                       aclrtPlaceHolderInfo *placeHolderArray, size_t placeHolderNum)
{
    if (standin_drops_work) return ACL_SUCCESS;
    ON_DEVICE();
    REQUIRE(Is(FUNCTION, funcHandle) && Is(BINARY, ((Object *)funcHandle)->binary));
    REQUIRE(((Object *)funcHandle)->binary->device == device);
    REQUIRE(numBlocks > 0 && numBlocks <= UINT16_MAX && hostArgs && argsSize > 0);
    for (const aclrtPlaceHolderInfo *place = placeHolderArray; place < placeHolderArray + placeHolderNum; ++place)
        REQUIRE(place->addrOffset % 8 == 0 && place->addrOffset + 8 <= place->dataOffset && place->dataOffset < argsSize);
    Launch launch = {.function = funcHandle, .blocks = numBlocks, .bytes = argsSize};
    REQUIRE(cfg && cfg->attrs);
    for (const aclrtLaunchKernelAttr *attr = cfg->attrs; attr < cfg->attrs + cfg->numAttrs; ++attr) {
        if (attr->id == ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE) launch.scheduleMode = attr->value.schemMode;
        else if (attr->id == ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE) launch.dynamicUb = attr->value.dynUBufSize;
        else REQUIRE(!"a known attribute");
    }
    REQUIRE(launch.scheduleMode <= 1);
    REQUIRE(launch.dynamicUb == 0 || (launch.dynamicUb <= MOST_DYNAMIC_UB && Setting("arch") == 3510));
    return Enqueue(stream, (Task){.launch = Intern(launch, hostArgs, placeHolderArray, placeHolderNum)});
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag)
{
    ON_DEVICE();
    REQUIRE(flag == ACL_EVENT_TIME_LINE);
    *event = Create(EVENT);
    return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream)
{
    ON_DEVICE();
    REQUIRE(Is(EVENT, event) && stream != capturing);
    TRY(Enqueue(stream, (Task){.event = event}));
    ((Object *)event)->stream = stream;
    ((Object *)event)->count = ((Object *)stream)->count;
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent)
{
    ON_DEVICE();
    const Object *start = startEvent, *end = endEvent;
    REQUIRE(Is(EVENT, start) && Is(EVENT, end) && Reached(start) && Reached(end) && start->time <= end->time);
    *ms = (end->time - start->time) / 1000;
    return ACL_SUCCESS;
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
    ON_DEVICE();
    REQUIRE(Idle() && Destroy(EVENT, event));
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode)
{
    ON_DEVICE();
    REQUIRE(Is(STREAM, stream) && !capturing && mode <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    capturing = stream;
    captured = Create(MODEL);
    return ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI)
{
    ON_DEVICE();
    REQUIRE(capturing && stream == capturing);
    capturing = NULL;
    *modelRI = captured;
    return ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream)
{
    ON_DEVICE();
    REQUIRE(Is(MODEL, modelRI) && stream != capturing);
    return Enqueue(stream, (Task){.model = modelRI});
}

aclError aclmdlRIDestroy(aclmdlRI modelRI)
{
    ON_DEVICE();
    REQUIRE(Idle() && Destroy(MODEL, modelRI));
    if (!HasFramework()) free(((Object *)modelRI)->tasks);  // its replays may not have run yet
    return ACL_SUCCESS;
}

#include "framework.h"

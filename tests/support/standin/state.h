// What the stand-in knows: its settings, the objects that it has handed out, and how queued tasks run.
#define _GNU_SOURCE
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "acl/error_codes/rt_error_codes.h"

enum { MOST_PENDING = 2048, MOST_DYNAMIC_UB = 229376, TEXT = 1024, BUCKETS = 4096 };
static const double BATCH_START_US = 50;

typedef enum { MEMORY, STREAM, EVENT, BINARY, FUNCTION, MODEL } Kind;
typedef struct Object Object;

// A distinct launch. Kernels are idempotent, so a repeat runs again only if the host has changed memory.
typedef struct Launch {
    struct Launch *next;
    Object *function;
    uint32_t blocks, dynamicUb, scheduleMode, bytes;
    uint64_t ranAt, cachedAt;
    double us[2];  // warm, cold
    uint8_t *given;  // the block as the caller gave it
    uint8_t block[] __attribute__((aligned(32)));  // with its placeholders filled in
} Launch;

typedef struct {
    Launch *launch;
    Object *event, *model;
    size_t prefetched;
} Task;

struct Object {
    Object *next, *binary;
    Kind kind;
    void *data;  // what the caller holds: the object itself, but for memory
    const char *image, *name;
    size_t bytes, count;
    uint64_t key;
    Task *tasks;
    bool hasFailureMode, reached;
    double time;
};

typedef int Finder(const char *image, size_t bytes, uint32_t magic, const char *name, uint64_t key);
typedef int Runner(const char *image, size_t bytes, const char *name, uint64_t key, uint32_t blocks, uint32_t dynamicUb,
                   uint32_t scheduleMode, const uint8_t *block, size_t blockBytes, double *us, char *error);
Finder *standin_find;
Runner *standin_run;
uint64_t standin_sync_word;
int PyGILState_Ensure(void), PyRun_SimpleStringFlags(const char *, void *);
void PyGILState_Release(int);

static Object *objects, *capturing, *captured;
static Launch *launches[BUCKETS];
static bool initialised, spoilt;
static size_t allocated, prefetched;
static uint64_t hostWrites = 1, evictions = 1;
static double now;
static __thread int device = -1;
static __thread char message[TEXT];

static FILE *Open(const char *name, const char *mode)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/standin/%s", getenv("ASCEND_HOME_PATH"), name);
    return fopen(path, mode);
}

static const char *Text(const char *name)
{
    static char text[ACL_PKG_VERSION_MAX_SIZE];
    FILE *file = Open(name, "r");
    bool found = file && fgets(text, sizeof text, file);
    if (file) fclose(file);
    return found ? text : "";
}

static long Setting(const char *name) { return atol(Text(name)); }

static aclError Fail(aclError code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, TEXT, format, arguments);
    va_end(arguments);
    return code;
}

// The file named after a function holds a code, and how many more calls fail with it.
static aclError Injected(const char *function)
{
    int code, times;
    if (sscanf(Text(function), "%d %d", &code, &times) != 2 || times == 0) return ACL_SUCCESS;
    FILE *file = Open(function, "w");
    fprintf(file, "%d %d", code, times - 1);
    fclose(file);
    spoilt |= code >= ACL_ERROR_RT_INTERNAL_ERROR;
    return Fail(code, "EZ9999: injected\n    into %s", function);
}

// A broken rule is also written down, so that it fails the test even if the caller ignores the code.
static aclError Misuse(aclError code, const char *function, const char *rule)
{
    FILE *file = Open("misuse", "a");
    fprintf(file, "%s requires %s\n", function, rule);
    fclose(file);
    return Fail(code, "%s requires %s", function, rule);
}

#define TRY(call) do { aclError code_ = (call); if (code_) return code_; } while (0)
#define REQUIRE(rule) TRY((rule) ? ACL_SUCCESS : Misuse(ACL_ERROR_RT_PARAM_INVALID, __func__, #rule))
#define STARTED() TRY(Injected(__func__)); REQUIRE(initialised)
#define ON_DEVICE() \
    TRY(spoilt ? Misuse(ACL_ERROR_RT_DRV_INTERNAL_ERROR, __func__, "a new process after a fault") : 0); \
    STARTED(); \
    TRY(device < 0 ? Misuse(ACL_ERROR_RT_CONTEXT_NULL, __func__, "a device on this thread") : 0)

static Object *Create(Kind kind)
{
    Object *object = calloc(1, sizeof *object);
    *object = (Object){.next = objects, .kind = kind, .data = object};
    return objects = object;
}

static Object *Find(Kind kind, const void *handle)
{
    for (Object *object = objects; object; object = object->next)
        if (object->kind == kind && (!handle || object->data == handle)) return object;
    return NULL;
}

static bool Is(Kind kind, const void *handle) { return handle && Find(kind, handle); }

static bool Destroy(Kind kind, const void *handle)
{
    for (Object **link = &objects; *link; link = &(*link)->next)
        if ((*link)->kind == kind && (*link)->data == handle) return *link = (*link)->next, true;
    return false;
}

// How many bytes of device memory follow this address.
static size_t Room(const void *address)
{
    for (Object *object = objects; object; object = object->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)object->data;
        if (object->kind == MEMORY && offset < object->bytes) return object->bytes - offset;
    }
    return 0;
}

size_t standin_room(const void *address) { return Room(address); }

static bool Idle(void)
{
    for (Object *object = objects; object; object = object->next)
        if (object->kind == STREAM && object->count) return false;
    return !capturing;
}

static aclError Enqueue(aclrtStream stream, Task task)
{
    REQUIRE(Is(STREAM, stream));
    Object *queue = stream == capturing ? captured : stream;
    REQUIRE(queue->count < MOST_PENDING);
    if (!queue->tasks) queue->tasks = calloc(MOST_PENDING, sizeof(Task));
    queue->tasks[queue->count++] = task;
    return ACL_SUCCESS;
}

static aclError RunLaunch(Launch *launch, double pace)
{
    if (launch->ranAt != hostWrites) {
        Object *function = launch->function, *binary = function->binary;
        TRY(standin_run(binary->image, binary->bytes, function->name, function->key, launch->blocks, launch->dynamicUb,
                        launch->scheduleMode, launch->block, launch->bytes, launch->us, message));
        launch->ranAt = hostWrites;
    }
    now += pace * launch->us[launch->cachedAt != evictions];
    launch->cachedAt = evictions;
    return ACL_SUCCESS;
}

static aclError Run(const Object *queue, double pace)
{
    for (const Task *task = queue->tasks; task < queue->tasks + queue->count; ++task) {
        if (task->launch) TRY(RunLaunch(task->launch, pace));
        if (task->event) task->event->time = now, task->event->reached = true;
        if (task->model) {
            now += pace * BATCH_START_US;
            TRY(Run(task->model, pace));
        }
        prefetched += task->prefetched;
        if (task->prefetched && prefetched >= (size_t)Setting("l2_bytes")) prefetched = 0, ++evictions;
    }
    return ACL_SUCCESS;
}

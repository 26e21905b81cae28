// What the stand-in knows: its settings, the objects that it has handed out, and how queued tasks run.
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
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

// A distinct launch of a kernel or, without a function, of the operator that its block describes.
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
    Object *event, *model, *awaited;  // the last is a stream, which must have run `place` tasks
    size_t prefetched, place, copied;
    void *to, *from;
} Task;

struct Object {
    Object *next, *binary, *stream;  // an event is reached when its stream has run `count` tasks
    Kind kind;
    int device;
    void *data;  // what the caller holds: the object itself, but for memory
    const char *image, *name;
    size_t bytes, count, done, dropped, capacity;  // `tasks` starts with the first that is not dropped
    uint64_t key;
    Task *tasks;
    bool hasFailureMode, isFrameworks;
    double time;
};

typedef int Finder(const char *image, size_t bytes, uint32_t magic, const char *name, uint64_t key);
typedef int Runner(const char *image, size_t bytes, const char *name, uint64_t key, uint32_t blocks, uint32_t dynamicUb,
                   uint32_t scheduleMode, const uint8_t *block, size_t blockBytes, double *us, char *error);
typedef int Operator(const uint8_t *description, double *us, char *error);
Operator *standin_operate;
Finder *standin_find;
Runner *standin_run;
uint64_t standin_sync_word;
bool standin_drops_work;  // to measure the host's share of a call
int PyGILState_Ensure(void), PyGILState_Check(void), PyRun_SimpleStringFlags(const char *, void *);
void PyGILState_Release(int), *PyEval_SaveThread(void), PyEval_RestoreThread(void *);

static Object *objects, *capturing, *captured;
static Launch *launches[BUCKETS];
static bool initialised, spoilt, tuning;
static size_t allocated, prefetched;
static uint64_t hostWrites = 1, evictions = 1;
static double now;
static __thread int device = -1;
static __thread aclmdlRICaptureMode captureMode;
static __thread char message[TEXT];

// `state` guards all of the above. It is never held in Python: a thread that holds the GIL may be waiting for
// one that needs it. `cores` is held while tasks run.
static pthread_mutex_t state = PTHREAD_MUTEX_INITIALIZER, cores = PTHREAD_MUTEX_INITIALIZER;
static __thread int depth;

static int Lock(void) { return depth++ ? 0 : pthread_mutex_lock(&state); }
static int Unlock(int *unused) { return --depth ? 0 : pthread_mutex_unlock(&state); }
#define LOCKED() __attribute__((cleanup(Unlock), unused)) int locked_ = Lock()
#define UNLOCKED(call) ({ \
    int depth_ = depth; depth = 0; pthread_mutex_unlock(&state); \
    int result_ = (call); pthread_mutex_lock(&state); depth = depth_; result_; })

static FILE *Open(const char *name, const char *mode)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/standin/%s", getenv("ASCEND_HOME_PATH"), name);
    return fopen(path, mode);
}

static const char *Text(const char *name)
{
    static __thread char text[ACL_PKG_VERSION_MAX_SIZE];
    FILE *file = Open(name, "r");
    bool found = file && fgets(text, sizeof text, file);
    if (file) fclose(file);
    return found ? text : "";
}

static long Setting(const char *name) { return atol(Text(name)); }

// torch_npu takes liberties that the real runtime allows, and that we do not take.
static bool HasFramework(void) { return Setting("framework"); }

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
#define STARTED() LOCKED(); TRY(Injected(__func__)); REQUIRE(initialised)
#define ON_DEVICE() \
    TRY(spoilt ? Misuse(ACL_ERROR_RT_DRV_INTERNAL_ERROR, __func__, "a new process after a fault") : 0); \
    STARTED(); \
    TRY(device < 0 ? Misuse(ACL_ERROR_RT_CONTEXT_NULL, __func__, "a device on this thread") : 0)

static Object *Create(Kind kind)
{
    Object *object = calloc(1, sizeof *object);
    *object = (Object){.next = objects, .kind = kind, .device = device, .data = object};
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

size_t standin_room(const void *address)
{
    LOCKED();
    return Room(address);
}

// A framework orders its own streams' work.
static bool Idle(void)
{
    for (Object *object = objects; object; object = object->next)
        if (object->kind == STREAM && !object->isFrameworks && object->done < object->count) return false;
    return !capturing;
}

static bool Reached(const Object *event) { return event->stream && event->stream->done >= event->count; }

static aclError Enqueue(aclrtStream stream, Task task)
{
    REQUIRE(Is(STREAM, stream) && ((Object *)stream)->device == device);
    Object *queue = stream == capturing ? captured : stream;
    size_t held = queue->count - queue->dropped;
    REQUIRE(held < MOST_PENDING || ((Object *)stream)->isFrameworks);
    if (held == queue->capacity) queue->tasks = realloc(queue->tasks, (queue->capacity += MOST_PENDING) * sizeof task);
    queue->tasks[held] = task;
    ++queue->count;
    return ACL_SUCCESS;
}

static int Execute(Launch *launch)
{
    if (!launch->function) return standin_operate(launch->block, launch->us, message);
    Object *function = launch->function, *binary = function->binary;
    return standin_run(binary->image, binary->bytes, function->name, function->key, launch->blocks, launch->dynamicUb,
                       launch->scheduleMode, launch->block, launch->bytes, launch->us, message);
}

// A tuner repeats a launch only to time it, so there it runs again only if the host has changed memory.
static aclError RunLaunch(Launch *launch, double pace)
{
    if (!tuning || launch->ranAt != hostWrites) {
        TRY(UNLOCKED(Execute(launch)));
        launch->ranAt = hostWrites;
    }
    now += pace * launch->us[launch->cachedAt != evictions];
    launch->cachedAt = evictions;
    return ACL_SUCCESS;
}

static aclError RunStream(Object *stream, size_t place, double pace);

static aclError Run(Task task, double pace)
{
    if (task.launch) TRY(RunLaunch(task.launch, pace));
    if (task.awaited) TRY(RunStream(task.awaited, task.place, pace));
    if (task.event) task.event->time = now;
    if (task.copied) memmove(task.to, task.from, task.copied), ++hostWrites;
    if (task.model) now += pace * BATCH_START_US;
    for (size_t i = 0; task.model && i < task.model->count; ++i) TRY(Run(task.model->tasks[i], pace));
    prefetched += task.prefetched;
    if (task.prefetched && prefetched >= (size_t)Setting("l2_bytes")) prefetched = 0, ++evictions;
    return ACL_SUCCESS;
}

static aclError RunStream(Object *stream, size_t place, double pace)
{
    aclError code = ACL_SUCCESS;
    while (!code && stream->done < place) code = Run(stream->tasks[stream->done - stream->dropped], pace), ++stream->done;
    if (code || stream->done == stream->count) stream->dropped = stream->done = stream->count;
    return code;
}

static int TakeCores(void)
{
    void *thread = PyGILState_Check() ? PyEval_SaveThread() : NULL;
    pthread_mutex_lock(&cores);
    if (thread) PyEval_RestoreThread(thread);
    return 0;
}

// Nothing runs before it is waited for, so work that is put on the wrong stream gives a wrong result.
static aclError Await(Object *stream, size_t place)
{
    double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
    if (stream->done >= place) return ACL_SUCCESS;
    UNLOCKED(TakeCores());
    aclError code = RunStream(stream, place, atof(Text("pace")) * exp(atof(Text("noise")) * normal));
    pthread_mutex_unlock(&cores);
    spoilt |= code >= ACL_ERROR_RT_INTERNAL_ERROR;
    return code;
}

// Runs the cores of a launch in turn, each on a stack of its own so that it can wait for the others.
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "state.h"

namespace OnCpu {

constexpr size_t STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 26, PAGE_BYTES = 1 << 16;
constexpr int64_t CHEAP_CALLS = 20000;  // a run without data takes every core if they make no more calls than this
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};

static std::vector<std::pair<uint8_t *, size_t>> mappings;  // of this run
static std::vector<uint8_t *> spareStacks;
static std::vector<Shadow<UbCell, 9>> spareShadows;
static size_t usedUb = UB_WINDOW;  // beyond it, all is poison

static double Seconds()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static uint8_t *Map(void *at, size_t bytes, int protection, int flags, int file = -1, int64_t offset = 0)
{
    void *start = mmap(at, bytes, protection,
                       flags | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED), file, offset);
    if (start == MAP_FAILED) throw std::bad_alloc();
    return static_cast<uint8_t *>(start);
}

// Addresses that nothing else gets, so that a stray pointer faults and its tensor can be told.
static uint8_t *Reserve(size_t bytes, size_t guard)
{
    mappings.push_back({Map(nullptr, bytes + 2 * guard, PROT_NONE, 0), bytes + 2 * guard});
    return mappings.back().first + guard;
}

static void MapMemory()
{
    if (!ub) {  // at a multiple of 4 GiB, since kernels cut UB addresses down to 32 bits
        constexpr uintptr_t ALIGNMENT = 1ull << 32;
        ub = reinterpret_cast<uint8_t *>(RoundUp(uintptr_t(Map(nullptr, 2 * ALIGNMENT, PROT_NONE, 0)) + 1, ALIGNMENT));
    }
    mprotect(ub, UB_WINDOW, run->computes ? PROT_READ | PROT_WRITE : PROT_NONE);
    run->memories.resize(run->bufferCount);
    for (int64_t i = 0; i < run->bufferCount; ++i) {
        Memory &memory = run->memories[i];
        static_cast<Buffer &>(memory) = run->buffers[i];
        memory.hasData = (memory.start || memory.file >= 0) && (run->computes || memory.role == Role::IN);
        if (memory.start) continue;
        memory.start = Reserve(RoundUp(memory.bytes, PAGE_BYTES), GUARD_BYTES + RoundUp(memory.bytes, PAGE_BYTES));
        if (!memory.hasData || !memory.bytes) continue;
        Map(memory.start, memory.bytes, memory.role == Role::IN ? PROT_READ : PROT_READ | PROT_WRITE, MAP_FIXED,
            memory.file, memory.fileOffset);
    }
    for (int64_t i = 0; i < run->argumentCount; ++i) {
        if (run->argumentBuffers[i] >= 0) run->arguments[i] = &run->memories[run->argumentBuffers[i]].start;
    }
}

static void OnSignal(int signal, siginfo_t *details, void *)
{
    const Site site = core ? core->site : Site{};
    const char *when = site.line ? "after this line" : "before its first call";
    const uint8_t *address = static_cast<uint8_t *>(details->si_addr);
    if (signal == SIGFPE) Stop(Kind::CRASH, site, "the kernel divides an integer by zero %s", when);
    if (signal != SIGSEGV && signal != SIGBUS)
        Stop(Kind::CRASH, site, "the kernel crashes %s: %s", when, strsignal(signal));
    if (address >= ub && address < ub + UB_WINDOW) NeedsData();
    for (const Memory &memory : run->memories) {
        const int64_t offset = address - memory.start;
        if (offset < -int64_t(GUARD_BYTES) || offset >= 2 * memory.bytes + int64_t(GUARD_BYTES)) continue;
        if (offset < 0 || offset >= memory.bytes) {
            Stop(Kind::BOUNDS, site, "a pointer reaches byte %ld of %s %s, and it has %ld", offset, memory.name, when,
                 memory.bytes);
        }
        if (!memory.hasData) NeedsData();
        Stop(Kind::BOUNDS, site, "a pointer writes byte %ld of %s %s, and it is declared as an input only", offset,
             memory.name, when);
    }
    const bool inStack = core && address < core->stack && address >= core->stack - STACK_BYTES;
    Stop(Kind::CRASH, site, "the kernel %s %s", inStack ? "overflows its stack" : "follows a stray pointer", when);
}

static void CatchSignals(bool catches)
{
    static uint8_t stack[1 << 17];
    const stack_t spare{stack, 0, sizeof stack};
    struct sigaction action{};
    if (catches)
        sigaltstack(&spare, nullptr), action.sa_sigaction = OnSignal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : SIGNALS) sigaction(signal, &action, nullptr);
}

void CheckDeadline()
{
    if (Seconds() < run->endsAt) return;
    const auto ranAsLong = [](const auto &ended) { return uint64_t(ended.second.basicBlocks) >= basicBlocks / 2; };
    if (std::any_of(run->traces.begin(), run->traces.end(), ranAsLong)) {
        Stop(Kind::LACKING, {}, "the CPU runner needs more than %g s for this launch: %zu of its %ld blocks have ended",
             run->deadlineSeconds, run->traces.size(), run->blocks);
    }
    Stop(Kind::HANG, core->site, "the kernel has not ended within %g s, and this was its last call",
         run->deadlineSeconds);
}

void DeclareMixed() { run->isMixed = true; }

Uncounted::Uncounted() : blocks(basicBlocks) { ++run->uncounted; }
Uncounted::~Uncounted() { basicBlocks = blocks, --run->uncounted; }

void Yield() { swapcontext(&core->context, &run->scheduler); }

static void RunCore()
{
    try {
        run->enter(run->arguments);
    } catch (const std::bad_alloc &) {
        run->isOutOfMemory = true;
    }
    if (run->isOutOfMemory) Leave();
    EndSteps();
    RequireNoFlags();
    RequireReservedUbFree();
    core->ended = true;
}

static void Start(int64_t block)
{
    Core &started = *run->live.emplace_back(std::make_unique<Core>());
    started.registers.block = block;
    started.registers.blocks = run->blocks;
    for (const Memory &memory : run->memories) {
        if (memory.role == Role::SCRATCH) started.registers.systemWorkspace = memory.start;
    }
    if (spareStacks.empty()) {
        spareStacks.push_back(Map(Reserve(STACK_BYTES, STACK_BYTES), STACK_BYTES, PROT_READ | PROT_WRITE, MAP_FIXED));
    }
    started.stack = spareStacks.back();
    spareStacks.pop_back();
    if (!spareShadows.empty()) started.ub = std::move(spareShadows.back()), spareShadows.pop_back(), started.ub.Clear();
    getcontext(&started.context);
    started.context.uc_stack = {started.stack, 0, STACK_BYTES};
    started.context.uc_link = &run->scheduler;
    makecontext(&started.context, RunCore, 0);
}

// There is one UB, at one address, and a core that waits takes its bytes along.
static void Resume(size_t index)
{
    core = run->live[index].get();
    if (run->computes) {
        const size_t kept = core->savedUb.size() / 2;
        memset(ub, POISON, usedUb);
        memset(garbage, 0xFF, usedUb);
        std::copy_n(core->savedUb.begin(), kept, ub);
        std::copy_n(core->savedUb.begin() + kept, kept, garbage);
        usedUb = UB_WINDOW;
    }
    basicBlocks = core->trace.basicBlocks;
    swapcontext(&run->scheduler, &core->context);
    core->trace.basicBlocks = basicBlocks;
    if (run->computes) usedUb = core->hasRawPointer ? UB_WINDOW : core->touched;
    if (core->ended) {
        run->calls += core->calls;
        run->traces[core->registers.block] = std::move(core->trace);
        spareStacks.push_back(core->stack);
        spareShadows.push_back(std::move(core->ub));
        run->live.erase(run->live.begin() + index);
    } else {
        core->savedUb.assign(ub, ub + usedUb);
        core->savedUb.insert(core->savedUb.end(), garbage, garbage + usedUb);
    }
    core = nullptr;
}

static void RunBlock(int64_t block)
{
    if (run->traces.count(block)) return;
    Start(block);
    Resume(run->live.size() - 1);
}

static void RunAll()
{
    for (int64_t block = 0; block < run->blocks; ++block) RunBlock(block);
    while (!run->live.empty()) {
        bool anyRan = false;
        for (size_t i = run->live.size(); i-- > 0;) {
            const Core &waiting = *run->live[i];
            if (waiting.wantedSignals && run->channels[waiting.channel].signals < waiting.wantedSignals) continue;
            anyRan = true;
            Resume(i);
        }
        if (anyRan) continue;
        core = run->live.front().get();
        Stop(Kind::DEADLOCK, core->waitsAt.site,
             "%s would wait for ever: only %ld of the %ld cores that it waits for get there", core->waitsAt.name,
             run->channels[core->channel].signals, core->wantedSignals);
    }
}

// Where two cores do the same work, those between them are taken to do so too.
static void RunBetween(int64_t low, int64_t high)
{
    if (high - low < 2 || DoSameWork(run->traces[low], run->traces[high])) return;
    const int64_t middle = (low + high) / 2;
    RunBlock(middle);
    RunBetween(low, middle);
    RunBetween(middle, high);
}

static void RunSome()
{
    RunBlock(0);
    if (run->calls * run->blocks <= CHEAP_CALLS || run->blocks < 3 || run->logsTransfers) return RunAll();
    RunBlock(1);
    RunBlock(run->blocks - 1);
    RunBetween(1, run->blocks - 1);
}

static void RunLaunch()
{
    try {
        MapMemory();
        if (!run->computes) return RunSome(), void(run->ended = true);
        RunAll();
        ReportGarbage();
        run->ended = true;
    } catch (const std::bad_alloc &) {
        run->isOutOfMemory = true;
    }
}

}  // namespace OnCpu

#pragma GCC visibility push(default)

// The compiler calls it in every basic block of a kernel.
extern "C" void __sanitizer_cov_trace_pc()
{
    using namespace OnCpu;
    if (++basicBlocks % (1 << 20) || !core || run->uncounted) return;
    CheckDeadline();
    if (run->computes && run->blocks <= run->cores) Yield();  // it may be spinning until another core writes
}

// The text is valid until the next launch. It is null if memory ran out. One launch runs at a time.
extern "C" const char *tilewright_launch(const OnCpu::Launch *launch)
{
    using namespace OnCpu;
    static std::string answer;
    run = new Run();
    static_cast<Launch &>(*run) = *launch;
    run->endsAt = Seconds() + run->deadlineSeconds;
    if (run->catchesSignals) CatchSignals(true);
    if (!sigsetjmp(run->exit, 1)) RunLaunch();
    if (run->catchesSignals) CatchSignals(false);
    const bool fits = !run->isOutOfMemory;
    if (fits) answer = Json();
    for (const auto &[start, bytes] : mappings) munmap(start, bytes);
    mappings.clear();
    spareStacks.clear();
    delete run;
    run = nullptr, core = nullptr;
    return fits ? answer.c_str() : nullptr;
}

#pragma GCC visibility pop

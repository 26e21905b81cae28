// Answers `process.py` on the socket that is its standard input. Its output is the log of the host code.
// Each call runs in a fork, so that no static variable carries one call's cores or shapes into the next.
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "registry.h"

namespace tilewright_host {
namespace {

constexpr size_t kUnreadableBytes = 1 << 20;  // for each tensor that is not on the host
constexpr size_t kMostLogBytes = 1 << 20;

fe::PlatFormInfos platform;
gert::TilingParseContext parse_context;
gert::TilingContext context;
char* unreadable;

void Send(const std::string& line) { dprintf(STDIN_FILENO, "%s\n", line.c_str()); }

// A call is a run of 64-bit numbers and of byte strings, each after its length and padded to 8 bytes.
class Reader {
public:
    explicit Reader(const int64_t* words) : next_(words) {}
    int64_t Number() { return *next_++; }
    const char* Bytes() {
        const int64_t size = Number();
        return reinterpret_cast<const char*>(std::exchange(next_, next_ + size / 8 + 1));  // a 0 follows them
    }
    gert::ContinuousVector List() { return {size_t(Number()), Bytes()}; }

private:
    const int64_t* next_;
};

void ReadTensors(Reader& call, Tensors& tensors) {
    for (int64_t defined = 0, count = call.Number(); defined < count; ++defined) {
        tensors.places.push_back({tensors.present.size(), size_t(call.Number())});
        if (tensors.places.back().count_ == 0) continue;
        gert::Tensor& tensor = tensors.present.emplace_back();
        tensor.dtype_ = ge::DataType(call.Number());
        tensor.format_ = ge::Format(call.Number());
        for (int64_t rank = call.Number(); rank > 0; --rank) {
            tensor.shape_.MutableShape().AppendDim(call.Number());
        }
        tensor.shape_.MutableStorageShape() = tensor.GetOriginShape();
        tensor.placement_ = call.Number() ? gert::kOnHost : gert::kOnDeviceHbm;
        tensor.address_ =
            tensor.placement_ == gert::kOnHost ? call.Bytes() : unreadable + defined * kUnreadableBytes;
    }
}

const void* ReadAttribute(Reader& call) {
    const int64_t depth = call.Number();
    if (depth == 0) return call.Bytes();
    if (depth == 1) return new gert::ContinuousVector(call.List());
    auto* rows = new gert::ContinuousVectorVector;
    for (int64_t count = call.Number(); count > 0; --count) rows->rows_.push_back(call.List());
    return rows;
}

void ReportFault(int signal, siginfo_t* fault, void*) {
    const size_t input = (uintptr_t(fault->si_addr) - uintptr_t(unreadable)) / kUnreadableBytes;
    if (input < context.node_.GetIrInputsNum()) dprintf(STDIN_FILENO, "read %zu\n", input);
    raise(signal);
}

void Limit(int resource, rlim_t most) {
    const rlimit limit = {most, most};
    setrlimit(resource, &limit);
}

void Tile(Reader call) {
    const char* op_type = context.node_.type_ = call.Bytes();
    for (int64_t count = call.Number(); count > 0; --count) {
        fe::PlatFormInfos::Section& section = platform.sections[call.Bytes()];
        std::string& value = section[call.Bytes()];
        value = call.Bytes();
    }
    ReadTensors(call, context.node_.inputs_);
    ReadTensors(call, context.node_.outputs_);
    for (int64_t count = call.Number(); count > 0; --count) {
        context.node_.attrs_.values_.push_back(ReadAttribute(call));
    }

    const Functions& functions = FunctionsOf(op_type);
    context.platform_ = parse_context.platform_ = &platform;
    if (functions.parse) {
        parse_context.node_ = context.node_;
        context.compile_info_ = parse_context.compile_info_ = functions.new_compile_info();
        if (functions.parse(&parse_context) != ge::GRAPH_SUCCESS) return Send("refused");
    }
    if (functions.tiling(&context) != ge::GRAPH_SUCCESS) return Send("refused");

    const size_t* workspaces = context.GetWorkspaceSizes(context.GetWorkspaceNum());
    std::string line = "tiled";
    for (uint64_t number : std::initializer_list<uint64_t>{
             context.GetTilingKey(), context.GetBlockDim(),
             std::accumulate(workspaces, workspaces + context.GetWorkspaceNum(), uint64_t()),
             context.GetLocalMemorySize(), context.GetScheduleMode(), context.NeedAtomic()}) {
        line += " " + Json(number);
    }
    const gert::TilingData& data = *context.GetRawTilingData();
    if (data.GetDataSize() > data.GetCapacity()) throw std::length_error("the tiling data is over 64 KiB");
    line += ' ';
    for (size_t at = 0; at < data.GetDataSize(); ++at) {
        const uint8_t byte = static_cast<const uint8_t*>(data.GetData())[at];
        line += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    }
    Send(line);
}

bool Receive(void* buffer, size_t size) {
    for (ssize_t got; size > 0; size -= got, buffer = static_cast<char*>(buffer) + got) {
        if ((got = read(STDIN_FILENO, buffer, size)) <= 0) return false;
    }
    return true;
}

}  // namespace
}  // namespace tilewright_host

platform_ascendc::PlatformAscendC* platform_ascendc::PlatformAscendCManager::GetInstance(const char*) {
    static PlatformAscendC instance(&tilewright_host::platform);
    return &instance;
}

// The arguments are a call's limits: milliseconds of CPU time, seconds on the clock, and bytes of memory.
int main(int, char** limits) {
    using namespace tilewright_host;
    const long cpu_ms = std::atol(limits[1]);
    Limit(RLIMIT_AS, std::atoll(limits[3]));
    Limit(RLIMIT_CORE, 0);
    Limit(RLIMIT_FSIZE, kMostLogBytes);
    signal(SIGXFSZ, SIG_IGN);
    std::fflush(stdout);
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    unreadable = static_cast<char*>(mmap(nullptr, 128 * kUnreadableBytes, PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction on_fault = {};
    on_fault.sa_sigaction = ReportFault;
    on_fault.sa_flags = SA_SIGINFO | SA_RESETHAND;
    sigaction(SIGSEGV, &on_fault, nullptr);
    Send(Describe());

    std::vector<int64_t> call;
    for (uint64_t size; Receive(&size, sizeof size) && (call.resize(size / 8), Receive(call.data(), size));) {
        const pid_t child = fork();
        if (child == 0) {
            const itimerval deadline = {{}, {cpu_ms / 1000, cpu_ms % 1000 * 1000}};
            setitimer(ITIMER_PROF, &deadline, nullptr);
            alarm(std::atoi(limits[2]));
            Tile(Reader(call.data()));
            _exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0) break;
        Send("ended " + std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : 0));
    }
    _exit(0);
}

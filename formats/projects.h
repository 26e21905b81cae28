// Put TILEWRIGHT_APPLY_WINNER(context); at the top of an operator's tiling function. The function runs as it
// always does. As it returns, a winner for this call takes the place of its tiling.
#if __has_include("exe_graph/runtime/tiling_context.h")
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "exe_graph/runtime/tiling_context.h"
#include "platform/platform_infos_def.h"
#include "tiling/platform/platform_ascendc.h"

#define TILEWRIGHT_APPLY_WINNER(context) const tilewright::projects::Swap tilewright_swap(context, __FILE__)

namespace tilewright::projects {
namespace {

struct Tiling {
    uint64_t key, workspace_bytes;
    uint32_t block_dim, local_memory_bytes, schedule_mode, needs_atomic;
    std::string_view data;
};

struct Winner {
    uint64_t sum;  // of the geometry; it sorts the table
    std::string_view soc;
    uint64_t cores, ub_bytes;
    std::string_view geometry;
    Tiling usual, tuned;  // `usual` is what the function gave when it was tuned
};

struct KernelFile {
    std::string_view path;  // from the project's folder
    uint64_t hash;
};

struct Operator {
    std::string_view type;
    // A letter for each: t is a tensor, and v one whose values count; a capital means that its format counts.
    std::string_view inputs, outputs;
    // b, i, f and s are a bool, an int, a float and a string; a capital is a list; L is a list of lists.
    std::string_view attributes;
    const Winner* winners;
    size_t winner_count;
    const KernelFile* files;
    size_t file_count;
    // 0 until the files have been read; then 1 if they are as they were, and 2 if not.
    std::atomic<int> files_state;
    std::atomic<bool> has_warned;
};

$operators
inline uint64_t Hash(std::string_view bytes) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
    return hash >> 1;
}

// The numbers that end a result's key.
class Geometry {
public:
    Geometry(const Operator& op, const gert::TilingContext& context) {
        for (size_t i = 0; i < op.inputs.size(); ++i) {
            const gert::Tensor* values = (op.inputs[i] | 32) == 'v' ? context.GetOptionalInputTensor(i) : nullptr;
            AddTensor(op.inputs[i], context.GetOptionalInputDesc(i), context.GetOptionalInputShape(i));
            if (values != nullptr) AddValues(*values);
        }
        for (size_t i = 0; i < op.outputs.size(); ++i) {
            // Some versions of CANN do not say which outputs are present, and then all of them are.
            const gert::AnchorInstanceInfo* place = context.GetIrOutputInstanceInfo(i);
            const bool is_whole = context.GetComputeNodeOutputNum() == op.outputs.size() || place == nullptr;
            const size_t at = is_whole ? i : place->GetInstanceNum() > 0 ? place->GetInstanceStart() : SIZE_MAX;
            AddTensor(op.outputs[i], context.GetOutputDesc(at), context.GetOutputShape(at));
        }
        const gert::RuntimeAttrs* attrs = context.GetAttrs();
        for (size_t i = 0; i < op.attributes.size(); ++i) {
            AddAttribute(op.attributes[i], attrs != nullptr ? attrs->GetAttrPointer<char>(i) : nullptr);
        }
        if (bytes.size() > 8 * kMaxGeometry) {
            const uint64_t rest = Hash(std::string_view(bytes).substr(8 * (kMaxGeometry - 1)));
            bytes.resize(8 * (kMaxGeometry - 1));
            Add(static_cast<int64_t>(rest));
        }
    }

    uint64_t Sum() const {
        uint64_t sum = 0, number;
        for (size_t at = 0; at + 8 <= bytes.size(); at += 8) std::memcpy(&number, &bytes[at], 8), sum += number;
        return sum;
    }

    std::string bytes;

private:
    void Spoil() { bytes.insert(0, 8, 127); }  // no geometry starts so
    void Add(int64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
    void Add(bool flag) { Add(static_cast<int64_t>(flag)); }
    void Add(float number) {
        const double wide = number;
        bytes.append(reinterpret_cast<const char*>(&wide), sizeof wide);
    }

    void AddTensor(char letter, const gert::CompileTimeTensorDesc* desc, const gert::StorageShape* shapes) {
        if (desc == nullptr || shapes == nullptr) return Add(int64_t{-1});
        const gert::Shape& shape = shapes->GetStorageShape();
        Add(static_cast<int64_t>(desc->GetDataType()));
        Add(static_cast<int64_t>(shape.GetDimNum()));
        for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) Add(shape.GetDim(axis));
        if (letter < 'a') Add(static_cast<int64_t>(ge::GetPrimaryFormat(desc->GetStorageFormat())));
    }

    void AddValues(const gert::Tensor& tensor) {
        const size_t size = ge::GetSizeInBytes(tensor.GetShapeSize(), tensor.GetDataType());
        const char* data = tensor.GetData<char>();
        if (size == 0) return;
        if (data == nullptr || !gert::TensorPlacementUtils::IsOnHost(tensor.GetPlacement())) return Spoil();
        bytes.append(data, size).append(-size % 8, 0);
    }

    template <class T>
    void AddList(const void* list) {
        const auto* values = static_cast<const gert::ContinuousVector*>(list);
        Add(static_cast<int64_t>(values->GetSize()));
        for (size_t i = 0; i < values->GetSize(); ++i) Add(static_cast<const T*>(values->GetData())[i]);
    }

    void AddAttribute(char kind, const void* value) {
        if (value == nullptr) return Spoil();
        if (kind == 'b') Add(*static_cast<const bool*>(value));
        if (kind == 'i') Add(*static_cast<const int64_t*>(value));
        if (kind == 'f') Add(*static_cast<const float*>(value));
        if (kind == 's') Add(static_cast<int64_t>(Hash(static_cast<const char*>(value))));
        if (kind == 'B') AddList<bool>(value);
        if (kind == 'I') AddList<int64_t>(value);
        if (kind == 'F') AddList<float>(value);
        if (kind != 'L') return;
        const auto* rows = static_cast<const gert::ContinuousVectorVector*>(value);
        Add(static_cast<int64_t>(rows->GetSize()));
        for (size_t i = 0; i < rows->GetSize(); ++i) AddList<int64_t>(rows->Get(i));
    }
};

class Swap {
public:
    Swap(gert::TilingContext* context, const char* host_file) : context_(context), host_file_(host_file) {
        if (context == nullptr || context->GetNodeType() == nullptr || context->GetPlatformInfo() == nullptr ||
            context->GetRawTilingData() == nullptr) {
            return;
        }
        for (Operator* op : kOperators) {
            if (op->type == context->GetNodeType()) op_ = op;
        }
        if (op_ == nullptr || (winner_ = Find()) == nullptr) return;
        // So that the bytes which the function leaves unset are as they were at tuning.
        gert::TilingData* data = context->GetRawTilingData();
        std::memset(data->GetData(), 0, std::min(data->GetCapacity(), winner_->usual.data.size()));
    }
    Swap(const Swap&) = delete;
    Swap& operator=(const Swap&) = delete;

    ~Swap() {
        if (winner_ == nullptr) return;
        if (!Gave(winner_->usual)) return Warn("its tiling function no longer gives what it gave at tuning");
        if (HasKernelChanged()) return Warn("its kernel's source has changed since tuning");
        const Tiling& tuned = winner_->tuned;
        gert::TilingData* data = context_->GetRawTilingData();
        if (tuned.data.size() > data->GetCapacity()) return;
        if (tuned.workspace_bytes != winner_->usual.workspace_bytes) {
            context_->GetWorkspaceSizes(1)[0] = tuned.workspace_bytes;
        }
        std::memcpy(data->GetData(), tuned.data.data(), tuned.data.size());
        data->SetDataSize(tuned.data.size());
        context_->SetTilingKey(tuned.key);
        context_->SetBlockDim(tuned.block_dim);
        const Tiling& usual = winner_->usual;
        if (tuned.local_memory_bytes != usual.local_memory_bytes) {
            context_->SetLocalMemorySize(tuned.local_memory_bytes);
        }
        if (tuned.schedule_mode != usual.schedule_mode) context_->SetScheduleMode(tuned.schedule_mode);
        if (tuned.needs_atomic != usual.needs_atomic) context_->SetNeedAtomic(tuned.needs_atomic != 0);
    }

private:
    const Winner* Find() const {
        const platform_ascendc::PlatformAscendC platform(context_->GetPlatformInfo());
        std::string soc;
        uint64_t ub_bytes = 0;
        context_->GetPlatformInfo()->GetPlatformResWithLock("version", "SoC_version", soc);
        platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_bytes);
        const Geometry geometry(*op_, *context_);
        const uint64_t sum = geometry.Sum();
        const Winner* const end = op_->winners + op_->winner_count;
        const auto is_before = [](const Winner& winner, uint64_t other) { return winner.sum < other; };
        for (auto* it = std::lower_bound(op_->winners, end, sum, is_before); it != end && it->sum == sum; ++it) {
            if (it->geometry == geometry.bytes && it->soc == soc && it->cores == platform.GetCoreNumAiv() &&
                it->ub_bytes == ub_bytes) {
                return it;
            }
        }
        return nullptr;
    }

    bool Gave(const Tiling& tiling) const {
        const gert::TilingData* data = context_->GetRawTilingData();
        const size_t count = context_->GetWorkspaceNum();
        uint64_t workspace_bytes = 0;
        for (size_t i = 0; i < count; ++i) workspace_bytes += context_->GetWorkspaceSizes(count)[i];
        return context_->GetTilingKey() == tiling.key && context_->GetBlockDim() == tiling.block_dim &&
               workspace_bytes == tiling.workspace_bytes &&
               std::string_view(static_cast<const char*>(data->GetData()), data->GetDataSize()) == tiling.data;
    }

    // This can be told only where the sources still lie as they did when the tiling function was compiled.
    bool HasKernelChanged() const {
        const size_t folder_end = host_file_.rfind("op_host/");
        if (op_->files_state == 0 && folder_end != std::string_view::npos) {
            bool is_changed = false;
            for (const KernelFile* kernel = op_->files; kernel != op_->files + op_->file_count; ++kernel) {
                const std::string path = std::string(host_file_.substr(0, folder_end)).append(kernel->path);
                std::FILE* file = std::fopen(path.c_str(), "rb");
                if (file == nullptr) continue;
                std::string text;
                for (int byte; (byte = std::fgetc(file)) != EOF;) text.append(byte != '\r' && byte < 128, static_cast<char>(byte));
                std::fclose(file);
                is_changed = is_changed || Hash(text) != kernel->hash;
            }
            op_->files_state = is_changed ? 2 : 1;
        }
        return op_->files_state == 2;
    }

    void Warn(const char* cause) const {
        if (op_->has_warned.exchange(true)) return;
        std::fprintf(stderr, "tilewright: a winner for %s is not applied, since %s. Tune and export again.\n",
                     context_->GetNodeType(), cause);
    }

    gert::TilingContext* context_;
    std::string_view host_file_;
    Operator* op_ = nullptr;
    const Winner* winner_ = nullptr;
};

}  // namespace
}  // namespace tilewright::projects
#endif

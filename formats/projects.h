
// Put TILEWRIGHT_APPLY_WINNER(context); at the top of an operator's tiling function. The function runs as it
// always does. As it returns, a winner for this call takes the place of its tiling.
#if __has_include("exe_graph/runtime/tiling_context.h")
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "exe_graph/runtime/tiling_context.h"
#include "platform/platform_infos_def.h"
#include "tiling/platform/platform_ascendc.h"

#define TILEWRIGHT_APPLY_WINNER(context) const tilewright::projects::Swap tilewright_swap(context, __FILE__)

namespace tilewright::projects {
namespace {

struct KernelFile {
    const char* path;  // from the project's folder
    int64_t hash;
};

struct Operator {
    std::string_view type, name;
    // A letter for each: t is a tensor, and v one whose values count; a capital means that its format counts.
    std::string_view inputs, outputs;
    // b, i, f and s are a bool, an int, a float and a string; a capital is a list; L is a list of lists.
    std::string_view attributes;
    List<KernelFile> files;
    std::atomic<bool> has_read_files{false}, has_changed{false}, has_warned{false};
};

$operators
// The numbers that end a result's key.
class Geometry {
public:
    Geometry(const Operator& op, const gert::TilingContext& context) {
        for (size_t i = 0; i < op.inputs.size(); ++i) {
            const gert::CompileTimeTensorDesc* desc = context.GetOptionalInputDesc(i);
            AddTensor(op.inputs[i], desc, context.GetOptionalInputShape(i));
            if (desc != nullptr && (op.inputs[i] == 'v' || op.inputs[i] == 'V')) {
                AddValues(context.GetOptionalInputTensor(i));
            }
        }
        for (size_t i = 0; i < op.outputs.size(); ++i) {
            size_t at = i;  // it counts those that are present
            if (context.GetComputeNodeOutputNum() != op.outputs.size()) {
                const gert::AnchorInstanceInfo* place = context.GetIrOutputInstanceInfo(i);
                at = place != nullptr && place->GetInstanceNum() > 0 ? place->GetInstanceStart() : SIZE_MAX;
            }
            AddTensor(op.outputs[i], context.GetOutputDesc(at), context.GetOutputShape(at));
        }
        const gert::RuntimeAttrs* attrs = context.GetAttrs();
        for (size_t i = 0; i < op.attributes.size(); ++i) {
            AddAttribute(op.attributes[i], attrs != nullptr ? attrs->GetAttrPointer<char>(i) : nullptr);
        }
    }

    // -1 matches nothing.
    Ints Finish() { return is_known_ ? fields_.Finish() : Ints{-1}; }

private:
    void AddTensor(char letter, const gert::CompileTimeTensorDesc* desc, const gert::StorageShape* shapes) {
        if (desc == nullptr || shapes == nullptr) return fields_.Add(int64_t{-1});
        const gert::Shape& shape = shapes->GetStorageShape();
        fields_.Add(static_cast<int64_t>(desc->GetDataType()));
        fields_.Add(static_cast<int64_t>(shape.GetDimNum()));
        for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) fields_.Add(shape.GetDim(axis));
        if (letter == 'T' || letter == 'V') {
            fields_.Add(int64_t{ge::GetPrimaryFormat(desc->GetStorageFormat())});
        }
    }

    // Their bytes, eight to a number.
    void AddValues(const gert::Tensor* tensor) {
        if (tensor != nullptr && tensor->GetShapeSize() == 0) return;
        if (tensor == nullptr || tensor->GetAddr() == nullptr ||
            !gert::TensorPlacementUtils::IsOnHost(tensor->GetPlacement())) {
            is_known_ = false;
            return;
        }
        const auto size =
            static_cast<size_t>(ge::GetSizeInBytes(tensor->GetShapeSize(), tensor->GetDataType()));
        for (size_t at = 0; at < size; at += 8) {
            int64_t number = 0;
            std::memcpy(&number, tensor->GetData<char>() + at, std::min<size_t>(8, size - at));
            fields_.Add(number);
        }
    }

    template <class T>
    void AddList(const void* list) {
        const auto* values = static_cast<const gert::ContinuousVector*>(list);
        fields_.Add(List<T>(static_cast<const T*>(values->GetData()), values->GetSize()));
    }

    void AddAttribute(char kind, const void* value) {
        if (value == nullptr) {
            is_known_ = false;
            return;
        }
        if (kind == 'b') fields_.Add(*static_cast<const bool*>(value));
        if (kind == 'i') fields_.Add(*static_cast<const int64_t*>(value));
        if (kind == 'f') fields_.Add(double{*static_cast<const float*>(value)});
        if (kind == 's') fields_.Add(std::string_view(static_cast<const char*>(value)));
        if (kind == 'B') AddList<bool>(value);
        if (kind == 'I') AddList<int64_t>(value);
        if (kind == 'F') AddList<float>(value);
        if (kind != 'L') return;
        const auto* rows = static_cast<const gert::ContinuousVectorVector*>(value);
        fields_.Add(static_cast<int64_t>(rows->GetSize()));
        for (size_t i = 0; i < rows->GetSize(); ++i) AddList<int64_t>(rows->Get(i));
    }

    detail::Fields fields_;
    bool is_known_ = true;
};

class Swap {
public:
    Swap(gert::TilingContext* context, const char* host_file) : context_(context), host_file_(host_file) {
        if (context == nullptr || context->GetNodeType() == nullptr ||
            context->GetPlatformInfo() == nullptr || context->GetRawTilingData() == nullptr) {
            return;
        }
        for (Operator& op : operators) {
            if (op.type == context->GetNodeType() && LookUp(op)) op_ = &op;
        }
        // So that the bytes which the function leaves unset are as they were at tuning.
        gert::TilingData* data = context->GetRawTilingData();
        if (op_ != nullptr) {
            std::memset(data->GetData(), 0, std::min<size_t>(data->GetCapacity(), usual_.size));
        }
    }
    Swap(const Swap&) = delete;
    Swap& operator=(const Swap&) = delete;

    ~Swap() {
        if (op_ == nullptr) return;
        if (!GaveTheUsual()) {
            Warn("its tiling function no longer gives what it gave at tuning");
        } else if (HasKernelChanged()) {
            Warn("its kernel's source has changed since tuning");
        } else {
            Apply();
        }
    }

private:
    bool LookUp(const Operator& op) {
        const platform_ascendc::PlatformAscendC platform(context_->GetPlatformInfo());
        std::string soc;
        uint64_t ub_bytes = 0;
        context_->GetPlatformInfo()->GetPlatformResWithLock("version", "SoC_version", soc);
        platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_bytes);
        const uint64_t cores = platform.GetCoreNumAiv();
        const Ints geometry = Geometry(op, *context_).Finish();
        return Find(op.name, {"custom", soc, cores, ub_bytes}, geometry, {}, tuned_) &&
               Find(op.name, {kUsual, soc, cores, ub_bytes}, geometry, {}, usual_);
    }

    bool GaveTheUsual() const {
        const gert::TilingData* data = context_->GetRawTilingData();
        const size_t count = context_->GetWorkspaceNum();
        uint64_t workspace_bytes = 0;
        for (size_t i = 0; i < count; ++i) workspace_bytes += context_->GetWorkspaceSizes(count)[i];
        return context_->GetTilingKey() == usual_.tiling_key && context_->GetBlockDim() == usual_.block_dim &&
               workspace_bytes == usual_.workspace_bytes && data->GetDataSize() == usual_.size &&
               std::memcmp(data->GetData(), usual_.data, usual_.size) == 0;
    }

    // This can be told only where the sources still lie as they did when the tiling function was compiled.
    bool HasKernelChanged() const {
        if (op_->has_read_files) return op_->has_changed;
        const size_t folder_end = host_file_.rfind("op_host/");
        const std::string folder = folder_end != host_file_.npos
                                       ? std::string(host_file_.substr(0, folder_end))
                                       : std::string(host_file_.substr(0, host_file_.rfind('/') + 1)) + "../";
        for (const KernelFile& kernel : op_->files) {
            std::FILE* file = std::fopen((folder + kernel.path).c_str(), "rb");
            if (file == nullptr) continue;
            std::string code;
            for (int byte = std::fgetc(file); byte != EOF; byte = std::fgetc(file)) {
                if (byte != '\r' && byte < 128) code += static_cast<char>(byte);
            }
            std::fclose(file);
            if (detail::GeometryOf(std::string_view(code))[0] != kernel.hash) op_->has_changed = true;
        }
        op_->has_read_files = true;
        return op_->has_changed;
    }

    static uint32_t Setting(const Launch& launch, std::string_view name) {
        for (const Constant& constant : launch.constants) {
            if (constant.name == name) return static_cast<uint32_t>(std::atoi(constant.value));
        }
        return 0;
    }

    void Apply() const {
        gert::TilingData* data = context_->GetRawTilingData();
        if (tuned_.size > data->GetCapacity()) return;
        std::memcpy(data->GetData(), tuned_.data, tuned_.size);
        data->SetDataSize(tuned_.size);
        context_->SetTilingKey(tuned_.tiling_key);
        context_->SetBlockDim(tuned_.block_dim);
        context_->SetScheduleMode(Setting(tuned_, "TILEWRIGHT_SCHEDULE_MODE"));
        context_->SetNeedAtomic(Setting(tuned_, "TILEWRIGHT_NEEDS_ATOMIC") != 0);
        if (tuned_.workspace_bytes != usual_.workspace_bytes) {
            context_->GetWorkspaceSizes(1)[0] = tuned_.workspace_bytes;
        }
        if (tuned_.local_memory_bytes != usual_.local_memory_bytes) {
            context_->SetLocalMemorySize(tuned_.local_memory_bytes);
        }
    }

    void Warn(const char* cause) const {
        if (op_->has_warned.exchange(true)) return;
        std::fprintf(stderr, "tilewright: a winner for %s is not applied, since %s. Tune and export again.\n",
                     context_->GetNodeType(), cause);
    }

    gert::TilingContext* context_;
    std::string_view host_file_;
    Operator* op_ = nullptr;  // null unless there is a winner
    Launch tuned_, usual_;
};

}  // namespace
}  // namespace tilewright::projects
#endif

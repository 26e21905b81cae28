// The contexts that CANN hands to an operator's host functions.
#ifndef TILEWRIGHT_CONTEXT_H
#define TILEWRIGHT_CONTEXT_H

#include "tilewright_platform.h"

namespace gert {

struct Shape {
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() {}
    Shape(const std::initializer_list<int64_t>& sizes) {
        for (int64_t size : sizes) AppendDim(size);
    }
    bool operator==(const Shape& other) const {
        return std::equal(sizes_, sizes_ + rank_, other.sizes_, other.sizes_ + other.rank_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }
    const int64_t& operator[](size_t axis) const { return sizes_[axis]; }
    int64_t& operator[](size_t axis) { return sizes_[axis]; }

    int64_t GetShapeSize() const;
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? sizes_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t size) {
        // CANN raises the rank to the axis, and not past it.
        if (axis < kMaxDimNum) sizes_[axis] = size, rank_ = std::max(rank_, axis);
    }
    Shape& AppendDim(int64_t size) {
        if (rank_ < kMaxDimNum) sizes_[rank_++] = size;
        return *this;
    }

private:
    size_t rank_ = 0;
    int64_t sizes_[kMaxDimNum] = {};
};

struct StorageShape {
    StorageShape() {}
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}
    bool operator==(const StorageShape& other) const {
        return origin_ == other.origin_ && storage_ == other.storage_;
    }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }

private:
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format GetOriginFormat() const { return format_; }
    ge::Format GetStorageFormat() const { return format_; }

    ge::Format format_ = ge::FORMAT_ND;
};

struct CompileTimeTensorDesc : StorageFormat {
    ge::DataType GetDataType() const { return dtype_; }
    const StorageFormat& GetFormat() const { return *this; }

    ge::DataType dtype_ = ge::DT_UNDEFINED;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };

struct TensorPlacementUtils {
    static bool IsOnHost(TensorPlacement place) { return place == kOnHost || place == kFollowing; }
    static bool IsOnDevice(TensorPlacement place) { return place == kOnDeviceHbm || place == kOnDeviceP2p; }
};

struct Tensor : CompileTimeTensorDesc {
    const StorageShape& GetShape() const { return shape_; }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), dtype_); }
    TensorPlacement GetPlacement() const { return placement_; }
    const void* GetAddr() const { return address_; }
    template <class T>
    const T* GetData() const { return static_cast<const T*>(address_); }

    StorageShape shape_;
    const void* address_ = nullptr;
    TensorPlacement placement_ = kOnDeviceHbm;
};

struct ContinuousVector {
    size_t GetSize() const { return size_; }
    size_t GetCapacity() const { return size_; }
    const void* GetData() const { return data_; }

    size_t size_;
    const void* data_;
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data_); }
};

struct ContinuousVectorVector {
    size_t GetSize() const { return rows_.size(); }
    const ContinuousVector* Get(size_t row) const { return row < rows_.size() ? &rows_[row] : nullptr; }

    std::vector<ContinuousVector> rows_;
};

struct RuntimeAttrs {
    size_t GetAttrNum() const { return values_.size(); }
    template <class T>
    const T* GetAttrPointer(size_t index) const {
        return index < values_.size() ? static_cast<const T*>(values_[index]) : nullptr;
    }
    auto GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    auto GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    auto GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    auto GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }

    std::vector<const void*> values_;
};

class TilingData {
public:
    static constexpr size_t kCapacity = 1 << 16;

    size_t GetCapacity() const { return kCapacity; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return bytes_; }
    const void* GetData() const { return bytes_; }
    void* Expand(size_t more) { return more > kCapacity - size_ ? nullptr : bytes_ + (size_ += more) - more; }
    template <class T>
    ge::graphStatus Append(const T* values, size_t count) {
        void* end = Expand(count * sizeof(T));
        return end && std::memcpy(end, values, count * sizeof(T)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }
    template <class T>
    ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <class T>
    TilingData& operator<<(const T& value) { return Append(value), *this; }

private:
    size_t size_ = 0;
    alignas(64) uint8_t bytes_[kCapacity] = {};
};

struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return start_; }
    size_t GetInstanceNum() const { return count_; }

    size_t start_, count_;
};

}  // namespace gert

namespace tilewright_host {

// The inputs or the outputs of a call. A plain index counts those that are present, as it does in CANN.
struct Tensors {
    const gert::Tensor* At(size_t index) const { return index < present.size() ? &present[index] : nullptr; }
    const gert::AnchorInstanceInfo* Place(size_t defined) const {
        return defined < places.size() ? &places[defined] : nullptr;
    }
    const gert::Tensor* Defined(size_t defined, size_t nth = 0) const {
        return Place(defined) && nth < places[defined].count_ ? At(places[defined].start_ + nth) : nullptr;
    }

    std::vector<gert::Tensor> present;
    std::vector<gert::AnchorInstanceInfo> places;  // one for each in the definition
};

inline const gert::StorageShape* ShapeOf(const gert::Tensor* tensor) {
    return tensor ? &tensor->shape_ : nullptr;
}

}  // namespace tilewright_host

namespace gert {

struct ComputeNodeInfo {
    const char* GetNodeType() const { return type_; }
    const char* GetNodeName() const { return type_; }
    size_t GetInputsNum() const { return inputs_.present.size(); }
    size_t GetOutputsNum() const { return outputs_.present.size(); }
    size_t GetIrInputsNum() const { return inputs_.places.size(); }
    size_t GetIrOutputsNum() const { return outputs_.places.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t defined) const { return inputs_.Place(defined); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t defined) const { return outputs_.Place(defined); }
    const RuntimeAttrs* GetAttrs() const { return &attrs_; }

    const char* type_ = "";
    tilewright_host::Tensors inputs_, outputs_;
    RuntimeAttrs attrs_;
};

class KernelContext {};

class ExtendedKernelContext : public KernelContext {
    using Desc = const CompileTimeTensorDesc*;

public:
    const ComputeNodeInfo* GetComputeNodeInfo() const { return &node_; }
    const char* GetNodeType() const { return node_.type_; }
    const char* GetNodeName() const { return node_.type_; }
    const RuntimeAttrs* GetAttrs() const { return &node_.attrs_; }
    size_t GetComputeNodeInputNum() const { return node_.GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node_.GetOutputsNum(); }
    auto GetIrInputInstanceInfo(size_t defined) const { return node_.inputs_.Place(defined); }
    auto GetIrOutputInstanceInfo(size_t defined) const { return node_.outputs_.Place(defined); }

    Desc GetInputDesc(size_t index) const { return node_.inputs_.At(index); }
    Desc GetOutputDesc(size_t index) const { return node_.outputs_.At(index); }
    Desc GetRequiredInputDesc(size_t defined) const { return node_.inputs_.Defined(defined); }
    Desc GetOptionalInputDesc(size_t defined) const { return node_.inputs_.Defined(defined); }
    Desc GetDynamicInputDesc(size_t defined, size_t nth) const { return node_.inputs_.Defined(defined, nth); }

    const Tensor* GetInputTensor(size_t index) const { return node_.inputs_.At(index); }
    const Tensor* GetRequiredInputTensor(size_t defined) const { return node_.inputs_.Defined(defined); }
    const Tensor* GetOptionalInputTensor(size_t defined) const { return node_.inputs_.Defined(defined); }
    const Tensor* GetDynamicInputTensor(size_t defined, size_t nth) const {
        return node_.inputs_.Defined(defined, nth);
    }

    ComputeNodeInfo node_;
};

class TilingParseContext : public ExtendedKernelContext {
public:
    const char* GetCompiledJson() const { return "{}"; }
    fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
    template <class T>
    T* GetCompiledInfo() { return static_cast<T*>(compile_info_); }

    fe::PlatFormInfos* platform_ = nullptr;
    void* compile_info_ = nullptr;
};

class TilingContext : public ExtendedKernelContext {
    using Sizes = const StorageShape*;

public:
    static constexpr size_t kMaxWorkspaces = 16;

    fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
    template <class T = void>
    const T* GetCompileInfo() const { return static_cast<const T*>(compile_info_); }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }

    Sizes GetInputShape(size_t index) const { return tilewright_host::ShapeOf(GetInputTensor(index)); }
    Sizes GetOutputShape(size_t index) const { return tilewright_host::ShapeOf(node_.outputs_.At(index)); }
    Sizes GetRequiredInputShape(size_t defined) const { return GetDynamicInputShape(defined, 0); }
    Sizes GetOptionalInputShape(size_t defined) const { return GetDynamicInputShape(defined, 0); }
    Sizes GetDynamicInputShape(size_t defined, size_t nth) const {
        return tilewright_host::ShapeOf(GetDynamicInputTensor(defined, nth));
    }
    // Every tensor of a request is contiguous.
    bool InputIsView(size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }

    ge::graphStatus SetTilingKey(uint64_t key) { return key_ = key, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return blocks_ = blocks, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
    ge::graphStatus SetScheduleMode(uint32_t mode) { return schedule_mode_ = mode, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetNeedAtomic(bool needs) { return needs_atomic_ = needs, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t bytes) { return local_memory_ = bytes, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
    ge::graphStatus SetAicpuBlockDim(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetTilingCond(int32_t) { return ge::GRAPH_SUCCESS; }
    uint64_t GetTilingKey() const { return key_; }
    uint32_t GetBlockDim() const { return blocks_; }
    uint32_t GetSimdNumBlocks() const { return blocks_; }
    uint32_t GetScheduleMode() const { return schedule_mode_; }
    bool NeedAtomic() const { return needs_atomic_; }
    uint32_t GetLocalMemorySize() const { return local_memory_; }
    uint32_t GetDynUBufSize() const { return local_memory_; }

    TilingData* GetRawTilingData() { return &data_; }
    template <class T>
    T* GetTilingData() {
        if (sizeof(T) > data_.GetCapacity()) return nullptr;
        data_.SetDataSize(sizeof(T));
        return static_cast<T*>(data_.GetData());
    }
    size_t GetWorkspaceNum() const { return workspace_count_; }
    size_t* GetWorkspaceSizes(size_t count) {
        return count > kMaxWorkspaces ? nullptr : (workspace_count_ = count, workspaces_);
    }

    fe::PlatFormInfos* platform_ = nullptr;
    const void* compile_info_ = nullptr;

private:
    uint64_t key_ = 0;
    uint32_t blocks_ = 0, schedule_mode_ = 0, local_memory_ = 0;
    bool needs_atomic_ = false;
    size_t workspace_count_ = 0, workspaces_[kMaxWorkspaces] = {};
    TilingData data_;
};

// A request gives its outputs, so inference never runs. It must compile where it shares a file with the rest.
class InferShapeContext : public ExtendedKernelContext {
public:
    const Shape* GetInputShape(size_t) const { return nullptr; }
    const Shape* GetRequiredInputShape(size_t) const { return nullptr; }
    const Shape* GetOptionalInputShape(size_t) const { return nullptr; }
    const Shape* GetDynamicInputShape(size_t, size_t) const { return nullptr; }
    Shape* GetOutputShape(size_t) { return nullptr; }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    ge::DataType GetInputDataType(size_t) const { return ge::DT_UNDEFINED; }
    ge::DataType GetRequiredInputDataType(size_t) const { return ge::DT_UNDEFINED; }
    ge::DataType GetOptionalInputDataType(size_t) const { return ge::DT_UNDEFINED; }
    ge::DataType GetDynamicInputDataType(size_t, size_t) const { return ge::DT_UNDEFINED; }
    ge::DataType GetOutputDataType(size_t) const { return ge::DT_UNDEFINED; }
    ge::graphStatus SetOutputDataType(size_t, ge::DataType) { return ge::GRAPH_FAILED; }
};

template <class T>
struct Range {
    T* GetMin() const { return nullptr; }
    T* GetMax() const { return nullptr; }
    void SetMin(T*) {}
    void SetMax(T*) {}
};

class InferShapeRangeContext : public ExtendedKernelContext {
public:
    const Range<Shape>* GetInputShapeRange(size_t) const { return nullptr; }
    Range<Shape>* GetOutputShapeRange(size_t) { return nullptr; }
};

}  // namespace gert

#endif

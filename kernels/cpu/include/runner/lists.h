// A list of tensors in global memory. Its words are the offset of the addresses, each tensor's shape, and the
// addresses.
#pragma once

#include "tensors.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t *room) { shape_ = room; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
    T *GetDataPtr() const { return start_; }
    GlobalTensor<T> GetDataObj() const
    {
        uint64_t bytes = sizeof(T);  // the vendor's, too, gives bytes for a size
        for (uint32_t axis = 0; axis < rank_; ++axis) bytes *= shape_[axis];
        return {start_, bytes};
    }

private:
    friend class ListTensorDesc;
    uint32_t rank_ = 0, index_ = 0;
    uint64_t *shape_ = nullptr;
    T *start_ = nullptr;
};

// A shape follows a word with its rank in the low half, and in the high half its index or the list's length.
class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void *list, uint32_t = ~0u, uint32_t = ~0u, CALL_SITE) { Init(list, 0, 0, site); }

    void Init(void *list, uint32_t = ~0u, uint32_t = ~0u, CALL_SITE)
    {
        words_.SetGlobalBuffer(static_cast<uint64_t *>(list));
        addresses_ = words_.GetValue(0, site) / 8;
        const uint64_t head = words_.GetValue(1, site);
        rank_ = head;
        size_ = head >> 32 ? head >> 32 : (words_.GetValue(addresses_ - ShapeWords(), site) >> 32) + 1;
    }

    uint32_t GetSize() const { return size_; }

    template <typename T>
    T *GetDataPtr(uint32_t index, CALL_SITE) const
    {
        OnCpu::RequireRange({"ListTensorDesc", "", site}, "as an index", index, 0, size_ - 1ll);
        return reinterpret_cast<T *>(words_.GetValue(addresses_ + index, site));
    }

    template <typename T>
    void GetDesc(TensorDesc<T> &tensor, uint32_t index, CALL_SITE) const
    {
        tensor.start_ = GetDataPtr<T>(index, site), tensor.rank_ = rank_, tensor.index_ = index;
        for (uint32_t axis = 0; axis < rank_; ++axis) {
            tensor.shape_[axis] = words_.GetValue(2 + index * ShapeWords() + axis, site);
        }
    }

private:
    uint32_t ShapeWords() const { return 1 + (rank_ ? rank_ : 1); }

    GlobalTensor<uint64_t> words_;
    uint32_t addresses_ = 0, rank_ = 0, size_ = 0;
};

}  // namespace AscendC

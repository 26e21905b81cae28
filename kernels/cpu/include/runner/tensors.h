// Tensors in UB and in global memory.
#pragma once

#include "numbers.h"

namespace OnCpu {

// An operator has no default arguments, so its index finds the caller's line.
struct Index {
    template <typename T>
    Index(T value, CALL_SITE) : value(value), site(site)
    {
    }
    uint64_t value;
    Site site;
};

// The result of an operator, which is worked out once it has a target.
template <typename Function>
struct Pending {
    Function fill;
};

template <typename T>
T Element(const void *place, uint64_t index)
{
    if constexpr (BitsIn<T> == 4)
        return T(*static_cast<const uint8_t *>(place) >> index % 2 * 4);
    else
        return *static_cast<const T *>(place);
}

template <typename T>
void SetElement(void *place, uint64_t index, T value)
{
    if constexpr (BitsIn<T> == 4) {
        uint8_t &pair = *static_cast<uint8_t *>(place);
        pair = (pair & 0xF0 >> index % 2 * 4) | value.storage << index % 2 * 4;
    } else {
        *static_cast<T *>(place) = value;
    }
}

}  // namespace OnCpu

namespace AscendC {

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    C2PIPE2GM,
    C2PIPE2LOCAL,
    MAX,
};
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format)
    {
    }
    ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t originalRank, const uint32_t originalSizes[],
              DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        __builtin_memcpy(shape, sizes, rank * sizeof *shape);
        __builtin_memcpy(originalShape, originalSizes, originalRank * sizeof *shape);
    }
    uint8_t shapeDim, originalShapeDim;
    DataFormat dataFormat;
    uint32_t shape[8], originalShape[8];
};

template <typename T>
struct LocalTensor {
    using PrimType = T;
    static constexpr uint64_t BITS = OnCpu::BitsIn<T>;
    OnCpu::View view;
    ShapeInfo shapeInfo;

    LocalTensor() {}
    explicit LocalTensor(const OnCpu::View &view) : view(view) {}
    LocalTensor(TPosition position, uint32_t address, uint32_t count, CALL_SITE)
        : view(OnCpu::ClaimAt(site, int(position), address, count * BITS / 8))
    {
    }

    template <typename Function>
    void operator=(const OnCpu::Pending<Function> &result)
    {
        result.fill(*this);
    }

    uint32_t GetSize() const { return view.bytes * 8ull / BITS; }
    uint32_t GetLength() const { return view.bytes; }
    int32_t GetPosition() const { return view.position; }
    void SetSize(uint32_t count) { view.bytes = count * BITS / 8; }
    void SetBufferLen(uint32_t bytes) { view.bytes = bytes; }
    void SetShapeInfo(const ShapeInfo &given) { shapeInfo = given; }
    ShapeInfo GetShapeInfo() const { return shapeInfo; }
    uint64_t GetPhyAddr(uint32_t offset = 0) const { return OnCpu::HostAddress((*this)[offset].view); }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor rest(view);
        rest.view.address += offset * BITS / 8;
        rest.view.bytes -= offset * BITS / 8;
        return rest;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const
    {
        return LocalTensor<U>(view);
    }
    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U> &other, uint32_t offset)
    {
        view = other[offset].view;
    }

    T GetValue(uint32_t index, CALL_SITE) const { return OnCpu::Element<T>(At(index, OnCpu::Use::READ, site), index); }
    template <typename U>
    void SetValue(uint32_t index, U value, CALL_SITE) const
    {
        OnCpu::SetElement(At(index, OnCpu::Use::WRITE, site), index, T(value));
    }
    T &operator()(OnCpu::Index index) const
    {
        return *static_cast<T *>(At(index.value, OnCpu::Use::EITHER, index.site));
    }

private:
    void *At(uint32_t index, OnCpu::Use use, OnCpu::Site site) const
    {
        return OnCpu::LocalElement(site, view, index * BITS / 8, OnCpu::TypeOf<T>, sizeof(T), use);
    }
};

template <typename T>
struct GlobalTensor {
    using PrimType = T;
    T *start = nullptr;
    uint64_t size = 0;       // the device checks nothing against it, and kernels often give it wrongly
    uint8_t bypassesL2 = 0;  // for reads in its low bit, and for writes in the next

    void SetGlobalBuffer(T *buffer) { start = buffer; }
    void SetGlobalBuffer(T *buffer, uint64_t count) { start = buffer, size = count; }
    uint64_t GetSize() const { return size; }
    T *GetPhyAddr(uint64_t offset = 0) const { return start + (OnCpu::BitsIn<T> == 4 ? offset / 2 : offset); }
    GlobalTensor operator[](uint64_t offset) const { return {GetPhyAddr(offset), size, bypassesL2}; }
    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        return {(U *)start, size * OnCpu::BitsIn<T> / OnCpu::BitsIn<U>, bypassesL2};
    }

    template <CacheRwMode directions = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode)
    {
        bypassesL2 = (mode == CacheMode::CACHE_MODE_DISABLE) * int(directions);
    }

    T GetValue(uint64_t index, CALL_SITE) const { return OnCpu::Element<T>(At(index, OnCpu::Use::READ, site), index); }
    void SetValue(uint64_t index, T value, CALL_SITE) const
    {
        OnCpu::SetElement(At(index, OnCpu::Use::WRITE, site), index, value);
    }
    T &operator()(OnCpu::Index index) const
    {
        return *static_cast<T *>(At(index.value, OnCpu::Use::EITHER, index.site));
    }

private:
    void *At(uint64_t index, OnCpu::Use use, OnCpu::Site site) const
    {
        return OnCpu::GlobalElement(site, GetPhyAddr(index), sizeof(T), use);
    }
};

// Scalar writes reach global memory at once here, so there is nothing to clean.
template <typename T, CacheLine lines, DcciDst memory = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T> &)
{
}
template <typename T, CacheLine lines, DcciDst memory>
void DataCacheCleanAndInvalid(const LocalTensor<T> &)
{
}

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition position, typename T>
    LocalTensor<T> Alloc(uint32_t count, CALL_SITE)
    {
        const LocalTensor<T> tensor(position, next_, count, site);
        next_ += tensor.view.bytes;
        return tensor;
    }
    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, CALL_SITE)
    {
        return Alloc<POSITION, T>(count, site);
    }
    template <TPosition position, typename T, uint32_t count>
    LocalTensor<T> Alloc(CALL_SITE)
    {
        return Alloc<position, T>(count, site);
    }
    template <typename T, uint32_t count>
    LocalTensor<T> Alloc(CALL_SITE)
    {
        return Alloc<POSITION, T>(count, site);
    }

private:
    static constexpr TPosition POSITION = memory == Hardware::UB ? TPosition::VECCALC : TPosition::A1;
    uint32_t next_ = 0;
};

}  // namespace AscendC

namespace OnCpu {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;

// Unchecked, for a call that has declared what it reads and writes. `garbage` gathers what `Peek` has met.
template <typename T>
T Peek(const LocalTensor<T> &tensor, int64_t index, bool &garbage)
{
    const uint32_t address = tensor.view.address + index * sizeof(T);
    uint64_t marks = 0;
    __builtin_memcpy(&marks, Garbage() + address, sizeof(T));
    garbage |= marks != 0;
    return *reinterpret_cast<T *>(Ub() + address);
}

template <typename T>
void Poke(const LocalTensor<T> &tensor, int64_t index, Like<T> value, bool garbage)
{
    const uint32_t address = tensor.view.address + index * sizeof(T);
    __builtin_memset(Garbage() + address, -garbage, sizeof(T));
    *reinterpret_cast<T *>(Ub() + address) = value;
}

}  // namespace OnCpu

// DataCopy and DataCopyPad, and the atomic modes of stores.
#pragma once

#include "tensors.h"

namespace AscendC {

enum class PaddingMode : uint8_t { Normal, Compact };

// Gaps and lengths count blocks. DataCopyPad takes the length, and the gap in global memory, as bytes.
struct DataCopyParams {
    DataCopyParams() {}
    DataCopyParams(uint16_t bursts, uint16_t length, uint16_t sourceGap, uint16_t targetGap)
        : blockCount(bursts), blockLen(length), srcStride(sourceGap), dstStride(targetGap)
    {
    }
    uint16_t blockCount = 1, blockLen = 0;
    union {
        uint16_t srcStride = 0, srcGap;
    };
    union {
        uint16_t dstStride = 0, dstGap;
    };
};

struct DataCopyExtParams {
    using Gap = std::conditional_t<__NPU_ARCH__ == 3510, int64_t, uint32_t>;
    DataCopyExtParams() {}
    DataCopyExtParams(uint16_t bursts, uint32_t bytes, Gap sourceGap, Gap targetGap, uint32_t reserved)
        : blockCount(bursts), blockLen(bytes), srcStride(sourceGap), dstStride(targetGap), rsv(reserved)
    {
    }
    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    Gap srcStride = 0, dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    DataCopyPadExtParams() {}
    DataCopyPadExtParams(bool fills, uint8_t left, uint8_t right, T value)
        : isPad(fills), leftPadding(left), rightPadding(right), paddingValue(value)
    {
    }
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue{};
};

struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
    using DataCopyPadExtParams::DataCopyPadExtParams;
};

}  // namespace AscendC

namespace OnCpu {

template <typename T>
uint64_t BitsOfValue(T value)
{
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return bits;
}

template <bool stores, typename T>
void MoveBlocks(Site site, const View &local, const GlobalTensor<T> &global, int64_t bursts, int64_t blocks,
                int64_t gap, int64_t localGap)
{
    Move({"DataCopy", "", site}, {local, global.start, stores, bool(global.bypassesL2 >> stores & 1), sizeof(T), bursts,
                                  blocks * BLOCK, gap * BLOCK, localGap, true});
}

template <AscendC::PaddingMode mode, typename T, typename Params, typename U>
void LoadBytes(Site site, const View &local, const GlobalTensor<T> &global, const Params &dma,
               const AscendC::DataCopyPadExtParams<U> &pad)
{
    constexpr bool compact = mode == AscendC::PaddingMode::Compact;
    constexpr int width = compact ? 0 : sizeof(T);
    Move({"DataCopyPad", "", site}, {local, global.start, false, bool(global.bypassesL2 & 1), sizeof(T), dma.blockCount,
                                     dma.blockLen, dma.srcStride, dma.dstStride, false, compact, pad.isPad,
                                     pad.leftPadding * width, pad.rightPadding * width, BitsOfValue(pad.paddingValue)});
}

template <AscendC::PaddingMode mode, typename T, typename Params>
void StoreBytes(Site site, const View &local, const GlobalTensor<T> &global, const Params &dma)
{
    Move({"DataCopyPad", "", site},
         {local, global.start, true, bool(global.bypassesL2 & 2), sizeof(T), dma.blockCount, dma.blockLen,
          dma.dstStride, dma.srcStride, false, mode == AscendC::PaddingMode::Compact});
}

template <typename T>
void SetAtomic(const char *name, Atomic operation, Site site)
{
    constexpr Types types = COMMON | Of<bfloat16_t, int8_t>;
    RequireType({name, "", site}, TypeOf<T>, types, types);
    State().atomic = operation, State().atomicType = TypeOf<T>;
}

}  // namespace OnCpu

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const DataCopyParams &dma, CALL_SITE)
{
    OnCpu::MoveBlocks<false>(site, dst.view, src, dma.blockCount, dma.blockLen, dma.srcStride, dma.dstStride);
}

template <typename T>
void DataCopy(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyParams &dma, CALL_SITE)
{
    OnCpu::MoveBlocks<true>(site, src.view, dst, dma.blockCount, dma.blockLen, dma.dstStride, dma.srcStride);
}

template <typename T>
void DataCopy(const LocalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyParams &dma, CALL_SITE)
{
    OnCpu::MoveLocal({"DataCopy", "vcopy", site}, dst.view, src.view, dma.blockCount, dma.blockLen, dma.dstStride,
                     dma.srcStride);
}

#define BY_COUNT(Target, Source)                                                                                      \
    template <typename T>                                                                                             \
    void DataCopy(const Target<T> &dst, const Source<T> &src, uint32_t count, CALL_SITE)                              \
    {                                                                                                                 \
        DataCopy(dst, src,                                                                                            \
                 DataCopyParams(1, OnCpu::WholeBlocks({"DataCopy", "", site}, count, OnCpu::BitsIn<T>), 0, 0), site); \
    }
BY_COUNT(LocalTensor, GlobalTensor)
BY_COUNT(GlobalTensor, LocalTensor)
BY_COUNT(LocalTensor, LocalTensor)
#undef BY_COUNT

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const DataCopyExtParams &dma,
                 const DataCopyPadExtParams<T> &pad, CALL_SITE)
{
    OnCpu::LoadBytes<mode>(site, dst.view, src, dma, pad);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const DataCopyParams &dma,
                 const DataCopyPadParams &pad, CALL_SITE)
{
    OnCpu::LoadBytes<mode>(site, dst.view, src, dma, pad);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyExtParams &dma, CALL_SITE)
{
    OnCpu::StoreBytes<mode>(site, src.view, dst, dma);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src, const DataCopyParams &dma, CALL_SITE)
{
    OnCpu::StoreBytes<mode>(site, src.view, dst, dma);
}

template <typename T, TPosition position = TPosition::MAX>
void SetPadValue(T value)
{
    OnCpu::State().hasPadValue = true, OnCpu::State().padValue = OnCpu::BitsOfValue(value);
}

template <typename T>
void SetAtomicAdd(CALL_SITE)
{
    OnCpu::SetAtomic<T>("SetAtomicAdd", OnCpu::Atomic::ADD, site);
}
template <typename T>
void SetAtomicMax(CALL_SITE)
{
    OnCpu::SetAtomic<T>("SetAtomicMax", OnCpu::Atomic::MAX, site);
}
template <typename T>
void SetAtomicMin(CALL_SITE)
{
    OnCpu::SetAtomic<T>("SetAtomicMin", OnCpu::Atomic::MIN, site);
}
template <typename T>
void SetAtomicType(CALL_SITE)
{
    OnCpu::SetAtomic<T>("SetAtomicType", OnCpu::State().atomic, site);
}
inline void SetAtomicNone() { OnCpu::State().atomic = OnCpu::Atomic::NONE; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC

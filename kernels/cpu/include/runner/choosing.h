// Compare, which writes a bit for each lane, and Select, which reads them.
#pragma once

#include "lanes.h"
#include "sync.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

}  // namespace AscendC

namespace OnCpu {

using AscendC::CMPMODE;
using AscendC::SELMODE;

template <typename T>
bool Holds(CMPMODE mode, T a, T b)
{
    return ((a < b) | (a > b) << 1 | (a == b) << 2 | (a <= b) << 3 | (a >= b) << 4 | (a != b) << 5) >> int(mode) & 1;
}

inline Strided<Bit> Bits(const View &view, int64_t repeatStride = Operand::DENSE)
{
    return {{view, Type::BIT, 1, repeatStride}};
}

// 2201 compares whole repeats, whatever the mask.
template <typename T, typename Function, typename... Sources>
void CompareLanes(const char *name, const char *kind, Site site, Lanes lanes, CMPMODE mode, const View &bits,
                  Function lane, const Sources &...sources)
{
    const Call call = Typed<T>(name, kind, site, FLOATS | (mode == CMPMODE::EQ ? Of<int32_t> : 0), EVERY_TYPE);
    if (lanes.form == Lanes::COUNT && lanes.low * sizeof(T) % REPEAT) {
        Warning(Kind::PARAMETER, site, "%s takes a multiple of 256 bytes, and gets %lu: it may leave out the last %lu",
                name, lanes.low * sizeof(T), lanes.low * sizeof(T) % REPEAT);
    }
    if (__NPU_ARCH__ == 2201) {
        lanes = {Lanes::EVERY, 0, 0,
                 lanes.form == Lanes::COUNT ? int64_t(lanes.low * sizeof(T) / REPEAT) : lanes.repeats};
    }
    Map(call, lanes, lane, Bits(bits), sources...);
}

template <typename T>
Call Selecting(SELMODE mode, Site site)
{
    if (mode != SELMODE::VSEL_CMPMASK_SPR) UsesReservedUb({"Select", "", site});
    if (__NPU_ARCH__ == 2201) Barrier(VECTOR);
    return Typed<T>("Select", "vsel", site, FLOATS, EVERY_TYPE);
}

// In its first mode, every repeat takes the same bits.
template <typename T>
void SelectLanes(Site site, const Lanes &lanes, SELMODE mode, const View &bits, const Strided<T> &dst,
                 const Strided<T> &a, const Strided<T> &b)
{
    Map(
        Selecting<T>(mode, site), lanes, [](uint8_t bit, Wide<T> x, Wide<T> y) { return bit ? x : y; }, dst,
        Bits(bits, mode == SELMODE::VSEL_CMPMASK_SPR ? 0 : Operand::DENSE), a, b);
}

template <typename T>
void SelectLanes(Site site, const Lanes &lanes, SELMODE mode, const View &bits, const Strided<T> &dst,
                 const Strided<T> &a, T b)
{
    Map(
        Selecting<T>(mode, site), lanes, [y = Wide<T>(b)](uint8_t bit, Wide<T> x) { return bit ? x : y; }, dst,
        Bits(bits), a);
}

// On 2201 a 4-byte mask is taken for a float and narrowed. Saturation, if it is on, makes a NaN zero.
template <typename Mask>
bool ReadsAsZero(Mask mask)
{
    const uint32_t magnitude = uint32_t(mask) & 0x7FFFFFFF;
    return __NPU_ARCH__ == 2201 && sizeof(Mask) == 4 ? magnitude == 0 || magnitude > 0x7F800000 : mask == 0;
}

template <typename T, typename Mask>
void SelectByBytes(Site site, const LocalTensor<T> &dst, const LocalTensor<T> &src, T scalar, bool scalarAtZero,
                   const LocalTensor<Mask> &mask, const View &temp, const AscendC::SelectWithBytesMaskShapeInfo &shape,
                   bool reusesMask)
{
    const Uncounted ours;
    const Call call = Typed<T>("SelectWithBytesMask", "vsel", site, FLOATS, FLOATS);
    const int64_t rows = shape.firstAxis, columns = shape.srcLastAxis, maskColumns = shape.maskLastAxis,
                  count = rows * columns;
    if (columns * sizeof(T) % BLOCK || maskColumns * sizeof(Mask) % BLOCK || maskColumns % 16 ||
        maskColumns < columns) {
        Stop(Kind::PARAMETER, site, "Select cannot take rows of %ld elements with mask rows of %ld", columns,
             maskColumns);
    }
    if (src.GetSize() != count || mask.GetSize() != rows * maskColumns) {
        Problem(Kind::PARAMETER, site, "the tensors of Select must have exactly the sizes of its shape, %ld and %ld",
                count, rows * maskColumns);
    }
    const bool compacts = columns != maskColumns;
    const int64_t tempBytes = 1024 + (compacts && !reusesMask ? (count * sizeof(Mask) + BLOCK - 1) / BLOCK * BLOCK : 0);
    RequireRange(call, "bytes of temp buffer", temp.bytes, tempBytes, INT32_MAX);
    if (__NPU_ARCH__ == 2201) Barrier(VECTOR), UsesReservedUb(call);
    // 2201 turns the mask into halves and then bits, as many in a pass as the temp buffer holds.
    const int64_t inPass = __NPU_ARCH__ == 2201 ? min(32640, max(temp.bytes - tempBytes + 768, 64) / 64 * 32) : count;
    const int64_t passes = count > inPass ? (count + inPass - 1) / inPass : 1, each = (count + passes - 1) / passes;
    IssueVector(call, each, sizeof(T));
    if (passes > 1) Cost(call, each, sizeof(T), passes - 1);
    Cost({call.name, "vcmpvs", site}, each, 2, passes);
    if (__NPU_ARCH__ == 2201) Cost({call.name, "vector_dup", site}, REPEAT / sizeof(T), sizeof(T));
    if (__NPU_ARCH__ == 2201 || sizeof(Mask) != 2) Cost({call.name, "vconv", site}, each, max(sizeof(Mask), 2), passes);
    if (compacts) Cost({call.name, "vreducev2", site}, rows * maskColumns, sizeof(Mask));
    RequireAligned(dst.view), RequireAligned(src.view), RequireAligned(mask.view), RequireAligned(temp);
    Reads(src.view, 0, count * sizeof(T));
    Reads(mask.view, 0, rows * maskColumns * sizeof(Mask));
    Writes(dst.view, 0, count * sizeof(T));
    for (int64_t i = 0, end = Computes() ? count : 0; i < end; ++i) {
        bool garbage = false;
        const bool takesScalar =
            ReadsAsZero(Peek(mask, i / columns * maskColumns + i % columns, garbage)) == scalarAtZero;
        const T value = takesScalar ? scalar : Peek(src, i, garbage);
        Poke(dst, i, value, garbage);
    }
    if (__NPU_ARCH__ != 2201) return;
    Spoils(temp, 0, temp.bytes);
    if (compacts && reusesMask) Spoils(mask.view, 0, mask.view.bytes);
    Barrier(VECTOR);
}

}  // namespace OnCpu

namespace AscendC {

#define BETWEEN_TENSORS [mode](OnCpu::Wide<T> a, OnCpu::Wide<T> b) { return OnCpu::Holds(mode, a, b); }

template <typename T, typename U, bool isSetMask = true>
void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, CMPMODE mode,
             BY_MASK(BinaryRepeatParams))
{
    OnCpu::CompareLanes<T>("Compare", "vcmpv", site, mask.Over(repeats, isSetMask), mode, dst.view, BETWEEN_TENSORS,
                           LAID(src0), LAID(src1));
}

template <typename T, typename U>
void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, CMPMODE mode,
             uint32_t count, CALL_SITE)
{
    OnCpu::CompareLanes<T>("Compare", "vcmpv", site, OnCpu::Count(count), mode, dst.view, BETWEEN_TENSORS,
                           OnCpu::Lay(src0), OnCpu::Lay(src1));
}

#define WITH_SCALAR [mode, b = OnCpu::Wide<T>(scalar)](OnCpu::Wide<T> a) { return OnCpu::Holds(mode, a, b); }
#define COMPARE_WITH_SCALAR(Name)                                                                                 \
    template <typename T, typename U, bool isSetMask = true>                                                      \
    void Name(const LocalTensor<U> &dst, const LocalTensor<T> &src, OnCpu::Like<T> scalar, CMPMODE mode,          \
              BY_MASK(UnaryRepeatParams))                                                                         \
    {                                                                                                             \
        OnCpu::CompareLanes<T>(#Name, "vcmpvs", site, mask.Over(repeats, isSetMask), mode, dst.view, WITH_SCALAR, \
                               LAID(src));                                                                        \
    }                                                                                                             \
    template <typename T, typename U>                                                                             \
    void Name(const LocalTensor<U> &dst, const LocalTensor<T> &src, OnCpu::Like<T> scalar, CMPMODE mode,          \
              uint32_t count, CALL_SITE)                                                                          \
    {                                                                                                             \
        OnCpu::CompareLanes<T>(#Name, "vcmpvs", site, OnCpu::Count(count), mode, dst.view, WITH_SCALAR,           \
                               OnCpu::Lay(src));                                                                  \
    }
COMPARE_WITH_SCALAR(Compares)
COMPARE_WITH_SCALAR(CompareScalar)
#undef COMPARE_WITH_SCALAR
#undef WITH_SCALAR
#undef BETWEEN_TENSORS

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            const LocalTensor<T> &src1, SELMODE mode, BY_MASK(BinaryRepeatParams))
{
    OnCpu::SelectLanes(site, mask.Over(repeats), mode, bits.view, LAID(dst), LAID(src0), LAID(src1));
}

template <typename T, typename U, bool isSetMask = true>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0, OnCpu::Like<T> scalar,
            SELMODE mode, BY_MASK(BinaryRepeatParams))
{
    OnCpu::SelectLanes(site, mask.Over(repeats), mode, bits.view, LAID(dst), LAID(src0), scalar);
}

template <typename T, typename U>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            const LocalTensor<T> &src1, SELMODE mode, uint32_t count, CALL_SITE)
{
    OnCpu::SelectLanes(site, OnCpu::Count(count), mode, bits.view, OnCpu::Lay(dst), OnCpu::Lay(src0), OnCpu::Lay(src1));
    if (__NPU_ARCH__ == 2201) PipeBarrier<PIPE_V>();
}

template <typename T, typename U>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0, OnCpu::Like<T> scalar,
            SELMODE mode, uint32_t count, CALL_SITE)
{
    OnCpu::SelectLanes(site, OnCpu::Count(count), mode, bits.view, OnCpu::Lay(dst), OnCpu::Lay(src0), scalar);
}

// With a mask of whole elements, where a zero picks the first of the two sources.
#define SELECT_BY_BYTES(Name)                                                                    \
    template <typename T, typename Mask, bool reusesMask = true>                                 \
    void Name(const LocalTensor<T> &dst, OnCpu::Like<T> scalar, const LocalTensor<T> &src,       \
              const LocalTensor<Mask> &mask, const LocalTensor<uint8_t> &temp,                   \
              const SelectWithBytesMaskShapeInfo &shape, CALL_SITE)                              \
    {                                                                                            \
        OnCpu::SelectByBytes(site, dst, src, scalar, true, mask, temp.view, shape, reusesMask);  \
    }                                                                                            \
    template <typename T, typename Mask, bool reusesMask = true>                                 \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, OnCpu::Like<T> scalar,       \
              const LocalTensor<Mask> &mask, const LocalTensor<uint8_t> &temp,                   \
              const SelectWithBytesMaskShapeInfo &shape, CALL_SITE)                              \
    {                                                                                            \
        OnCpu::SelectByBytes(site, dst, src, scalar, false, mask, temp.view, shape, reusesMask); \
    }
SELECT_BY_BYTES(Select)
SELECT_BY_BYTES(SelectWithBytesMask)
#undef SELECT_BY_BYTES

}  // namespace AscendC

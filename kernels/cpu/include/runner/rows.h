// Library calls that reduce or add up the rows or the columns of a matrix.
#pragma once

#include "reductions.h"

namespace AscendC {

struct SumParams {
    uint32_t outter = 1, inner, n;
};

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
};
struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};
constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

// R marks the axis that is reduced.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

}  // namespace AscendC

namespace OnCpu {

// A long row leaves a result for each repeat in the scratch, or with `reuses` at its own start, and goes over those.
template <typename T>
void FoldRows(const Call &call, Fold fold, const LocalTensor<T> &dst, const LocalTensor<T> &src, const View *temp,
              bool reuses, int64_t rows, int64_t columns, int64_t pitch)
{
    constexpr int64_t lanes = REPEAT / sizeof(T);
    const Uncounted ours;
    if (pitch * sizeof(T) % BLOCK || pitch < columns) {
        Stop(Kind::PARAMETER, call.site, "%s takes rows that are padded to 32 bytes, and gets %ld elements in %ld",
             call.name, columns, pitch);
    }
    const auto reduce = [&](const LocalTensor<T> &to, const Operand &from, int64_t mask, int64_t repeats) {
        Barrier(VECTOR);
        ReduceGroups(call, fold, Mask(mask).Over(repeats), to.view, from, lanes, 1, Order::ORDER_ONLY_VALUE);
    };
    for (int64_t row = 0, some = columns <= lanes ? 255 : 1; row < rows; row += some) {
        LocalTensor<T> from = src[row * pitch];
        const LocalTensor<T> scratch = reuses || columns <= lanes ? from : LocalTensor<T>(ScratchOf(call, temp));
        int64_t left = columns;
        for (set_mask_count(); left > lanes; from = scratch, left = (left + lanes - 1) / lanes) {
            reduce(scratch, Lay(from, 1, 8), left, 1);
        }
        set_mask_norm();
        reduce(dst[row], Lay(from, 1, pitch * sizeof(T) / BLOCK), left, min(some, rows - row));
    }
    AscendC::ResetMask(), Barrier(VECTOR);
}

template <typename T>
void FoldColumns(const Call &call, Fold fold, const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t rows,
                 int64_t columns, int64_t pitch)
{
    const Uncounted ours;
    const Call ofRows{call.name, fold == Fold::SUM ? "vadd" : "vmax", call.site};
    const auto join = [fold](Wide<T> a, Wide<T> b) {
        return fold == Fold::SUM ? a + b : fold == Fold::MAX ? Greater(a, b) : Lesser(a, b);
    };
    Barrier(VECTOR);
    Map({call.name, "vcopy", call.site}, Count(columns), [](Wide<T> a) { return a; }, Lay(dst), Lay(src));
    for (int64_t row = 1; Barrier(VECTOR), row < rows; ++row) {
        Map(ofRows, Count(columns), join, Lay(dst), Lay(dst), Lay(src[row * pitch]));
    }
}

template <typename Axes, typename T>
void FoldMatrix(const Call &call, Fold fold, const LocalTensor<T> &dst, const LocalTensor<T> &src, const View *temp,
                bool reuses, const uint32_t shape[], bool isPadded)
{
    const bool pads = isPadded && __NPU_ARCH__ == 2201;
    const int64_t pitch = pads ? AscendC::AlignUp(shape[1], BLOCK / sizeof(T)) : shape[1];
    if (__NPU_ARCH__ != 2201 && pitch * sizeof(T) % BLOCK) {
        Stop(Kind::LACKING, call.site, "the CPU runner lacks %s of rows that are no multiple of 32 bytes", call.name);
    }
    if constexpr (std::is_same_v<Axes, AscendC::Pattern::Reduce::AR>) {
        FoldRows(call, fold, dst, src, temp, reuses, shape[0], shape[1], pitch);
    } else {
        FoldColumns(call, fold, dst, src, shape[0], shape[1], pitch);
    }
}

// The device adds whole rows, as floats, and transposes the matrix to add along its last axis.
template <typename T>
void Accumulate(const Call &call, const LocalTensor<T> &dst, const LocalTensor<T> &lastRow, const LocalTensor<T> &src,
                const View *temp, AscendC::CumSumConfig config, int64_t rows, int64_t columns)
{
    const Uncounted ours;
    const int64_t count = rows * columns, rowBytes = columns * sizeof(T);
    const int64_t steps = config.isLastAxis ? columns : rows, lines = config.isLastAxis ? rows : columns;
    RequireRange(call, "rows", rows, 1, INT32_MAX);
    RequireRange(call, "bytes past a multiple of 32 in a row", rowBytes % BLOCK, 0, 0);
    Barrier(VECTOR);
    IssueVector(call, lines, 4), Cost(call, lines, 4, steps - 1);
    if (config.isLastAxis) Cost({call.name, "vnchwconv", call.site}, (rows + 15) / 16 * 16 * columns, sizeof(T), 2);
    RequireAligned(dst.view), RequireAligned(src.view);
    Reads(src.view, 0, rows * rowBytes), Writes(dst.view, 0, rows * rowBytes);
    for (int64_t line = 0; line < lines && Computes(); ++line) {
        float sum = 0;
        bool garbage = false;
        for (int64_t step = 0; step < steps; ++step) {
            const int64_t at = config.isLastAxis ? line * columns + step : step * columns + line;
            sum += Peek(src, at, garbage);
            Poke(dst, at, sum, garbage);
        }
    }
    UseScratch(call, temp, config.isLastAxis || sizeof(T) == 2, 4 * count);
    Barrier(VECTOR);
    if (!config.outputLastRow) return;
    Map(
        {call.name, "vadds", call.site}, Count(columns), [](Wide<T> a) { return a; }, Lay(lastRow),
        Lay(dst[count - columns]));
    Barrier(VECTOR);
}

}  // namespace OnCpu

namespace AscendC {

#define TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &src
// Each comes with and without a temp buffer, between the tensors and the rest.
#define BOTH_FORMS(FORM, ...)                              \
    FORM(nullptr, (TENSORS, REST, CALL_SITE), __VA_ARGS__) \
    FORM(&temp.view, (TENSORS, const LocalTensor<uint8_t> &temp, REST, CALL_SITE), __VA_ARGS__)

#define REST const SumParams &shape
#define OF_ROWS(temp, parameters, Name)                                                                              \
    template <typename T, int32_t axis = -1, bool... flags>                                                          \
    void Name parameters                                                                                             \
    {                                                                                                                \
        OnCpu::FoldRows(TYPED(Name, "vcadd", FLOATS, FLOATS), OnCpu::Fold::SUM, dst, src, temp, false, shape.outter, \
                        shape.n, shape.inner);                                                                       \
    }
BOTH_FORMS(OF_ROWS, Sum)
#undef OF_ROWS
#undef REST

#define REST const uint32_t shape[], bool isPadded
#define OF_MATRIX(temp, parameters, Name, kind, fold, types)                                                         \
    template <typename T, typename Axes, bool isReuseSource = false>                                                 \
    void Name parameters                                                                                             \
    {                                                                                                                \
        OnCpu::FoldMatrix<Axes>(TYPED(Name, kind, types, NUMBERS), OnCpu::Fold::fold, dst, src, temp, isReuseSource, \
                                shape, isPadded);                                                                    \
    }
BOTH_FORMS(OF_MATRIX, ReduceSum, "vcadd", SUM, Of<float>)
BOTH_FORMS(OF_MATRIX, ReduceMax, "vcmax", MAX, FLOATS)
BOTH_FORMS(OF_MATRIX, ReduceMin, "vcmin", MIN, FLOATS)
#undef OF_MATRIX
#undef REST
#undef TENSORS

#define TENSORS const LocalTensor<T> &dst, const LocalTensor<T> &lastRow, const LocalTensor<T> &src
#define REST const CumSumInfo &shape
#define RUNNING(temp, parameters, Name)                                                                       \
    template <typename T, const CumSumConfig &config = defaultCumSumConfig>                                   \
    void Name parameters                                                                                      \
    {                                                                                                         \
        OnCpu::Accumulate(TYPED(Name, "vadd", FLOATS, FLOATS), dst, lastRow, src, temp, config, shape.outter, \
                          shape.inner);                                                                       \
    }
BOTH_FORMS(RUNNING, CumSum)
#undef RUNNING
#undef REST
#undef BOTH_FORMS
#undef TENSORS

}  // namespace AscendC

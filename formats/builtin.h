// The built-in ops, each by its own arguments.

namespace detail {

// The product of all but the last `kept` sizes; 0, which no geometry holds, unless it is a sane count.
static inline int64_t Outer(const Ints& shape, size_t kept = 0) {
    int64_t product = 1;
    for (size_t i = 0; i + kept < shape.size; ++i) {
        if (shape[i] < 1 || shape[i] > INT64_MAX / product) return 0;
        product *= shape[i];
    }
    return product;
}

// The size that is `back` axes before the last one; 1 where the shape has no such axis.
static inline int64_t Inner(const Ints& shape, size_t back) {
    return back < shape.size ? shape[shape.size - 1 - back] : 1;
}

// False for the bits of a wider type, such as a float's for a float16 tensor.
static inline bool Fits(uint64_t bits, Dtype dtype) { return bits >> (kDtypeBits[size_t(dtype)] - 1) <= 1; }

}  // namespace detail

// Strides and offsets count elements.
struct View {
    Ints stride;
    int64_t offset;
};

[[nodiscard]] static inline bool FindViewCopy(const Target& target, Dtype dtype, const Ints& size,
                                              const View& dst, const View& src, Launch& launch) {
    using namespace detail;
    if (dst.stride.size != size.size || src.stride.size != size.size) return Miss(launch);
    if (size.size > kMaxRank || dst.offset < 0 || src.offset < 0) return Miss(launch);
    Ints geometry{kDtypeBits[size_t(dtype)] / 8};
    size_t& count = geometry.size;
    for (size_t i = 0; i < size.size; ++i) {
        if (size[i] == 1) continue;
        for (int64_t value : {size[i], src.stride[i], dst.stride[i]}) geometry.data[count++] = value;
    }
    while (count < 4) geometry.data[count++] = 1;  // a single element
    return Find("view_copy", target, geometry,
                {{"src_offset", uint64_t(src.offset)}, {"dst_offset", uint64_t(dst.offset)}}, launch);
}

// `pad` is in PyTorch's order: left, right, then top, bottom, then front, back.
[[nodiscard]] static inline bool FindCircularPad(const Target& target, Dtype dtype, const Ints& shape,
                                                 const Ints& pad, Launch& launch) {
    using namespace detail;
    if (pad.size != 2 && pad.size != 4 && pad.size != 6) return Miss(launch);
    int64_t p[6] = {};
    std::memcpy(p, pad.data, pad.size * sizeof(int64_t));
    const bool deep = p[4] != 0 || p[5] != 0;
    return Find("circular_pad", target,
                {int64_t(dtype), Outer(shape, deep ? 3 : 2), deep ? Inner(shape, 2) : 1, p[4], p[5],
                 Inner(shape, 1), p[2], p[3], Inner(shape, 0), p[0], p[1]},
                {}, launch);
}

enum class Layout { kND, kNZ };

struct Window {
    int64_t row, column, rows, columns;
};

[[nodiscard]] static inline bool FindTExtract(const Target& target, Dtype dtype, Layout layout,
                                              const Ints& dst_shape, const Ints& src_shape, Window window,
                                              Launch& launch) {
    using namespace detail;
    if (window.row < 0 || window.column < 0) return Miss(launch);
    const int64_t bits = kDtypeBits[size_t(dtype)], nz = layout == Layout::kNZ;
    const int64_t byte_in_strip = window.column % 64 * bits / 8 % 32;
    return Find("textract", target,
                {bits, nz, Outer(src_shape, 2), Inner(src_shape, 1), Inner(src_shape, 0), Inner(dst_shape, 1),
                 Inner(dst_shape, 0), window.rows, window.columns, nz * byte_in_strip},
                {{"row", uint64_t(window.row)}, {"column", uint64_t(window.column)}}, launch);
}

// The bits of a scalar, which must have the tensor's own type: Bits(6.0f) for float32.
template <class T>
static inline uint64_t Bits(T scalar) {
    static_assert(sizeof(T) <= sizeof(uint64_t));
    uint64_t bits = 0;
    std::memcpy(&bits, &scalar, sizeof(T));
    return bits;
}

struct Mask {
    Dtype dtype;
    Ints shape;
    bool scalar_where_zero = false;
    bool reuse = false;
};

[[nodiscard]] static inline bool FindSelectWithBytesMask(const Target& target, Dtype dtype, const Ints& shape,
                                                         const Mask& mask, uint64_t scalar_bits,
                                                         Launch& launch) {
    using namespace detail;
    if (shape.size > kMaxRank || !Outer(shape) || !Outer(mask.shape)) return Miss(launch);
    if (!Fits(scalar_bits, dtype)) return Miss(launch);
    int64_t geometry[6 + 2 * kMaxRank];
    int64_t* const end = geometry + 6 + 2 * kMaxRank;
    int64_t* first = end;
    const auto prepend = [&first](int64_t a, int64_t b) { *--first = b, *--first = a; };
    // Pairs of a size and the mask's stride, with each axis merged into the next where the mask allows.
    int64_t mask_stride = Inner(mask.shape, 0);
    prepend(Inner(shape, 0), mask_stride >= Inner(shape, 0));
    for (size_t back = 1; back < shape.size; ++back) {
        const int64_t size = Inner(shape, back), mask_size = Inner(mask.shape, back);
        const int64_t step = mask_size > 1 ? mask_stride : 0;
        if (step == first[0] * first[1]) {
            first[0] *= size;
        } else if (size > 1) {
            prepend(size, step);
        }
        mask_stride *= mask_size;
    }
    if (end - first == 2) prepend(1, first[0] * first[1]);
    prepend(mask.scalar_where_zero, mask.reuse);
    prepend(kDtypeBits[size_t(dtype)] / 8, kDtypeBits[size_t(mask.dtype)] / 8);
    const Ints merged(first, size_t(end - first));
    return Find("select_with_bytes_mask", target, merged, {{"scalar", scalar_bits}}, launch);
}

struct Bound {
    enum { kNone, kScalar, kTensor } kind = kNone;
    uint64_t bits = 0;  // of a scalar
    std::optional<Ints> shape = {};  // of a tensor that broadcasts
};

[[nodiscard]] static inline bool FindClamp(const Target& target, Dtype dtype, const Ints& shape,
                                           const Bound& lower, const Bound& upper, Launch& launch) {
    using namespace detail;
    const Ints &lows = lower.shape ? *lower.shape : shape, &highs = upper.shape ? *upper.shape : shape;
    if (shape.size > kMaxRank || !Outer(shape) || !Outer(lows) || !Outer(highs)) return Miss(launch);
    if (!Fits(lower.bits | upper.bits, dtype)) return Miss(launch);
    int64_t geometry[7 + 3 * kMaxRank];
    int64_t* const end = geometry + 7 + 3 * kMaxRank;
    int64_t* first = end;
    const auto prepend = [&first](int64_t a, int64_t b, int64_t c) { *--first = c, *--first = b, *--first = a; };
    if (Outer(lows) != Outer(shape) || Outer(highs) != Outer(shape)) {
        // A size and both bounds' strides, with each axis merged into the next where the bounds allow.
        int64_t low_stride = 1, high_stride = 1;
        for (size_t back = 0; back < shape.size; ++back) {
            const int64_t size = Inner(shape, back);
            const int64_t low = Inner(lows, back) > 1 ? low_stride : 0;
            const int64_t high = Inner(highs, back) > 1 ? high_stride : 0;
            if (first != end && low == first[0] * first[1] && high == first[0] * first[2]) {
                first[0] *= size;
            } else if (size > 1) {
                prepend(size, low, high);
            }
            low_stride *= Inner(lows, back), high_stride *= Inner(highs, back);
        }
        if (end - first == 3) prepend(1, first[0] * first[1], first[0] * first[2]);
    }
    prepend(Outer(shape), lower.kind, upper.kind);
    *--first = int64_t(dtype);
    return Find("clamp", target, Ints(first, size_t(end - first)), {{"min", lower.bits}, {"max", upper.bits}},
                launch);
}

enum class PadMode { kConstant, kReflect, kReplicate };

// `pad` is in PyTorch's order. `value_bits` are those of a constant pad's value, and otherwise 0.
[[nodiscard]] static inline bool FindPad(const Target& target, Dtype dtype, const Ints& shape,
                                         const Ints& pad, PadMode mode, uint64_t value_bits, Launch& launch) {
    using namespace detail;
    if (pad.size % 2 || pad.size > 16 || pad.size > 2 * shape.size) return Miss(launch);
    // A size and two pads for each axis. Neighbours without pads count as one, and the first has none.
    Ints geometry{kDtypeBits[size_t(dtype)] / 8, int64_t(mode), 1, 0, 0};
    for (size_t axis = 0; axis < shape.size; ++axis) {
        const size_t at = 2 * (shape.size - 1 - axis);
        const int64_t before = at < pad.size ? pad[at] : 0, after = at < pad.size ? pad[at + 1] : 0;
        int64_t* const last = geometry.data + geometry.size - 3;
        if (shape[axis] < 0) return Miss(launch);
        if (before || after || last[1] || last[2]) {
            for (int64_t value : {shape[axis], before, after}) geometry.data[geometry.size++] = value;
        } else if (shape[axis] > 0 && last[0] > INT64_MAX / shape[axis]) {
            return Miss(launch);
        } else {
            last[0] *= shape[axis];
        }
    }
    if (!Fits(value_bits, dtype)) return Miss(launch);
    return Find("pad", target, geometry, {{"value", value_bits}}, launch);
}

// `rows` is the product of the sizes before the axis. `runs` has each input's elements, divided by `rows`.
[[nodiscard]] static inline bool FindConcat(const Target& target, Dtype dtype, int64_t rows,
                                            List<int64_t> runs, Launch& launch) {
    detail::Fields fields;
    for (int64_t number : {kDtypeBits[size_t(dtype)] / 8, rows}) fields.Add(number);
    for (int64_t run : runs) fields.Add(run);
    return Find("concat", target, fields.Finish(), {}, launch);
}

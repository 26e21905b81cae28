// Tuned tilings, written by `tilewright export --format header`. C++17, for a little-endian host.
// The calls are at the end. Each fills a `Launch` and returns true, or returns false for a miss.
// None validates the request: the caller answers for its bounds, as with any tiling function.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

namespace tilewright {

$declarations
struct Target {
    std::string_view kernel;  // "cann", "tilewright" or "custom": bytes for one are garbage to another
    std::string_view soc;     // as aclrtGetSocName gives it, such as "Ascend910B2"
    uint64_t cores = 0;       // vector cores; 0 for all that the SoC has
    uint64_t ub_bytes = 0;    // likewise
};

// A view of some values: {1, 2, 3}, a vector, an array, or List(pointer, count). It must not outlive them.
template <class T>
class List {
public:
    constexpr List() = default;
    constexpr List(const T* first, size_t count) : first_(first), count_(count) {}
    constexpr List(std::initializer_list<T> values) : List(std::data(values), values.size()) {}
    template <class Container, class = decltype(std::declval<const Container&>().data())>
    constexpr List(const Container& values) : List(values.data(), values.size()) {}

    constexpr size_t size() const { return count_; }
    constexpr const T* begin() const { return first_; }
    constexpr const T* end() const { return first_ + count_; }
    constexpr const T& operator[](size_t index) const { return first_[index]; }

private:
    const T* first_ = nullptr;
    size_t count_ = 0;
};

// The kernel must have been compiled with `name` set to this C++ text.
struct Constant {
    const char* name;
    const char* value;
};

struct Argument {
    enum { kTensor, kWorkspace, kTiling, kNull, kValue } kind;
    const char* name;          // of a tensor; or a value's dtype, which is empty for a struct
    const char* bytes;         // of a value. They are not aligned, so copy them
    uint32_t size, alignment;  // of a value; the alignment is 0 where it is unknown
};

// Its size depends on the export, so files that disagree on it fail to link.
template <size_t kRoom>
struct SizedLaunch {
    uint64_t tiling_key;
    uint64_t workspace_bytes;
    uint32_t block_dim;
    uint32_t local_memory_bytes;  // 0: leave it unset
    uint32_t size;                // of the struct in `data`
    bool measured;                // false: no NPU chose it
    bool tuned;                   // false: it is the kernel's default
    bool barred;                  // after a miss: the default failed on a device, so do not fall back on it
    const char* entry;
    const char* kernel_version;
    const char* cann_version;  // that it was measured under, or empty
    List<Constant> constants;
    List<Argument> arguments;
    alignas(8) unsigned char data[kRoom];
};
using Launch = SizedLaunch<kMaxTilingBytes>;

// A copy of some integers: {1, 2, 3}, a vector, an array, or Ints(pointer, count).
struct Ints {
    static constexpr size_t kMost = 1 + 3 * kMaxRank;  // the longest geometry
    size_t size;
    int64_t data[kMost];

    // Too many become a lone -1, which matches nothing.
    template <class Integer>
    Ints(const Integer* first, size_t count) : size(count <= kMost ? count : 1) {
        for (size_t i = 0; i < size; ++i) data[i] = count <= kMost ? int64_t(first[i]) : -1;
    }
    Ints(std::initializer_list<int64_t> list) : Ints(list.begin(), list.size()) {}
    template <class Container, class = decltype(std::declval<const Container&>().data())>
    Ints(const Container& values) : Ints(values.data(), values.size()) {}

    int64_t operator[](size_t index) const { return data[index]; }
};

// An offset, or the bits of a scalar.
struct FreeValue {
    std::string_view name;
    uint64_t value;
};

// Tables and functions are static, so that files with different exports link together.
namespace detail {

struct Platform {
    std::string_view op, kernel, soc;
    uint64_t cores, ub_bytes, soc_cores, soc_ub_bytes;
};

// Adds value / divisor * multiplier to the member of `size` bytes at byte `at`, which holds up to `most`.
// The value must leave this remainder; with a divisor of 0, it must equal it.
struct Patch {
    std::string_view name;
    uint64_t divisor, remainder, multiplier, most;
    uint32_t at, size;
};

struct Call {
    const char *entry, *kernel_version, *cann_version;
    uint32_t constants, constant_count, arguments, argument_count;
};

// The entries of one geometry follow each other, the best first.
struct Entry {
    uint32_t platform, geometry, geometry_size, patches, patch_count, call;
    uint64_t tiling_key, workspace_bytes;
    uint32_t block_dim, local_memory_bytes, size;
    bool measured, tuned, barred, last;
    const char* data;
};

// Each table starts with a blank row, because C++ has no empty arrays.
$tables
static inline uint64_t Hash(const Ints& geometry) {
    uint64_t hash = 0;
    for (size_t i = 0; i < geometry.size; ++i) hash = (hash + uint64_t(geometry[i])) * kHashMultiplier;
    return hash >> 32;
}

static inline bool Matches(const Entry& entry, std::string_view op, const Target& target,
                           const Ints& geometry) {
    const Platform& platform = kPlatforms[entry.platform];
    return entry.geometry_size == geometry.size &&
           std::memcmp(kGeometries + entry.geometry, geometry.data, geometry.size * sizeof(int64_t)) == 0 &&
           platform.op == op && platform.kernel == target.kernel && platform.soc == target.soc &&
           platform.cores == (target.cores ? target.cores : platform.soc_cores) &&
           platform.ub_bytes == (target.ub_bytes ? target.ub_bytes : platform.soc_ub_bytes);
}

static inline bool Apply(const Patch& patch, std::initializer_list<FreeValue> values, unsigned char* data) {
    for (const auto& [name, value] : values) {
        if (name != patch.name) continue;
        if (patch.divisor == 0) return value == patch.remainder;
        if (value % patch.divisor != patch.remainder) return false;
        uint64_t member = 0;
        std::memcpy(&member, data + patch.at, patch.size);
        if (value / patch.divisor > (patch.most - member) / patch.multiplier) return false;
        member += value / patch.divisor * patch.multiplier;
        std::memcpy(data + patch.at, &member, patch.size);
        return true;
    }
    return false;
}

static inline bool Fill(const Entry& entry, std::initializer_list<FreeValue> values, Launch& launch) {
    std::memcpy(launch.data, entry.data, entry.size);
    for (uint32_t i = 0; i < entry.patch_count; ++i) {
        if (!Apply(kPatches[entry.patches + i], values, launch.data)) return false;
    }
    launch.tiling_key = entry.tiling_key;
    launch.workspace_bytes = entry.workspace_bytes;
    launch.block_dim = entry.block_dim;
    launch.local_memory_bytes = entry.local_memory_bytes;
    launch.size = entry.size;
    launch.measured = entry.measured;
    launch.tuned = entry.tuned;
    const Call& call = kCalls[entry.call];
    launch.entry = call.entry;
    launch.kernel_version = call.kernel_version;
    launch.cann_version = call.cann_version;
    launch.constants = {kConstants + call.constants, call.constant_count};
    launch.arguments = {kArguments + call.arguments, call.argument_count};
    return true;
}

static inline bool Miss(Launch& launch, bool barred = false) {
    launch.barred = barred;
    return false;
}

// An op file's fields as a geometry. Of too many numbers, the last that fits is a hash of all the rest.
class Fields {
public:
    void Add(int64_t number) {
        if (count_ < Ints::kMost) geometry_.data[count_] = number;
        if (++count_ >= Ints::kMost) rest_ = Mix(rest_, &number, sizeof(number));
    }
    void Add(bool flag) { Add(int64_t(flag)); }
    void Add(double real) {
        int64_t bits;
        std::memcpy(&bits, &real, sizeof(bits));
        Add(bits);
    }
    void Add(std::string_view text) { Add(int64_t(Mix(kBasis, text.data(), text.size()) >> 1)); }
    template <class T>
    void Add(const std::optional<T>& value) {
        Add(value.has_value());
        if (value) Add(*value);
    }
    template <class T>
    void Add(const List<T>& values) {
        Add(int64_t(values.size()));
        for (const T& value : values) Add(value);
    }
    template <class... T>
    void Add(const std::tuple<T...>& values) {
        std::apply([this](const T&... value) { (this->Add(value), ...); }, values);
    }

    const Ints& Finish() {
        if (count_ > Ints::kMost) geometry_.data[Ints::kMost - 1] = int64_t(rest_ >> 1);
        if (count_ > 0) geometry_.size = count_ < Ints::kMost ? count_ : Ints::kMost;
        return geometry_;
    }

private:
    static constexpr uint64_t kBasis = 0xCBF29CE484222325u, kPrime = 0x100000001B3u;  // of FNV-1a

    static uint64_t Mix(uint64_t hash, const void* bytes, size_t size) {
        for (size_t i = 0; i < size; ++i) hash = (hash ^ static_cast<const uint8_t*>(bytes)[i]) * kPrime;
        return hash;
    }

    Ints geometry_{0};
    size_t count_ = 0;
    uint64_t rest_ = kBasis;
};

template <class... T>
static inline Ints GeometryOf(const T&... values) {
    Fields fields;
    (fields.Add(values), ...);
    return fields.Finish();
}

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

// Any op, by its geometry: the numbers that end a result's key. After a miss, only `barred` is of use.
[[nodiscard]] static inline bool Find(std::string_view op, const Target& target, const Ints& geometry,
                                      std::initializer_list<FreeValue> values, Launch& launch) {
    using namespace detail;
    constexpr size_t slots = sizeof(kSlots) / sizeof(kSlots[0]);
    for (uint64_t probe = Hash(geometry); kSlots[probe % slots] != 0; ++probe) {
        const Entry* entry = kEntries + kSlots[probe % slots];
        if (!Matches(*entry, op, target, geometry)) continue;
        for (; !Fill(*entry, values, launch); ++entry) {
            if (entry->last) return Miss(launch);
        }
        launch.barred = entry->barred;
        return !entry->barred;
    }
    return Miss(launch);
}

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

$finders
}  // namespace tilewright

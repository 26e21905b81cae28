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

$finders
}  // namespace tilewright

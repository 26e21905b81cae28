// Element types, formats, status codes and the checked C calls, under the names that CANN gives them.
#ifndef TILEWRIGHT_TYPES_H
#define TILEWRIGHT_TYPES_H

// Host code counts on CANN's headers for many of these.
#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

// Each row has a name, its number and its bits.
#define TILEWRIGHT_DTYPES(ROW)                                                                               \
    ROW(FLOAT, 0, 32) ROW(FLOAT16, 1, 16) ROW(INT8, 2, 8) ROW(INT32, 3, 32) ROW(UINT8, 4, 8)                 \
    ROW(INT16, 6, 16) ROW(UINT16, 7, 16) ROW(UINT32, 8, 32) ROW(INT64, 9, 64) ROW(UINT64, 10, 64)            \
    ROW(DOUBLE, 11, 64) ROW(BOOL, 12, 8) ROW(STRING, 13, 0) ROW(DUAL_SUB_INT8, 14, 8)                        \
    ROW(DUAL_SUB_UINT8, 15, 8) ROW(COMPLEX64, 16, 64) ROW(COMPLEX128, 17, 128) ROW(QINT8, 18, 8)             \
    ROW(QINT16, 19, 16) ROW(QINT32, 20, 32) ROW(QUINT8, 21, 8) ROW(QUINT16, 22, 16) ROW(RESOURCE, 23, 64)    \
    ROW(STRING_REF, 24, 0) ROW(DUAL, 25, 40) ROW(VARIANT, 26, 64) ROW(BF16, 27, 16) ROW(UNDEFINED, 28, 0)    \
    ROW(INT4, 29, 4) ROW(UINT1, 30, 1) ROW(INT2, 31, 2) ROW(UINT2, 32, 2) ROW(COMPLEX32, 33, 32)             \
    ROW(HIFLOAT8, 34, 8) ROW(FLOAT8_E5M2, 35, 8) ROW(FLOAT8_E4M3FN, 36, 8) ROW(FLOAT8_E8M0, 37, 8)           \
    ROW(FLOAT6_E3M2, 38, 6) ROW(FLOAT6_E2M3, 39, 6) ROW(FLOAT4_E2M1, 40, 4) ROW(FLOAT4_E1M2, 41, 4)          \
    ROW(HIFLOAT4, 42, 4) ROW(MAX, 43, 0)

#define TILEWRIGHT_FORMATS(ROW)                                                                              \
    ROW(NCHW, 0) ROW(NHWC, 1) ROW(ND, 2) ROW(NC1HWC0, 3) ROW(FRACTAL_Z, 4) ROW(NC1HWC0_C04, 12)              \
    ROW(FRACTAL_Z_C04, 13) ROW(CHWN, 14) ROW(HWCN, 16) ROW(C1HWNCoC0, 25) ROW(NDHWC, 27) ROW(FRACTAL_ZZ, 28) \
    ROW(FRACTAL_NZ, 29) ROW(NCDHW, 30) ROW(DHWCN, 31) ROW(NDC1HWC0, 32) ROW(FRACTAL_Z_3D, 33) ROW(CN, 34)    \
    ROW(NC, 35) ROW(DHWNC, 36) ROW(RESERVED, 40) ROW(ALL, 41) ROW(NULL, 42) ROW(NCL, 47) ROW(C1HWC0, 49)     \
    ROW(FRACTAL_NZ_C0_16, 50) ROW(FRACTAL_NZ_C0_32, 51) ROW(FRACTAL_NZ_C0_2, 52) ROW(FRACTAL_NZ_C0_4, 53)    \
    ROW(FRACTAL_NZ_C0_8, 54) ROW(MAX, 255)

#define TILEWRIGHT_ROW(name, number, ...) C_DT_##name = number,
enum C_DataType { TILEWRIGHT_DTYPES(TILEWRIGHT_ROW) };
#undef TILEWRIGHT_ROW
#define TILEWRIGHT_ROW(name, number) C_FORMAT_##name = number,
enum C_Format { TILEWRIGHT_FORMATS(TILEWRIGHT_ROW) };
#undef TILEWRIGHT_ROW

using UINT32 = uint32_t;
using std::make_shared, std::map, std::pair, std::string, std::to_string, std::unique_ptr, std::vector;

namespace AscendC {}

namespace ge {

#define TILEWRIGHT_ROW(name, number, ...) DT_##name = number,
enum DataType { TILEWRIGHT_DTYPES(TILEWRIGHT_ROW) };
#undef TILEWRIGHT_ROW
#define TILEWRIGHT_ROW(name, number) FORMAT_##name = number,
enum Format { TILEWRIGHT_FORMATS(TILEWRIGHT_ROW) };
#undef TILEWRIGHT_ROW

using char_t = char;
using float32_t = float;
using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_NULL_PTR = 50331538;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
constexpr int32_t kDataTypeSizeBitOffset = 1000;

// A type narrower than a byte gives its bits plus `kDataTypeSizeBitOffset`, and one with no size gives -1.
int GetSizeByDataType(DataType dtype);
int64_t GetSizeInBytes(int64_t elements, DataType dtype);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

template <class A, class B, class Result>
bool AddOverflow(A a, B b, Result& sum) { return __builtin_add_overflow(a, b, &sum); }
template <class A, class B, class Result>
bool MulOverflow(A a, B b, Result& product) { return __builtin_mul_overflow(a, b, &product); }

class AscendString {
public:
    AscendString(const char* text = "") : text_(text ? text : "") {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    bool operator==(const AscendString& other) const { return text_ == other.text_; }
    bool operator!=(const AscendString& other) const { return text_ != other.text_; }
    bool operator<(const AscendString& other) const { return text_ < other.text_; }

private:
    std::string text_;
};

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType dtype);
    static std::string FormatToSerialString(Format format);
    static AscendString DataTypeToAscendString(DataType dtype) {
        return DataTypeToSerialString(dtype).c_str();
    }
    static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
    static bool GetDataTypeLength(DataType dtype, uint32_t& length);
};

class Shape {
public:
    Shape() {}
    explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}
    std::vector<int64_t> GetDims() const { return sizes_; }
    size_t GetDimNum() const { return sizes_.size(); }
    int64_t GetDim(size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 0; }
    int64_t GetShapeSize() const {
        return std::accumulate(sizes_.begin(), sizes_.end(), int64_t(!sizes_.empty()), std::multiplies<>());
    }

private:
    std::vector<int64_t> sizes_;
};

class Operator;

}  // namespace ge

using errno_t = int;
#define EOK 0
errno_t memcpy_s(void* to, size_t room, const void* from, size_t count);
errno_t memset_s(void* to, size_t room, int value, size_t count);
errno_t strcpy_s(char* to, size_t room, const char* from);
#define memmove_s memcpy_s
#define sprintf_s snprintf
#define snprintf_s(to, room, count, ...) snprintf(to, std::min<size_t>(room, (count) + 1), __VA_ARGS__)
#define vsnprintf_s(to, room, count, ...) vsnprintf(to, std::min<size_t>(room, (count) + 1), __VA_ARGS__)

#endif

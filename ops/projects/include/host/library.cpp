// What CANN's libraries would define for the headers beside this file.
#include <unistd.h>

#include "tilewright_slog.h"
#include "tilewright_template_key.h"
#include "tilewright_tiling_data.h"

// Zeroed, so that bytes which a tiling function never sets are alike in every run.
void* operator new(size_t size) {
    if (void* memory = std::calloc(size + !size, 1)) return memory;
    throw std::bad_alloc();
}

errno_t memcpy_s(void* to, size_t room, const void* from, size_t count) {
    if (!to || !from || !room || count > room) return ERANGE;
    std::memmove(to, from, count);
    return EOK;
}

errno_t memset_s(void* to, size_t room, int value, size_t count) {
    if (!to || !room) return ERANGE;
    std::memset(to, value, std::min(room, count));
    return count > room ? ERANGE : EOK;
}

errno_t strcpy_s(char* to, size_t room, const char* from) {
    return memcpy_s(to, room, from, std::strlen(from) + 1);
}

namespace ge {

static int BitsOf(DataType dtype) {
#define ROW(name, number, bits) if (dtype == number) return bits;
    TILEWRIGHT_DTYPES(ROW)
#undef ROW
    return 0;
}

int GetSizeByDataType(DataType dtype) {
    const int bits = BitsOf(dtype);
    return bits == 0 ? -1 : bits < 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t elements, DataType dtype) {
    return elements < 0 || !BitsOf(dtype) ? -1 : (elements * BitsOf(dtype) + 7) / 8;
}

bool TypeUtils::GetDataTypeLength(DataType dtype, uint32_t& length) {
    return BitsOf(dtype) && (length = GetSizeByDataType(dtype));
}

std::string TypeUtils::DataTypeToSerialString(DataType dtype) {
    if (dtype == DT_BF16) return "DT_BFLOAT16";
#define ROW(name, number, bits) if (dtype == number) return "DT_" #name;
    TILEWRIGHT_DTYPES(ROW)
#undef ROW
    return "UNDEFINED";
}

std::string TypeUtils::FormatToSerialString(Format format) {
#define ROW(name, number) if (format == number) return #name;
    TILEWRIGHT_FORMATS(ROW)
#undef ROW
    return "RESERVED";
}

}  // namespace ge

int64_t gert::Shape::GetShapeSize() const {
    int64_t elements = 1;
    for (size_t axis = 0; axis < rank_; ++axis) {
        if (ge::MulOverflow(elements, sizes_[axis], elements)) return kInvalidDimValue;
    }
    return elements;
}

namespace fe {

[[noreturn]] static void Lack(const std::string& what) {
    std::fprintf(stderr, "it asks the platform for %s, which tilewright lacks\n", what.c_str());
    _exit(1);
}

bool PlatFormInfos::GetPlatformRes(const std::string& section, Section& values) const {
    if (!sections.count(section)) Lack(section);
    values = sections.at(section);
    return true;
}

bool PlatFormInfos::GetPlatformRes(const std::string& section, const std::string& key,
        std::string& value) const {
    if (!sections.count(section) || !sections.at(section).count(key)) Lack(key + " of " + section);
    value = sections.at(section).at(key);
    return true;
}

uint64_t PlatFormInfos::Number(const char* section, const char* key) const {
    std::string value;
    GetPlatformRes(section, key, value);
    return std::stoull(value);
}

void PlatFormInfos::GetLocalMemSize(const LocalMemType& memory, uint64_t& size) const {
    const char* keys[] = {"l0_a_size", "l0_b_size", "l0_c_size", "l1_size", "l2_size",
                          "ub_size",   "memory_size", "fb0_size", "bt_size", "an unknown memory"};
    const bool is_shared = memory == LocalMemType::L2 || memory == LocalMemType::HBM;
    size = Number(is_shared ? "SoCInfo" : "AICoreSpec", keys[int(memory)]);
}

}  // namespace fe

namespace platform_ascendc {

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const {
    infos_->GetLocalMemSize(fe::LocalMemType(memory), size);
    if (!Is950() && (memory == CoreMemType::UB || memory == CoreMemType::L1)) size -= 256;
    if (memory == CoreMemType::UB) size -= reserved_;
}

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores,
        uint32_t vector_cores) const {
    const uint32_t vectors_to_a_cube = cube_cores ? vector_cores / cube_cores : 0;
    if (vectors_to_a_cube == 0) return slices;
    const uint32_t blocks = (slices + vectors_to_a_cube - 1) / vectors_to_a_cube;
    return vectors_to_a_cube == 2 && blocks > cube_cores ? 0 : blocks;
}

}  // namespace platform_ascendc

namespace optiling {

size_t TilingDef::Add(Field field, size_t alignment) {
    field.offset = (end_ + alignment - 1) / alignment * alignment;
    end_ = field.offset + field.width * std::max<size_t>(field.count, 1);
    storage_->own.resize(GetDataSize());
    return fields_.emplace_back(field).offset;
}

size_t TilingDef::TilewrightAdd(const char* name, TilingDef& inner) {
    inner.storage_->outer = storage_;
    return inner.storage_->offset =
        Add({name, inner.class_name_, 0, inner.GetDataSize(), 0, 0, inner.fields_}, 8);
}

void TilingDef::SaveToBuffer(void* buffer, size_t capacity) {
    if (!storage_->lent) memcpy_s(buffer, capacity, TilewrightBytes(), GetDataSize());
}

}  // namespace optiling

namespace tilewright_host {

void LogError(const char* file, int line, const char* format, ...) {
    if (file) {
        std::fprintf(stderr, "%s:%d: ", std::strrchr(file, '/') ? std::strrchr(file, '/') + 1 : file, line);
    }
    va_list arguments;
    va_start(arguments, format);
    std::vfprintf(stderr, format, arguments);
    va_end(arguments);
    std::fputc('\n', stderr);
}

std::vector<uint64_t> UintValues(const std::vector<uint64_t>& declared) {
    if (declared.at(0) == ASCENDC_TPL_UI_LIST) return {declared.begin() + 1, declared.end()};
    std::vector<uint64_t> values;
    size_t at = 2;
    for (uint64_t ranges = declared.at(1); ranges > 0; --ranges, at += 2) {
        for (uint64_t value = declared.at(at); value <= declared.at(at + 1); ++value) values.push_back(value);
    }
    if (declared[0] == ASCENDC_TPL_UI_MIX) values.insert(values.end(), declared.begin() + at, declared.end());
    return values;
}

uint64_t TemplateKey(const KeyParts& parts, const std::vector<uint64_t>& arguments) {
    uint64_t key = 0, shift = 0;
    for (size_t i = 0; i < parts.size() && i < arguments.size(); shift += parts[i++].bits) {
        const std::vector<uint64_t>& values = parts[i].values;
        uint64_t code = arguments[i];
        if (parts[i].kind == "uint") {
            code = std::find(values.begin(), values.end(), code) - values.begin();
            if (code == values.size()) return INVALID_TILING_KEY;
        }
        if (shift + parts[i].bits > 64) return INVALID_TILING_KEY;
        key |= code << shift;
    }
    return key;
}

}  // namespace tilewright_host

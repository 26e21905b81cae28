// Tiling data that is declared with BEGIN_TILING_DATA_DEF. The kernel gets a plain struct of the same layout.
#ifndef TILEWRIGHT_TILING_DATA_H
#define TILEWRIGHT_TILING_DATA_H

#include "tilewright_definition.h"

namespace optiling {

// A field is aligned to its element's size. A struct is aligned to 8 bytes, and padded to a multiple of 8.
class TilingDef {
public:
    struct Field {
        std::string name, type;
        size_t offset, width, count;  // a count of 0 is no array
        char number;                  // 'i', 'u' or 'f'; 0 for a struct
        std::vector<Field> fields;    // of a struct
    };

    size_t GetDataSize() const { return (end_ + 7) / 8 * 8; }
    const char* GetTilingClassName() const { return class_name_; }
    void SetDataPtr(void* data) { storage_->lent = static_cast<uint8_t*>(data); }
    void SaveToBuffer(void* buffer, size_t capacity);
    const std::vector<Field>& TilewrightFields() const { return fields_; }

protected:
    TilingDef(const char* class_name, void* data) : class_name_(class_name) { SetDataPtr(data); }
    uint8_t* TilewrightBytes() const { return storage_->Bytes(); }
    size_t TilewrightAdd(const char* name, TilingDef& inner);
    template <class T>
    size_t TilewrightAdd(const char* name, const char* type, size_t count) {
        const char number = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
        return Add({name, type, 0, sizeof(T), count, number, {}}, sizeof(T));
    }

private:
    // Copies share it, as they do in CANN.
    struct Storage {
        uint8_t* Bytes() { return lent ? lent : outer ? outer->Bytes() + offset : own.data(); }

        std::vector<uint8_t> own;
        uint8_t* lent = nullptr;
        std::shared_ptr<Storage> outer;
        size_t offset = 0;
    };

    size_t Add(Field field, size_t alignment);

    const char* class_name_;
    size_t end_ = 0;
    std::vector<Field> fields_;
    std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
};

}  // namespace optiling

namespace tilewright_host {
bool AddTilingData(const char* op_type_and_key, optiling::TilingDef* (*make)());
}

#define BEGIN_TILING_DATA_DEF(Name)           \
    class Name : public optiling::TilingDef { \
    public:                                   \
        Name() : TilingDef(#Name, nullptr) {} \
        explicit Name(void* data) : TilingDef(#Name, data) {}

#define TILING_DATA_FIELD_DEF(Type, name)                                                              \
    void set_##name(Type value) { std::memcpy(TilewrightBytes() + name##_at_, &value, sizeof value); } \
    Type get_##name() const { return *reinterpret_cast<Type*>(TilewrightBytes() + name##_at_); }       \
    size_t name##_at_ = TilewrightAdd<Type>(#name, #Type, 0);

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                      \
    void set_##name(const Type* values) { std::memmove(get_##name(), values, sizeof(Type) * (count)); } \
    Type* get_##name() const { return reinterpret_cast<Type*>(TilewrightBytes() + name##_at_); }        \
    size_t name##_at_ = TilewrightAdd<Type>(#name, #Type, count);

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name;                                   \
    size_t name##_at_ = TilewrightAdd(#name, name);

#define END_TILING_DATA_DEF };

#define REGISTER_TILING_DATA_CLASS(op_type, Name) \
    static const bool TILEWRIGHT_UNIQUE =         \
        tilewright_host::AddTilingData(#op_type, []() -> optiling::TilingDef* { return new Name(); });

#endif

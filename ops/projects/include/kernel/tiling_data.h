// How a registered kernel reads its tiling data and its key. The wrapper defines TILEWRIGHT_TILING_DATA.
#pragma once

// Word by word, since the device's compiler has no memcpy from global memory.
template <class T>
__aicore__ inline void TilewrightCopyTiling(T& to, const __gm__ void* from) {
    typedef uint32_t __attribute__((__may_alias__)) Word;
    constexpr uint32_t words = alignof(T) < sizeof(Word) ? 0 : sizeof(T) / sizeof(Word);
    for (uint32_t i = 0; i < words; ++i) ((Word*)&to)[i] = ((const __gm__ Word*)from)[i];
    for (uint32_t i = words * sizeof(Word); i < sizeof(T); ++i) {
        ((uint8_t*)&to)[i] = ((const __gm__ uint8_t*)from)[i];
    }
}

#undef TILING_KEY_IS
#undef TILING_KEY_LIST
#undef REGISTER_TILING_DEFAULT
#undef REGISTER_TILING_FOR_TILINGKEY
#undef REGISTER_NONE_TILING

template <class... Keys>
__aicore__ constexpr bool TilewrightIsAmong(uint64_t key, Keys... keys) {
    return ((key == uint64_t(keys)) || ...);
}

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(...) TilewrightIsAmong(TILING_KEY_VAR, __VA_ARGS__)

// Within its function, this hides the struct that the host registered.
#define REGISTER_TILING_DEFAULT(...) using TilewrightTilingData = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING

#define GET_TILING_DATA_WITH_STRUCT(Struct, name, address) \
    Struct name;                                           \
    TilewrightCopyTiling(name, address);
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(TILEWRIGHT_TILING_DATA, name, address)
#define GET_TILING_DATA_MEMBER(Struct, member, name, address) \
    GET_TILING_DATA_WITH_STRUCT(decltype(Struct::member), name, address + __builtin_offsetof(Struct, member))

#define __tiling_data_ptr__ __gm__ const
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, pointer, address) \
    __tiling_data_ptr__ Struct* pointer = (__tiling_data_ptr__ Struct*)(address);
#define COPY_TILING_WITH_STRUCT(Struct, address, pointer)        \
    GET_TILING_DATA_WITH_STRUCT(Struct, pointer##Copy, address) \
    const Struct* pointer = &pointer##Copy;
#define COPY_TILING_WITH_ARRAY(Element, count, address, pointer) \
    Element pointer##Copy[count];                                \
    TilewrightCopyTiling(pointer##Copy, address);                \
    const Element(*pointer)[count] = &pointer##Copy;

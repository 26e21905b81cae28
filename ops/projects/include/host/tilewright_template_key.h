// A tiling key that packs a kernel's template arguments, the first in the lowest bits.
#ifndef TILEWRIGHT_TEMPLATE_KEY_H
#define TILEWRIGHT_TEMPLATE_KEY_H

#include "tilewright_definition.h"

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))

constexpr uint64_t INVALID_TILING_KEY = UINT64_MAX;

namespace tilewright_host {

struct KeyPart {
    // The code of a "uint" is its place among the values. Any other kind is its own code.
    std::string name, kind;
    uint64_t bits;
    std::vector<uint64_t> values;
};
using KeyParts = std::vector<KeyPart>;

// From a list, from a count of ranges and their ends, or from both.
std::vector<uint64_t> UintValues(const std::vector<uint64_t>& declared);
uint64_t TemplateKey(const KeyParts& parts, const std::vector<uint64_t>& arguments);
const KeyParts& DeclareKey(const char* file, const KeyParts& parts);
bool SelectKeys(const char* file, const std::vector<KeyParts>& selections);

template <class... Values>
std::vector<uint64_t> Numbers(Values... values) { return {uint64_t(values)...}; }

}  // namespace tilewright_host

#define TILEWRIGHT_PART(name, kind, bits, ...) tilewright_host::KeyPart{name, kind, bits, {__VA_ARGS__}}
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
    tilewright_host::KeyPart{#name, "uint", bits, tilewright_host::UintValues({__VA_ARGS__})}
#define ASCENDC_TPL_BOOL_DECL(name, ...) TILEWRIGHT_PART(#name, "number", 1, __VA_ARGS__)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) TILEWRIGHT_PART(#name, "number", 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL(name, ...) TILEWRIGHT_PART(#name, "number", 8, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) TILEWRIGHT_PART(#name, "number", 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) TILEWRIGHT_PART(#name, "type", 8, __VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(op_type, ...) \
    static const tilewright_host::KeyParts tilewright_key_parts = \
        tilewright_host::DeclareKey(__FILE__, {__VA_ARGS__})

#define ASCENDC_TPL_UINT_SEL(name, ...) ASCENDC_TPL_UINT_DECL(name, 0, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_FORMAT_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DATATYPE_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_KERNEL_TYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) TILEWRIGHT_PART("", "kernel_type", 0, __VA_ARGS__)
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) TILEWRIGHT_PART("", "deterministic", 0)
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) TILEWRIGHT_PART(#__VA_ARGS__, "struct", 0)
#define ASCENDC_TPL_ARGS_SEL(...) tilewright_host::KeyParts{__VA_ARGS__}
#define ASCENDC_TPL_SEL(...) \
    static const bool TILEWRIGHT_UNIQUE = tilewright_host::SelectKeys(__FILE__, {__VA_ARGS__});

#define GET_TPL_TILING_KEY(...) \
    tilewright_host::TemplateKey(tilewright_key_parts, tilewright_host::Numbers(__VA_ARGS__))
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif

// Collects what the host code declares, and describes it in JSON for `declared.py`.
#include "registry.h"

#include <cxxabi.h>

#include "tilewright_template_key.h"
#include "tilewright_tiling_data.h"

namespace tilewright_host {
namespace {

struct Registry {
    std::map<std::string, Functions> functions;
    std::map<std::string, ops::OpDef* (*)()> definitions;
    std::map<std::string, optiling::TilingDef* (*)()> tiling_data;
    std::map<std::string, KeyParts> keys;  // by the file that declares them
    std::map<std::string, std::vector<KeyParts>> selections;
};

// Other files' globals fill it, in any order.
Registry& Registered() {
    static Registry registry;
    return registry;
}

using Members = std::vector<std::pair<std::string, std::string>>;

std::string Object(const Members& members) {
    std::string text;
    for (const auto& [name, json] : members) text += (text.empty() ? "" : ",") + Json(name) + ":" + json;
    return "{" + text + "}";
}

template <class Items, class Describe>
std::string List(const Items& items, Describe describe) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ",") + describe(item);
    return "[" + text + "]";
}

template <class Map, class Describe>
std::string ByName(const Map& items, Describe describe) {
    Members members;
    for (const auto& [name, item] : items) members.emplace_back(name, describe(item));
    return Object(members);
}

std::string OfTensor(const ops::OpParamDef& tensor) {
    return Object({
        {"name", Json(tensor.name_)},
        {"is_optional", Json(tensor.option_ == ops::OPTIONAL)},
        {"is_list", Json(tensor.option_ == ops::DYNAMIC)},
        {"dtypes", List(tensor.dtypes_, [](int64_t dtype) { return Json(dtype); })},
        {"formats", List(tensor.formats_, [](int64_t format) { return Json(format); })},
        {"any_dtype", Json(tensor.any_dtype_)},
        {"any_format", Json(tensor.any_format_)},
        {"dtype_of", Json(tensor.dtype_of_)},
        {"format_of", Json(tensor.format_of_)},
        {"is_read", Json(tensor.is_read_)},
        {"has_computed_shape", Json(tensor.has_computed_shape_)},
        {"initial", List(tensor.initial_, [](const ops::ScalarVar& value) { return value.json_; })},
    });
}

std::string OfAttribute(const ops::OpAttrDef& attribute) {
    return Object({{"name", Json(attribute.name_)}, {"kind", Json(attribute.kind_)},
                   {"is_required", Json(attribute.is_required_)}, {"default", attribute.default_}});
}

std::string OfConfig(const ops::OpAICoreConfig& config) {
    return Object({{"inputs", List(config.inputs_, OfTensor)}, {"outputs", List(config.outputs_, OfTensor)},
                   {"settings", ByName(config.settings_,
                           [](const std::string& value) { return Json(value); })}});
}

std::string OfField(const optiling::TilingDef::Field& field) {
    return Object({{"name", Json(field.name)}, {"type", Json(field.type)},
                   {"offset", Json(uint64_t(field.offset))},
                   {"width", Json(uint64_t(field.width))}, {"length", Json(uint64_t(field.count))},
                   {"number", Json(std::string(field.number != 0, field.number))},
                   {"fields", List(field.fields, OfField)}});
}

std::string OfStruct(optiling::TilingDef* (*make)()) {
    const optiling::TilingDef& data = *make();
    return OfField({"", data.GetTilingClassName(), 0, data.GetDataSize(), 0, 0, data.TilewrightFields()});
}

std::string OfKey(const KeyParts& parts) {
    return List(parts, [](const KeyPart& part) {
        return Object({{"name", Json(part.name)}, {"kind", Json(part.kind)}, {"bits", Json(part.bits)},
                       {"values", Json(part.values)}});
    });
}

}  // namespace

Functions& FunctionsOf(const std::string& op_type) { return Registered().functions[op_type]; }

bool AddDefinition(const char* op_type, ops::OpDef* (*make)()) {
    return Registered().definitions.emplace(op_type, make).second;
}

bool AddTilingData(const char* op_type_and_key, optiling::TilingDef* (*make)()) {
    return Registered().tiling_data.emplace(op_type_and_key, make).second;
}

const KeyParts& DeclareKey(const char* file, const KeyParts& parts) {
    return Registered().keys[file] = parts;
}

bool SelectKeys(const char* file, const std::vector<KeyParts>& selections) {
    return Registered().selections.emplace(file, selections).second;
}

void ReportMissing(const char* symbol) {
    const char* name = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    std::fprintf(stderr, "it calls %s, which op_host does not define and tilewright lacks\n",
                 name ? name : symbol);
    std::_Exit(1);
}

std::string Describe() {
    const Registry& registry = Registered();
    Members definitions;
    for (const auto& [op_type, make] : registry.definitions) {
        ops::OpDef& definition = *make();
        Functions& functions = FunctionsOf(op_type);
        if (definition.core_.tiling_) functions.tiling = definition.core_.tiling_;
        int32_t index = 0;
        for (ops::OpParamDef& input : definition.common_.inputs_) {
            input.is_read_ |= functions.read_inputs.count(index++);
        }
        definitions.emplace_back(op_type, Object({{"common", OfConfig(definition.common_)},
                                                  {"socs", ByName(definition.core_.configs_, OfConfig)},
                                                  {"attributes", List(definition.attrs_, OfAttribute)},
                                                  {"has_tiling", Json(functions.tiling != nullptr)}}));
    }
    return Object({
        {"ops", Object(definitions)},
        {"structs", ByName(registry.tiling_data, OfStruct)},
        {"keys", ByName(registry.keys, OfKey)},
        {"selections", ByName(registry.selections, [](const auto& keys) { return List(keys, OfKey); })},
        {"left_out", kLeftOut},
    });
}

std::string Json(bool value) { return value ? "true" : "false"; }
std::string Json(int64_t value) { return std::to_string(value); }
std::string Json(uint64_t value) { return std::to_string(value); }

std::string Json(double value) {
    if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
    char text[32];
    std::snprintf(text, sizeof text, "%.17e", value);
    return text;
}

std::string Json(const std::string& text) {
    std::string quoted = "\"";
    for (const unsigned char byte : text) {
        char escaped[8];
        const bool is_special = byte < ' ' || byte == '"' || byte == '\\';
        std::snprintf(escaped, sizeof escaped, is_special ? "\\u%04x" : "%c", byte);
        quoted += escaped;
    }
    return quoted + "\"";
}

}  // namespace tilewright_host

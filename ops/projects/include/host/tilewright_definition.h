// How an operator declares its tensors, attributes, SoCs and host functions.
#ifndef TILEWRIGHT_DEFINITION_H
#define TILEWRIGHT_DEFINITION_H

#include "tilewright_context.h"

// A setting that has no bearing on a tiling or on its kernel.
#define TILEWRIGHT_IGNORED(Class, method) \
    template <class... Arguments>         \
    Class& method(Arguments&&...) { return *this; }
#define TILEWRIGHT_PASTE(a, b) a##b
#define TILEWRIGHT_JOIN(a, b) TILEWRIGHT_PASTE(a, b)
#define TILEWRIGHT_UNIQUE TILEWRIGHT_JOIN(tilewright_registered_, __COUNTER__)

namespace tilewright_host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);

struct Functions {
    TilingFunction tiling = nullptr;
    std::function<ge::graphStatus(gert::TilingParseContext*)> parse;
    void* (*new_compile_info)() = nullptr;
    std::set<int32_t> read_inputs;
};

Functions& FunctionsOf(const std::string& op_type);

std::string Json(bool value);
std::string Json(int64_t value);
std::string Json(uint64_t value);
std::string Json(double value);
std::string Json(const std::string& text);
template <class T>
std::string Json(const std::vector<T>& values) {
    std::string text;
    for (const T& value : values) text += (text.empty() ? "" : ",") + Json(value);
    return "[" + text + "]";
}

// A list, since what it hands out must stay where it is.
template <class T>
T& Named(std::list<T>& all, const char* name) {
    for (T& each : all) {
        if (each.name_ == name) return each;
    }
    return all.emplace_back(name);
}

}  // namespace tilewright_host

namespace gert {

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

class OpImplRegisterV2 {
    using Self = OpImplRegisterV2;

public:
    using TilingKernelFunc = tilewright_host::TilingFunction;

    explicit OpImplRegisterV2(const char* op_type) : functions_(&tilewright_host::FunctionsOf(op_type)) {}
    Self& Tiling(TilingKernelFunc function, size_t = 0) { return functions_->tiling = function, *this; }
    template <class CompileInfo>
    Self& TilingParse(ge::graphStatus (*function)(TilingParseContext*)) {
        return Parse<CompileInfo>(function);
    }
    template <class CompileInfo>
    Self& TilingParse(ge::graphStatus (*function)(KernelContext*)) { return Parse<CompileInfo>(function); }
    Self& InputsDataDependency(std::initializer_list<int32_t> inputs) {
        return functions_->read_inputs.insert(inputs), *this;
    }
    Self& TilingInputsDataDependency(std::initializer_list<int32_t> inputs,
                                     std::initializer_list<TilingPlacement> = {}) {
        return InputsDataDependency(inputs);
    }
    Self& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    TILEWRIGHT_IGNORED(Self, InferShape)
    TILEWRIGHT_IGNORED(Self, InferShapeRange)
    TILEWRIGHT_IGNORED(Self, InferDataType)
    TILEWRIGHT_IGNORED(Self, InferOutDataTypeSameWithFirstInput)
    TILEWRIGHT_IGNORED(Self, GenSimplifiedKey)

private:
    template <class CompileInfo, class Function>
    Self& Parse(Function function) {
        functions_->parse = function;
        functions_->new_compile_info = []() -> void* { return new CompileInfo(); };
        return *this;
    }

    tilewright_host::Functions* functions_;
};

}  // namespace gert

#define IMPL_OP(op_type) static gert::OpImplRegisterV2 TILEWRIGHT_UNIQUE = gert::OpImplRegisterV2(#op_type)
#define IMPL_OP_OPTILING(op_type) IMPL_OP(op_type)
#define IMPL_OP_INFERSHAPE(op_type) IMPL_OP(op_type)
#define DEVICE_IMPL_OP_OPTILING(op_type) IMPL_OP(op_type##OnDevice)

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <class Number>
    ScalarVar(ScalarType, Number number) {
        using Wide = std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>;
        json_ = tilewright_host::Json(std::conditional_t<std::is_integral_v<Number>, Wide, double>(number));
    }

    std::string json_;
};

class OpParamDef {
    using Self = OpParamDef;

public:
    explicit OpParamDef(const char* name) : name_(name) {}
    Self& ParamType(Option option) { return option_ = option, *this; }
    // These two have one entry for each combination that the op takes. The lists allow any of theirs.
    Self& DataType(std::vector<ge::DataType> dtypes) { return dtypes_ = dtypes, any_dtype_ = false, *this; }
    Self& Format(std::vector<ge::Format> formats) { return formats_ = formats, any_format_ = false, *this; }
    Self& DataTypeList(std::vector<ge::DataType> dtypes) {
        return dtypes_ = dtypes, any_dtype_ = true, *this;
    }
    Self& FormatList(std::vector<ge::Format> formats) {
        return formats_ = formats, any_format_ = true, *this;
    }
    Self& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) dtype_of_ = input;
        if (what == FollowType::ALL || what == FollowType::FORMAT) format_of_ = input;
        return *this;
    }
    Self& ValueDepend(Option, DependScope = DependScope::ALL) { return is_read_ = true, *this; }
    Self& OutputShapeDependOnCompute() { return has_computed_shape_ = true, *this; }
    Self& InitValue(uint64_t value) { return InitValue(ScalarVar(ScalarType::UINT64, value)); }
    Self& InitValue(const ScalarVar& value) { return initial_ = {value}, *this; }
    Self& InitValue(const std::vector<ScalarVar>& values) { return initial_ = values, *this; }
    Self& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    Self& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    Self& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    TILEWRIGHT_IGNORED(Self, AutoContiguous)
    TILEWRIGHT_IGNORED(Self, IgnoreContiguous)
    TILEWRIGHT_IGNORED(Self, Scalar)
    TILEWRIGHT_IGNORED(Self, ScalarList)
    TILEWRIGHT_IGNORED(Self, To)
    TILEWRIGHT_IGNORED(Self, Version)
    TILEWRIGHT_IGNORED(Self, Comment)

    std::string name_, dtype_of_, format_of_;
    Option option_ = REQUIRED;
    std::vector<ge::DataType> dtypes_;
    std::vector<ge::Format> formats_;
    std::vector<ScalarVar> initial_;
    bool any_dtype_ = false, any_format_ = false, is_read_ = false, has_computed_shape_ = false;
};

class OpAttrDef {
    using Self = OpAttrDef;

public:
    explicit OpAttrDef(const char* name) : name_(name) {}
    Self& AttrType(Option option) { return is_required_ = option == REQUIRED, *this; }
#define TILEWRIGHT_KIND(Kind, Type, ...)         \
    Self& Kind() { return kind_ = #Kind, *this; } \
    Self& Kind(Type value) { return default_ = tilewright_host::Json(__VA_ARGS__), Kind(); }
    TILEWRIGHT_KIND(Bool, bool, value)
    TILEWRIGHT_KIND(Int, int64_t, value)
    TILEWRIGHT_KIND(Float, float, double(value))
    TILEWRIGHT_KIND(String, const char*, std::string(value))
    TILEWRIGHT_KIND(ListBool, std::vector<bool>, value)
    TILEWRIGHT_KIND(ListInt, std::vector<int64_t>, value)
    TILEWRIGHT_KIND(ListFloat, std::vector<float>, value)
    TILEWRIGHT_KIND(ListListInt, std::vector<std::vector<int64_t>>, value)
#undef TILEWRIGHT_KIND
    TILEWRIGHT_IGNORED(Self, Version)
    TILEWRIGHT_IGNORED(Self, Comment)

    std::string name_, kind_ = "Int", default_ = "null";
    bool is_required_ = true;
};

// What one SoC has in place of the op's own tensors and kernel file.
class OpAICoreConfig {
    using Self = OpAICoreConfig;

public:
    OpAICoreConfig(const char* = nullptr) {}
    OpParamDef& Input(const char* name) { return tilewright_host::Named(inputs_, name); }
    OpParamDef& Output(const char* name) { return tilewright_host::Named(outputs_, name); }
    Self& ExtendCfgInfo(const char* key, const char* value) { return settings_[key] = value, *this; }
    TILEWRIGHT_IGNORED(Self, DynamicCompileStaticFlag)
    TILEWRIGHT_IGNORED(Self, DynamicFormatFlag)
    TILEWRIGHT_IGNORED(Self, DynamicRankSupportFlag)
    TILEWRIGHT_IGNORED(Self, DynamicShapeSupportFlag)
    TILEWRIGHT_IGNORED(Self, NeedCheckSupportFlag)
    TILEWRIGHT_IGNORED(Self, PrecisionReduceFlag)

    std::list<OpParamDef> inputs_, outputs_;
    std::map<std::string, std::string> settings_;
};

class OpAICoreDef {
    using Self = OpAICoreDef;

public:
    Self& SetTiling(tilewright_host::TilingFunction function) { return tiling_ = function, *this; }
    Self& AddConfig(const char* soc, const OpAICoreConfig& config = {}) {
        return configs_[soc] = config, *this;
    }
    TILEWRIGHT_IGNORED(Self, SetCheckSupport)
    TILEWRIGHT_IGNORED(Self, SetOpSelectFormat)
    TILEWRIGHT_IGNORED(Self, SetOpSupportInfo)
    TILEWRIGHT_IGNORED(Self, SetOpSpecInfo)
    TILEWRIGHT_IGNORED(Self, SetParamGeneralize)
    TILEWRIGHT_IGNORED(Self, LaunchWithZeroEleOutputTensors)

    tilewright_host::TilingFunction tiling_ = nullptr;
    std::map<std::string, OpAICoreConfig> configs_;
};

class OpDef {
public:
    explicit OpDef(const char*) {}
    OpParamDef& Input(const char* name) { return common_.Input(name); }
    OpParamDef& Output(const char* name) { return common_.Output(name); }
    OpAttrDef& Attr(const char* name) { return tilewright_host::Named(attrs_, name); }
    OpAICoreDef& AICore() { return core_; }
    TILEWRIGHT_IGNORED(OpDef, SetInferShape)
    TILEWRIGHT_IGNORED(OpDef, SetInferShapeRange)
    TILEWRIGHT_IGNORED(OpDef, SetInferDataType)
    TILEWRIGHT_IGNORED(OpDef, FormatMatchMode)
    TILEWRIGHT_IGNORED(OpDef, EnableFallBack)
    TILEWRIGHT_IGNORED(OpDef, Comment)

    OpAICoreConfig common_;
    std::list<OpAttrDef> attrs_;
    OpAICoreDef core_;
};

}  // namespace ops

namespace tilewright_host {
// Definitions are made once the program has started, since they may read the globals of any file.
bool AddDefinition(const char* op_type, ops::OpDef* (*make)());
}

#define OP_ADD(OpType, ...)               \
    static const bool TILEWRIGHT_UNIQUE = \
        tilewright_host::AddDefinition(#OpType, []() -> ops::OpDef* { return new OpType(#OpType); })

#endif

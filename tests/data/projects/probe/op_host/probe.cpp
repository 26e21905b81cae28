// Writes what it is told into its tiling data, or misbehaves as the attribute `mode` says.
#include <unistd.h>

#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Told)
TILING_DATA_FIELD_DEF(uint8_t, calls);
TILING_DATA_FIELD_DEF(uint32_t, cores);
TILING_DATA_FIELD_DEF(uint16_t, arch);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ToldOp, Told)

BEGIN_TILING_DATA_DEF(ProbeData)
TILING_DATA_FIELD_DEF(int8_t, flag);
TILING_DATA_FIELD_DEF_STRUCT(Told, told);
TILING_DATA_FIELD_DEF_ARR(int16_t, 3, sizes);
TILING_DATA_FIELD_DEF(uint64_t, ub);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Probe, ProbeData)

struct CompileInfo {
    uint64_t ub;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
    platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
        .GetCoreMemSize(platform_ascendc::CoreMemType::UB, context->GetCompiledInfo<CompileInfo>()->ub);
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tiling(gert::TilingContext* context) {
    static uint8_t calls = 0;
    const gert::RuntimeAttrs* attrs = context->GetAttrs();
    const std::string mode = attrs->GetStr(0);
    OP_LOGI(context, "no error");
    OP_CHECK_IF(mode == "refuse", OP_LOGE(context, "%d is too many", 7), return ge::GRAPH_FAILED);
    if (mode == "crash") *static_cast<volatile int*>(nullptr) = 0;
    for (volatile bool spins = mode == "spin"; spins;) {}
    if (mode == "sleep") pause();
    if (mode == "exit") std::exit(0);
    if (mode == "throw") throw std::runtime_error("thrown on purpose");
    if (mode == "greedy") new char[size_t(4) << 30];
    if (mode == "peek") return *context->GetInputTensor(0)->GetData<int>();
    if (mode == "lacking") AscendC::GetSoftMaxMaxTmpSize(ge::Shape({1, 1}), 4, false);
    if (mode == "fill") context->SetNeedAtomic(true);

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    if (mode == "fill_on_all") context->SetNeedAtomic(platform.GetCoreNumAiv() == 48);
    ProbeData data;
    data.set_flag(*attrs->GetBool(3) ? -1 : 1);
    data.told.set_calls(++calls);
    data.told.set_cores(platform.GetCoreNumAiv());
    data.told.set_arch(static_cast<uint16_t>(platform.GetCurNpuArch()));
    const gert::Tensor* sizes = context->GetOptionalInputTensor(2);
    data.get_sizes()[0] = sizes ? sizes->GetData<int32_t>()[1] : -1;
    data.get_sizes()[1] = attrs->GetListInt(2)->GetData()[attrs->GetListInt(2)->GetSize() - 1];
    data.get_sizes()[2] = context->GetInputShape(1) ? context->GetInputShape(1)->GetStorageShape()[0] : -1;
    data.set_ub(context->GetCompileInfo<CompileInfo>()->ub);
    data.set_scale(*attrs->GetFloat(1));
    data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(data.GetDataSize());
    context->SetBlockDim(mode == "idle" ? 0 : 1);
    context->SetTilingKey(7);
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 32;
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Probe).Tiling(Tiling).TilingParse<CompileInfo>(Parse);

}  // namespace optiling

namespace ops {

struct Probe : OpDef {
    explicit Probe(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_NCHW, ge::FORMAT_NHWC});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_INT16});
        Input("sizes").ParamType(OPTIONAL).DataTypeList({ge::DT_INT32}).ValueDepend(OPTIONAL);
        Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT}).InitValue(3);
        Output("x").ParamType(OPTIONAL).Follow("x");
        Attr("mode").AttrType(OPTIONAL).String("");
        Attr("scale").AttrType(OPTIONAL).Float(0.5);
        Attr("axes").AttrType(OPTIONAL).ListInt({1, 2});
        Attr("copy").AttrType(OPTIONAL).Bool();
        Attr("pairs").AttrType(OPTIONAL).ListListInt({{1}, {2, 3}});
        Attr("weights").AttrType(OPTIONAL).ListFloat({INFINITY});
        AICore().AddConfig("ascend910b").AddConfig("ascend950").AddConfig("ascend310p");
    }
};
OP_ADD(Probe);

}  // namespace ops

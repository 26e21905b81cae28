// Two ops whose tiling data is a plain struct. One has a template key, and the other a number.
#include "../op_kernel/shared.h"
#include "register/op_def_registry.h"

static ge::graphStatus TileKeyed(gert::TilingContext* context) {
    const bool is_wide = *context->GetAttrs()->GetBool(1);
    if (is_wide) {
        context->GetTilingData<Wide>()->value = 5;
    } else {
        context->GetTilingData<Narrow>()->value = 4;
    }
    ASCENDC_TPL_SEL_PARAM(context, context->GetInputDesc(0)->GetDataType(),
            *context->GetAttrs()->GetInt(0), is_wide);
    return context->SetBlockDim(1);
}

static ge::graphStatus TilePlain(gert::TilingContext* context) {
    const bool is_wide = *context->GetAttrs()->GetBool(1);
    if (is_wide) {
        *context->GetRawTilingData() << uint64_t(0) << uint64_t(9);
    } else {
        context->GetRawTilingData()->Append(uint16_t(8));
    }
    context->SetTilingKey(is_wide);
    return context->SetBlockDim(1);
}

namespace ops {

template <ge::graphStatus (*Tile)(gert::TilingContext*)>
struct Defined : OpDef {
    explicit Defined(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        Output("y").DataType({ge::DT_INT32, ge::DT_INT32});
        Attr("step").Int();
        Attr("wide").Bool(false);
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
using Keyed = Defined<TileKeyed>;
using PlainKV = Defined<TilePlain>;
OP_ADD(Keyed);
OP_ADD(PlainKV);

}  // namespace ops

// sum = x + residual, and y = gamma * sum / sqrt(mean(sum^2) + epsilon) along the last axis.
#include <algorithm>
#include <cstdio>

#include "register/op_def_registry.h"
#include "residual_rms_norm_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr uint64_t ELEMENT_BYTES = 2;
constexpr uint64_t BLOCK_ELEMENTS = 32 / ELEMENT_BYTES;
constexpr uint64_t TILE_BUFFERS = 8;  // two each for x, residual, y and sum
constexpr uint64_t FLOAT_ROWS = 4;    // gamma, the sum, its squares, and the reduction's scratch

static uint64_t CeilDiv(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

static ge::graphStatus Refuse(const char* reason) {
    std::fprintf(stderr, "%s\n", reason);
    return ge::GRAPH_FAILED;
}

static ge::graphStatus TilingFunc(gert::TilingContext* context) {
    const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
    if (shape.GetDimNum() == 0 || shape.GetShapeSize() <= 0) return Refuse("x must have at least one row");
    const uint64_t width = shape.GetDim(shape.GetDimNum() - 1);
    const uint64_t rows = shape.GetShapeSize() / width;
    if (width % BLOCK_ELEMENTS != 0) return Refuse("the last axis must be a multiple of 16");
    if (context->GetInputShape(1)->GetStorageShape() != shape ||
        context->GetOutputShape(0)->GetStorageShape() != shape ||
        context->GetOutputShape(1)->GetStorageShape() != shape ||
        context->GetInputShape(2)->GetStorageShape().GetShapeSize() != static_cast<int64_t>(width)) {
        return Refuse("residual, y and sum must have the shape of x, and gamma that of one row");
    }

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ubBytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    const uint64_t fixedBytes = width * (FLOAT_ROWS * sizeof(float) + ELEMENT_BYTES);
    const uint64_t bytesPerRow = width * TILE_BUFFERS * ELEMENT_BYTES;
    if (ubBytes < fixedBytes + bytesPerRow) return Refuse("one row does not fit in UB");
    const uint64_t rowsPerCore = CeilDiv(rows, platform.GetCoreNumAiv());
    const uint64_t rowsPerTile = std::min(rowsPerCore, (ubBytes - fixedBytes) / bytesPerRow);

    ResidualRmsNormTilingData tiling;
    tiling.set_rows(rows);
    tiling.set_rowsPerCore(rowsPerCore);
    tiling.set_rowsPerTile(static_cast<uint32_t>(rowsPerTile));
    tiling.set_width(static_cast<uint32_t>(width));
    tiling.set_inverseWidth(1.0f / static_cast<float>(width));
    tiling.set_epsilon(*context->GetAttrs()->GetFloat(0));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(static_cast<uint32_t>(CeilDiv(rows, rowsPerCore)));
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ge {

static graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    *context->GetOutputShape(1) = *context->GetInputShape(0);
    return GRAPH_SUCCESS;
}

static graphStatus InferDataType(gert::InferDataTypeContext* context) {
    context->SetOutputDataType(0, context->GetInputDataType(0));
    return context->SetOutputDataType(1, context->GetInputDataType(0));
}

}  // namespace ge

namespace ops {

class ResidualRmsNorm : public OpDef {
public:
    explicit ResidualRmsNorm(const char* name) : OpDef(name) {
        Declare(this->Input("x"));
        Declare(this->Input("residual"));
        Declare(this->Input("gamma"));
        Declare(this->Output("y"));
        Declare(this->Output("sum"));
        this->Attr("epsilon").AttrType(OPTIONAL).Float(1e-6f);
        this->SetInferShape(ge::InferShape).SetInferDataType(ge::InferDataType);
        this->AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b").AddConfig("ascend910_93");
    }

private:
    static void Declare(OpParamDef& tensor) {
        tensor.ParamType(REQUIRED)
            .DataType({ge::DT_FLOAT16, ge::DT_BF16})
            .Format({ge::FORMAT_ND, ge::FORMAT_ND})
            .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND});
    }
};

OP_ADD(ResidualRmsNorm);

}  // namespace ops

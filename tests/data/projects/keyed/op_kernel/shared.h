#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

struct Narrow {
    uint32_t value;
};

struct Wide {
    uint64_t unused, value;
};

ASCENDC_TPL_ARGS_DECL(Keyed, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16),
                      ASCENDC_TPL_UINT_DECL(STEP, 4, ASCENDC_TPL_UI_MIX, 1, 2, 4, 30, 20),
                      ASCENDC_TPL_BOOL_DECL(IS_WIDE, 0, 1));

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_FLOAT16),
                                     ASCENDC_TPL_UINT_SEL(STEP, ASCENDC_TPL_UI_LIST, 3, 20),
                                     ASCENDC_TPL_BOOL_SEL(IS_WIDE, 0)),
                ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_FLOAT16),
                                     ASCENDC_TPL_UINT_SEL(STEP, ASCENDC_TPL_UI_RANGE, 1, 2, 3),
                                     ASCENDC_TPL_BOOL_SEL(IS_WIDE, 1), ASCENDC_TPL_TILING_STRUCT_SEL(Wide)));

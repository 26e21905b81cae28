struct HcPreInvRmsFullLoadTilingData {
    int64_t A, R, blockNumA, blockFactorA, blockTailFactorA, ubFactorA;
    float epsilon;
};
REGISTER_TILING_DEFAULT(HcPreInvRmsFullLoadTilingData);
#include <hc_pre_inv_rms/hc_pre_inv_rms.cpp>

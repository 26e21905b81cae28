struct AddRMSNormBiasTilingData {
    uint32_t num_row, num_col, block_factor, row_factor, ub_factor;
    float epsilon;
    // The path that the tests take needs these to be zero, or never reads them.
    float avg_factor;
    uint32_t nullptr_beta, num_col_align, is_performance, row_loop, row_tail;
    uint32_t last_block_factor, last_block_row_loop, last_block_row_tail;
    uint32_t mul_loop_fp16, mul_loop_fp32, mul_tail_fp16, mul_tail_fp32, dst_rep_stride_fp16, dst_rep_stride_fp32;
};
REGISTER_TILING_DEFAULT(AddRMSNormBiasTilingData);
#include <add_rms_norm_bias/add_rms_norm_bias.cpp>

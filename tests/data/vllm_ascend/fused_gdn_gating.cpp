#include <fused_gdn_gating/fused_gdn_gating.cpp>

struct ReshapeAndCacheBNSDTilingData {
    uint32_t numTokens, headDim, numBlocks, numHeads, blockSize, batchSeqLen, batch, numCore;
};
REGISTER_TILING_DEFAULT(ReshapeAndCacheBNSDTilingData);
#include <reshape_and_cache_bnsd/reshape_and_cache_bnsd.cpp>

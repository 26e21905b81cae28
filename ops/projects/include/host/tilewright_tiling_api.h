// The host's side of Ascend C's library calls. One that is only declared is reported as ours to lack.
#ifndef TILEWRIGHT_TILING_API_H
#define TILEWRIGHT_TILING_API_H

#include "tilewright_tiling_data.h"

namespace optiling {

#define TILEWRIGHT_WORD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
TILEWRIGHT_WORD(srcM) TILEWRIGHT_WORD(srcK) TILEWRIGHT_WORD(srcSize)
TILEWRIGHT_WORD(outMaxM) TILEWRIGHT_WORD(outMaxK) TILEWRIGHT_WORD(outMaxSize)
TILEWRIGHT_WORD(splitM) TILEWRIGHT_WORD(splitK) TILEWRIGHT_WORD(splitSize)
TILEWRIGHT_WORD(reduceM) TILEWRIGHT_WORD(reduceK) TILEWRIGHT_WORD(reduceSize)
TILEWRIGHT_WORD(rangeM) TILEWRIGHT_WORD(tailM) TILEWRIGHT_WORD(tailSplitSize) TILEWRIGHT_WORD(tailReduceSize)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(UnPadTiling)
TILEWRIGHT_WORD(srcHeight) TILEWRIGHT_WORD(srcWidth)
TILEWRIGHT_WORD(tmpBuffer1BlockNum) TILEWRIGHT_WORD(tmpBuffer1RowNum) TILEWRIGHT_WORD(tmpBuffer2Offset)
TILEWRIGHT_WORD(widthTiling) TILEWRIGHT_WORD(widthFractal) TILEWRIGHT_WORD(widthFractalTail)
END_TILING_DATA_DEF
#undef TILEWRIGHT_WORD

}  // namespace optiling

namespace AscendC {

inline void GetSigmoidMaxMinTmpSize(const ge::Shape& shape, uint32_t width, bool, uint32_t& most,
        uint32_t& least) {
    least = 256, most = std::max<uint32_t>(least, shape.GetShapeSize() * width);
}
inline void GetSignMaxMinTmpSize(const ge::Shape& shape, uint32_t width, bool, uint32_t& most,
        uint32_t& least) {
    least = 3 * 256, most = std::max<uint32_t>(least, 3 * shape.GetShapeSize() * width);
}
inline void GetLogMaxMinTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
    most = least = 0;
}
inline void GetLogTmpBufferFactorSize(uint32_t, uint32_t& factor, uint32_t& extra) { factor = extra = 0; }
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t elements, uint32_t) {
    return 8 * elements;
}

inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t,
                                  uint32_t& most, uint32_t& least) {
    most = least = 0;
}
// On these SoCs the kernel's call needs no scratch memory, and reads only the shape.
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, optiling::UnPadTiling& tiling) {
    tiling.set_srcHeight(shape.GetDim(0));
    tiling.set_srcWidth(shape.GetDim(1));
}

uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t width, bool reuses_source);
uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t width, bool reuses_source);
void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t width, uint32_t scratch,
        optiling::SoftMaxTiling& tiling);

}  // namespace AscendC

#endif

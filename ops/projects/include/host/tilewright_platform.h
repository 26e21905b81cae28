// What a tiling function is told of the chip.
#ifndef TILEWRIGHT_PLATFORM_H
#define TILEWRIGHT_PLATFORM_H

#include "tilewright_types.h"

enum class NpuArch : uint32_t {
    DAV_1001 = 1001, DAV_2002 = 2002, DAV_2102 = 2102, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003,
    DAV_3004 = 3004, DAV_3102 = 3102, DAV_3113 = 3113, DAV_3505 = 3505, DAV_3510 = 3510, DAV_5102 = 5102,
    DAV_RESV = 0xFFFF,
};

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

// The sections and keys of the SoC's platform file.
class PlatFormInfos {
public:
    using Section = std::map<std::string, std::string>;

    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value) const;
    bool GetPlatformRes(const std::string& section, Section& values) const;
    template <class... Arguments>
    bool GetPlatformResWithLock(Arguments&&... arguments) const { return GetPlatformRes(arguments...); }
    uint32_t GetCoreNum() const { return Number("SoCInfo", "vector_core_cnt"); }
    uint32_t GetCoreNumByType(const std::string& type) const {
        return type == "VectorCore" ? GetCoreNum() : Number("SoCInfo", "ai_core_cnt");
    }
    void GetLocalMemSize(const LocalMemType& memory, uint64_t& size) const;

    // Ends the run if the key is unknown here, since a guess would give a tiling that CANN does not.
    uint64_t Number(const char* section, const char* key) const;
    std::map<std::string, Section> sections;
};

}  // namespace fe

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950,
    AS31XM1, ASCEND031, ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A,
    HI3796CV300CS, HI3796CV300ES, MC61AM21A, MC62, SD3403, KIRINX90, KIRIN9030, MC32DM11A, ASCEND350,
    RESERVED_VERSION = 99999,
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* infos) : infos_(infos) {}

    uint32_t GetCoreNum() const { return infos_->GetCoreNum(); }
    uint32_t GetCoreNumAiv() const { return infos_->GetCoreNum(); }
    uint32_t GetCoreNumAic() const { return infos_->Number("SoCInfo", "cube_core_cnt"); }
    uint32_t GetCoreNumVector() const { return 0; }  // only a 310P has cores of that kind
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const;
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
        return CalcTschNumBlocks(slices, cube_cores, vector_cores);
    }

    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const;
    void ReserveLocalMemory(ReservedSize size) { reserved_ = 8192 << int(size); }
    uint32_t GetVecRegLen() const { return Is950() ? 256 : 0; }

    NpuArch GetCurNpuArch() const { return NpuArch(infos_->Number("version", "NpuArch")); }
    // A 910_93 passes for a 910B.
    SocVersion GetSocVersion() const { return Is950() ? SocVersion::ASCEND950 : SocVersion::ASCEND910B; }

private:
    bool Is950() const { return GetCurNpuArch() == NpuArch::DAV_3510; }

    fe::PlatFormInfos* infos_;
    uint32_t reserved_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* soc = nullptr);
};

}  // namespace platform_ascendc

#endif

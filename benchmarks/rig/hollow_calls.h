// The Ascend C calls of the copy kernel, hollowed out: each only has its arguments computed.
#include <cstdint>

#define __aicore__ __attribute__((always_inline))
#define __global__
#define __vector__
#define __gm__
#define GM_ADDR uint8_t *
#define HOLLOW __attribute__((always_inline)) inline

struct half {};
enum pipe_t { PIPE_V, PIPE_ALL };

namespace AscendC {

enum class HardEvent { MTE2_V, V_MTE3, MTE2_MTE3, V_MTE2, MTE3_V, MTE3_MTE2, V_S, S_V };
enum class TPosition { VECIN };
enum class RoundMode { CAST_NONE, CAST_RINT };
using TEventID = int8_t;

HOLLOW void Use(uint64_t value) { asm volatile("" : : "r"(value)); }
template <typename... T>
HOLLOW void UseAll(const T &...values) { (Use(uint64_t(values)), ...); }
HOLLOW uint64_t Unknown(uint64_t value) { asm volatile("" : "+r"(value)); return value; }

HOLLOW int64_t GetBlockIdx() { return Unknown(0); }
HOLLOW int64_t GetBlockNum() { return Unknown(1); }

template <typename T>
struct LocalTensor {
    uint64_t address;
    HOLLOW explicit operator uint64_t() const { return address; }
    HOLLOW uint64_t GetPhyAddr() const { return address; }
    HOLLOW LocalTensor operator[](uint32_t offset) const { return {address + offset * sizeof(T)}; }
    HOLLOW void SetValue(uint32_t index, T value) const { UseAll((*this)[index], value); }
    template <typename U>
    HOLLOW LocalTensor<U> ReinterpretCast() const { return {address}; }
};

template <typename T>
struct GlobalTensor {
    T *start;
    HOLLOW explicit operator uint64_t() const { return uint64_t(start); }
    HOLLOW void SetGlobalBuffer(T *buffer) { start = buffer; }
};

template <TPosition>
struct TBuf {
    template <typename T>
    HOLLOW LocalTensor<T> Get() const { return {Unknown(0)}; }
};

struct TPipe {
    template <typename Buffer>
    HOLLOW void InitBuffer(Buffer &, uint32_t bytes) { Use(bytes); }
    template <HardEvent>
    HOLLOW TEventID AllocEventID() { return Unknown(0); }
    template <HardEvent>
    HOLLOW void ReleaseEventID(TEventID id) { Use(id); }
    HOLLOW TEventID FetchEventID(HardEvent) { return Unknown(0); }
};
inline TPipe pipe;
HOLLOW TPipe *GetTPipePtr() { return &pipe; }

template <HardEvent>
HOLLOW void SetFlag(int32_t id) { Use(id); }
template <HardEvent>
HOLLOW void WaitFlag(int32_t id) { Use(id); }
template <pipe_t>
HOLLOW void PipeBarrier() {}

struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen, srcStride, dstStride;
    HOLLOW explicit operator uint64_t() const { UseAll(blockCount, blockLen, srcStride); return dstStride; }
};
template <typename T>
struct DataCopyPadExtParams {
    uint8_t left;
    HOLLOW DataCopyPadExtParams(bool, uint8_t leftPadding, uint8_t, T) : left(leftPadding) {}
    HOLLOW explicit operator uint64_t() const { return left; }
};
struct DataCopyParams {
    template <typename... T>
    HOLLOW DataCopyParams(T... values) { UseAll(values...); }
    HOLLOW explicit operator uint64_t() const { return 0; }
};

#define CALL(name) \
    template <typename... T> \
    HOLLOW void name(const T &...arguments) { UseAll(arguments...); }
CALL(DataCopy) CALL(DataCopyPad) CALL(Gather) CALL(Cast) CALL(Duplicate)
CALL(Add) CALL(Adds) CALL(Mul) CALL(Muls) CALL(Min) CALL(Mins) CALL(Maxs) CALL(ShiftRight)

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 0;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};
template <typename T>
HOLLOW void TransDataTo5HD(uint64_t (&to)[16], uint64_t (&from)[16], const TransDataTo5HDParams &params)
{
    asm volatile("" : : "m"(to), "m"(from));
    UseAll(params.dstHighHalf, params.srcHighHalf, params.repeatTimes, params.dstRepStride, params.srcRepStride);
}

}  // namespace AscendC

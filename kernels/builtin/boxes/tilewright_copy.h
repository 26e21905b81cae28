// One tile of a strided box: its transfers, and what rearranges it in UB.
// Strides and offsets count bytes; sizes count units of `unit` bytes.

using Bytes = LocalTensor<uint8_t>;
using Integers = LocalTensor<int32_t>;

// What an axis is to a transfer: a loop of calls, the bursts of one call, or within a burst.
enum : uint8_t { ROLE_CALLS, ROLE_BURSTS, ROLE_WITHIN };
enum : uint8_t { SIDE_IN, SIDE_OUT };

constexpr uint32_t MOST_AXES = sizeof(TilewrightCopyTiling::tile) / sizeof(uint32_t);
constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t TRANSPOSE_ROWS = 16;

struct BoxAxis {
    uint64_t size, before, after;
    uint32_t tile;
    bool cut;  // its wrapped ends are tiled apart from it
    uint64_t stride[2];
    uint32_t ubStride[2];
    uint8_t role[2];
    uint64_t length, tiles;  // of the part being copied
    uint32_t extent[2];      // of the tile being copied
};

// Counts through a few loops, the last one fastest, and keeps two offsets in step with them.
class Odometer {
public:
    uint64_t offset[2] = {0, 0};

    __aicore__ inline Odometer() {}

    __aicore__ inline void Nest(uint32_t count, uint64_t firstStep, uint64_t secondStep)
    {
        if (count > 1) {
            loops_[depth_++] = {0, count, {firstStep, secondStep}};
        }
    }

    __aicore__ inline bool Next()
    {
        for (uint32_t level = depth_; level-- > 0;) {
            Loop &loop = loops_[level];
            if (++loop.index < loop.count) {
                offset[0] += loop.step[0];
                offset[1] += loop.step[1];
                return true;
            }
            loop.index = 0;
            offset[0] -= (loop.count - 1) * loop.step[0];
            offset[1] -= (loop.count - 1) * loop.step[1];
        }
        return false;
    }

private:
    struct Loop {
        uint32_t index, count;
        uint64_t step[2];
    };
    Loop loops_[MOST_AXES];
    uint32_t depth_ = 0;
};

// Arithmetic on a table of integers, each call after the last has ended.
struct TableMath {
    int32_t count;

    __aicore__ inline void Scale(const Integers &to, const Integers &from, int32_t factor) const
    {
        Muls(to, from, factor, count);
        PipeBarrier<PIPE_V>();
    }

    // `to += from * factor`, by way of `product`.
    __aicore__ inline void AddScaled(
        const Integers &to, const Integers &from, int32_t factor, const Integers &product) const
    {
        Scale(product, from, factor);
        Add(to, to, product, count);
        PipeBarrier<PIPE_V>();
    }

    // There is no integer division. This reciprocal is exact for values below 2^15, and cannot overflow.
    __aicore__ inline void Divide(const Integers &to, const Integers &from, uint32_t divisor) const
    {
        int32_t shift = 15;
        while ((1u << (shift - 15)) < divisor) {
            ++shift;
        }
        Scale(to, from, Parts(1u << shift, divisor));
        ShiftRight(to, to, shift, count);
        PipeBarrier<PIPE_V>();
    }

    // On 2201 CreateVecIndex takes a call for each 64 entries, so doubling is quicker.
    __aicore__ inline void Enumerate(const Integers &to) const
    {
        constexpr int32_t first = 8;
        CreateVecIndex(to, int32_t(0), first);
        PipeBarrier<PIPE_V>();
        for (int32_t done = first; done < count; done *= 2) {
            Adds(to[done], to, done, Least(done, count - done));
            PipeBarrier<PIPE_V>();
        }
    }
};

struct BoxTile {
    uint32_t unit, rank;
    BoxAxis axes[MOST_AXES];

    template <uint8_t side>
    __aicore__ inline void Move(GM_ADDR memory, const Bytes &tile) const
    {
        Rows rows{1, unit, 0, 0};
        Odometer calls;
        for (uint32_t i = 0; i < rank; ++i) {
            const BoxAxis &axis = axes[i];
            if (axis.role[side] == ROLE_WITHIN) {
                rows.bytes += (axis.extent[side] - 1) * axis.ubStride[side];
            } else if (axis.role[side] == ROLE_BURSTS) {
                rows.count = axis.extent[side];
                rows.pitch = axis.stride[side];
                rows.ubPitch = axis.ubStride[side];
            } else {
                calls.Nest(axis.extent[side], axis.stride[side], axis.ubStride[side]);
            }
        }
        do {
            if constexpr (side == SIDE_IN) {
                LoadRows(tile[calls.offset[1]], memory + calls.offset[0], rows);
            } else {
                StoreRows(memory + calls.offset[0], tile[calls.offset[1]], rows);
            }
        } while (calls.Next());
    }

    // From the first unit of this tile to its last.
    __aicore__ inline uint32_t Units(uint8_t side) const
    {
        uint32_t last = 0;
        for (uint32_t i = 0; i < rank; ++i) {
            last += (axes[i].extent[side] - 1) * axes[i].ubStride[side];
        }
        return last / unit + 1;
    }

    // For each unit of a stored tile, the offset of the loaded unit that belongs there. It uses
    // three times the table's size behind it.
    __aicore__ inline void BuildTable(const Integers &table, uint32_t inBytes, uint32_t outBytes) const
    {
        const TableMath math{int32_t(outBytes / unit)};
        const Integers rest = table[math.count], digit = table[2 * math.count], spare = table[3 * math.count];
        const int32_t widening = unit == 1 ? 2 : 1;  // bytes are gathered as halves
        Duplicate(table, int32_t(0), math.count);
        math.Enumerate(rest);
        for (uint32_t i = 0; i < rank; ++i) {
            const BoxAxis &axis = axes[i];
            if (axis.tile == 1) {
                continue;
            }
            const int32_t place = axis.ubStride[SIDE_OUT] / unit;
            if (place > 1) {
                math.Divide(digit, rest, place);
                math.AddScaled(rest, digit, -place, spare);
            }
            const Integers index = place > 1 ? digit : rest;
            if (!axis.cut && axis.tile > axis.size && axis.before + axis.after > 0) {
                Adds(index, index, int32_t(axis.size - axis.before), math.count);
                PipeBarrier<PIPE_V>();
                math.Divide(spare, index, axis.size);
                math.AddScaled(index, spare, -int32_t(axis.size), spare);
            }
            math.AddScaled(table, index, axis.ubStride[SIDE_IN] * widening, spare);
        }
        // The entries between two stored rows point anywhere, but must stay within the buffer.
        Mins(table, table, int32_t(inBytes - unit) * widening, math.count);
        PipeBarrier<PIPE_V>();
    }

    struct Blocks {
        uint64_t count;
        uint32_t inStep, outStep;
    };

    // Exchanges the last axis with the first one that is contiguous in the loaded tile, block by block.
    template <typename T>
    __aicore__ inline void Transpose(const Bytes &out, const Bytes &in) const
    {
        constexpr uint32_t wide = BLOCK_BYTES / sizeof(T), tall = wide > TRANSPOSE_ROWS ? wide : TRANSPOSE_ROWS;
        uint32_t acrossAt = 0;
        while (axes[acrossAt].ubStride[SIDE_IN] != sizeof(T)) {
            ++acrossAt;
        }
        const BoxAxis &across = axes[acrossAt], &down = axes[rank - 1];
        const uint32_t inPitch = down.ubStride[SIDE_IN], outPitch = across.ubStride[SIDE_OUT];
        const Blocks along{Parts(across.extent[SIDE_OUT], wide), BLOCK_BYTES, wide * outPitch};
        const Blocks below{Parts(down.extent[SIDE_OUT], tall), tall * inPitch, tall * uint32_t(sizeof(T))};
        const Blocks repeated = along.count > below.count ? along : below;
        const Blocks looped = along.count > below.count ? below : along;
        Odometer calls;
        for (uint32_t i = 0; i + 1 < rank; ++i) {
            if (i != acrossAt) {
                calls.Nest(axes[i].extent[SIDE_OUT], axes[i].ubStride[SIDE_IN], axes[i].ubStride[SIDE_OUT]);
            }
        }
        calls.Nest(looped.count, looped.inStep, looped.outStep);

        TransDataTo5HDParams params;
        params.repeatTimes = repeated.count;
        // A single repeat would add its strides before it starts.
        params.srcRepStride = repeated.count > 1 ? repeated.inStep / BLOCK_BYTES : 0;
        params.dstRepStride = repeated.count > 1 ? repeated.outStep / BLOCK_BYTES : 0;
        // A call moves half a block of bytes from each row, so a square of them takes four.
        constexpr uint32_t halves = sizeof(T) == 1 ? 2 : 1;
        for (uint32_t quarter = 0; quarter < halves * halves; ++quarter) {
            params.srcHighHalf = quarter % halves;
            params.dstHighHalf = quarter / halves;
            const uint64_t from = uint64_t(in.GetPhyAddr()) + params.dstHighHalf * TRANSPOSE_ROWS * inPitch;
            const uint64_t to = uint64_t(out.GetPhyAddr()) + params.srcHighHalf * TRANSPOSE_ROWS * outPitch;
            do {
                uint64_t inRows[TRANSPOSE_ROWS], outRows[TRANSPOSE_ROWS];
                for (uint32_t row = 0; row < TRANSPOSE_ROWS; ++row) {
                    // Sixteen units of 4 bytes fill two blocks.
                    const uint32_t place = sizeof(T) == 4 ? row / 2 * outPitch + row % 2 * BLOCK_BYTES : row * outPitch;
                    inRows[row] = from + calls.offset[SIDE_IN] + row * inPitch;
                    outRows[row] = to + calls.offset[SIDE_OUT] + place;
                }
                TransDataTo5HD<T>(outRows, inRows, params);
            } while (calls.Next());
            PipeBarrier<PIPE_V>();
        }
    }
};

// One tile of a strided box: where it lies, its transfers, and its transpose.
// Strides and offsets count bytes; sizes count units of `unit` bytes.

using Bytes = LocalTensor<uint8_t>;
using Box = __gm__ const TilewrightCopyBox;
using Axis = __gm__ const TilewrightCopyAxis;

enum : uint8_t { PATH_ROWS, PATH_GATHER, PATH_TRANSPOSE, PATH_ENDS, PATH_FILL };
// What an axis is to a transfer: a loop of calls, the bursts of one call, or within a burst.
enum : uint8_t { ROLE_CALLS, ROLE_BURSTS, ROLE_WITHIN };

constexpr uint32_t MOST_AXES = 32;  // of one box
constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t TRANSPOSE_ROWS = 16;

// How far two addresses move.
struct Jump {
    int64_t first, second;
};

// Counts through a few loops. After the last step it is ready to count again.
class Odometer {
public:
    __aicore__ inline void Clear()
    {
        depth_ = 0;
        reach_ = {0, 0};
    }

    // Puts a loop around the earlier ones. It has at least two steps.
    __aicore__ inline void Enclose(uint32_t count, int64_t firstStep, int64_t secondStep)
    {
        loops_[depth_++] = {count, count, {firstStep - reach_.first, secondStep - reach_.second}};
        reach_.first += (count - 1) * firstStep;
        reach_.second += (count - 1) * secondStep;
    }

    __aicore__ inline bool Next(Jump &jump)
    {
        for (uint32_t level = 0; level < depth_; ++level) {
            Loop &loop = loops_[level];
            if (--loop.left > 0) {
                jump = loop.jump;
                return true;
            }
            loop.left = loop.count;
        }
        return false;
    }

private:
    struct Loop {
        uint32_t left, count;
        Jump jump;
    };
    uint32_t depth_;
    Jump reach_;
    Loop loops_[MOST_AXES];
};

// Steps through the tiles of a box, the last axis fastest.
struct Tile {
    Axis *axes;
    uint32_t rank;
    uint32_t cutRank;  // the axes after so many are whole in a tile
    GM_ADDR src;
    GM_ADDR dst;
    uint32_t extents[MOST_AXES];
    uint64_t starts[MOST_AXES];

    // `src` and `dst` come in as the box's.
    __aicore__ inline void Seek(uint64_t task)
    {
        cutRank = 0;
        for (uint32_t i = rank; i-- > 0;) {
            const uint64_t size = axes[i].size, tile = axes[i].tile;
            uint64_t start = 0;
            if (size > tile) {
                const uint64_t tiles = Parts(size, tile);
                start = task % tiles * tile;
                task /= tiles;
                src += int64_t(start) * axes[i].srcStride;
                dst += start * axes[i].dstStride;
                cutRank = cutRank > 0 ? cutRank : i + 1;
            }
            starts[i] = start;
            extents[i] = Least(tile, size - start);
        }
    }

    // There must be a next one. Returns whether its extents differ.
    __aicore__ inline bool Next()
    {
        bool reshaped = false;
        for (uint32_t i = cutRank - 1;; --i) {
            const uint64_t size = axes[i].size, tile = axes[i].tile;
            const int64_t moved = starts[i] + tile < size ? int64_t(tile) : -int64_t(starts[i]);
            starts[i] += moved;
            src += moved * axes[i].srcStride;
            dst += moved * int64_t(axes[i].dstStride);
            const uint32_t extent = Least(tile, size - starts[i]);
            reshaped |= extent != extents[i];
            extents[i] = extent;
            if (moved > 0) {
                return reshaped;
            }
        }
    }
};

// The calls that load a tile or store it. They are worked out again only when its extents change.
template <bool store>
class Transfer {
public:
    uint32_t last;  // where in its buffer the tile's last unit lies

    // A tile that is gathered is loaded without its pads, and from its lowest address.
    // On the path `ends`, each row leaves room for the pad before it.
    template <uint8_t path>
    __aicore__ inline void Shape(const Tile &tile, uint32_t unit, uint32_t interleave = 1)
    {
        uint32_t bytes = unit, bursts = 1, ubPitch = 0, span = 0;
        uint32_t ubStart = !store && path == PATH_ENDS ? tile.axes[tile.rank - 1].before * unit : 0;
        int64_t start = 0, pitch = 0;
        calls_.Clear();
        for (uint32_t i = tile.rank; i-- > 0;) {
            Axis *axis = tile.axes + i;
            uint32_t extent = tile.extents[i];
            int64_t stride = store ? int64_t(axis->dstStride) : axis->srcStride;
            const uint32_t ubStride = store ? axis->outStride : axis->inStride;
            if constexpr (!store && (path == PATH_GATHER || path == PATH_ENDS)) {
                extent -= axis->before + axis->after;
            }
            if (!store && path == PATH_GATHER && stride < 0) {
                // The table counts down from the end of a full tile, so a shorter one ends there too.
                start += (extent - 1) * stride;
                ubStart += (axis->tile - extent) * ubStride;
                stride = -stride;
            }
            if (extent == 1) {
                continue;
            }
            span += (extent - 1) * ubStride;
            const uint32_t role = store ? axis->store : axis->load;
            if (role == ROLE_WITHIN) {
                bytes += (extent - 1) * ubStride;
            } else if (role == ROLE_BURSTS) {
                bursts = extent;
                pitch = stride;
                ubPitch = ubStride;
            } else {
                calls_.Enclose(extent, stride, ubStride);
            }
        }
        const uint32_t lead = ubStart % BLOCK_BYTES;
        if (pitch == bytes && ubPitch == bytes) {
            bytes *= bursts;
            bursts = 1;
        }
        if constexpr (store) {
            ways_ = Least(interleave, bursts);
            wayStep_ = {pitch, ubPitch};
            longerWays_ = bursts % ways_;
            bursts /= ways_;
            pitch *= ways_;
            ubPitch *= ways_;
        } else {
            start_ = {start, ubStart - lead};
            lead_ = lead;
        }
        last = ubStart + span;
        bursts_ = bursts;
        bytes_ = bytes;
        gapBytes_ = pitch < bytes ? 0 : pitch - bytes;
        gapBlocks_ = ubPitch < lead + bytes ? 0 : (ubPitch - lead - bytes) / BLOCK_BYTES;
    }

    // With several ways, each takes every so-manyth burst.
    __aicore__ inline void Run(GM_ADDR memory, const Bytes &tile)
    {
        if constexpr (store) {
            uint32_t way = 0;
            do {
                Call(memory + way * wayStep_.first, tile, way * wayStep_.second, bursts_ + (way < longerWays_));
            } while (++way < ways_);
        } else {
            Call(memory + start_.first, tile, start_.second, bursts_);
        }
    }

private:
    __aicore__ inline void Call(GM_ADDR memory, const Bytes &tile, uint32_t offset, uint32_t bursts)
    {
        DataCopyExtParams params;
        params.blockCount = bursts;
        params.blockLen = bytes_;
        params.srcStride = store ? gapBlocks_ : gapBytes_;
        params.dstStride = store ? gapBytes_ : gapBlocks_;
        Jump jump{0, 0};
        do {
            memory += jump.first;
            offset += jump.second;
            GlobalTensor<uint8_t> global;
            global.SetGlobalBuffer(memory);
            if constexpr (store) {
                DataCopyPad(global, tile[offset], params);
            } else {
                DataCopyPad(tile[offset], global, params, DataCopyPadExtParams<uint8_t>(false, lead_, 0, 0));
            }
        } while (calls_.Next(jump));
    }

    uint32_t bursts_, bytes_, gapBlocks_;
    uint64_t gapBytes_;
    uint32_t lead_, ways_, longerWays_;  // the first of a load, the others of a store
    Jump start_, wayStep_;               // likewise
    Odometer calls_;
};

// Exchanges a tile's last axis with the first one that is contiguous as it is loaded, block by block.
class Transposer {
public:
    __aicore__ inline void Shape(const Tile &tile, uint32_t unit)
    {
        const uint32_t wide = BLOCK_BYTES / unit, tall = wide > TRANSPOSE_ROWS ? wide : TRANSPOSE_ROWS;
        const uint32_t down = tile.rank - 1;
        uint32_t across = 0;
        while (tile.axes[across].inStride != unit) {
            ++across;
        }
        inPitch_ = tile.axes[down].inStride;
        outPitch_ = tile.axes[across].outStride;
        const Blocks along{uint32_t(Parts(tile.extents[across], wide)), BLOCK_BYTES, wide * outPitch_};
        const Blocks below{uint32_t(Parts(tile.extents[down], tall)), tall * inPitch_, tall * unit};
        repeated_ = along.count > below.count ? along : below;
        const Blocks looped = along.count > below.count ? below : along;
        calls_.Clear();
        if (looped.count > 1) {
            calls_.Enclose(looped.count, looped.inStep, looped.outStep);
        }
        for (uint32_t i = down; i-- > 0;) {
            if (i != across && tile.extents[i] > 1) {
                calls_.Enclose(tile.extents[i], tile.axes[i].inStride, tile.axes[i].outStride);
            }
        }
    }

    // A call moves half a block of bytes from each row, so a square of them takes four.
    template <typename T>
    __aicore__ inline void Run(const Bytes &out, const Bytes &in)
    {
        TransDataTo5HDParams params;
        params.repeatTimes = repeated_.count;
        // A single repeat would add its strides before it starts.
        params.srcRepStride = repeated_.count > 1 ? repeated_.inStep / BLOCK_BYTES : 0;
        params.dstRepStride = repeated_.count > 1 ? repeated_.outStep / BLOCK_BYTES : 0;
        const int64_t lowerRows = sizeof(T) == 1 ? TRANSPOSE_ROWS * outPitch_ : 0;
        for (uint32_t pass = 0; pass < (sizeof(T) == 1 ? 2 : 1); ++pass) {
            uint64_t inRows[TRANSPOSE_ROWS], outRows[TRANSPOSE_ROWS];
            // Sixteen units of 4 bytes fill two blocks.
            List<1>(inRows, uint64_t(in.GetPhyAddr()) + pass * TRANSPOSE_ROWS * inPitch_, inPitch_);
            List<sizeof(T) == 4 ? 2 : 1>(outRows, uint64_t(out.GetPhyAddr()), outPitch_);
            params.dstHighHalf = pass;
            for (Jump jump;; Shift(inRows, jump.first), Shift(outRows, jump.second - lowerRows)) {
                params.srcHighHalf = false;
                TransDataTo5HD<T>(outRows, inRows, params);
                if constexpr (sizeof(T) == 1) {
                    Shift(outRows, lowerRows);
                    params.srcHighHalf = true;
                    TransDataTo5HD<T>(outRows, inRows, params);
                }
                if (!calls_.Next(jump)) {
                    break;
                }
            }
            PipeBarrier<PIPE_V>();
        }
    }

private:
    // These two recur so that they are unrolled: a loop would take three times the instructions.
    template <uint32_t blocksInRow, uint32_t at = 0>
    __aicore__ inline static void List(uint64_t *blocks, uint64_t row, uint64_t pitch)
    {
        if constexpr (at < TRANSPOSE_ROWS) {
            blocks[at] = row + at % blocksInRow * BLOCK_BYTES;
            List<blocksInRow, at + 1>(blocks, (at + 1) % blocksInRow > 0 ? row : row + pitch, pitch);
        }
    }

    template <uint32_t at = 0>
    __aicore__ inline static void Shift(uint64_t *blocks, int64_t bytes)
    {
        if constexpr (at < TRANSPOSE_ROWS) {
            blocks[at] += bytes;
            Shift<at + 1>(blocks, bytes);
        }
    }

    struct Blocks {
        uint32_t count, inStep, outStep;
    };
    uint32_t inPitch_, outPitch_;
    Blocks repeated_;
    Odometer calls_;
};

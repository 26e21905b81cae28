// The transfers and the transpose of a tile, worked out once for all tiles of one shape.

constexpr uint32_t TRANSPOSE_ROWS = 16;  // that one repeat of TransDataTo5HD reads and writes

// The calls that load a tile or store it.
template <bool store>
class Transfer {
public:
    uint32_t last;  // where in its buffer the tile's last unit lies

    __aicore__ inline void Begin(uint32_t bytes)
    {
        bytes_ = bytes;
        bursts_ = ways_ = 1;
        last = 0;
        start_ = pitch_ = {0, 0};
        calls_.Clear();
    }

    // The axes come innermost first, and only those of several units.
    __aicore__ inline void Add(uint32_t role, uint32_t extent, int64_t stride, uint32_t ubStride)
    {
        const uint32_t reach = (extent - 1) * ubStride;
        last += reach;
        if (role == ROLE_WITHIN) {
            bytes_ += reach;
        } else if (role == ROLE_BURSTS) {
            bursts_ = extent;
            pitch_ = {stride, ubStride};
        } else {
            calls_.Enclose(extent, stride, ubStride);
        }
    }

    // A load may start anywhere in a block of UB.
    __aicore__ inline void Skip(int64_t bytes, uint32_t ubBytes)
    {
        start_.first += bytes;
        start_.second += ubBytes;
        last += ubBytes;
    }

    // With several ways, each takes every so-manyth burst, and the first ways one more than the others.
    __aicore__ inline void End(uint32_t interleave = 1)
    {
        if constexpr (!store) {
            lead_ = start_.second & (BLOCK_BYTES - 1);
            start_.second -= lead_;
        }
        if (bursts_ == 1 || (pitch_.first == bytes_ && pitch_.second == bytes_)) {
            bytes_ *= bursts_;
            bursts_ = 1;
            gapBytes_ = gapBlocks_ = 0;
            return;
        }
        if constexpr (store) {
            ways_ = Least(interleave, bursts_);
            longerWays_ = bursts_ % ways_;
            bursts_ /= ways_;
        }
        gapBytes_ = ways_ * pitch_.first - bytes_;
        gapBlocks_ = uint32_t(ways_ * pitch_.second - bytes_ - (store ? 0 : lead_)) / BLOCK_BYTES;
    }

    __aicore__ inline void Run(GM_ADDR memory, const Bytes &tile)
    {
        if constexpr (!store) {
            Calls(memory + start_.first, tile[start_.second], bursts_);
        } else if (ways_ == 1) {
            Calls(memory, tile, bursts_);
        } else {
            for (uint32_t way = 0; way < ways_; ++way) {
                Calls(memory + way * pitch_.first, tile[way * pitch_.second], bursts_ + (way < longerWays_));
            }
        }
    }

private:
    __aicore__ inline void Calls(GM_ADDR memory, const Bytes &tile, uint32_t bursts)
    {
        Call(memory, tile, bursts);
        uint32_t offset = 0;
        for (Jump jump; calls_.Next(jump);) {
            memory += jump.first;
            offset += jump.second;
            Call(memory, tile[offset], bursts);
        }
    }

    __aicore__ inline void Call(GM_ADDR memory, const Bytes &tile, uint32_t bursts) const
    {
        DataCopyExtParams params;
        params.blockCount = bursts;
        params.blockLen = bytes_;
        params.srcStride = store ? gapBlocks_ : gapBytes_;
        params.dstStride = store ? gapBytes_ : gapBlocks_;
        GlobalTensor<uint8_t> global;
        global.SetGlobalBuffer(memory);
        if constexpr (store) {
            DataCopyPad(global, tile, params);
        } else {
            DataCopyPad(tile, global, params, DataCopyPadExtParams<uint8_t>(false, lead_, 0, 0));
        }
    }

    uint32_t bursts_, bytes_, gapBlocks_, lead_, ways_, longerWays_;
    uint64_t gapBytes_;
    Jump start_, pitch_;  // in global memory, and in UB
    Odometer calls_;
};

// Exchanges a tile's last axis with the first one that is contiguous as it is loaded, block by block.
class Transposer {
public:
    __aicore__ inline void Shape(const BoxTile &tile, uint32_t unit)
    {
        const uint32_t wide = BLOCK_BYTES / unit, tall = wide > TRANSPOSE_ROWS ? wide : TRANSPOSE_ROWS;
        const uint32_t down = tile.rank - 1;
        uint32_t across = 0;
        while (tile.axes[across].inStride != unit) {
            ++across;
        }
        inPitch_ = tile.axes[down].inStride;
        outPitch_ = tile.axes[across].outStride;
        const Blocks along{uint32_t(Parts(tile.Extent(across), wide)), BLOCK_BYTES, wide * outPitch_};
        const Blocks below{uint32_t(Parts(tile.Extent(down), tall)), tall * inPitch_, tall * unit};
        repeated_ = along.count > below.count ? along : below;
        const Blocks looped = along.count > below.count ? below : along;
        calls_.Clear();
        if (looped.count > 1) {
            calls_.Enclose(looped.count, looped.inStep, looped.outStep);
        }
        for (uint32_t i = down; i-- > 0;) {
            if (i != across && tile.Extent(i) > 1) {
                calls_.Enclose(tile.Extent(i), tile.axes[i].inStride, tile.axes[i].outStride);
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

// All the calls for the tiles of one shape.
struct TileCalls {
    static constexpr int64_t UNKNOWN = -1;
    int64_t tails;  // as in `BoxTile`
    Transfer<false> load;
    Transfer<true> store;
    Transposer transposer;

    // A tile that is gathered is loaded without its pads, and from its lowest address.
    template <uint8_t path>
    __aicore__ inline void Shape(const BoxTile &tile, uint32_t unit, uint32_t interleave)
    {
        tails = tile.tails;
        load.Begin(unit);
        store.Begin(unit);
        for (uint32_t i = tile.rank; i-- > 0;) {
            Axis *axis = tile.axes + i;
            const uint32_t extent = tile.Extent(i);
            uint32_t kept = extent;
            int64_t stride = axis->srcStride;
            if constexpr (path == PATH_GATHER || path == PATH_ENDS) {
                kept -= axis->before + axis->after;
            }
            if constexpr (path == PATH_ENDS) {
                load.Skip(0, axis->before * unit);
            } else if (path == PATH_GATHER && stride < 0) {
                // The table counts down from the end of a full tile, so a shorter one ends there too.
                load.Skip((kept - 1) * stride, (axis->tile - kept) * axis->inStride);
                stride = -stride;
            }
            if (path != PATH_FILL && path != PATH_JOIN && kept > 1) {
                load.Add(axis->load, kept, stride, axis->inStride);
            }
            if (extent > 1) {
                store.Add(axis->store, extent, axis->dstStride, axis->outStride);
            }
        }
        load.End();
        store.End(interleave);
        if constexpr (path == PATH_TRANSPOSE) {
            transposer.Shape(tile, unit);
        }
    }
};

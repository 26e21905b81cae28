constexpr uint32_t BLOCK_BYTES = 32;
constexpr uint32_t REGISTER_BYTES = 256;
constexpr uint32_t MOST_LEADING_AXES = 8;
constexpr uint64_t EVEN_LANES = 0x5555555555555555;

using Bytes = LocalTensor<uint8_t>;

template <typename T>
__aicore__ inline LocalTensor<T> As(const Bytes &bytes)
{
    return bytes.ReinterpretCast<T>();
}

// A vector call does not wait for the one before it.
__aicore__ inline void Then() { PipeBarrier<PIPE_V>(); }

__aicore__ inline half HalfOf(int32_t whole) { return static_cast<half>(static_cast<float>(whole)); }

// Doubles the first `done` bytes until there are `total`. Adding 0 copies any bits.
__aicore__ inline void Replicate(const Bytes &ub, uint32_t done, uint32_t total)
{
    for (; done < total; done *= 2) {
        const int32_t pairs = Least(done, total - done) / sizeof(int16_t);
        Adds(As<int16_t>(ub[done]), As<int16_t>(ub), static_cast<int16_t>(0), pairs);
        Then();
    }
}

// Gives each of `rows` rows, `pitch` bytes long, one of the values that `ub` starts with.
__aicore__ inline void Spread(const Bytes &ub, uint32_t rows, uint32_t pitch, uint32_t width, const Bytes &blocks)
{
    // Brcb fills a block from each 2 or 4 bytes, so an 8-byte value has a block for either word.
    const uint8_t eights = Parts(rows, 8);
    const uint16_t words = width == 8 ? 2 : 1;
    if (width == 1) {
        const Bytes halves = blocks[eights * 8 * BLOCK_BYTES];
        Cast(As<half>(blocks), ub, RoundMode::CAST_NONE, rows);
        Then();
        Brcb(As<uint16_t>(halves), As<uint16_t>(blocks), eights, BrcbRepeatParams(2, 16));
        Brcb(As<uint16_t>(halves[BLOCK_BYTES]), As<uint16_t>(blocks), eights, BrcbRepeatParams(2, 16));
        Then();
        Cast(blocks, As<half>(halves), RoundMode::CAST_RINT, rows * BLOCK_BYTES);
    } else if (width == 2) {
        Brcb(As<uint16_t>(blocks), As<uint16_t>(ub), eights, BrcbRepeatParams(1, 8));
    } else {
        Brcb(As<uint32_t>(blocks), As<uint32_t>(ub), static_cast<uint8_t>(Parts(words * rows, 8)), BrcbRepeatParams(1, 8));
    }
    Then();

    // A call repeats along a row or down the rows, whichever takes fewer calls.
    const uint32_t registers = rows < pitch / REGISTER_BYTES ? pitch / REGISTER_BYTES : 0;
    for (uint32_t word = 0; word < words; ++word) {
        const uint64_t lanes = words == 1 ? ~uint64_t{0} : EVEN_LANES << word;
        const Bytes first = blocks[word * BLOCK_BYTES];
        for (uint32_t row = 0; registers != 0 && row < rows; ++row) {
            const uint64_t mask[2] = {lanes, 0};
            Copy(As<uint32_t>(ub[row * pitch]), As<uint32_t>(first[row * words * BLOCK_BYTES]), mask,
                 static_cast<uint8_t>(registers), CopyRepeatParams(1, 0, 8, 0));
        }
        for (uint32_t done = registers * REGISTER_BYTES; done < pitch; done += REGISTER_BYTES) {
            const uint32_t spareLanes = (REGISTER_BYTES - Least(pitch - done, REGISTER_BYTES)) / sizeof(uint32_t);
            const uint64_t mask[2] = {lanes >> spareLanes, 0};
            Copy(As<uint32_t>(ub[done]), As<uint32_t>(first), mask, static_cast<uint8_t>(rows),
                 CopyRepeatParams(1, 0, pitch / BLOCK_BYTES, words));
        }
        Then();
    }
}

// A tensor as a tile holds it. Number 0 stands for x and for y, and the others may broadcast.
struct Operand {
    uint32_t tensor;
    GM_ADDR start;
    uint32_t width;
    uint32_t pitch;  // in UB, in bytes
    // For the present tile, as `Grid::Describe` sets them:
    DataCopyExtParams dma;
    bool broadcasts;
};

// Walks a core's tiles. It divides only to find the first.
template <uint32_t tensors>
class Grid {
    static_assert(tensors == 2 || tensors == 3, "x, and one or two operands");

public:
    template <typename Tiling>
    __aicore__ inline Grid(TPipe &pipe, const __gm__ Tiling *tiling) : spreads_(tiling->spreads << 1)
    {
        const uint32_t rank = 1 + tiling->rank;
        axes_[0].size = tiling->columns;
        axes_[0].tile = tiling->tile_columns;
        axes_[1].size = 1;
        axes_[1].tile = tiling->tile_rows;
        axes_[1].at = 0;
        for (uint32_t tensor = 0; tensor < tensors; ++tensor) {
            axes_[0].stride[tensor] = !Spreads(tensor);
            axes_[1].stride[tensor] = offset_[tensor] = 0;
        }
        const __gm__ uint64_t *record = reinterpret_cast<const __gm__ uint64_t *>(tiling + 1);
        for (uint32_t index = 1; index < rank; ++index, record += 1 + tensors) {
            Axis &axis = axes_[index];
            axis.size = record[0];
            axis.tile = index == 1 ? axis.tile : 1;
            for (uint32_t tensor = 0; tensor < tensors; ++tensor) {
                axis.stride[tensor] = record[1 + tensor];
            }
        }
        uint64_t task = first_ = GetBlockIdx() * tiling->core_tasks;
        for (uint32_t index = 0; index < rank; ++index) {
            Axis &axis = axes_[index];
            const uint64_t tiles = Parts(axis.size, axis.tile);
            axis.at = 0;
            Move(axis, task % tiles * axis.tile);
            task /= tiles;
            tasks_ *= tiles;
            fastest_ += tasks_ == 1;
        }
        if (spreads_ != 0) {
            pipe.InitBuffer(blocks_, 3 * BLOCK_BYTES * RoundUpTo(axes_[1].tile, 8));
        }
    }

    __aicore__ inline uint64_t Tasks() const { return tasks_; }
    __aicore__ inline uint32_t RowCount() const { return rows_; }
    __aicore__ inline uint32_t Columns() const { return columns_; }

    // Takes the core's tasks in order. Tells whether the tile's shape changed, so that operands need describing.
    __aicore__ inline bool Locate(uint64_t task)
    {
        if (task != first_) {
            Axis *axis = axes_ + fastest_;
            for (; axis->at + axis->tile >= axis->size; ++axis) {
                Move(*axis, -axis->at);
            }
            Move(*axis, axis->tile);
        }
        const uint32_t columns = columns_, rows = rows_;
        columns_ = Least(axes_[0].tile, axes_[0].size - axes_[0].at);
        rows_ = Least(axes_[1].tile, axes_[1].size - axes_[1].at);
        return ((columns ^ columns_) | (rows ^ rows_)) != 0;
    }

    // No value is loaded twice, and rows that follow one another on both sides go as one burst.
    __aicore__ inline void Describe(Operand &operand, bool store = false) const
    {
        const bool spreads = Spreads(operand.tensor);
        const uint32_t rows = DistinctRows(operand), bytes = (spreads ? 1 : columns_) * operand.width;
        const uint64_t pitch = axes_[1].stride[operand.tensor] * operand.width;
        operand.broadcasts = spreads | (rows < rows_);
        operand.dma.blockCount = 1;
        operand.dma.blockLen = rows * bytes;
        operand.dma.srcStride = operand.dma.dstStride = 0;
        if (rows > 1 && !spreads && (pitch != bytes || operand.pitch != bytes)) {
            const uint64_t gapBytes = pitch - bytes, gapBlocks = (operand.pitch - bytes) / BLOCK_BYTES;
            operand.dma.blockCount = rows;
            operand.dma.blockLen = bytes;
            operand.dma.srcStride = store ? gapBlocks : gapBytes;
            operand.dma.dstStride = store ? gapBytes : gapBlocks;
        }
    }

    __aicore__ inline void Load(const Bytes &ub, const Operand &operand) const
    {
        GlobalTensor<uint8_t> memory;
        memory.SetGlobalBuffer(operand.start + offset_[operand.tensor] * operand.width);
        DataCopyPad(ub, memory, operand.dma, DataCopyPadExtParams<uint8_t>(false, 0, 0, 0));
    }

    // Fills `rows` rows from what was loaded.
    __aicore__ inline void Broadcast(const Bytes &ub, const Operand &operand, uint32_t rows)
    {
        if (Spreads(operand.tensor)) {
            Spread(ub, DistinctRows(operand), operand.pitch, operand.width, blocks_.template Get<uint8_t>());
        }
        Replicate(ub, DistinctRows(operand) * operand.pitch, rows * operand.pitch);
    }

    __aicore__ inline void Store(const Bytes &ub, const Operand &operand) const
    {
        GlobalTensor<uint8_t> memory;
        memory.SetGlobalBuffer(operand.start + offset_[0] * operand.width);
        DataCopyPad(memory, ub, operand.dma);
    }

private:
    struct Axis {
        uint64_t size, tile, at, stride[tensors];
    };

    __aicore__ inline void Move(Axis &axis, uint64_t elements)
    {
        axis.at += elements;
        offset_[0] += elements * axis.stride[0];
        offset_[1] += elements * axis.stride[1];
        if constexpr (tensors == 3) {
            offset_[2] += elements * axis.stride[2];
        }
    }

    __aicore__ inline bool Spreads(uint32_t tensor) const { return (spreads_ >> tensor & 1) != 0; }

    __aicore__ inline uint32_t DistinctRows(const Operand &operand) const
    {
        return axes_[1].stride[operand.tensor] == 0 ? 1 : rows_;
    }

    const uint32_t spreads_;
    uint32_t rows_ = 0, columns_ = 0;
    uint32_t fastest_ = 0;  // the first axis with more than one tile
    uint64_t first_, tasks_ = 1, offset_[tensors];
    Axis axes_[1 + MOST_LEADING_AXES];  // that of the columns, that of the rows, then the others outwards
    TBuf<TPosition::VECCALC> blocks_;
};

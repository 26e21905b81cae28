// A gather's table: for each unit that it writes, the offset of the loaded unit that belongs there.

using Integers = LocalTensor<int32_t>;

enum : uint8_t { MODE_CIRCULAR, MODE_REFLECT, MODE_REPLICATE, MODE_CONSTANT };

// Arithmetic on `count` integers, each call after the last has ended.
struct TableMath {
    int32_t count;

    __aicore__ inline void Offset(const Integers &to, int32_t amount) const
    {
        Adds(to, to, amount, count);
        PipeBarrier<PIPE_V>();
    }

    __aicore__ inline void Scale(const Integers &to, const Integers &from, int32_t factor) const
    {
        Muls(to, from, factor, count);
        PipeBarrier<PIPE_V>();
    }

    // `to = total - from`.
    __aicore__ inline void Mirror(const Integers &to, const Integers &from, int32_t total) const
    {
        Scale(to, from, -1);
        Offset(to, total);
    }

    // `to += from * factor`, by way of `product`.
    __aicore__ inline void AddScaled(
        const Integers &to, const Integers &from, int32_t factor, const Integers &product) const
    {
        Scale(product, from, factor);
        Add(to, to, product, count);
        PipeBarrier<PIPE_V>();
    }

    __aicore__ inline void Halve(const Integers &to, int32_t times) const
    {
        ShiftRight(to, to, times, count);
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
        Halve(to, shift);
    }

    __aicore__ inline void Limit(const Integers &to, const Integers &most) const
    {
        Min(to, to, most, count);
        PipeBarrier<PIPE_V>();
    }

    __aicore__ inline void Confine(const Integers &to, int32_t most) const
    {
        Maxs(to, to, int32_t(0), count);
        PipeBarrier<PIPE_V>();
        Mins(to, to, most, count);
        PipeBarrier<PIPE_V>();
    }

    // The scalar unit has written the first `done` integers, which fill whole blocks. Each next so many
    // are the same, but `step` higher.
    __aicore__ inline void Extend(const Integers &to, int32_t done, int32_t step) const
    {
        Await<HardEvent::S_V>();
        for (; done < count; done *= 2, step *= 2) {
            Adds(to[done], to, step, Least(done, count - done));
            PipeBarrier<PIPE_V>();
        }
    }

    // Repeats the two integers in `pair`, each time `2 * slope` higher.
    __aicore__ inline void Repeat(const Integers &to, uint64_t pair, int32_t slope) const
    {
        constexpr int32_t first = BLOCK_BYTES / sizeof(int32_t);
        Await<HardEvent::V_S>();
        for (int32_t at = 0; at < first / 2; ++at) {
            to.ReinterpretCast<uint64_t>().SetValue(at, pair + at * slope * 0x200000002ull);
        }
        Extend(to, first, first * slope);
    }

    __aicore__ inline void Fill(const Integers &to, uint64_t pair) const
    {
        if (uint32_t(pair) == pair >> 32) {
            Duplicate(to, int32_t(pair), count);
            PipeBarrier<PIPE_V>();
        } else {
            Repeat(to, pair, 0);
        }
    }

    __aicore__ inline void Enumerate(const Integers &to) const { Repeat(to, 1ull << 32, 1); }

    template <HardEvent event>
    __aicore__ inline static void Await()
    {
        const TEventID id = GetTPipePtr()->FetchEventID(event);
        SetFlag<event>(id);
        WaitFlag<event>(id);
    }
};

// The whole blocks of a padded row that hold its pads: those at its head, and those from `tailStart`.
struct RowEnds {
    uint32_t pitch, headBytes, tailStart;

    __aicore__ inline void Shape(Axis *row, uint32_t unit)
    {
        const uint32_t size = row->tile, before = row->before, after = row->after;
        pitch = Parts(size * unit, BLOCK_BYTES) * BLOCK_BYTES;
        headBytes = Parts(before * unit, BLOCK_BYTES) * BLOCK_BYTES;
        tailStart = after > 0 ? (size - after) * unit / BLOCK_BYTES * BLOCK_BYTES : pitch;
    }

    __aicore__ inline uint32_t BothBytes() const { return headBytes + pitch - tailStart; }

    // From `ends`, where they follow one another, to their places in the rows. A row's tail and the next
    // one's head are neighbours on both sides, so they go as one burst. The vendor's headers pick this copy by
    // the memory that its operands lie in, whatever their logical positions.
    __aicore__ inline void PutBack(const Bytes &rows, const Bytes &ends, uint32_t count) const
    {
        const uint32_t both = BothBytes(), seams = count - 1;
        if (headBytes > 0) {
            DataCopy(rows, ends, headBytes);
        }
        if (seams > 0) {
            const DataCopyParams bursts(seams, both / BLOCK_BYTES, 0, (pitch - both) / BLOCK_BYTES);
            DataCopy(rows[tailStart], ends[headBytes], bursts);
        }
        if (tailStart < pitch) {
            DataCopy(rows[seams * pitch + tailStart], ends[seams * both + headBytes], pitch - tailStart);
        }
    }
};

// It uses three times the table's size behind it.
class TableBuilder {
public:
    // A constant pad reads its value from the last block of the loaded buffer.
    __aicore__ inline TableBuilder(const Integers &table, Box *box, uint32_t mode, uint64_t fill)
        : math_{int32_t(box->outBytes / box->unit)}, table_(table), rest_(table[math_.count]),
          digit_(table[2 * math_.count]), spare_(table[3 * math_.count]), unit_(box->unit), mode_(mode),
          widening_(unit_ == 1 ? 2 : 1), inBytes_(box->inBytes), fill_(fill)
    {}

    __aicore__ inline void ForTile(const BoxTile &tile) const
    {
        math_.Enumerate(rest_);
        math_.Fill(table_, 0);
        for (Axis *axis = tile.axes; axis < tile.axes + tile.rank; ++axis) {
            if (axis->tile == 1) {
                continue;
            }
            const int32_t place = axis->outStride / unit_;
            if (place > 1) {
                TakeDigit(place);
            }
            const Integers index = place > 1 ? digit_ : rest_;
            if (axis->before + axis->after > 0) {
                Unpad(index, axis);
            } else if (axis->srcStride < 0) {
                math_.Mirror(index, index, axis->tile - 1);
            }
            math_.AddScaled(table_, index, axis->inStride * widening_, spare_);
        }
        Finish();
    }

    // The scalar unit writes the entries of one row, and each later row reads a pitch further on.
    __aicore__ inline void ForEnds(const RowEnds &ends, Axis *row) const
    {
        const int32_t before = row->before, kept = row->tile - before - row->after;
        const int32_t head = ends.headBytes / unit_, both = ends.BothBytes() / unit_;
        const int32_t skipped = (ends.tailStart - ends.headBytes) / unit_;
        TableMath::Await<HardEvent::V_S>();
        for (int32_t at = 0; at < both; ++at) {
            const int32_t place = at + (at < head ? 0 : skipped) - before;
            table_.SetValue(at, (before + Repeated(place, kept)) * int32_t(unit_ * widening_));
        }
        math_.Extend(table_, both, ends.pitch * widening_);
        Finish();
    }

    // Each input's rows lie together in the loaded tile, in the inputs' order.
    __aicore__ inline void ForJoin(Box *parts, Box *end, uint32_t rows) const
    {
        // For each column, where its first row lies, and above that the step to the next.
        constexpr int32_t shift = 16;
        int32_t columns = 0;
        TableMath::Await<HardEvent::V_S>();
        for (Box *part = parts; part < end; ++part) {
            const uint32_t run = part->inBytes, start = rows * columns * unit_;
            for (uint32_t at = 0; at < run; at += unit_) {
                table_.SetValue(columns++, int32_t(start + at + (run << shift)));
            }
        }
        math_.Enumerate(rest_);
        TakeDigit(columns);
        math_.Scale(rest_, rest_, sizeof(int32_t));
        Gather(spare_, table_, rest_.ReinterpretCast<uint32_t>(), 0, math_.count);
        PipeBarrier<PIPE_V>();
        math_.Scale(table_, spare_, 1);
        math_.Halve(spare_, shift);
        math_.Offset(digit_, -(1 << shift));
        Mul(spare_, spare_, digit_, math_.count);
        PipeBarrier<PIPE_V>();
        math_.AddScaled(table_, spare_, 1, spare_);
        math_.Scale(table_, table_, widening_);
    }

private:
    __aicore__ inline void TakeDigit(int32_t place) const
    {
        math_.Divide(digit_, rest_, place);
        math_.AddScaled(rest_, digit_, -place, spare_);
    }

    // The place of the unit that belongs at this one, both counted from the first that is no pad.
    __aicore__ inline int32_t Repeated(int32_t place, int32_t kept) const
    {
        if (0 <= place && place < kept) {
            return place;
        }
        if (mode_ == MODE_CIRCULAR) {
            return place < 0 ? place + kept : place - kept;
        }
        if (mode_ == MODE_CONSTANT) {
            return inBytes_ / unit_;
        }
        const int32_t edge = place < 0 ? 0 : kept - 1;
        return mode_ == MODE_REFLECT ? 2 * edge - place : edge;
    }

    // The same for all places at once, which come counted from the start of the pad.
    __aicore__ inline void Unpad(const Integers &index, Axis *axis) const
    {
        const int32_t before = axis->before, kept = axis->tile - before - axis->after;
        if (mode_ == MODE_CIRCULAR) {
            math_.Offset(index, kept - before);
            math_.Divide(spare_, index, kept);
            math_.AddScaled(index, spare_, -kept, spare_);
            return;
        }
        if (mode_ == MODE_REFLECT) {
            // Folded at the far end, then seen from there and folded at the other.
            math_.Offset(index, -before);
            for (int32_t fold = 0; fold < 2; ++fold) {
                math_.Mirror(spare_, index, 2 * (kept - 1));
                math_.Limit(index, spare_);
                math_.Mirror(index, index, kept - 1);
            }
            return;
        }
        math_.Offset(index, -before);
        if (mode_ == MODE_CONSTANT) {
            // A unit of the pads is sent past the buffer's end, from where `Finish` brings it to the value.
            math_.Mirror(spare_, index, kept - 1);
            math_.Limit(spare_, index);
            math_.Halve(spare_, 31);
            math_.AddScaled(table_, spare_, -int32_t(inBytes_ * widening_), spare_);
        }
        math_.Confine(index, kept - 1);
    }

    // The entries between two stored rows point anywhere, but must stay within the buffer.
    __aicore__ inline void Finish() const
    {
        const uint64_t last = (inBytes_ - (mode_ == MODE_CONSTANT ? BLOCK_BYTES : unit_)) * widening_;
        // A value whose halves differ is two units, which take turns.
        const bool isTwoUnits = mode_ == MODE_CONSTANT && unit_ == 4 && uint32_t(fill_) != fill_ >> 32;
        math_.Confine(table_, last + (isTwoUnits ? 4 : 0));
        if (isTwoUnits) {
            math_.Fill(spare_, last | (last + 4) << 32);
            math_.Limit(table_, spare_);
        }
    }

    const TableMath math_;
    const Integers table_, rest_, digit_, spare_;
    const uint32_t unit_, mode_;
    const uint32_t widening_;  // bytes are gathered as halves
    const uint32_t inBytes_;
    const uint64_t fill_;
};

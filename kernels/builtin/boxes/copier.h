// Copies a list of strided boxes, tile by tile. A tile is stored as it was loaded, or after work in UB.
// Boxes of one stage share a table and their buffers. Between two stages a core lets its pipes run dry.

// Flags from one pipe to another, one for each set of buffers: a flag is one bit, and a pipe may run ahead.
// Each is claimed when it is first set, and until then there is nothing to wait for.
template <HardEvent event>
class Flags {
public:
    __aicore__ inline void Set(uint32_t set)
    {
        if (set == claimed_) {
            ids_[claimed_++] = GetTPipePtr()->AllocEventID<event>();
        }
        SetFlag<event>(ids_[set]);
    }

    __aicore__ inline void Wait(uint32_t set)
    {
        if (set < claimed_) {
            WaitFlag<event>(ids_[set]);
        }
    }

    __aicore__ inline void Pass(uint32_t set)
    {
        Set(set);
        WaitFlag<event>(ids_[set]);
    }

    template <bool stillSet>
    __aicore__ inline void Release()
    {
        while (claimed_ > 0) {
            const TEventID id = ids_[--claimed_];
            if constexpr (stillSet) {
                WaitFlag<event>(id);
            }
            GetTPipePtr()->ReleaseEventID<event>(id);
        }
    }

private:
    uint32_t claimed_ = 0;
    TEventID ids_[MOST_BUFFERS];
};

class Copier {
public:
    // The tiling is read in place, since a core needs only some of its boxes.
    __aicore__ inline Copier(TPipe &pipe, GM_ADDR tiling)
        : header_(reinterpret_cast<__gm__ const TilewrightCopyTiling *>(tiling)), buffers_(header_->buffers)
    {
        pipe.InitBuffer(buffer_, header_->ubBlocks * BLOCK_BYTES);
        ub_ = buffer_.Get<uint8_t>();
    }

    // Of each box a core gets as many tasks as dealing all tasks in turn would give it, but neighbouring ones.
    __aicore__ inline void Run(GM_ADDR *inputs, GM_ADDR output)
    {
        const uint32_t count = header_->boxes;
        Box *boxes = reinterpret_cast<Box *>(header_ + 1);
        Axis *axes = reinterpret_cast<Axis *>(boxes + count);
        const uint64_t core = GetBlockIdx(), cores = GetBlockNum(), tasks = boxes[count - 1].endTask;
        uint32_t at = 0;
        for (uint64_t turn = core; turn < tasks; ++at) {
            for (uint32_t above = count - 1; at < above;) {
                const uint32_t middle = (at + above) / 2;
                if (boxes[middle].endTask > turn) {
                    above = middle;
                } else {
                    at = middle + 1;
                }
            }
            Box *box = boxes + at;
            const uint64_t start = at > 0 ? box[-1].endTask : 0, end = box->endTask;
            const uint64_t own = Parts(end - turn, cores);
            turn += own * cores;
            tile_.axes = axes + box->firstAxis;
            tile_.rank = box->rank;
            tile_.src = inputs[box->input] + header_->srcOffset + box->srcStart;
            tile_.dst = output + header_->dstOffset + box->dstStart;
            tile_.Seek((end / cores - start / cores) * core + Least(end % cores, core) - Least(start % cores, core));
            CopyBox(box, own);
        }
        EndStage();
    }

private:
    __aicore__ inline void CopyBox(Box *box, uint64_t tasks)
    {
        if (box->stage != stage_) {
            if (stage_ >= 0) {
                EndStage();
            }
            BeginStage(box);
        }
        if (path_ == PATH_ROWS) {
            CopyTiles<PATH_ROWS>(box, tasks);
        } else if (path_ == PATH_GATHER) {
            CopyTiles<PATH_GATHER>(box, tasks);
        } else if (path_ == PATH_TRANSPOSE) {
            CopyTiles<PATH_TRANSPOSE>(box, tasks);
        } else if (path_ == PATH_ENDS) {
            CopyTiles<PATH_ENDS>(box, tasks);
        } else {
            CopyTiles<PATH_FILL>(box, tasks);
        }
    }

    __aicore__ inline void BeginStage(Box *box)
    {
        stage_ = box->stage;
        path_ = box->path;
        inBytes_ = box->inBytes;
        setBytes_ = inBytes_ + box->outBytes;
        set_ = tableBytes_ = 0;
        if (path_ == PATH_GATHER || path_ == PATH_ENDS) {
            BuildTable(box);
            PipeBarrier<PIPE_ALL>();
        } else if (path_ == PATH_FILL) {
            TableMath{int32_t(setBytes_ / sizeof(int32_t))}.Repeat(ub_.ReinterpretCast<int32_t>(), header_->fill);
            PipeBarrier<PIPE_ALL>();
        }
    }

    __aicore__ inline void EndStage()
    {
        free_.Release<true>();
        rowsLoaded_.Release<false>();
        if (path_ != PATH_ROWS) {
            inFree_.Release<true>();
            outFree_.Release<true>();
            loaded_.Release<false>();
            arranged_.Release<false>();
        }
        PipeBarrier<PIPE_ALL>();
    }

    __aicore__ inline void BuildTable(Box *box)
    {
        const uint32_t unit = box->unit;
        tableBytes_ = box->outBytes / unit * sizeof(int32_t);
        const TableBuilder builder(ub_.ReinterpretCast<int32_t>(), box, header_->mode);
        if (path_ == PATH_ENDS) {
            ends_.Shape(tile_.axes + tile_.rank - 1, unit);
            builder.ForEnds(ends_, tile_.axes + tile_.rank - 1);
        } else {
            builder.ForTile(tile_);
        }
        if (header_->mode == MODE_CONSTANT) {
            const uint32_t value = inBytes_ - BLOCK_BYTES;
            for (uint32_t set = 0; set < buffers_; ++set) {
                TableMath{0}.Repeat(In(set)[value].ReinterpretCast<int32_t>(), header_->fill);
            }
            if (unit == 1) {
                Cast(In(buffers_)[2 * value].ReinterpretCast<half>(), In(0)[value], RoundMode::CAST_NONE, BLOCK_BYTES);
            }
        }
    }

    __aicore__ inline Bytes In(uint32_t set) const { return ub_[tableBytes_ + set * setBytes_]; }

    template <uint8_t path>
    __aicore__ inline void CopyTiles(Box *box, uint64_t tasks)
    {
        const uint32_t unit = box->unit;
        for (bool reshaped = true;; reshaped = tile_.Next()) {
            if (reshaped) {
                if constexpr (path != PATH_FILL) {
                    load_.Shape<path>(tile_, unit);
                }
                if constexpr (path == PATH_TRANSPOSE) {
                    transposer_.Shape(tile_, unit);
                }
                store_.Shape<path>(tile_, unit, box->interleave);
            }
            CopyTile<path>(unit);
            if (--tasks == 0) {
                return;
            }
        }
    }

    template <uint8_t path>
    __aicore__ inline void CopyTile(uint32_t unit)
    {
        const uint32_t set = set_;
        const Bytes in = In(set);
        if constexpr (path == PATH_FILL) {
            store_.Run(tile_.dst, in);
            return;
        } else if constexpr (path == PATH_ROWS || path == PATH_ENDS) {
            free_.Wait(set);
            load_.Run(tile_.src, in);
            if constexpr (path == PATH_ROWS) {
                rowsLoaded_.Pass(set);
            } else {
                loaded_.Pass(set);
                const uint32_t rows = store_.last / ends_.pitch + 1;
                GatherUnits(in[inBytes_], in, unit, rows * ends_.BothBytes() / unit);
                PipeBarrier<PIPE_V>();
                ends_.PutBack(in, in[inBytes_], rows);
                arranged_.Pass(set);
            }
            store_.Run(tile_.dst, in);
            free_.Set(set);
        } else {
            const Bytes out = in[inBytes_];
            inFree_.Wait(set);
            load_.Run(tile_.src, in);
            loaded_.Pass(set);
            outFree_.Wait(set);
            Arrange<path>(out, in, unit);
            inFree_.Set(set);
            arranged_.Pass(set);
            store_.Run(tile_.dst, out);
            outFree_.Set(set);
        }
        set_ = set + 1 == buffers_ ? 0 : set + 1;
    }

    template <uint8_t path>
    __aicore__ inline void Arrange(const Bytes &out, const Bytes &in, uint32_t unit)
    {
        if constexpr (path == PATH_GATHER) {
            GatherUnits(out, in, unit, store_.last / unit + 1);
        } else if (unit == 1) {
            transposer_.Run<uint8_t>(out, in);
        } else if (unit == 2) {
            transposer_.Run<uint16_t>(out, in);
        } else {
            transposer_.Run<uint32_t>(out, in);
        }
    }

    // 2201 gathers no single bytes. Each is exact as a half, so they make the trip as halves.
    __aicore__ inline void GatherUnits(const Bytes &out, const Bytes &in, uint32_t unit, uint32_t count)
    {
        if (unit == 4) {
            GatherAs<uint32_t>(out, in, count);
        } else if (unit == 2) {
            GatherAs<uint16_t>(out, in, count);
        } else {
            const Bytes wideIn = In(buffers_), wideOut = wideIn[2 * inBytes_];
            Cast(wideIn.ReinterpretCast<half>(), in, RoundMode::CAST_NONE, load_.last + 1);
            PipeBarrier<PIPE_V>();
            GatherAs<uint16_t>(wideOut, wideIn, count);
            PipeBarrier<PIPE_V>();
            Cast(out, wideOut.ReinterpretCast<half>(), RoundMode::CAST_RINT, count);
            PipeBarrier<PIPE_V>();
        }
    }

    template <typename T>
    __aicore__ inline void GatherAs(const Bytes &out, const Bytes &in, uint32_t count)
    {
        Gather(out.ReinterpretCast<T>(), in.ReinterpretCast<T>(), ub_.ReinterpretCast<uint32_t>(), 0, count);
    }

    __gm__ const TilewrightCopyTiling *header_;
    const uint32_t buffers_;
    int32_t stage_ = -1;
    uint32_t path_ = PATH_ROWS, inBytes_, setBytes_, tableBytes_, set_;
    Flags<HardEvent::MTE2_MTE3> rowsLoaded_;
    Flags<HardEvent::MTE3_MTE2> free_;  // where a tile is stored from the buffer that it was loaded to
    Flags<HardEvent::MTE2_V> loaded_;
    Flags<HardEvent::V_MTE3> arranged_;
    Flags<HardEvent::V_MTE2> inFree_;
    Flags<HardEvent::MTE3_V> outFree_;
    TBuf<TPosition::VECIN> buffer_;
    Bytes ub_;  // the table, each set's in and out, then both as halves
    RowEnds ends_;
    Tile tile_;
    Transfer<false> load_;
    Transfer<true> store_;
    Transposer transposer_;
};

__aicore__ inline void CopyBoxes(GM_ADDR *inputs, GM_ADDR output, GM_ADDR tiling)
{
    TPipe pipe;
    Copier copier(pipe, tiling);
    copier.Run(inputs, output);
}

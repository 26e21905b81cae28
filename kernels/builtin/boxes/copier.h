// Copies a list of strided boxes, tile by tile. A tile is stored as it was loaded, or after work in UB.
// Boxes of one stage share a table and their buffers. Between two stages a core lets its pipes run dry.

// Flags from one pipe to another, one for each set of buffers: a flag is one bit, and a pipe may run ahead.
template <HardEvent event>
class Flags {
public:
    __aicore__ inline void Claim(uint32_t set) { ids_[set] = GetTPipePtr()->AllocEventID<event>(); }
    __aicore__ inline void Release(uint32_t set) const { GetTPipePtr()->ReleaseEventID<event>(ids_[set]); }
    __aicore__ inline void Set(uint32_t set) const { SetFlag<event>(ids_[set]); }
    __aicore__ inline void Wait(uint32_t set) const { WaitFlag<event>(ids_[set]); }

    __aicore__ inline void Pass(uint32_t set) const
    {
        const TEventID id = ids_[set];
        SetFlag<event>(id);
        WaitFlag<event>(id);
    }

private:
    TEventID ids_[MOST_BUFFERS];
};

// Whether a tile is stored from the buffer that it was loaded to.
__aicore__ inline constexpr bool IsInPlace(uint32_t path) { return path == PATH_ROWS || path == PATH_ENDS; }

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
            const uint64_t end = box->endTask, own = Parts(end - turn, cores);
            turn += own * cores;
            tile_.axes = axes + box->firstAxis;
            tile_.rank = box->rank;
            tile_.src = inputs[box->input] + header_->srcOffset + box->srcStart;
            tile_.dst = output + header_->dstOffset + box->dstStart;
            tile_.Seek(DealtBelow(end, core, cores) - (at > 0 ? DealtBelow(box[-1].endTask, core, cores) : 0));
            CopyBox(box, own, inputs);
        }
        EndStage();
    }

private:
    // How many of the first `tasks` tasks go to cores below `core`, if they are dealt in turn.
    __aicore__ inline static uint64_t DealtBelow(uint64_t tasks, uint64_t core, uint64_t cores)
    {
        return tasks / cores * core + Least(tasks % cores, core);
    }

    __aicore__ inline void CopyBox(Box *box, uint64_t tasks, GM_ADDR *inputs)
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
        } else if (path_ == PATH_JOIN) {
            CopyTiles<PATH_JOIN>(box, tasks, inputs);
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
        if (path_ == PATH_ROWS || path_ == PATH_TRANSPOSE) {
            return;
        }
        if (path_ == PATH_FILL) {
            TableMath{int32_t(setBytes_ / sizeof(int32_t))}.Fill(ub_.ReinterpretCast<int32_t>(), header_->fill);
        } else {
            BuildTable(box);
        }
        PipeBarrier<PIPE_ALL>();
    }

    __aicore__ inline void EndStage()
    {
        while (usedSets_ > 0) {
            const uint32_t set = --usedSets_;
            if (IsInPlace(path_)) {
                free_.Wait(set);
                free_.Release(set);
            } else {
                inFree_.Wait(set);
                inFree_.Release(set);
                outFree_.Wait(set);
                outFree_.Release(set);
            }
            if (path_ == PATH_ROWS) {
                rowsLoaded_.Release(set);
            } else {
                loaded_.Release(set);
                arranged_.Release(set);
            }
        }
        PipeBarrier<PIPE_ALL>();
    }

    __aicore__ inline void BuildTable(Box *box)
    {
        const uint32_t unit = box->unit;
        tableBytes_ = box->outBytes / unit * sizeof(int32_t);
        const TableBuilder builder(ub_.ReinterpretCast<int32_t>(), box, header_->mode, header_->fill);
        if (path_ == PATH_ENDS) {
            ends_.Shape(tile_.axes + tile_.rank - 1, unit);
            builder.ForEnds(ends_, tile_.axes + tile_.rank - 1);
        } else if (path_ == PATH_JOIN) {
            builder.ForJoin(box + 1, box + header_->boxes, tile_.axes->tile);
        } else {
            builder.ForTile(tile_);
        }
        if (header_->mode == MODE_CONSTANT) {
            const uint32_t value = inBytes_ - BLOCK_BYTES;
            for (uint32_t set = 0; set < buffers_; ++set) {
                TableMath{BLOCK_BYTES / sizeof(int32_t)}.Fill(In(set)[value].ReinterpretCast<int32_t>(), header_->fill);
            }
            if (unit == 1) {
                Cast(In(buffers_)[2 * value].ReinterpretCast<half>(), In(0)[value], RoundMode::CAST_NONE, BLOCK_BYTES);
            }
        }
    }

    __aicore__ inline Bytes In(uint32_t set) const { return ub_[tableBytes_ + set * setBytes_]; }

    template <uint8_t path>
    __aicore__ inline void CopyTiles(Box *box, uint64_t tasks, GM_ADDR *inputs = nullptr)
    {
        const uint32_t unit = box->unit;
        shapes_[0].tails = shapes_[1].tails = TileCalls::UNKNOWN;
        for (;; tile_.Next()) {
            TileCalls &calls = tile_.IsInnermostTail() ? shapes_[1] : shapes_[0];
            if (calls.tails != tile_.tails) {
                calls.Shape<path>(tile_, unit, box->interleave);
            }
            CopyTile<path>(calls, unit, box, inputs);
            if (--tasks == 0) {
                return;
            }
        }
    }

    template <uint8_t path>
    __aicore__ inline void CopyTile(TileCalls &calls, uint32_t unit, Box *box, GM_ADDR *inputs)
    {
        const uint32_t set = set_;
        const Bytes in = In(set);
        if constexpr (path == PATH_FILL) {
            calls.store.Run(tile_.dst, in);
            return;
        }
        const bool isReused = set < usedSets_;
        if (!isReused) {
            ClaimFlags<path>(usedSets_++);
        }
        if constexpr (IsInPlace(path)) {
            if (isReused) free_.Wait(set);
            calls.load.Run(tile_.src, in);
            if constexpr (path == PATH_ROWS) {
                rowsLoaded_.Pass(set);
            } else {
                loaded_.Pass(set);
                const uint32_t rows = calls.store.last / ends_.pitch + 1;
                GatherUnits(in[inBytes_], in, unit, calls.load.last + 1, rows * ends_.BothBytes() / unit);
                PipeBarrier<PIPE_V>();
                ends_.PutBack(in, in[inBytes_], rows);
                arranged_.Pass(set);
            }
            calls.store.Run(tile_.dst, in);
            free_.Set(set);
        } else {
            const Bytes out = in[inBytes_];
            if (isReused) inFree_.Wait(set);
            Load<path>(calls, in, box, inputs);
            loaded_.Pass(set);
            if (isReused) outFree_.Wait(set);
            Arrange<path>(calls, out, in, unit);
            inFree_.Set(set);
            arranged_.Pass(set);
            calls.store.Run(tile_.dst, out);
            outFree_.Set(set);
        }
        set_ = set + 1 == buffers_ ? 0 : set + 1;
    }

    // A join is the only box with tiles, and the others are its inputs' parts of a row. Its own src counts rows.
    template <uint8_t path>
    __aicore__ inline void Load(TileCalls &calls, const Bytes &in, Box *box, GM_ADDR *inputs) const
    {
        if constexpr (path != PATH_JOIN) {
            calls.load.Run(tile_.src, in);
            return;
        }
        const uint64_t firstRow = tile_.src - inputs[box->input];
        const uint32_t rows = tile_.Extent(0);
        uint32_t start = 0;
        for (Box *part = box + 1; part < box + header_->boxes; ++part) {
            const uint32_t run = part->inBytes;
            calls.load.Begin(rows * run);
            calls.load.End();
            calls.load.Run(inputs[part->input] + firstRow * run, in[start]);
            start += tile_.axes->tile * run;
        }
    }

    template <uint8_t path>
    __aicore__ inline void ClaimFlags(uint32_t set)
    {
        if constexpr (IsInPlace(path)) {
            free_.Claim(set);
        } else {
            inFree_.Claim(set);
            outFree_.Claim(set);
        }
        if constexpr (path == PATH_ROWS) {
            rowsLoaded_.Claim(set);
        } else {
            loaded_.Claim(set);
            arranged_.Claim(set);
        }
    }

    template <uint8_t path>
    __aicore__ inline void Arrange(TileCalls &calls, const Bytes &out, const Bytes &in, uint32_t unit)
    {
        if constexpr (path == PATH_GATHER) {
            GatherUnits(out, in, unit, calls.load.last + 1, calls.store.last / unit + 1);
        } else if constexpr (path == PATH_JOIN) {
            GatherUnits(out, in, unit, inBytes_, calls.store.last / unit + 1);
        } else if (unit == 1) {
            calls.transposer.Run<uint8_t>(out, in);
        } else if (unit == 2) {
            calls.transposer.Run<uint16_t>(out, in);
        } else {
            calls.transposer.Run<uint32_t>(out, in);
        }
    }

    // 2201 gathers no single bytes. Each is exact as a half, so they make the trip as halves.
    __aicore__ inline void GatherUnits(
        const Bytes &out, const Bytes &in, uint32_t unit, uint32_t loaded, uint32_t count)
    {
        if (unit == 4) {
            GatherAs<uint32_t>(out, in, count);
        } else if (unit == 2) {
            GatherAs<uint16_t>(out, in, count);
        } else {
            const Bytes wideIn = In(buffers_), wideOut = wideIn[2 * inBytes_];
            Cast(wideIn.ReinterpretCast<half>(), in, RoundMode::CAST_NONE, loaded);
            PipeBarrier<PIPE_V>();
            GatherAs<uint16_t>(wideOut, wideIn, count);
            PipeBarrier<PIPE_V>();
            // 3510 casts a half to a byte only with a named rounding.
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
    uint32_t path_ = PATH_ROWS, inBytes_, setBytes_, tableBytes_, set_, usedSets_ = 0;
    Flags<HardEvent::MTE2_MTE3> rowsLoaded_;
    Flags<HardEvent::MTE3_MTE2> free_;
    Flags<HardEvent::MTE2_V> loaded_;
    Flags<HardEvent::V_MTE3> arranged_;
    Flags<HardEvent::V_MTE2> inFree_;
    Flags<HardEvent::MTE3_V> outFree_;
    TBuf<TPosition::VECIN> buffer_;
    Bytes ub_;  // the table, each set's in and out, then both as halves
    RowEnds ends_;
    BoxTile tile_;
    TileCalls shapes_[2];  // full tiles and tails take turns, so both are kept
};

__aicore__ inline void CopyBoxes(GM_ADDR *inputs, GM_ADDR output, GM_ADDR tiling)
{
    TPipe pipe;
    Copier copier(pipe, tiling);
    copier.Run(inputs, output);
}

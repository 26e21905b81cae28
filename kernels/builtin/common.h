using namespace AscendC;

constexpr uint32_t MOST_BUFFERS = 4;

template <typename T>
__aicore__ inline T Least(T a, T b)
{
    return a < b ? a : b;
}

__aicore__ inline uint64_t Parts(uint64_t amount, uint64_t unit) { return (amount + unit - 1) / unit; }
__aicore__ inline uint32_t RoundUpTo(uint32_t amount, uint32_t unit) { return (amount + unit - 1) / unit * unit; }

// The value whose bits are the low bytes of `bits`. No conversion runs, so a NaN keeps its payload.
template <typename T>
__aicore__ inline T FromBits(uint64_t bits)
{
    union Both {
        __aicore__ inline Both() {}
        uint64_t bits;
        T value;
    } both;
    both.bits = bits;
    return both.value;
}

// Flags from one pipe to another. Each Set needs one Wait before that flag's next Set, and before the end.
// A flag is one bit and a pipe may run ahead, so each set of buffers has its own.
template <HardEvent event>
class Signal {
public:
    __aicore__ inline Signal(TPipe &pipe, uint32_t flags) : pipe_(pipe), flags_(flags)
    {
        for (uint32_t flag = 0; flag < flags_; ++flag) {
            ids_[flag] = pipe_.AllocEventID<event>();
        }
    }

    __aicore__ inline ~Signal()
    {
        for (uint32_t flag = 0; flag < flags_; ++flag) {
            pipe_.ReleaseEventID<event>(ids_[flag]);
        }
    }

    __aicore__ inline void Set(uint32_t flag) { SetFlag<event>(ids_[flag]); }
    __aicore__ inline void Wait(uint32_t flag) { WaitFlag<event>(ids_[flag]); }

private:
    TPipe &pipe_;
    uint32_t flags_;
    TEventID ids_[MOST_BUFFERS];
};

// Runs this core's share of the tasks through `buffers` sets of UB, so that their three stages overlap.
template <typename Op>
__aicore__ inline void RunTasks(TPipe &pipe, Op &op, uint64_t tasks, uint64_t coreTasks, uint32_t buffers)
{
    Signal<HardEvent::MTE2_V> loaded(pipe, buffers);
    Signal<HardEvent::V_MTE3> computed(pipe, buffers);
    Signal<HardEvent::MTE3_MTE2> stored(pipe, buffers);
    const uint64_t first = GetBlockIdx() * coreTasks;
    const uint64_t end = Least(first + coreTasks, tasks);
    uint32_t set = 0;
    for (uint64_t task = first; task < end; ++task) {
        op.Locate(task, set);
        if (task >= first + buffers) {
            stored.Wait(set);
        }
        op.Load();
        loaded.Set(set);
        loaded.Wait(set);
        op.Compute();
        computed.Set(set);
        computed.Wait(set);
        op.Store();
        if (task + buffers < end) {
            stored.Set(set);
        }
        set = set + 1 == buffers ? 0 : set + 1;
    }
}

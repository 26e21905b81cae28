// TPipe, and the queues and buffers that it deals UB to.
#pragma once

#include "masks.h"
#include "sync.h"

namespace AscendC {

struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

template <TPosition source, TPosition target, int32_t depth, auto config = 0>
class TQueBind {
public:
    template <typename T>
    LocalTensor<T> AllocTensor(CALL_SITE)
    {
        return LocalTensor<T>(OnCpu::Allocate(site, id_));
    }
    template <typename T>
    void AllocTensor(LocalTensor<T> &tensor, CALL_SITE)
    {
        tensor = AllocTensor<T>(site);
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T> &tensor, CALL_SITE)
    {
        OnCpu::Free(site, id_, tensor.view);
    }

    template <typename T>
    bool EnQue(const LocalTensor<T> &tensor, CALL_SITE)
    {
        return OnCpu::Enqueue(site, id_, tensor.view), true;
    }
    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T> &tensor, CALL_SITE)
    {
        return OnCpu::Enqueue(site, id_, tensor.view, Producer(from, to), Consumer(from, to)), true;
    }

    template <typename T = uint8_t>
    LocalTensor<T> DeQue(CALL_SITE)
    {
        return LocalTensor<T>(OnCpu::Dequeue(site, id_));
    }
    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(CALL_SITE)
    {
        return DeQue<T>(site);
    }
    template <typename T>
    void DeQue(LocalTensor<T> &tensor, CALL_SITE)
    {
        OnCpu::Dequeue(site, id_, &tensor.view);
    }

    int32_t GetTensorCountInQue() { return OnCpu::Queued(id_); }
    bool HasTensorInQue() { return GetTensorCountInQue() > 0; }
    bool VacantInQue() { return GetTensorCountInQue() < depth; }
    bool HasIdleBuffer() { return OnCpu::IdleBuffers(id_) > 0; }
    void FreeAllEvent() { OnCpu::AwaitFreed(id_); }

    // For `InitBuffer`, from where `claim(position, bytes)` finds room.
    template <typename Claim>
    void SetUp(OnCpu::Site site, uint8_t buffers, uint64_t bytes, Claim claim)
    {
        const OnCpu::View all = claim(target == TPosition::GM ? source : target, buffers * ((bytes + 31) / 32 * 32));
        id_ = OnCpu::NewQueue(site, all, buffers, depth, Producer(source, target), Consumer(source, target));
    }

private:
    // A queue from UB to UB, which `TQue<VECCALC>` also is, orders loads and stores and leaves the vector unit out.
    static constexpr OnCpu::Pipe Producer(TPosition, TPosition to)
    {
        return to == TPosition::GM ? OnCpu::VECTOR : OnCpu::LOAD;
    }
    static constexpr OnCpu::Pipe Consumer(TPosition from, TPosition)
    {
        return from == TPosition::GM ? OnCpu::VECTOR : OnCpu::STORE;
    }

    int id_ = -1;
};

template <TPosition position, int32_t depth, auto config = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth, config> {};

template <TPosition position = TPosition::LCM>
struct TBuf {
    OnCpu::View whole;

    template <typename T>
    LocalTensor<T> Get() const
    {
        return LocalTensor<T>(whole);
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t count) const
    {
        return GetWithOffset<T>(count, 0);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byte) const
    {
        LocalTensor<T> part(Get<uint8_t>()[byte].view);
        part.SetSize(count);
        return part;
    }

    // It passes for a queue, but orders nothing.
    template <typename T>
    LocalTensor<T> AllocTensor() const
    {
        return Get<T>();
    }
    template <typename T>
    LocalTensor<T> DeQue() const
    {
        return Get<T>();
    }
    template <typename T>
    void EnQue(const LocalTensor<T> &) const
    {
    }
    template <typename T>
    void FreeTensor(const LocalTensor<T> &) const
    {
    }
};

// What TPipe and TBufPool share. `Owner::Claim(site, position, bytes)` finds the room.
template <typename Owner>
struct BufferDealer {
    template <TPosition source, TPosition target, int32_t depth, auto config>
    bool InitBuffer(TQueBind<source, target, depth, config> &queue, uint8_t buffers, uint32_t bytes, CALL_SITE)
    {
        queue.SetUp(site, buffers, bytes, [&](TPosition position, uint64_t all) { return Take(site, position, all); });
        return true;
    }

    template <TPosition position>
    bool InitBuffer(TBuf<position> &buffer, uint32_t bytes, CALL_SITE)
    {
        return buffer.whole = Take(site, position, bytes), true;
    }

    template <typename Pool>
    bool InitBufPool(Pool &pool, uint32_t bytes, CALL_SITE)
    {
        return pool.whole = Take(site, Pool::poolPos, bytes), true;
    }
    template <typename Pool, typename Other>
    bool InitBufPool(Pool &pool, uint32_t, Other &shared)
    {
        return pool.whole = shared.whole, true;
    }

private:
    OnCpu::View Take(OnCpu::Site site, TPosition position, uint64_t bytes)
    {
        return static_cast<Owner *>(this)->Claim(site, int(position), bytes);
    }
};

template <TPosition position, uint32_t mostBuffers = 4>
struct TBufPool : BufferDealer<TBufPool<position, mostBuffers>> {
    static constexpr TPosition poolPos = position;
    OnCpu::View whole;
    uint32_t used = 0;

    void Reset() { OnCpu::AwaitFreedIn(whole), used = 0; }

    OnCpu::View Claim(OnCpu::Site site, int where, uint64_t bytes)
    {
        const OnCpu::View view = OnCpu::ClaimAt(site, where, whole.address + used, (bytes + 31) / 32 * 32);
        if ((used += view.bytes) > whole.bytes) {
            OnCpu::Problem(OnCpu::Kind::OVERFLOW_, site, "claims %u bytes of a pool of %u", used, whole.bytes);
        }
        return view;
    }
};

class TPipe : public BufferDealer<TPipe> {
public:
    TPipe() { Init(); }
    ~TPipe() { Destroy(); }

    void Init() { Reset(), OnCpu::State().pipe = this, isOpen_ = true; }
    void Reset() { OnCpu::ResetPipe(), InitSocState(); }
    void DestroyWithoutPipeAll() { OnCpu::AwaitFreedIn({0, 0, 0, ~0u}), isOpen_ = false; }
    void Destroy()
    {
        if (isOpen_) DestroyWithoutPipeAll(), PipeBarrier<PIPE_ALL>();
    }

    template <HardEvent event>
    TEventID AllocEventID(CALL_SITE)
    {
        return OnCpu::FreeEventId(site, From(event), To(event), true);
    }
    template <HardEvent event>
    TEventID FetchEventID(CALL_SITE)
    {
        return FetchEventID(event, site);
    }
    TEventID FetchEventID(HardEvent event, CALL_SITE)
    {
        return OnCpu::FreeEventId(site, From(event), To(event), false);
    }
    template <HardEvent event>
    void ReleaseEventID(TEventID id)
    {
        OnCpu::ReleaseEventId(From(event), To(event), id);
    }

    OnCpu::View Claim(OnCpu::Site site, int position, uint64_t bytes) { return OnCpu::Claim(site, position, bytes); }

private:
    static constexpr OnCpu::Pipe From(HardEvent event) { return OnCpu::PipeOf(int(event) >> 4); }
    static constexpr OnCpu::Pipe To(HardEvent event) { return OnCpu::PipeOf(int(event) & 15); }

    bool isOpen_;
};

}  // namespace AscendC

inline AscendC::TPipe *GetTPipePtr() { return static_cast<AscendC::TPipe *>(OnCpu::State().pipe); }

namespace AscendC {
using ::GetTPipePtr;
}

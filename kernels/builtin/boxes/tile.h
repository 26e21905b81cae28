// The tiles of a strided box.
// Strides and offsets count bytes; sizes count units of `unit` bytes.

using Bytes = LocalTensor<uint8_t>;
using Box = __gm__ const TilewrightCopyBox;
using Axis = __gm__ const TilewrightCopyAxis;

enum : uint8_t { PATH_ROWS, PATH_GATHER, PATH_TRANSPOSE, PATH_ENDS, PATH_JOIN, PATH_FILL };
// What an axis is to a transfer: a loop of calls, the bursts of one call, or within a burst.
enum : uint8_t { ROLE_CALLS, ROLE_BURSTS, ROLE_WITHIN };

constexpr uint32_t MOST_AXES = 32;  // of one box
constexpr uint32_t BLOCK_BYTES = 32;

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
class BoxTile {
public:
    Axis *axes;
    uint32_t rank;
    uint32_t tails;  // a bit for each axis along which it is the last tile, and shorter than the others
    GM_ADDR src;
    GM_ADDR dst;

    // `src` and `dst` come in as the box's.
    __aicore__ inline void Seek(uint64_t task)
    {
        Loop *loop = loops_;
        Jump reach{0, 0};
        tails = loop->tail = 0;
        for (uint32_t i = rank; i-- > 0;) {
            const uint64_t size = axes[i].size, tile = axes[i].tile;
            if (size <= tile) {
                continue;
            }
            const uint64_t count = Parts(size, tile), index = task % count;
            const Jump step{int64_t(tile) * axes[i].srcStride, int64_t(tile * axes[i].dstStride)};
            const uint32_t tail = count * tile > size ? 1u << i : 0;
            *loop++ = {count - index, count, {step.first - reach.first, step.second - reach.second}, tail};
            reach.first += int64_t(count - 1) * step.first;
            reach.second += int64_t(count - 1) * step.second;
            src += int64_t(index) * step.first;
            dst += int64_t(index) * step.second;
            tails |= index + 1 == count ? tail : 0;
            task /= count;
        }
    }

    // There must be a next one.
    __aicore__ inline void Next()
    {
        Loop *loop = loops_;
        for (; --loop->left == 0; ++loop) {
            loop->left = loop->count;
            tails &= ~loop->tail;
        }
        src += loop->jump.first;
        dst += loop->jump.second;
        if (loop->left == 1) {
            tails |= loop->tail;
        }
    }

    __aicore__ inline bool IsInnermostTail() const { return tails & loops_[0].tail; }

    __aicore__ inline uint32_t Extent(uint32_t i) const
    {
        const uint64_t size = axes[i].size, tile = axes[i].tile;
        return tails >> i & 1 ? size % tile : Least(size, tile);
    }

private:
    struct Loop {
        uint64_t left, count;
        Jump jump;
        uint32_t tail;
    };
    Loop loops_[MOST_AXES];
};

// What is known of each byte of a memory. A page is cut only as finely as its accesses need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace OnCpu {

template <typename Cell, int PAGE_SHIFT>
class Shadow {
public:
    void Clear()
    {
        for (Page &page : pages_) page.shift = PAGE_SHIFT, page.whole = Cell{};
    }

    // Calls `look(cell, first, end)` for the parts of a range, in order.
    template <typename Function>
    void Look(uint64_t begin, uint64_t end, Function look)
    {
        ForPages(begin, end, [&](Page &page, uint64_t base, uint64_t from, uint64_t to) {
            if (page.shift == PAGE_SHIFT) return look(page.whole, base + from, base + to);
            for (uint64_t at = from; at < to;) {
                const uint64_t next = std::min(((at >> page.shift) + 1) << page.shift, to);
                look(page.cells[at >> page.shift], base + at, base + next);
                at = next;
            }
        });
    }

    // Calls `change(cell, first)` for cells that cover exactly the range.
    template <typename Function>
    void Change(uint64_t begin, uint64_t end, Function change)
    {
        ForPages(begin, end, [&](Page &page, uint64_t base, uint64_t from, uint64_t to) {
            Cell *cells = Cut(page, from | to);
            for (uint64_t i = from >> page.shift; i < to >> page.shift; ++i) change(cells[i], base + (i << page.shift));
        });
    }

    void Fill(uint64_t begin, uint64_t end, const Cell &value)
    {
        ForPages(begin, end, [&](Page &page, uint64_t, uint64_t from, uint64_t to) {
            if (to - from == PAGE) page.shift = PAGE_SHIFT;
            Cell *cells = Cut(page, from | to);
            std::fill(cells + (from >> page.shift), cells + (to >> page.shift), value);
        });
    }

private:
    static constexpr uint64_t PAGE = 1 << PAGE_SHIFT;

    struct Page {
        int shift = PAGE_SHIFT;  // of the bytes that share a cell
        Cell whole{};
        std::vector<Cell> cells;
    };

    template <typename Function>
    void ForPages(uint64_t begin, uint64_t end, Function visit)
    {
        if (begin >= end) return;
        if (pages_.size() * PAGE < end) pages_.resize((end + PAGE - 1) / PAGE);
        for (uint64_t base = begin / PAGE * PAGE; base < end; base += PAGE) {
            visit(pages_[base / PAGE], base, std::max(begin, base) - base, std::min(end - base, PAGE));
        }
    }

    static Cell *Cut(Page &page, uint64_t edges)
    {
        const int shift = __builtin_ctzll(edges | PAGE);
        if (shift < page.shift) Refine(page, shift);
        return page.shift == PAGE_SHIFT ? &page.whole : page.cells.data();
    }

    __attribute__((noinline)) static void Refine(Page &page, int shift)
    {
        page.cells.resize(PAGE >> shift);
        if (page.shift == PAGE_SHIFT) page.cells[0] = page.whole;
        for (uint64_t i = PAGE >> shift; i-- > 0;) page.cells[i] = page.cells[i >> (page.shift - shift)];
        page.shift = shift;
    }

    std::vector<Page> pages_;
};

}  // namespace OnCpu

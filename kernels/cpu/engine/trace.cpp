// Counts what each core does, and writes all that a run found as JSON.
#include <cstdio>

#include "state.h"

namespace OnCpu {

static void CountVector(const Call &call, int64_t elements, int width, int64_t repeats, int64_t times)
{
    std::vector<VectorRow> &rows = core->trace.vectors;
    auto row = std::find_if(rows.begin(), rows.end(), [&](const VectorRow &it) {
        return it.name == call.name && it.kind == call.kind && it.width == width;
    });
    if (row == rows.end()) row = rows.insert(row, {call.name, call.kind, width, 0, 0, 0});
    row->calls += times;
    row->elements += times * elements;
    repeats = times * (repeats < 0 ? (elements * width + REPEAT - 1) / REPEAT : repeats);
    row->repeats += repeats;
    Step &step = core->trace.steps.call;
    step.amount += repeats;
    step.repeats[std::min<size_t>(row - rows.begin(), step.repeats.size() - 1)] += repeats;
}

void Cost(const Call &call, int64_t elements, int width, int64_t times)
{
    CountVector(call, elements, width, -1, times);
}

void IssueVector(const Call &call, int64_t elements, int width, int64_t repeats)
{
    Issue(VECTOR, call.name, call.site);
    CountVector(call, elements, width, repeats, 1);
}

void CountTransfer(const TransferShape &shape, int64_t offset, int64_t span)
{
    Trace &trace = core->trace;
    const auto [found, isNew] = trace.rowOfShape.try_emplace(shape, trace.transfers.size());
    if (isNew) trace.transfers.push_back({shape, 0, 0, offset, offset, 0, offset});
    TransferRow &row = trace.transfers[found->second];
    const int64_t step = std::abs(offset - row.last);
    if (step && (!row.step || step < row.step)) row.step = step;
    ++row.calls;
    row.addressBits |= offset;
    row.low = std::min(row.low, offset);
    row.high = std::max(row.high, offset + span);
    row.last = offset;
    trace.steps.call.amount += shape[3] * shape[4];
}

bool DoSameWork(const Trace &a, const Trace &b)
{
    const auto sameTransfers = [](const TransferRow &x, const TransferRow &y) {
        return x.shape == y.shape && x.calls == y.calls;
    };
    const auto sameVectors = [](const VectorRow &x, const VectorRow &y) {
        return x.name == y.name && x.calls == y.calls && x.elements == y.elements;
    };
    return std::equal(a.transfers.begin(), a.transfers.end(), b.transfers.begin(), b.transfers.end(), sameTransfers) &&
           std::equal(a.vectors.begin(), a.vectors.end(), b.vectors.begin(), b.vectors.end(), sameVectors) &&
           a.localScalars == b.localScalars && a.globalReads == b.globalReads && a.globalWrites == b.globalWrites;
}

namespace {

// Nested arrays of numbers and strings, which `trace.py` and `launch.py` read by position.
struct Writer {
    std::string text;

    __attribute__((noinline)) void Raw(const char *token)
    {
        if (!text.empty() && text.back() != '[') text += ',';
        text += token;
    }

    __attribute__((noinline)) void Put(int64_t number)
    {
        char digits[24];
        snprintf(digits, sizeof digits, "%ld", number);
        Raw(digits);
    }

    __attribute__((noinline)) void Put(const char *string)
    {
        Raw("\"");
        for (const char *at = string ? string : ""; *at; ++at) {
            if (*at == '"' || *at == '\\') text += '\\';
            text += *at;
        }
        text += '"';
    }

    template <typename... Fields>
    void Row(Fields... fields)
    {
        Raw("[");
        (Put(fields), ...);
        text += ']';
    }

    template <typename Items, typename Function>
    void List(const Items &items, Function put)
    {
        Raw("[");
        for (const auto &item : items) put(item);
        text += ']';
    }

    template <typename Rows>
    void Table(const Rows &rows)
    {
        List(rows, [&](const auto &row) { List(row, [&](int64_t number) { Put(number); }); });
    }

    void Put(int64_t block, const Trace &trace, bool isBusiest)
    {
        Raw("[");
        Row(block, trace.steps.rounds, trace.drains, trace.coreSyncs, trace.basicBlocks, trace.localScalars,
            trace.globalReads, trace.globalWrites, trace.ubBytes);
        List(trace.transfers, [&](const TransferRow &row) {
            Raw("[");
            for (int64_t field : row.shape) Put(field);
            for (int64_t field : {row.calls, row.addressBits, row.low, row.high, row.step}) Put(field);
            text += ']';
        });
        List(trace.vectors,
             [&](const VectorRow &it) { Row(it.name, it.kind, it.width, it.calls, it.elements, it.repeats); });
        List(isBusiest ? trace.steps.kept : std::vector<Step>(), [&](const Step &it) {
            Raw("[");
            for (int64_t field : {it.number, it.pipe, it.round, it.last, it.calls, it.amount, it.basicBlocks}) {
                Put(field);
            }
            for (const Clock &clock : {it.waits, it.scalarWaits}) {
                Row(int64_t(clock[VECTOR]), int64_t(clock[LOAD]), int64_t(clock[STORE]));
            }
            const size_t rows = it.pipe == VECTOR ? std::min(trace.vectors.size(), it.repeats.size()) : 0;
            const std::vector<int64_t> repeats(it.repeats.begin(), it.repeats.begin() + rows);
            List(repeats, [&](int64_t count) { Put(count); });
            text += ']';
        });
        text += ']';
    }
};

}  // namespace

std::string Json()
{
    const auto busiest = std::max_element(run->traces.begin(), run->traces.end(), [](const auto &a, const auto &b) {
        return a.second.steps.open.last < b.second.steps.open.last;
    });
    Writer out;
    out.Raw("[");
    out.Row(run->ended, run->needsData, run->guessed, run->syncsByHardware, run->isMixed);
    out.List(run->findings, [&](const Finding &it) {
        out.Row(int64_t(it.kind), it.isWarning, it.text.c_str(), it.site.file, it.site.line, it.core);
    });
    out.List(run->memories, [&](const Memory &memory) { out.Put(memory.firstGap); });
    out.List(run->places, [&](const Place &place) { out.Row(place.site.file, place.site.line); });
    out.List(run->traces, [&](const auto &entry) { out.Put(entry.first, entry.second, &entry == &*busiest); });
    out.Table(run->log);
    return out.text + "]";
}

}  // namespace OnCpu

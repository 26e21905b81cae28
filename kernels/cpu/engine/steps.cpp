// The order of a core's calls and what each waited for, from which the timing model finds the overlap.
#include "state.h"

namespace OnCpu {

constexpr size_t STRETCH_STEPS = 192, MOST_STRETCHES = 4;

// A long run keeps only some stretches of its steps, evenly spread.
static void Keep(Steps &steps, const Step &step)
{
    if (step.number / STRETCH_STEPS % steps.spacing) return;
    if (steps.kept.size() == STRETCH_STEPS * MOST_STRETCHES) {
        steps.spacing *= 2;
        const auto isDropped = [&](const Step &it) { return it.number / STRETCH_STEPS % steps.spacing != 0; };
        steps.kept.erase(std::remove_if(steps.kept.begin(), steps.kept.end(), isDropped), steps.kept.end());
    }
    steps.kept.push_back(step);
}

// Only now is it known what the last call moved and waited for.
static void EndCall(Steps &steps)
{
    Step &open = steps.open, &call = steps.call;
    if (!call.calls) return;
    call.waits[SCALAR] = call.scalarWaits[SCALAR] = 0;
    if (call.pipe == VECTOR) call.waits[VECTOR] = 0;  // it runs its calls in order anyway
    const bool goesOn = open.pipe == call.pipe && open.waits == call.waits && open.scalarWaits == call.scalarWaits;
    if (open.calls && goesOn && !open.setsFlag) {
        ++open.calls, open.amount += call.amount, open.last = call.last, open.setsFlag = call.setsFlag;
        for (size_t row = 0; row < open.repeats.size(); ++row) open.repeats[row] += call.repeats[row];
        return;
    }
    if (open.calls) Keep(steps, open);
    call.number = open.number + (open.calls > 0);
    open = call;
}

void BeginCall(Pipe pipe)
{
    Steps &steps = core->trace.steps;
    EndCall(steps);
    if (pipe != SCALAR) {
        steps.rounds += !steps.rounds || (pipe == LOAD && !steps.isLoading);
        steps.isLoading = pipe == LOAD;
    }
    steps.call = {0, pipe, steps.rounds, core->calls, 1, 0, int64_t(basicBlocks), core->after, core->known[SCALAR]};
}

void EndSteps()
{
    Steps &steps = core->trace.steps;
    EndCall(steps);
    if (steps.open.calls) Keep(steps, steps.open);
}

}  // namespace OnCpu

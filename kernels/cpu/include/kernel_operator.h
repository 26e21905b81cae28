// Ascend C for a host's CPU. Behaviour and limits follow the vendor's API pages.
//
// To add a call, put it in a header that `more_calls.h` includes. Its last parameter is `CALL_SITE`.
// - One that works lane by lane is one line: see the macros in `runner/lanes.h`, and their use in
//   `runner/arithmetic.h`. They give the forms with a count, a mask and mask bits. `OnCpu::Map` is under them all.
// - Any other vector call issues itself and declares the bytes that it reads and writes, which checks bounds and
//   syncs. Then, if the run computes, it uses `Peek`, `Poke` or `CopyBytes`. See `Gather` in `runner/rearranging.h`.
//   `ReadRepeats` reads a source under a mask, and `Cost` adds the instructions of a library call to the trace.
// - Loops belong after an `Uncounted`, or they are priced as the kernel's own scalar work.
// - Include no standard header but <type_traits>: every variant of every kernel pays for it.
#pragma once

#include "runner/language.h"

#include "runner/numbers.h"

#include "runner/tensors.h"

#include "runner/sync.h"

#include "runner/queues.h"

#include "runner/lanes.h"

#include "runner/arithmetic.h"
#include "runner/choosing.h"
#include "runner/filling.h"
#include "runner/masks.h"
#include "runner/power.h"
#include "runner/rearranging.h"
#include "runner/reductions.h"
#include "runner/transfers.h"

#include "more_calls.h"

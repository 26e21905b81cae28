// Ascend C for a host's CPU. Behaviour and limits follow the vendor's API pages.
//
// To add a call, put it in the header of its family, which this one includes. Its last parameter is `CALL_SITE`.
// - One that works lane by lane is one line: see the macros in `runner/lanes.h`, and their use in
//   `runner/arithmetic.h`. They give the forms with a count, a mask and mask bits. `OnCpu::Map` is under them all.
// - Any other vector call issues itself and declares the bytes that it reads and writes, which checks bounds and
//   syncs. Then, if the run computes, it uses `Peek`, `Poke` or `CopyBytes`. See `Brcb` in `runner/rearranging.h`.
//   `ReadRepeats` reads a source under a mask, and `Cost` adds the instructions of a library call to the trace.
// - A library call that works lane by lane is a row of `engine/library.cpp`, and a name in `runner/library.h`.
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
#include "runner/cores.h"
#include "runner/filling.h"
#include "runner/gathers.h"
#include "runner/library.h"
#include "runner/lists.h"
#include "runner/masks.h"
#include "runner/operators.h"
#include "runner/power.h"
#include "runner/rearranging.h"
#include "runner/reductions.h"
#include "runner/rows.h"
#include "runner/scalars.h"
#include "runner/sorts.h"
#include "runner/transfers.h"

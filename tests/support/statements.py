"""Many statements of Ascend C in one kernel, so that their tests share one build."""

from functools import cache

import numpy as np
from ml_dtypes import bfloat16

from support.cpu import built, run

TYPES = {"half": np.float16, "bfloat16_t": bfloat16, "float": np.float32, "int8_t": np.int8}
TYPES |= {
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "uint16_t": np.uint16,
    "int32_t": np.int32,
    "uint32_t": np.uint32,
    "int64_t": np.int64,
}

# Three buffers come from global memory, one statement runs on them, and the first goes back.
FRAME = """
#include "op_kernel/math_util.h"
template <typename T, typename U, typename Statement>
void Framed(GM_ADDR *memory, Statement statement)
{
    TPipe pipe;
    TBuf<> buffer;
    LocalTensor<uint8_t> ub[3];
    GlobalTensor<uint8_t> global[3];
    for (int i = 0; i < 3; ++i) {
        pipe.InitBuffer(buffer, 1 << 14);
        ub[i] = buffer.Get<uint8_t>();
        global[i].SetGlobalBuffer(memory[i]);
        DataCopy(ub[i], global[i], 1 << 14);
    }
    PipeBarrier<PIPE_ALL>();
    statement(ub[0].ReinterpretCast<T>(), ub[1].ReinterpretCast<U>(), ub[2].ReinterpretCast<U>());
    PipeBarrier<PIPE_ALL>();
    DataCopy(global[0], ub[0], 1 << 14);
}
#define CASE(number, To, From, ...) \\
    if (which == number) Framed<To, From>(memory, [&](auto z, auto x, auto y) { using T = To; __VA_ARGS__; });
__global__ void kernel(GM_ADDR a, GM_ADDR b, GM_ADDR c, uint64_t *p, int32_t which)
{
    GM_ADDR memory[] = {a, b, c};
"""


class Statements:
    """Each is a result type, a source type, and code on z, x, y and the parameters p. One build has all."""

    def __init__(self, *statements, arch=2201):
        self.statements, self.arch = statements, arch

    @cache  # noqa: B019
    def binary(self):
        cases = [f"CASE({at}, {', '.join(statement)})\n" for at, statement in enumerate(self.statements)]
        return built(FRAME + "".join(cases) + "}", self.arch)

    def run(self, statement, x=(), y=(), z=(), p=(), **options):
        """The outcome, and z afterwards."""
        buffers = [np.zeros(1 << 14, np.uint8) for _ in range(3)]
        for buffer, values in zip(buffers, map(np.asarray, (z, x, y)), strict=True):
            buffer[: values.nbytes] = values.view(np.uint8)
        which = np.int32(self.statements.index(statement))
        outcome = run(self.binary(), *buffers, np.array([*p, 0], np.uint64), which, **options)
        return outcome, buffers[0].view(TYPES[statement[0]])

    def __call__(self, *arguments, **named):
        outcome, z = self.run(*arguments, **named)
        assert not outcome.problems, outcome.problems
        return z

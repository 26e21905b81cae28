// total += table[index], with a choice of faults. It has no C linkage.
#include "kernel_operator.h"
using namespace AscendC;

enum Fault : uint32_t { NONE, INEXACT, CHANGES_INPUT, OVERRUNS, STRAYS, ALSO_NONE };

__global__ __vector__ void gather_add(__gm__ float *table, __gm__ int32_t *index, __gm__ float *total, uint32_t n, Fault fault)
{
    for (uint32_t i = 0; i < n; ++i) total[i] += table[index[i]] + (fault == INEXACT ? 0.001f : 0);
    if (fault == CHANGES_INPUT) table[0] += 1;
    if (fault == OVERRUNS) total[n] = 1;
    if (fault == STRAYS) *(volatile __gm__ float *)(uint64_t)n = 1;
}

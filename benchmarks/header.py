"""Time the exported header's look-up: `python benchmarks/header.py [--entries N]`. It needs g++.

It prints the median CPU time of `FindViewCopy`, built with -O2, for the largest of the vendor's structs.
"""

import argparse
import random
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tilewright.formats.export import export
from tilewright.kernels.check import require_safe
from tilewright.tiling.results import Finalist, Result, Setup
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"
PROGRAM = """
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <vector>
#include "tilings.h"

struct Call { int64_t size[3], dst[3], src[3]; };
static const Call kCalls[] = {CALLS};
const char* volatile soc = "SOC";  // not known to the compiler, as in a real tiling function

// The median CPU time of a look-up over 21 rounds, in microseconds.
static void Report(const char* name, size_t distinct, int64_t stride_error) {
    const tilewright::Target target{"cann", soc};
    std::vector<double> rounds;
    size_t hits = 0, calls = 0;
    uint64_t state = 1;
    for (int round = 0; round < 21; ++round) {
        const std::clock_t start = std::clock();
        for (int i = 0; i < 100000; ++i, ++calls) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            const Call& call = kCalls[(state >> 32) * distinct >> 32];
            tilewright::Launch launch;
            hits += tilewright::FindViewCopy(
                target, tilewright::Dtype::kFloat16, {call.size, 3}, {{call.dst, 3}, i},
                {{call.src[0] + stride_error, call.src[1], call.src[2]}, 3 * i}, launch);
            asm volatile("" : : "r"(&launch) : "memory");
        }
        rounds.push_back(double(std::clock() - start) / CLOCKS_PER_SEC * 10);
    }
    std::sort(rounds.begin(), rounds.end());
    std::printf("%-28s %.3f us  (%.0f%% hits)\\n", name, rounds[10], 100.0 * hits / calls);
}

int main() {
    const size_t all = sizeof(kCalls) / sizeof(Call);
    Report("any entry, at random", all, 0);
    Report("100 entries, at random", std::min<size_t>(all, 100), 0);
    Report("a miss", all, 1);
}
"""


def transposes() -> Iterator[tuple[list[int], list[int], list[int]]]:
    """Distinct sizes with their dst and src strides. A transpose takes the largest struct of the vendor's."""
    for number in random.Random(0).sample(range(64 * 512 * 4), 64 * 512 * 4):
        heads, tokens, width = 2 + number % 64, 2 + number // 64 % 512, 32 << number // (64 * 512)
        yield [heads, tokens, width], [tokens * width, width, 1], [width, heads * width, 1]


def result_for(size: list[int], dst: list[int], src: list[int]) -> Result:
    """The default as if it had won a sweep: a look-up costs the same whichever bytes it finds."""
    views = {"dst": {"size": size, "stride": dst}, "src": {"stride": src}}
    workload = parse_workload({"op": "view_copy", "soc": SOC, "dtype": "float16", **views})
    plan = workload.plan()
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=Setup(device="sim", cache="warm", kernel_version=workload.kernel.entry.version),
        trials=1,
        default_us=1,
        default_digest=plan.tiling.digest(),
        finalists=(Finalist(knobs=plan.knobs.model_dump(), digest=plan.tiling.digest(), time_us=1),),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    calls = list(islice(transposes(), parser.parse_args().entries))
    with tempfile.TemporaryDirectory() as name:
        header, source, program = (Path(name, file) for file in ("tilings.h", "main.cpp", "main"))
        results = (result_for(*call) for call in calls)
        header.write_text("".join(export(results, "header", "best", verify=require_safe)))
        rows = ",\n".join(str(list(call)).replace("[", "{").replace("]", "}") for call in calls)
        source.write_text(PROGRAM.replace("CALLS", rows).replace("SOC", SOC))
        subprocess.run(["g++", "-std=c++17", "-O2", source, "-o", program], check=True)
        print(f"{len(calls)} entries, in a header of {header.stat().st_size / 1e6:.1f} MB", flush=True)
        subprocess.run([program], check=True)


if __name__ == "__main__":
    main()

"""Time the CPU runner on the example silu_mul: `python benchmarks/cpu_runner.py`. All times are CPU times."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tilewright.kernels.cases import Case
from tilewright.kernels.cpu.checker import Checker
from tilewright.kernels.cpu.compiler import build_binary, build_engine
from tilewright.kernels.cpu.launch import Buffer, Launch, run_here
from tilewright.ops import load
from tilewright.tiling.workloads import parse_workload

TENSOR_BYTES = 64 << 20
CHECKS = 8


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """Of this process, and of the children that ended meanwhile."""

    def now() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    start = now()
    work(*arguments)
    return now() - start


def main() -> None:
    load(Path(__file__).parents[1] / "examples" / "kernels" / "silu_mul.py")
    workload = parse_workload({"op": "silu_mul", "n": TENSOR_BYTES // 6, "soc": "Ascend910B2"})
    kernel, default = workload.kernel, workload.plan().tiling
    tilings = [workload.plan(knobs).tiling for knobs in kernel.proposals(workload.request, workload.platform)]
    variants = {tiling: kernel.code.variant(tiling, 2201) for tiling in tilings}
    print(f"the engine builds in {seconds(build_engine):.1f} s")
    builds = [seconds(build_binary, variant) for variant in set(variants.values())]
    print(f"a variant builds in {statistics.mean(builds):.2f} s")

    buffers = [Buffer(name, tensor.nbytes, tensor.role) for name, tensor in Case(workload).tensors.items()]
    launches = [
        Launch(build_binary(variant), tiling.block_dim, kernel.arguments(tiling), buffers, computes=False)
        for tiling, variant in variants.items()
    ]
    traces = [1000 * seconds(run_here, launch) for launch in launches]
    print(f"a trace takes {statistics.median(traces):.1f} ms at the median, and at most {max(traces):.0f} ms")

    def check(times: int) -> None:
        with Checker(workload) as checker:
            assert all(checker.check(default).ok for _ in range(times))

    def by_numpy() -> None:
        Case(workload).before("y")

    first = seconds(check, 1)
    further = (seconds(check, 1 + CHECKS) - first) / CHECKS
    print(f"the first check runs at {TENSOR_BYTES / first / 1e6:.0f} MB/s, inputs and reference included")
    print(f"each further one runs at {TENSOR_BYTES / further / 1e6:.0f} MB/s", end=", ")
    print(f"and takes {further / seconds(by_numpy):.2f} times as long as NumPy's inputs and reference")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        main()

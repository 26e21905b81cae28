"""Count the scalar work of our own kernels on the CPU runner: `python benchmarks/scalar_work.py [WORKLOADS]`.

For each workload it prints the `ScalarWork` that fits the counts best, for a core program to state. It also
prints how the prices from traces compare with those from core programs, and how long one takes.
"""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.optimize import nnls

from tilewright.formats.files import read_workloads
from tilewright.kernels.cpu.checker import Checker
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.traced import work_of_trace
from tilewright.kernels.model.work import work_of
from tilewright.kernels.program import Program, tasks_by_core
from tilewright.kernels.semantics import program_of
from tilewright.tiling.workloads import Workload, parse_workload

SAMPLES = 40
SIDE = 4096  # of tensors of 32 MiB
WORKLOADS = {
    "clamp": {"op": "clamp", "shape": [SIDE, SIDE], "min": 0, "max": 1},
    "select": {"op": "select_with_bytes_mask", "shape": [SIDE, SIDE], "mask_shape": [1, SIDE], "scalar": 0},
    "rows": {"op": "view_copy", "dst": {"size": [SIDE, SIDE], "stride": [SIDE + 32, 1]}},
    "transpose": {"op": "view_copy", "src": {"size": [SIDE, SIDE], "stride": [1, SIDE]}},
    "pad": {"op": "circular_pad", "shape": [16, 64, 128, 128], "pad": [1, 1, 1, 1]},
}
TERMS = ("start", "phase", "task", "transfer", "vector")


def counts_by_core(program: Program) -> np.ndarray:
    """A column for each of `TERMS`."""
    counts = np.zeros((max(len(phase.core_tasks) for phase in program.phases), len(TERMS)))
    counts[:, 0] = 1
    tasks = iter(work_of(program, "warm").tasks)
    for phase in program.phases:
        launched = counts[: len(phase.core_tasks)]
        launched[:, 1] += np.minimum(phase.core_tasks, 1)
        for nest, task in zip(phase.nests, tasks, strict=False):
            calls = [sum(each.calls for each in steps) for steps in (task.moves, task.instructions)]
            launched[:, 2:] += np.outer(tasks_by_core(phase, nest), [1, *calls])
    return counts


def report(name: str, workload: Workload) -> None:
    model, soc, plans = embedded_model(), workload.platform.soc, workload.candidates()
    rows, ratios, seconds = [], [], []
    with Checker(workload) as checker:
        checker.trace(workload.plan().tiling)  # compiles it
        for plan in plans[:: max(len(plans) // SAMPLES, 1)]:
            start = perf_counter()  # not CPU time, since a child process does the run
            trace = checker.trace(plan.tiling).trace
            assert trace
            price = model.price_work(work_of_trace(trace, plan.tiling.data, soc, "warm"), soc)
            seconds.append(perf_counter() - start)
            program = program_of(workload, plan.tiling)
            ratios.append(price / model.price(program, soc))
            counts = counts_by_core(program)
            rows += [counts[core.block] / core.basic_blocks for core in trace.cores]
    fitted, _ = nnls(np.array(rows), np.ones(len(rows)))
    error = np.quantile(abs(np.array(rows) @ fitted - 1), 0.9)
    terms = ", ".join(f"{term}={value:.0f}" for term, value in zip(TERMS, fitted, strict=True))
    print(f"{name}: {terms}; nine cores in ten are within {error:.0%} of that")
    print(
        f"  trace / program: {min(ratios):.2f} to {max(ratios):.2f}, median {np.median(ratios):.2f}."
        f" A price from a trace takes {np.median(seconds) * 1000:.1f} ms at the median."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", type=Path, nargs="?")
    path = parser.parse_args().workloads
    named = {f"line {line}": fields for line, fields in read_workloads(path)} if path else WORKLOADS
    for name, fields in named.items():
        report(name, parse_workload(fields, soc="Ascend910B2", kernel="tilewright", dtype="float16"))


if __name__ == "__main__":
    main()

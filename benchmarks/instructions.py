"""The scalar instructions that the copy kernel runs on one core.

    python benchmarks/instructions.py

It builds the kernel for this host with `g++ -O2` and no SIMD, against calls that only have their arguments
computed, and counts with valgrind. An NPU has another instruction set, so the counts compare two versions
of the kernel, and are no measure of its time.
"""

import re
import subprocess
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tilewright.kernels.program import Vector, leaves
from tilewright.kernels.semantics import program_of
from tilewright.tiling.workloads import Workload, parse_workload

HOLLOW_CALLS = Path(__file__).parent / "rig" / "hollow_calls.h"
MAIN = """
#include <cstdio>
int main() {
    alignas(8) static uint8_t tiling[1 << 16];
    void (*volatile entry)(GM_ADDR, GM_ADDR, GM_ADDR) = tilewright_copy;
    return std::fread(tiling, 1, sizeof(tiling), stdin) ? (entry(nullptr, nullptr, tiling), 0) : 1;
}
"""


def copy(size: list[int], stride: list[int], dtype: str = "float16") -> Workload:
    fields = {"op": "view_copy", "dtype": dtype, "src": {"size": size, "stride": stride}}
    return parse_workload(fields, soc="Ascend910B2", kernel="tilewright")


def count(folder: Path, workload: Workload, **knobs: Any) -> tuple[int, int, int]:
    """Instructions, tiles and vector calls."""
    plan = workload.plan({"cores": 1, **knobs})
    command = ["valgrind", "--tool=callgrind", "--toggle-collect=tilewright_copy", "./kernel"]
    done = subprocess.run(command, cwd=folder, input=plan.tiling.data, capture_output=True, check=True)
    calls = sum(
        prod(loops) * instruction.calls
        for phase in program_of(workload, plan.tiling).phases
        for nest in phase.nests
        for step, loops in leaves(nest.steps, nest.grid)
        if isinstance(step, Vector)
        for instruction in step.instructions
    )
    return int(re.findall(rb"Collected : (\d+)", done.stderr)[0]), sum(plan.core_tasks), calls


def main() -> None:
    dense = copy([4096], [1])
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel_operator.h").write_text(HOLLOW_CALLS.read_text())
        (folder / "kernel.cpp").write_text(dense.kernel.code.standalone + MAIN)
        build = "g++ -std=c++17 -O2 -fno-tree-vectorize -fno-stack-protector kernel.cpp -o kernel"
        subprocess.run(build.split(), cwd=folder, check=True)

        for title, workload in (("one axis", dense), ("two axes", copy([64, 64], [128, 1]))):
            size = len(workload.plan({"cores": 1}).tiling.data)
            print(f"a copy of one tile, {title}: {count(folder, workload)[0]} ({size} bytes of tiling)")
        for title, size, stride in (
            ("rows, one axis", [1 << 24], [1]),
            ("rows, two axes", [1 << 16, 256], [768, 1]),
            ("rows, three axes", [8, 1 << 13, 256], [256, 2048, 1]),
            ("rows, every other one a tail", [512, 20_001], [40_000, 1]),
            ("gather", [1 << 23], [2]),
        ):
            instructions, tiles, _ = count(folder, copy(size, stride))
            print(f"each tile, {title}: {instructions / tiles:.0f}")
        for dtype in ("int8", "float16", "float32"):
            workload = copy([2048, 2048], [1, 2048], dtype)
            instructions, tiles, calls = count(folder, workload)
            print(
                f"each call of TransDataTo5HD, {dtype}: {instructions / calls:.0f} "
                f"(with its share of the tile, which has {calls / tiles:.0f})"
            )


if __name__ == "__main__":
    main()

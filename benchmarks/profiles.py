"""Time the reading of a large synthetic profile: `python benchmarks/profiles.py [--megabytes N]`.

Its rows have 47 columns. It prints the CPU time beside that of the `csv` module alone, and the peak memory.
"""

import argparse
import csv
import random
import resource
import tempfile
import time
from collections import deque
from pathlib import Path

from tilewright.formats.profiles import read_profile

TENSORS = [f"{side} {part}" for side in ("Input", "Output") for part in ("Shapes", "Data Types", "Formats")]
METRICS = [f"metric_{number}" for number in range(26)]  # as many as the pipe-utilisation set has
HEADER = [
    *(
        "Step Id",
        "Device_id",
        "Model ID",
        "Task ID",
        "Stream ID",
        "Name",
        "Type",
        "OP State",
        "Accelerator Core",
    ),
    *("Start Time(us)", "Duration(us)", "Wait Time(us)", "Block Dim", "Mix Block Dim", "HF32 Eligible"),
    *TENSORS,
    *METRICS,
]
LOADED = {f"Op{number}": f"op_{number}" for number in range(4)}


def write(path: Path, megabytes: int) -> None:
    """Of 40 operator types, each at 200 shapes, a tenth are loaded."""
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        rows = []
        for task in range(20_000):
            kind, shape = f"Op{draw.randrange(40)}", f"{draw.randrange(1, 201)},4096"
            times = (f"{1.77e15 + task:.3f}\t", f"{draw.uniform(2, 90):.3f}", f"{draw.random():.2f}")
            tensors = (f'"{shape};4096"', "DT_BF16;DT_BF16", "ND;ND", f'"{shape}"', "DT_BF16", "ND")
            metrics = [0] * 14 + [f"{draw.uniform(0, 9):.3f}" for _ in METRICS[14:]]
            names = (f"aclnn{kind}_{kind}AiCore_{kind}", kind, "dynamic", "AI_VECTOR_CORE")
            rows.append([3, 0, 4294967295, task, 45, *names, *times, 48, 0, "NO", *tensors, *metrics])
        while file.tell() < megabytes * 1e6:
            writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "kernel_details.csv"), parser.parse_args().megabytes)
        megabytes, started = path.stat().st_size / 1e6, time.process_time()
        with path.open("rb") as file:
            workloads, profile = read_profile(file, LOADED)
        ours, started = time.process_time() - started, time.process_time()
        with path.open(newline="") as text:
            deque(csv.reader(text), maxlen=0)
        bare = time.process_time() - started
    print(f"{megabytes:,.0f} MB, {profile.calls:,} rows, {len(workloads):,} workloads")
    print(f"read_profile: {ours:.1f} s of CPU, {megabytes / ours:.0f} MB/s")
    print(
        f"csv.reader alone, keeping nothing: {megabytes / bare:.0f} MB/s, or {ours / bare:.2f} times as fast"
    )
    print(f"peak memory of this process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()

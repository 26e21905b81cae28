"""What stepping into PyTorch costs the host: `python benchmarks/pytorch.py`, after `make test`.

The real torch_npu runs on the tests' stand-in runtime, which drops all device work meanwhile. So the stock
call is cheaper here than with the vendor's operators. Each figure is the least of several rounds, in which
the calls take turns. It is the thread's CPU time, or wall time where a call waits for torch_npu's queue.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import nullcontext
from itertools import count
from pathlib import Path

ROOT = Path(__file__).parents[1]
ROUNDS, CALLS = 15, 1000


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support.launches import A2
    from support.standin.host import Host
    from support.standin.pytorch import add_torch_npu

    with tempfile.TemporaryDirectory() as folder:
        # The stand-in's binaries must stay out of the user's cache.
        os.environ["XDG_CACHE_HOME"] = folder
        host = add_torch_npu(Host(folder, A2, cann_version="9.1.0"))
        subprocess.run([sys.executable, "-P", __file__, "measure"], env=os.environ | host.env, check=True)


def measure() -> None:
    import torch

    from support.launches import A2, export_of, served, winning
    from tilewright.client import Offline, use_winners, view_copy
    from tilewright.kernels.npu.direct import launch
    from tilewright.ops import load

    cache, new, other = (torch.zeros(8, rows, 128).half().npu() for rows in (2048, 16, 4))
    dst, missed, y = cache[:, 32:48], cache[:, 64:68], torch.empty_like(new)
    write = view_copy(dst, new) | {"kernel": "tilewright"}
    export = export_of(winning(write))
    winners, offline, stock = use_winners(export), Offline(export, soc=A2), nullcontext()
    load(ROOT / "tests/data/ops/scale.py")
    ours, users = offline.tile(write), served({"op": "scale", "n": new.numel()}, A2)
    lengths = count(17)

    def new_shape() -> None:
        cache[:, : (length := next(lengths))].copy_(cache[:, -length:])

    ctypes.c_bool.in_dll(ctypes.CDLL("libascendcl.so"), "standin_drops_work").value = True
    cpu, wall = time.thread_time, time.perf_counter
    cases: dict[str, tuple[Callable[[], object], object, Callable[[], float], int]] = {
        "stock copy_": (lambda: dst.copy_(new), stock, cpu, CALLS),
        "a hit": (lambda: dst.copy_(new), winners, cpu, CALLS),
        "a miss": (lambda: missed.copy_(other), winners, cpu, CALLS),
        "launch": (lambda: launch(ours, dst=dst, src=new), stock, cpu, CALLS),
        "launch of a user's kernel": (lambda: launch(users, x=new, y=y), stock, cpu, CALLS),
        "Offline.tile": (lambda: offline.tile(write), stock, cpu, CALLS),
        "the first call with a shape": (new_shape, winners, cpu, 20),
        "add_, then stock copy_ (wall)": (lambda: (new.add_(new), dst.copy_(new)), stock, wall, 100),
        "add_, then a hit (wall)": (lambda: (new.add_(new), dst.copy_(new)), winners, wall, 100),
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, (call, context, clock, calls) in cases.items():
            with context:
                call()
                times[name].append(1e6 * timeit.timeit(call, timer=clock, number=calls) / calls)
            if context is winners:
                assert (winners.hits, winners.misses) == ((calls + 1, 0) if "hit" in name else (0, calls + 1))
    for name, samples in times.items():
        print(f"{name:32}{min(samples):8.1f} µs {min(samples) / min(times['stock copy_']):7.1f} x")


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["measure"] else main()

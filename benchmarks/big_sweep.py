"""Sweep many distinct workloads under a memory cap, and time tiling requests meanwhile. It needs Linux."""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from statistics import quantiles

from rig.draws import CASES, Fields
from rig.servers import Server, service

from tilewright.db.sweeps import MAX_WORKLOADS
from tilewright.service.middleware.shortcut import CACHED_ANSWERS
from tilewright.tiling.workloads import parse_workload

CAP_BYTES = 10**9
PARTS = 5
PAUSE_SECONDS = 0.005  # between two tiling requests
CASE = CASES[1]


def probe(server: Server, bodies: Iterator[Fields], count: int) -> list[float]:
    """The milliseconds that each of some tiling requests takes, none of them from the cache."""
    times = []
    for body in itertools.islice(bodies, count):
        start = time.perf_counter()
        server.http.post(f"/tiling/{CASE.op}", json=body).raise_for_status()
        times.append((time.perf_counter() - start) * 1000)
        time.sleep(PAUSE_SECONDS)
    return times


def p99(times: list[float]) -> float:
    return quantiles(times, n=100)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=MAX_WORKLOADS)
    total = parser.parse_args().workloads
    by_key = {parse_workload(fields).key: fields for fields in CASE.draw(2 * total)}
    workloads, bodies = list(by_key.values())[:total], itertools.cycle(CASE.draw(2 * CACHED_ANSWERS))
    with (
        tempfile.TemporaryDirectory() as folder,
        service(f"sqlite:///{folder}/big.db", prefix=["prlimit", f"--data={CAP_BYTES}"]) as server,
    ):
        server.wait_for_worker()
        usual = probe(server, bodies, 3000)
        sweep = server.http.post("/sweeps", json={"soc": CASE.soc, "workloads": workloads}).json()
        meanwhile: list[float] = []
        for part in range(1, PARTS + 1):
            done, start, cpu_start = sweep["done"], time.perf_counter(), server.cpu_seconds()
            while sweep["done"] < total * part // PARTS:
                meanwhile += probe(server, bodies, 100)
                sweep = server.http.get(f"/sweeps/{sweep['id']}").json()
            done, seconds = sweep["done"] - done, time.perf_counter() - start
            print(
                f"Up to workload {sweep['done']}: {done / seconds:.1f} a second, "
                f"{done / (server.cpu_seconds() - cpu_start):.1f} a CPU second",
                flush=True,
            )
        print(f"The sweep is {sweep['status']}, with {sweep['errors']} errors")
        print(f"Peak memory of all processes together: {server.peak_megabytes():.0f} MB")
        ratio = p99(meanwhile) / p99(usual)
        print(
            f"p99 of tiling: {p99(usual):.2f} ms before, {p99(meanwhile):.2f} ms meanwhile, {ratio:.2f} times"
        )


if __name__ == "__main__":
    main()

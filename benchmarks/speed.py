"""Time every op through every interface, and print ratios from this one run. It needs Linux and wrk."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from statistics import median
from typing import Any

from rig.draws import CASES, Case, Fields, moved
from rig.servers import TILEWRIGHT, Server, baseline, service

from tilewright.client import Client, Offline
from tilewright.db.database import Database
from tilewright.db.transfer import import_results
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.sim import SimDevice
from tilewright.service.middleware.shortcut import CACHED_ANSWERS
from tilewright.tiling.answers import Answer, answer
from tilewright.tiling.results import Finalist, Origin, Result
from tilewright.tiling.winners import choose, parse_request
from tilewright.tiling.workloads import parse_workload

FRESH = 2 * CACHED_ANSWERS  # bodies posted in turn, so that each has left the cache before it comes again
SWEPT = 32
BATCH = 100
Row = dict[str, str]


def tile(fields: Fields) -> Answer:
    workload, preference = parse_request(fields)
    return answer(workload, choose(workload, preference))


class Run:
    def __init__(self, seconds: int, cpu_time: bool) -> None:
        self.seconds, self.cpu_time = seconds, cpu_time
        self.clock = time.process_time if cpu_time else time.perf_counter

    def rate(self, server: Server, path: str, bodies: Sequence[Any]) -> float:
        return server.rate(path, bodies, self.seconds, self.cpu_time)

    def microseconds(self, call: Callable[[Fields], object], workloads: list[Fields]) -> str:
        times = []
        for fields in workloads:
            start = self.clock()
            call(fields)
            times.append(self.clock() - start)
        return f"{median(times) * 1e6:.0f}"

    def whole_process(self, *arguments: str) -> str:
        def children() -> float:
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        clock, times = children if self.cpu_time else time.perf_counter, []
        for _ in range(5):
            start = clock()
            subprocess.run([*TILEWRIGHT, *arguments], check=True, stdout=subprocess.DEVNULL)
            times.append(clock() - start)
        return f"{median(times):.2f}"

    def sweep(self, server: Server, case: Case, workloads: list[Fields]) -> float:
        """Workloads a second, from the request to the last stored result."""
        cpu_before = server.cpu_seconds()
        sweep = server.http.post("/sweeps", json={"soc": case.soc, "workloads": workloads}).json()
        events = server.http.get(f"/sweeps/{sweep['id']}/events").text
        if (ended := json.loads(events.splitlines()[-2].removeprefix("data:")))["errors"]:
            raise RuntimeError(f"the sweep had errors: {ended}")
        wall_seconds = ended["finished_at"] - ended["created_at"]
        return len(workloads) / (server.cpu_seconds() - cpu_before if self.cpu_time else wall_seconds)

    def case(self, server: Server, db: Database, case: Case) -> tuple[Row, Row]:
        """The figures over HTTP, and those of the other interfaces."""
        path, fresh, swept = f"/tiling/{case.op}", case.draw(FRESH), case.draw(SWEPT)
        sweep_rate = self.sweep(server, case, case.draw(SWEPT))
        import_results(db, _results(swept))  # a sweep would leave most of them their default
        while server.http.post(path, json=swept[-1]).json()["source"] == "default":
            time.sleep(0.1)
        with baseline(fresh[0], tile(fresh[0])) as yardstick:
            base = self.rate(yardstick, "/baseline", fresh)
        elsewhere = [moved(swept[number % SWEPT], number // SWEPT) for number in range(FRESH)]
        batches = [
            {"soc": case.soc, "workloads": fresh[at : at + BATCH]} for at in range(0, FRESH - BATCH, BATCH)
        ]
        rates = {  # batches run longer, since those that are unfinished at the end do not count
            "Seen": self.rate(server, path, case.draw(SWEPT)),
            "Seen, tuned": self.rate(server, path, swept),
            "New": self.rate(server, path, fresh),
            "New, tuned": self.rate(server, path, elsewhere),
            "Batch": server.rate("/tilings", batches, 5 * self.seconds, self.cpu_time) * BATCH,
        }
        offline = Offline(server.http.get("/export").content)
        with Client(server.url) as client:
            others = {
                "In process, µs": self.microseconds(tile, case.draw(2000)),
                "Offline, µs": self.microseconds(offline.tile, case.draw(2000)),
                "Client, µs": self.microseconds(client.tile, case.draw(200)),
                "`tile`, s": self.whole_process("tile", case.op, json.dumps(fresh[0])),
                "Sweep, workloads/s": f"{sweep_rate:.0f}",
            }
        names = {"Op": case.op, "Kernel": case.kernel, "Size": case.size}
        ratios = {name: f"{rate:.0f} ({rate / base:.2f})" for name, rate in rates.items()}
        return names | {"Baseline, 1/s": f"{base:.0f}"} | ratios, names | others

    def full_store(self, folder: str, stored: int) -> list[Row]:
        case, path = CASES[1], f"/tiling/{CASES[1].op}"
        with Database(f"sqlite:///{folder}/full.db") as db:
            import_results(db, _results(workloads := case.draw(stored)))
        with (
            service(f"sqlite:///{folder}/empty.db", "--no-worker") as empty,
            service(db.url, "--no-worker") as full,
        ):
            ready = [
                server.cpu_seconds() if self.cpu_time else server.ready_seconds for server in (empty, full)
            ]
            figures = {"Ready, s": ready}
            for name, count in (("Seen, 1/s", SWEPT), ("New, 1/s", FRESH)):
                turns = [
                    [self.rate(server, path, case.draw(count)) for server in (empty, full)] for _ in range(3)
                ]
                figures[name] = [median(rates) for rates in zip(*turns, strict=True)]
            figures["First for a stored key, 1/s"] = [
                self.rate(server, path, workloads) for server in (empty, full)
            ]
            figures["Peak memory, MB"] = [empty.peak_megabytes(), full.peak_megabytes()]
        return [
            {
                "": name,
                "Empty": f"{none:.1f}",
                f"{stored:,} results": f"{many:.1f}",
                "Ratio": f"{many / none:.2f}",
            }
            for name, (none, many) in figures.items()
        ]


def _results(workloads: list[Fields]) -> Iterator[Result]:
    """Filling, with made-up times. Each has a finalist, whose knobs are applied and checked as a winner's."""
    device, origin = SimDevice(embedded_model()), Origin(sweep="filling", finished_at=datetime.now(UTC))
    for workload in map(parse_workload, workloads):
        plan = workload.plan()
        yield Result(
            key=workload.key,
            workload=workload.to_json(),
            setup=device.setup(workload, "warm"),
            trials=1,
            default_us=1,
            default_digest=plan.tiling.digest(),
            finalists=(Finalist(knobs=plan.knobs.to_json(), digest=plan.tiling.digest(), time_us=0.5),),
            origin=origin,
        )


def print_table(title: str, rows: Sequence[Row]) -> None:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    print(f"\n{title}\n")
    for row in (
        {name: name for name in widths},
        {name: "-" * width for name, width in widths.items()},
        *rows,
    ):
        print("| " + " | ".join(row[name].ljust(width) for name, width in widths.items()) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", choices=sorted({case.op for case in CASES}), help="time this op alone")
    parser.add_argument("--seconds", type=int, default=1, help="of load for each figure")
    parser.add_argument(
        "--stored", type=int, default=100_000, help="results in the full database; 0 skips it"
    )
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that is busy")
    arguments = parser.parse_args()
    run = Run(arguments.seconds, arguments.cpu_time)
    with tempfile.TemporaryDirectory() as folder:
        with Database(f"sqlite:///{folder}/swept.db") as db, service(db.url) as server:
            server.wait_for_worker()
            rows = [run.case(server, db, case) for case in CASES if arguments.op in (None, case.op)]
        print_table(
            "Over HTTP, in tilings a second, and as multiples of the baseline", [row[0] for row in rows]
        )
        print_table("Through the other interfaces, never seen before", [row[1] for row in rows])
        print(f"\n`tilewright --help`: {run.whole_process('--help')} s")
        if arguments.stored:
            print_table("With a full database", run.full_store(folder, arguments.stored))


if __name__ == "__main__":
    main()

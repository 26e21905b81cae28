"""An author's wait for a tiling, a check and a sweep of their own kernel, through each interface.

Every request has a shape that is drawn afresh. Each figure is the median of three, after one that compiles.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from statistics import median

from rig.draws import Fields
from rig.servers import TILEWRIGHT, Server, service
from speed import print_table, tile

from tilewright.client import Client, check, tune
from tilewright.ops import load

SOC = "Ascend910B2"
EXAMPLES = Path(__file__).parents[1] / "examples"
OPS = {"silu_mul": EXAMPLES / "kernels" / "silu_mul.py", "residual_rms_norm": EXAMPLES / "projects"}
ROWS = {"small": (4, 64), "large": (768, 1280)}  # of 2,048 elements
Call = Callable[[Fields], object]


def draw(op: str, size: str) -> Fields:
    rows = Random().randint(*ROWS[size])
    if op == "silu_mul":
        return {"op": op, "soc": SOC, "n": rows * 2048}
    matrix, weight = ({"shape": shape, "dtype": "bfloat16"} for shape in ([rows, 2048], [2048]))
    return {"op": op, "soc": SOC, "inputs": [matrix, matrix, weight], "outputs": [matrix, matrix]}


def interfaces(op: str, server: Server) -> dict[str, tuple[Call, Call, Call]]:
    """How each asks for a tiling, a check and a sweep."""

    def post(route: str) -> Call:
        return lambda fields: server.http.post(f"/{route}/{op}", json=fields).raise_for_status()

    def command(*arguments: str) -> Call:
        line = [*TILEWRIGHT, *arguments, "-", "--ops", str(OPS[op])]
        return lambda fields: subprocess.run(
            line, input=json.dumps(fields).encode(), capture_output=True, check=True
        )

    client = Client(server.url, soc=SOC)
    return {
        "Python": (tile, lambda fields: check(op, fields), lambda fields: tune(op, fields)),
        "HTTP": (post("tiling"), post("check"), lambda fields: client.sweep([fields], device="sim")),
        "Command": (command("tile", op), command("check", op), command("tune", "--soc", SOC)),
    }


def milliseconds(call: Call, op: str, size: str) -> str:
    times = []
    for _ in range(4):
        fields, start = draw(op, size), time.perf_counter()
        call(fields)
        times.append(time.perf_counter() - start)
    return f"{float(f'{median(times[1:]) * 1000:.2g}'):g}"


def main() -> None:
    load(OPS.values())
    options = [word for path in OPS.values() for word in ("--ops", str(path))]
    with tempfile.TemporaryDirectory() as folder, service(f"sqlite:///{folder}/a.db", *options) as server:
        server.wait_for_worker()
        os.environ["TILEWRIGHT_DB"] = f"sqlite:///{folder}/b.db"
        rows = [
            {"Op": op, "Interface": interface}
            | {
                name: " / ".join(milliseconds(call, op, size) for size in ROWS)
                for name, call in zip(("Tiling", "Check", "Sweep"), calls, strict=True)
            }
            for op in OPS
            for interface, calls in interfaces(op, server).items()
        ]
    print_table("Milliseconds, for small / large tensors", rows)


if __name__ == "__main__":
    main()

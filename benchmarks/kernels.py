"""Estimated times of the vendor's kernels and of ours, beside a dense copy of the same bytes.

    python benchmarks/kernels.py [--soc NAME]...

Every figure comes from the timing model; none is a measurement. "Tuned" is the candidate that the model
prices lowest, and it must pass the emulator.
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple, get_args

from rich.console import Console
from rich.table import Table

from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of, tensors_of
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload, parse_workload

PAD_VECTORS = Path(__file__).parents[1] / "tests" / "data" / "circular_pad.jsonl.gz"
MIB = 1 << 20
SIZES = (MIB // 16, MIB, 16 * MIB, 64 * MIB, 256 * MIB)
TRANSPOSES = "transposes"
RUNS_LIMIT, TRANSPOSE_LIMIT, PAD_SPEED_UP, BUSIEST_LIMIT = 1.25, 2.0, 2.0, 1.3


class Case(NamedTuple):
    name: str
    group: str
    fields: dict[str, Any]


class Verdict(NamedTuple):
    target: str
    limit: float
    figure: float
    met: bool


def cases(nbytes: int) -> Iterator[Case]:
    """Requests that write about this many bytes. All but the transposes have runs of 512 bytes or so."""
    rows = nbytes // 512

    def runs(name: str, op: str, **fields: Any) -> Case:
        return Case(name, f"{op}, runs of 512 bytes", {"op": op, "dtype": "float16", **fields})

    yield runs("slice", "view_copy", src={"size": [rows, 256], "stride": [768, 1]})
    yield runs("split heads", "view_copy", src={"size": [8, rows // 8, 256], "stride": [256, 2048, 1]})
    yield runs("strided write", "view_copy", dst={"size": [rows, 256], "stride": [768, 1]})
    for name, side in (("odd slice", "src"), ("odd strided write", "dst")):
        odd = {"op": "view_copy", "dtype": "float16", side: {"size": [rows, 257], "stride": [771, 1]}}
        yield Case(name, "view_copy, unaligned runs of 514 bytes", odd)
    for dtype in ("int8", "float16", "float32", "int64"):
        elements = nbytes // WIDTH[dtype]
        side = 1 << elements.bit_length() // 2
        src = {"size": [side, elements // side], "stride": [1, side]}
        yield Case(f"transpose {dtype}", TRANSPOSES, {"op": "view_copy", "dtype": dtype, "src": src})
    src = {"size": [max(nbytes >> 17, 1), 128, min(nbytes >> 8, 512)], "stride": [65536, 1, 128]}
    yield Case("keys", TRANSPOSES, {"op": "view_copy", "dtype": "float16", "src": src})
    yield runs("rows", "circular_pad", shape=[1, rows, 256], pad=[2, 2, 0, 0])
    yield runs("planes", "circular_pad", dtype="float32", shape=[rows // 128, 128, 128], pad=[1, 1, 1, 1])
    yield runs("ND", "textract", src_shape=[rows + 8, 1024], offset=[8, 256], size=[rows, 256])
    yield runs(
        "NZ", "textract", layout="NZ", src_shape=[48, 32 * rows], offset=[16, 16], size=[16, 16 * rows]
    )
    yield runs("whole mask", "select_with_bytes_mask", shape=[rows, 256], scalar="-inf")
    yield runs(
        "shared mask",
        "select_with_bytes_mask",
        shape=[8, rows // 8, 256],
        mask_shape=[rows // 8, 256],
        scalar=0,
    )
    yield runs("scalar bounds", "clamp", shape=[rows, 256], min=0, max=6)
    yield runs("tensor bounds", "clamp", shape=[rows, 256], min="tensor", max="tensor")


def price(workload: Workload, plan: Plan, cache: Cache) -> float:
    return embedded_model().price(program_of(workload, plan.tiling), workload.platform.soc, cache)


def default_and_tuned(workload: Workload, cache: Cache) -> tuple[float, float]:
    plans = workload.candidates()
    prices = [price(workload, plan, cache) for plan in plans]
    if problems := emulate(workload, plans[prices.index(min(prices))].tiling):
        raise SystemExit(f"the tuned tiling of {workload.to_json()} is wrong: {problems}")
    return prices[0], min(prices)


def moved_bytes(workload: Workload) -> int:
    """What the op must read and write. A view's storage counts only as far as it is used."""
    written = sum(tensor.written_elements for tensor in tensors_of(workload).values())
    return sum(min(tensor.elements, written) * tensor.width for tensor in tensors_of(workload).values())


@cache
def dense_us(nbytes: int, soc: str, cache: Cache) -> float:
    dense = {"op": "view_copy", "kernel": "tilewright", "dtype": "int8", "src": {"size": [nbytes // 2]}}
    return default_and_tuned(parse_workload(dense, soc=soc), cache)[1]


def compare(soc: str, cache: Cache, console: Console) -> Iterator[Verdict]:
    columns = ("vendor", "vendor tuned", "ours", "ours tuned", "dense", "tuned / dense")
    table = Table("op", "case", "MiB", *columns, title=f"{soc}, {cache} cache: estimated µs")
    worst: dict[str, float] = {}
    for nbytes in SIZES:
        for name, group, fields in cases(nbytes):
            ours, vendor = parse_workload(fields, soc=soc, kernel="tilewright"), ["", ""]
            with suppress(Refused):
                vendor = [
                    f"{us:.1f}"
                    for us in default_and_tuned(parse_workload(fields, soc=soc, kernel="cann"), cache)
                ]
            times = (*default_and_tuned(ours, cache), dense_us(moved_bytes(ours), soc, cache))
            ratio = times[1] / times[2]
            table.add_row(
                ours.op.name,
                name,
                f"{nbytes / MIB:g}",
                *vendor,
                *(f"{us:.1f}" for us in times),
                f"{ratio:.2f}",
            )
            if nbytes >= 16 * MIB:
                worst[group] = max(worst.get(group, 0), ratio)
        table.add_section()
    console.print(table)
    for group, ratio in worst.items():
        limit = TRANSPOSE_LIMIT if group == TRANSPOSES else RUNS_LIMIT
        yield Verdict(f"{soc}, {cache}: {group}: worst time over a dense copy", limit, ratio, ratio <= limit)


def real_pads() -> Iterator[dict[str, Any]]:
    """The weather, panorama and PDE pads with an input of 1 MiB or more."""
    for vector in map(json.loads, gzip.decompress(PAD_VECTORS.read_bytes()).splitlines()):
        if vector["name"].startswith(("weather", "panorama", "pde")):
            soc = {48: "Ascend910B2", 40: "Ascend910B3"}[vector["platform"]["cores"]]
            fields = {"op": "circular_pad", "soc": soc, **vector["request"]}
            if tensors_of(parse_workload(fields))["x"].nbytes >= MIB:
                yield fields


def compare_pads() -> Iterator[Verdict]:
    speed_ups, shares = [], []
    for fields in real_pads():
        vendor, ours = parse_workload(fields), parse_workload(fields, kernel="tilewright")
        stock, vendor_tuned = default_and_tuned(vendor, "cold")
        default, tuned = default_and_tuned(ours, "cold")
        speed_ups.append((stock / default, stock / tuned, vendor_tuned / tuned))
        moved = traffic(program_of(ours, ours.plan().tiling))
        shares.append(
            (moved.loaded_bytes + moved.stored_bytes).max() * ours.platform.cores / moved_bytes(ours)
        )
    pairs = (
        "default over the vendor's default",
        "tuned over the vendor's default",
        "tuned over the tuned vendor",
    )
    for pair, figure in zip(pairs, map(geometric_mean, zip(*speed_ups, strict=True)), strict=True):
        yield Verdict(
            f"{len(shares)} pads, cold: speed-up of our {pair}", PAD_SPEED_UP, figure, figure >= PAD_SPEED_UP
        )
    busiest = max(shares)
    yield Verdict(
        f"{len(shares)} pads: busiest core over an even share",
        BUSIEST_LIMIT,
        busiest,
        busiest <= BUSIEST_LIMIT,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--soc", action="append", help="by default Ascend910B2 and Ascend950PR_9599")
    socs = parser.parse_args().soc or ["Ascend910B2", "Ascend950PR_9599"]
    console = Console(width=132)
    verdicts = [
        verdict for soc in socs for cache in get_args(Cache) for verdict in compare(soc, cache, console)
    ]
    table = Table("estimate", "target", "figure", "", title="Targets")
    for target, limit, figure, met in (*verdicts, *compare_pads()):
        table.add_row(target, f"{limit:g}", f"{figure:.2f}", "met" if met else "missed")
    console.print(table)


if __name__ == "__main__":
    main()

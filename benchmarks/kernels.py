"""Estimated times of the vendor's kernels and of ours, beside a dense copy of the same bytes.

    python benchmarks/kernels.py [--soc NAME]...

Every figure comes from the timing model, but for the profiled times of the last table. "Tuned" is the
candidate that the model prices lowest, and it must pass the emulator.
"""

import argparse
import gzip
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import prod
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple, get_args

from rich.console import Console
from rich.table import Table

from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.profiled import ProfiledCall, as_profiled, profiled_calls
from tilewright.kernels.model.work import work_of
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of, tensors_of
from tilewright.tiling.arithmetic import dense_strides
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload, parse_workload

PAD_VECTORS = Path(__file__).parents[1] / "tests" / "data" / "circular_pad.jsonl.gz"
MIB = 1 << 20
SIZES = (MIB // 16, MIB, 16 * MIB, 64 * MIB, 256 * MIB)


class Case(NamedTuple):
    name: str
    group: str
    fields: dict[str, Any]


def cases(nbytes: int) -> Iterator[Case]:
    """Requests that write about this many bytes. Most have runs of 512 bytes or so."""
    rows = nbytes // 512

    def runs(name: str, op: str, **fields: Any) -> Case:
        return Case(name, f"{op}, runs of 512 bytes", {"op": op, "dtype": "float16", **fields})

    yield runs("slice", "view_copy", src={"size": [rows, 256], "stride": [768, 1]})
    yield runs("split heads", "view_copy", src={"size": [8, rows // 8, 256], "stride": [256, 2048, 1]})
    yield runs("strided write", "view_copy", dst={"size": [rows, 256], "stride": [768, 1]})
    for name, side in (("odd slice", "src"), ("odd strided write", "dst")):
        odd = {"op": "view_copy", "dtype": "float16", side: {"size": [rows, 257], "stride": [771, 1]}}
        yield Case(name, f"view_copy, unaligned runs of 514 bytes in {side}", odd)
    for dtype in ("int8", "float16", "float32", "int64"):
        elements = nbytes // WIDTH[dtype]
        side = 1 << elements.bit_length() // 2
        src = {"size": [side, elements // side], "stride": [1, side]}
        yield Case(
            f"transpose {dtype}",
            f"view_copy, transposes of {dtype}",
            {"op": "view_copy", "dtype": dtype, "src": src},
        )
    src = {"size": [max(nbytes >> 17, 1), 128, min(nbytes >> 8, 512)], "stride": [65536, 1, 128]}
    yield Case(
        "keys", "view_copy, transposes of float16", {"op": "view_copy", "dtype": "float16", "src": src}
    )
    src = {"size": [rows, 256], "stride": [256, -1], "offset": 255}
    yield Case(
        "flip", "view_copy, flip of the last axis", {"op": "view_copy", "dtype": "float16", "src": src}
    )
    yield runs("rows", "circular_pad", shape=[1, rows, 256], pad=[2, 2, 0, 0])
    yield runs("planes", "circular_pad", dtype="float32", shape=[rows // 128, 128, 128], pad=[1, 1, 1, 1])
    for mode in ("constant", "reflect"):
        yield runs(mode, "pad", shape=[rows // 128, 128, 256], pad=[1, 1, 1, 1], mode=mode)
    yield runs("halves", "concat", shapes=[[rows // 2, 256]] * 2, axis=1)
    narrow = {"op": "concat", "dtype": "float32", "shapes": [[nbytes // 16, 3], [nbytes // 16, 1]], "axis": 1}
    yield Case("narrow", "concat, runs of 12 and 4 bytes", narrow)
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


def compare(soc: str, cache: Cache, console: Console) -> dict[str, float]:
    """Returns each group's worst default time from 16 MiB up, over that of a dense copy."""
    columns = ("vendor", "vendor tuned", "ours", "ours tuned", "dense", "ours / dense", "tuned / dense")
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
            table.add_row(
                ours.op.name,
                name,
                f"{nbytes / MIB:g}",
                *vendor,
                *(f"{us:.1f}" for us in times),
                *(f"{us / times[2]:.2f}" for us in times[:2]),
            )
            if nbytes >= 16 * MIB:
                worst[group] = max(worst.get(group, 0), times[0] / times[2])
        table.add_section()
    console.print(table)
    return worst


def real_pads() -> Iterator[dict[str, Any]]:
    """The weather, panorama and PDE pads with an input of 1 MiB or more."""
    for vector in map(json.loads, gzip.decompress(PAD_VECTORS.read_bytes()).splitlines()):
        if vector["name"].startswith(("weather", "panorama", "pde")):
            soc = {48: "Ascend910B2", 40: "Ascend910B3"}[vector["platform"]["cores"]]
            fields = {"op": "circular_pad", "soc": soc, **vector["request"]}
            if tensors_of(parse_workload(fields))["x"].nbytes >= MIB:
                yield fields


def compare_pads(console: Console) -> None:
    speed_ups, shares = [], []
    for fields in real_pads():
        vendor, ours = parse_workload(fields), parse_workload(fields, kernel="tilewright")
        speed_ups.append(price(vendor, vendor.plan(), "cold") / price(ours, ours.plan(), "cold"))
        moved = traffic(program_of(ours, ours.plan().tiling))
        shares.append(
            (moved.loaded_bytes + moved.stored_bytes).max() * ours.platform.cores / moved_bytes(ours)
        )
    console.print(
        f"{len(shares)} circular pads, cold: our default is an estimated {geometric_mean(speed_ups):.1f} "
        f"times the speed of the vendor's. Its busiest core moves at most {max(shares):.2f} even shares."
    )


def as_request(call: ProfiledCall) -> dict[str, Any] | None:
    """A profile gives only shapes. Where they leave the call open, we take the simplest that fits."""
    source, result = call.input_shapes[0], call.output_shapes[0]
    strides = dense_strides(source)
    match call.op:
        case "Slice" | "TensorMove" | "BroadcastTo":
            steps = [stride * (size > 1) for size, stride in zip(source, strides, strict=True)]
            return {"op": "view_copy", "src": {"size": result, "stride": steps}}
        case "Transpose":
            order = (1, 0, 2) if source[2] == result[2] else (0, 2, 1)
            return {"op": "view_copy", "src": {"size": result, "stride": [strides[at] for at in order]}}
        case "ViewCopy":  # the rows of its source are spread evenly over the destination
            size = [size for size in call.input_shapes[4] if size > 1]
            return {
                "op": "view_copy",
                "dst": {"size": size, "stride": [prod(result) // size[0], 1][: len(size)]},
            }
        case "PadV3":
            return {"op": "pad", "shape": source, "pad": [0, result[-1] - source[-1]]}
        case "ConcatD":
            return {"op": "concat", "shapes": call.input_shapes}
        case "MaskedFill":
            mask = call.input_shapes[1]
            return {"op": "select_with_bytes_mask", "shape": source, "mask_shape": mask, "scalar": 0}
    return None


def compare_profiles(console: Console) -> None:
    table = Table(
        *(
            "SoC",
            "operator",
            "dtype",
            "first input",
            "output",
            "blocks",
            "vendor, profiled",
            "ours, estimated",
        ),
        title="µs of one call. The estimate is of our default tiling, with an operator's launch cost.",
    )
    for call in profiled_calls():
        if fields := as_request(call):
            ours = parse_workload(fields, soc=call.soc, kernel="tilewright", dtype=call.output_dtypes[0])
            work = as_profiled(work_of(program_of(ours, ours.plan().tiling), "warm"))
            estimated_us = embedded_model().price_work(work, ours.platform.soc)
            shapes = (" ".join(map(str, it[0])) for it in (call.input_shapes, call.output_shapes))
            table.add_row(
                *(call.soc, call.op, call.output_dtypes[0], *shapes, str(call.blocks or "AI CPU")),
                *(f"{us:.1f}" for us in (call.measured_us, estimated_us)),
            )
    console.print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--soc", action="append", help="by default Ascend910B2 and Ascend950PR_9599")
    socs = parser.parse_args().soc or ["Ascend910B2", "Ascend950PR_9599"]
    console = Console(width=150)
    worst = {f"{soc}, {cache}": compare(soc, cache, console) for soc in socs for cache in get_args(Cache)}
    table = Table("", *worst, title="Worst default time from 16 MiB up, over that of a dense copy: estimated")
    for group in next(iter(worst.values())):
        table.add_row(group, *(f"{ratios[group]:.2f}" for ratios in worst.values()))
    console.print(table)
    compare_pads(console)
    compare_profiles(console)


if __name__ == "__main__":
    main()

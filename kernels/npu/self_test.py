"""Run every op on a device, by each of its kernels, and compare with NumPy."""

import json
from collections.abc import Iterator
from statistics import median
from typing import Any

from tilewright.kernels.device import Failure
from tilewright.kernels.npu.device import Npu
from tilewright.kernels.npu.diagnosis import Finding, without_example
from tilewright.kernels.npu.errors import OutOfService
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import Workload, parse_workload

_MOST_TILINGS = 5  # of a case
# Small, with tails and odd offsets, on every path and at several element widths.
# An op that is not here runs its example.
CASES: dict[str, dict[str, dict[str, Any]]] = {
    "view_copy": {
        "rows": {"dtype": "bfloat16", "dst": {"size": [5, 19, 100], "stride": [4096, 128, 1], "offset": 3}},
        "transpose": {"dtype": "float32", "src": {"size": [3, 70, 90], "stride": [6300, 1, 70]}},
        "transpose 16 bits": {"dtype": "float16", "src": {"size": [70, 90], "stride": [1, 70]}},
        "transpose bytes": {"dtype": "uint8", "src": {"size": [70, 90], "stride": [1, 70]}},
        "scatter": {"dtype": "int8", "dst": {"size": [40, 50], "stride": [160, 3]}},
        "gather": {"dtype": "float16", "src": {"size": [60, 200], "stride": [512, 2], "offset": 1}},
        "interleaved": {"dtype": "float16", "dst": {"size": [200, 257], "stride": [771, 1]}},
        "flip": {"dtype": "bfloat16", "src": {"size": [70, 301], "stride": [-301, -1], "offset": 21069}},
    },
    "pad": {
        "constant": {"dtype": "int64", "shape": [5, 20, 9], "pad": [1, 2, 3, 0], "value": -100},
        "constant bytes": {"dtype": "int8", "shape": [6, 30, 50], "pad": [3, 2, 1, 4], "value": 7},
        "reflect": {"dtype": "float32", "shape": [3, 90, 200], "pad": [3, 2, 1, 4], "mode": "reflect"},
        "audio": {"dtype": "float16", "shape": [2, 40000], "pad": [200, 200], "mode": "reflect"},
        "replicate": {
            "dtype": "float16",
            "shape": [2, 6, 20, 24],
            "pad": [1, 1, 2, 0, -1, 2],
            "mode": "replicate",
        },
    },
    "concat": {
        "two": {"dtype": "bfloat16", "shapes": [[90, 64], [90, 33]], "axis": 1},
        "twenty": {"dtype": "int8", "shapes": [[7, width] for width in range(20)], "axis": 1},
        "forty": {"dtype": "float32", "shapes": [[3, 5]] * 40, "axis": 0},
    },
    "circular_pad": {
        "planes": {"dtype": "float16", "shape": [6, 30, 50], "pad": [3, 2, 1, 4]},
        "long rows": {"dtype": "float32", "shape": [2, 3, 1100], "pad": [5, 3, 1, 1]},
        "volumes": {"dtype": "int32", "shape": [2, 6, 20, 24], "pad": [1, 1, 2, 0, 1, 2]},
    },
    "textract": {
        "nd": {
            "dtype": "int8",
            "layout": "ND",
            "src_shape": [150, 300],
            "offset": [7, 9],
            "size": [100, 201],
        },
        "nz": {
            "dtype": "float16",
            "layout": "NZ",
            "src_shape": [96, 128],
            "offset": [5, 9],
            "size": [48, 64],
        },
    },
    "select_with_bytes_mask": {
        "broadcast": {"dtype": "float16", "shape": [4, 49, 49], "mask_shape": [1, 49, 49], "scalar": "-inf"},
        "wide mask": {"dtype": "float32", "shape": [30, 333], "mask_dtype": "int32", "scalar": 7},
        # Read as float16, this scalar is a signalling NaN. Short rows make `Select` compact the mask.
        "short rows": {"dtype": "int16", "shape": [9, 5, 48], "mask_shape": [9, 5, 50], "scalar": 0x7C01},
        "reused mask": {
            "dtype": "float32",
            "shape": [45, 8],
            "mask_shape": [45, 9],
            "scalar": 1,
            "reuse_mask": True,
        },
        "16-bit mask": {"dtype": "bfloat16", "shape": [3001], "mask_dtype": "int16", "scalar": "-inf"},
        "64 bits": {"dtype": "int64", "shape": [7, 333], "scalar": -5},
        "bytes": {"dtype": "int8", "shape": [7, 333], "scalar": -128},
        "shared row": {"dtype": "bfloat16", "shape": [64, 256], "mask_shape": [256], "scalar": "-inf"},
        "whole rows": {"dtype": "float16", "shape": [4, 9, 200], "mask_shape": [4, 9, 1], "scalar": 0},
    },
    "clamp": {
        "scalars": {"dtype": "float16", "shape": [20001], "min": 0, "max": 6},
        "floats": {"dtype": "float32", "shape": [7001], "min": "-inf", "max": "tensor"},
        "tensor": {"dtype": "int32", "shape": [9001], "min": "tensor"},
        "64 bits": {"dtype": "int64", "shape": [5003], "min": -5, "max": "tensor"},
        "bfloat16": {"dtype": "bfloat16", "shape": [7001], "min": -7, "max": "tensor"},
        "bytes": {"dtype": "int8", "shape": [20, 333], "min": -5, "max": "tensor", "max_shape": [333]},
        "long rows": {"dtype": "float32", "shape": [3, 1100], "min": "tensor", "min_shape": [3, 1]},
        "64-bit rows": {
            "dtype": "int64",
            "shape": [50, 37],
            "min": "tensor",
            "min_shape": [50, 1],
            "max": 2**40,
        },
    },
}


def self_test(index: int, share_device: bool) -> Iterator[Finding]:
    try:
        with Npu(index, share_device=share_device) as npu:
            yield from _run(npu)
    except (Refused, OutOfService) as error:
        yield Finding("PROBLEM", "self-test", str(error))


def _run(npu: Npu) -> Iterator[Finding]:
    family = find_soc(npu.info.soc).family
    for op in all_ops():
        for kernel in (kernel for kernel in op.kernels if family in kernel.families):
            target = {"op": op.name, "kernel": kernel.name, "soc": npu.info.soc, "cores": npu.info.cores}
            subject = f"{op.name}/{kernel.name}"
            for name, request in CASES.get(op.name, {"example": op.example}).items():
                try:
                    workload = parse_workload({**request, **target, "name": name})
                    plans = _varied(workload.candidates())
                except Refused as refusal:
                    if (
                        op.name not in CASES
                    ):  # for one of ours, this SoC or kernel lacks something that the case needs
                        yield without_example(subject, refusal)
                    continue
                yield from _try(npu, subject, workload, plans)


def _try(npu: Npu, subject: str, workload: Workload, plans: list[Plan]) -> Iterator[Finding]:
    try:
        npu.setup(workload, "warm")
    except Refused as refusal:
        yield Finding("PROBLEM", subject, f"{workload.name}: {refusal}")
        return
    npu.expect(workload, [plan.tiling for plan in plans])
    judge = "NumPy" if workload.op.reference else "the default tiling"
    for plan in plans:
        launch = f"{workload.name}, key {plan.tiling.key}, blockDim {plan.tiling.block_dim}"
        outcome = npu.measure(workload, plan.tiling, "warm")
        if isinstance(outcome, Failure):
            request = workload.to_json() | {"knobs": plan.knobs.to_json()}
            yield Finding(
                "PROBLEM", subject, f"{launch}: {outcome.status}: {outcome.reason}\n{json.dumps(request)}"
            )
        else:
            yield Finding("ok", subject, f"{launch}: equals {judge}, {median(outcome.samples_us):.2f} us")


def _varied(plans: list[Plan]) -> list[Plan]:
    """The default, then plans that take other paths through the kernel, and one that loops for long."""
    paths: dict[object, Plan] = {}
    for plan in plans:
        choices = tuple(value for _, value in plan.knobs if isinstance(value, str))
        paths.setdefault((plan.tiling.key, plan.tiling.constants, choices), plan)
    chosen = [*paths.values()][: _MOST_TILINGS - 1]
    longest = max(plans, key=lambda plan: max(plan.core_tasks, default=0))
    return chosen if longest in chosen else [*chosen, longest]

"""All that a header tells of a launch: for op files, for defaults, and for what is barred."""

from support.exports import made_up_bar, made_up_result
from support.header import call_for, run_calls
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.vectors import ROOT
from tilewright.client import Offline
from tilewright.formats.export import export
from tilewright.kernels.check import require_safe
from tilewright.ops import load
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend910B2"
TARGET = f'{{"custom", "{SOC}"}}'
MAIN = """
#include <cstdio>
#include <vector>
#include "tilings.h"
using namespace tilewright;
static Launch launch;
static void Hex(const void* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i) std::printf("%02x", static_cast<const unsigned char*>(bytes)[i]);
}
static void Print(bool found) {
    if (!found) return void(std::puts(launch.barred ? "barred" : ""));
    std::printf("%s %s [%s] %llu %u", launch.tuned ? "tuned" : "default", launch.kernel_version,
                launch.cann_version, static_cast<unsigned long long>(launch.tiling_key), launch.block_dim);
    std::printf(" %s", launch.entry);
    for (const Constant& constant : launch.constants) std::printf(" %s=%s", constant.name, constant.value);
    for (const Argument& argument : launch.arguments) {
        std::printf(" %s", argument.kind == Argument::kNull ? "null" : argument.bytes ? "" : argument.name);
        Hex(argument.bytes, argument.size);
    }
    std::printf(" ");
    Hex(launch.data, launch.size);
    std::puts("");
}
int main() {
CALLS
}
"""
ODD_OPS = """
from typing import Literal
import numpy as np
from tilewright.ops import Launch, Out, tunable

class Body:
    def tensors(self):
        return {"y": Out([8], "float16")}

    def knobs(self, soc):
        return {"baseM": [1, 2]}

    def launch(self, soc, baseM=1):
        arguments = ["y", None, "workspace", b'"\\\\0', np.float32(baseM), "tiling"]
        data = bytes(range(256)) * 40
        return Launch(baseM, arguments, tiling=data, tiling_key=2**64 - 1, entry="f<half, 2>")

@tunable(source="kernel.cpp", entry="f")
class EveryKind(Body):
    delete: int
    target: float
    errno: str
    größe: bool
    mode: Literal["a", "b"]
    axis: int | None
    shapes: list[list[int]]
    pair: tuple[int, str]

@tunable(source="kernel.cpp", entry="f")
class TExtract(Body):
    pass
"""


def looked_up(folder, results, calls, bars=(), use=None):
    header = "".join(export(results, "header", use, bars=bars, verify=require_safe))
    return run_calls(folder, header, calls, main=MAIN)


def printed(answer, kind):
    launch = answer["launch"]
    values = [argument.get("hex") for argument in answer["arguments"] or ()] or [None] * len(
        launch["arguments"]
    )
    return " ".join(
        [
            f"{kind} {launch['kernel_version']} [{answer['cann_version'] or ''}]",
            f"{answer['tiling_key']} {answer['block_dim']} {launch['entry']}",
            *(f"{name}={value}" for name, value in answer["constants"].items()),
            *(value or name for name, value in zip(launch["arguments"], values, strict=True)),
            answer["tiling_hex"],
        ]
    )


def offline(results, bars=()):
    return Offline("".join(export(results, "jsonl", bars=bars, verify=require_safe)).encode())


def test_an_op_file_gets_a_typed_function_with_its_winners_and_defaults(tmp_path):
    load(ROOT / "tests/data/ops/scale.py")
    tuned, untuned, estimated = ({"op": "scale", "soc": SOC, "n": n} for n in (1 << 16, 1 << 17, 1 << 18))
    results = [
        made_up_result(tuned, {"cores": 4, "depth": 1}, cann_version='9"\\??/'),
        made_up_result(untuned),
        made_up_result(estimated, {"cores": 4}, device="sim"),
    ]
    answers = offline(results).batch([tuned, untuned, estimated], use="measured")
    calls = [f"FindScale({TARGET}, {1 << power}, launch)" for power in (16, 17, 18, 19)]
    assert looked_up(tmp_path, results, calls) == [
        *map(printed, answers, ("tuned", "default", "default")),
        None,
    ]
    assert answers[0]["constants"] == {"BUFFER_NUM": "1"}


def test_every_kind_of_field_and_argument(tmp_path):
    (tmp_path / "kernel.cpp").write_text("")
    (tmp_path / "odd.py").write_text(ODD_OPS, encoding="utf-8")
    load(tmp_path / "odd.py")
    shared = {
        "op": "every_kind",
        "soc": SOC,
        "delete": -3,
        "errno": "é",
        "größe": True,
        "mode": "b",
        "pair": [1, "x"],
    }
    asked, calls = [{"op": "t_extract", "soc": SOC}], [f"Find_t_extract({TARGET}, launch)"]
    for length in (0, 85, 86, 87, 88, 300):  # around the longest geometry
        axis, sizes = length or None, list(range(length))
        asked.append(shared | {"target": -0.0, "axis": axis, "shapes": [sizes][: bool(length)]})
        shapes = f"{{std::vector<int64_t>{{{str(sizes)[1:-1]}}}}}" if length else "{}"
        fields = f'-3, -0.0, "é", true, "b", {axis or "std::nullopt"}, {shapes}, {{1, "x"}}'
        calls.append(f"FindEveryKind({TARGET}, {fields}, launch)")
    results = [made_up_result(fields, {"baseM": 2}) for fields in asked]
    misses = [calls[-1].replace("299", "7"), calls[1].replace("-0.0", "0.0")]
    expected = [printed(answer, "tuned") for answer in offline(results).batch(asked)]
    assert looked_up(tmp_path, results, calls + misses) == [*expected, None, None]


def test_our_own_default_is_held_and_a_barred_one_is_told_from_a_miss(tmp_path):
    clamp = {"op": "clamp", "soc": SOC, "dtype": "float16", "shape": [40960], "min": 0}
    pad = {"op": "circular_pad", "soc": SOC, "dtype": "float16", "shape": [1, 400, 64], "pad": [3, 3, 0, 0]}
    mended, stock = pad | {"shape": [1, 500, 64]}, pad | {"shape": [1, 600, 64]}
    working = parse_workload(mended).candidates()[1].knobs
    results = [
        made_up_result(clamp, {"cores": 2}),
        made_up_result(mended, working, cache="cold"),
        made_up_result(stock),
    ]
    bars = [made_up_bar(clamp, {"cores": 2}), made_up_bar(pad), made_up_bar(mended)]
    answers = offline(results, bars).batch([clamp | {"min": 3}, mended])
    calls = [call_for(fields) for fields in (clamp | {"min": 3}, mended, pad, stock)]
    assert looked_up(tmp_path, results, calls, bars) == [
        *map(printed, answers, ("default", "tuned")),
        "barred",
        None,
    ]


def test_a_default_that_failed_its_sweep_is_left_out():
    def entries(result, **options):
        return "".join(export([result], "header", verify=require_safe, **options)).count(f"// {result.key}")

    load(ROOT / "tests/data/ops/scale.py")
    sound = made_up_result({"op": "scale", "soc": SOC, "n": 1 << 16}, {"cores": 4}, device="sim")
    failed = sound.model_copy(update={"default_us": None})
    assert (entries(sound), entries(failed), entries(failed, use="best")) == (1, 0, 1)

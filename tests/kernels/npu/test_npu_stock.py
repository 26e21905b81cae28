"""The stock call, through the real torch_npu on the stand-in runtime."""

import json
from statistics import median

import pytest

from support.op_files import scale_in
from support.server import run_cli
from tilewright.client import tune
from tilewright.kernels.device import Timing
from tilewright.kernels.npu.device import Npu
from tilewright.ops import load
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import all_ops
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend910B2"
OPERATOR_US = 200  # long, so that batches are short
GAPS = {"size": [6, 1, 10], "stride": [24, -7, 2], "offset": 3, "storage_shape": [8, 24]}
BACKWARDS = {"size": [6, 1, 10], "stride": [-10, 5, 1], "offset": 52}
COPY, SELECT = "view_copy", "select_with_bytes_mask"
# Each with the number of operators that PyTorch runs for it.
CALLS = [
    (COPY, 1, {"dtype": "bfloat16", "dst": GAPS, "src": {"stride": [1, 0, 6], "offset": 5}}),
    (COPY, 1, {"dtype": "bool", "dst": GAPS, "src": {"stride": [0, 0, 1]}}),
    (COPY, 1, {"dtype": "hifloat8", "dst": {"size": []}, "src": {"offset": 2}}),
    (COPY, 1, {"dtype": "float32", "src": BACKWARDS, "dst": {"stride": [1, 1, 6], "offset": 4}}),
    (COPY, 2, {"dtype": "int16", "src": BACKWARDS, "dst": GAPS}),
    ("textract", 1, {"dtype": "int8", "src_shape": [2, 9, 30], "offset": [1, 7], "size": [8, 21]}),
    ("textract", 1, {"dtype": "float4_e2m1fn", "src_shape": [9, 30], "offset": [1, 6], "size": [8, 20]}),
    ("circular_pad", 5, {"dtype": "float16", "shape": [1, 2, 7, 9], "pad": [1, 2, 3, 1]}),
    ("circular_pad", 2, {"dtype": "int32", "shape": [7, 9], "pad": [-1, 2, 0, 0, 0, 0]}),
    ("pad", 1, {"dtype": "float16", "shape": [3, 7], "pad": [1, -2, 0, 3], "value": "-inf"}),
    ("pad", 1, {"dtype": "int64", "shape": [0, 7], "pad": [0, 0, 1, 1], "value": 2**62 + 1}),
    ("pad", 1, {"dtype": "float32", "shape": [2, 2, 3, 5, 7], "pad": [1, 2, 3, 0], "mode": "reflect"}),
    ("pad", 1, {"dtype": "bfloat16", "shape": [7], "pad": [9, 2], "mode": "replicate"}),
    ("concat", 1, {"dtype": "uint8", "shapes": [[3, 5], [0], [3, 0], [3, 2]] * 6, "axis": -1}),
    (SELECT, 1, {"dtype": "float16", "shape": [2, 3, 40], "mask_shape": [2, 1, 40], "scalar": "-inf"}),
    (
        *(SELECT, 1),
        {"dtype": "int32", "shape": [3, 40], "mask_shape": [64], "mask_dtype": "uint16", "scalar": -3}
        | {"scalar_where": "mask_zero"},
    ),
    ("clamp", 1, {"dtype": "bfloat16", "shape": [5, 40], "min": -0.1, "max": 6}),
    ("clamp", 1, {"dtype": "int8", "shape": [5, 40], "min": -9, "max": "tensor", "max_shape": [5, 1]}),
]


def workload_of(op, **fields):
    return parse_workload({"op": op, "soc": SOC, "kernel": "tilewright", **fields})


def operators_in(timing):
    """A replay's own 50 µs would be a fraction of an operator, had it not cancelled."""
    return pytest.approx(median(timing.samples_us) / OPERATOR_US, abs=0.005)


def test_every_built_in_op_has_a_stock_call_that_gives_its_result(torch_npu_host):
    assert {op for op, _, _ in CALLS} == {op.name for op in all_ops()}
    torch_npu_host(SOC, OPERATOR_US, noise=0, l2_bytes=1 << 10)
    with Npu(0) as npu:
        for op, operators, fields in CALLS:
            workload = workload_of(op, **fields)
            assert npu.stock_version(workload).startswith("2.")
            assert operators_in(npu.measure_stock(workload, "warm")) == operators, fields
        for op, operators, fields in (CALLS[0], CALLS[7], CALLS[14]):
            assert operators_in(npu.measure_stock(workload_of(op, **fields), "cold")) == operators, fields
        with pytest.raises(Refused, match="PyTorch has no call that copies a window of an NZ matrix"):
            npu.stock_version(
                workload_of("textract", dtype="half", layout="NZ", src_shape=[32, 32], size=[4, 4])
            )


STOCK = """
    how: str = "right"

    def stock(self, x):
        from neighbour import twice

        if self.how == "wrong":
            return {"y": x + ONE}
        return {"y": twice(x)} if self.how == "right" else twice(x)

    def knobs("""


def scale_with_stock(folder):
    load(scale_in(folder, ("\n    def knobs(", STOCK), ("@tunable", "ONE = 1\n\n\n@tunable")))
    (folder / "neighbour.py").write_text("def twice(x):\n    return x + x\n")


def test_an_op_files_stock_call_is_checked_and_its_failure_harms_no_tiling(torch_npu_host, tmp_path):
    torch_npu_host(SOC, OPERATOR_US, noise=0)
    scale_with_stock(tmp_path)

    def scale(how):
        return workload_of("scale", kernel="custom", n=2048, how=how)

    with Npu(0) as npu:
        assert operators_in(npu.measure_stock(scale("right"), "warm")) == 1
        for how, cause in {
            "wrong": r"gives another result: y\[0\] is .*, but the reference has",
            "bare": r"failed: .*scale.py, line \d+: TypeError: stock must return a dict with the keys y",
        }.items():
            with pytest.raises(Refused, match=cause):
                npu.measure_stock(scale(how), "warm")
        assert isinstance(npu.measure(scale(how), scale(how).plan().tiling, "warm"), Timing)


def test_tune_reports_stock_default_and_tuned_and_a_later_sweep_keeps_them(torch_npu_host, tmp_path):
    host = torch_npu_host(SOC, OPERATOR_US)
    copy = {"op": COPY, "dtype": "float16", "dst": {"size": [40, 16], "stride": [24, 1]}, "count": 10}
    window = {"op": "textract", "dtype": "half", "layout": "NZ", "src_shape": [32, 32], "size": [4, 4]}
    named = {"half": copy, "short": copy | {"dtype": "int16"}, "window": window}
    file = tmp_path / "workloads.jsonl"
    file.write_text("\n".join(json.dumps(it | {"name": name}) for name, it in named.items()))
    command = ["tune", file, "--soc", SOC, "--device", "npu:0", "--trials", 2]
    command += ["--db", f"sqlite:///{tmp_path}/tuned.db"]

    done = run_cli(*command, "--stock")
    assert done.returncode == 0, done.stderr
    table = done.stdout.partition("Against the stock call, measured")[2]
    [row] = [line.split() for line in table.splitlines() if " short " in line]
    stock_us, _, tuned_us, _, saved_us = (float(cell.strip("x").replace(",", "")) for cell in row[3:])
    assert stock_us == pytest.approx(OPERATOR_US, rel=0.1)
    assert saved_us == pytest.approx(10 * (stock_us - tuned_us), abs=0.2)
    assert "2 of 2 beat the stock call beyond the noise" in table
    assert "No new stock time for textract (window): PyTorch has no call" in table

    host.set(operator_us=1)  # which a sweep without --stock cannot know
    half, short, window = map(json.loads, run_cli(*command, "--json").stdout.splitlines())
    assert half["beats_stock"] and short["beats_stock"] and half["stock_us"] != short["stock_us"]
    assert short["stock_us"] == pytest.approx(stock_us, abs=0.01)
    assert not {"stock_us", "stock_note"} & window.keys()


def test_without_torch_npu_the_result_stands_with_a_note(standin):
    standin(SOC)
    request = {"dtype": "float16", "shape": [64], "min": 0}
    result = tune("clamp", request, soc=SOC, device="npu:0", trials=1, stock=True)
    assert (result.source, result.stock_us, result.beats_stock, result.bars) == ("measured", None, False, [])
    assert result.best_us and result.stock_note == "torch_npu is not installed on the worker"
    with pytest.raises(Refused, match="stock needs an NPU"):
        tune("clamp", request, soc=SOC, stock=True)

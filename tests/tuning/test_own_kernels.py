"""Sweeps of op files: on the simulator through the CPU runner, and before a device whose times are known."""

import asyncio
import json
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.noisy import NoisyDevice
from support.op_files import FOLDER, op_file, scale_in
from support.server import run_cli
from support.vectors import ROOT
from tilewright.client import check, tune
from tilewright.kernels.inspection import inspecting
from tilewright.kernels.model.pricing import embedded_model
from tilewright.ops import load
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning import study
from tilewright.tuning.candidates import prior_of

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

SOC = "Ascend910B2"
SCALE = FOLDER / "scale.py"
# Each of these edits of the source is a fault.
WRONG_IF_LARGE = ("half(2)", "half(tile > 2048 ? 3 : 2)")
OVERRUNS = ("yGm[at]", "yGm[at + (tile == 2048) * n]")
NO_SYNC = ("loaded.EnQue(in);\n        in = loaded.DeQue<half>();", "")
NO_REFERENCE = ("def reference", "def unused")


def before_a_device(truth, **fields):
    """The result, the trials and the tilings that reached the device."""
    workload, trials = parse_workload({"op": "scale", "n": 1 << 17, **fields}, soc=SOC), {}
    device = NoisyDevice(truth, noise=0, drift=0)
    with inspecting(workload, before_npu=True) as inspector:
        result = study.tune(
            workload,
            device,
            prior_of(embedded_model(), inspector),
            inspector=inspector,
            on_trial=lambda trial: trials.update({trial.number: trial}),
        )
    return result, list(trials.values()), device.timed


def tile_of(tiling):
    return int.from_bytes(tiling.arguments[3].data, "little")


def test_one_call_checks_an_op():
    verdict = check(SCALE, {"n": 65536}, soc=SOC, knobs={"tile": 2048})
    assert (verdict.ok, verdict.problems, verdict.knobs["tile"]) == (True, [], 2048)
    assert 1 < verdict.estimated_us < check("scale", {"n": 65536, "soc": SOC}).estimated_us


def test_one_call_tunes_an_op_even_inside_a_notebooks_event_loop():
    async def cell():
        return tune(SCALE, {"n": 1 << 20}, soc=SOC)

    result = asyncio.run(cell())
    assert (result.source, result.finalists[0].verified) == ("simulated", "cpu")
    assert result.finalists[0].knobs["tile"] > 256
    assert result.best_us == min(trial.time_us for trial in result.trial_list)
    assert result.trials == len(parse_workload({"op": "scale", "n": 1 << 20}, soc=SOC).candidates())


def test_threads_may_each_tune():
    def tuned(size):
        return tune("clamp", {"dtype": "float16", "shape": [size], "min": 0}, soc=SOC, trials=2)

    with ThreadPoolExecutor(2) as pool:
        assert [result.workload["shape"] for result in pool.map(tuned, (64, 128))] == [[64], [128]]


def test_a_winner_has_passed_a_full_run(tmp_path):
    result = tune(scale_in(tmp_path, source_edits=[WRONG_IF_LARGE, OVERRUNS]), {"n": 1 << 20}, soc=SOC)
    assert result.finalists[0].knobs["tile"] == 256
    reasons = {trial.knobs["tile"]: trial.reason for trial in result.trial_list if trial.reason}
    assert "but the reference has" in reasons[8192]
    assert f"{tmp_path}/scale.cpp:" in reasons[2048] and "bounds" in reasons[2048]


def test_a_sweep_whose_default_is_wrong_finds_one_that_is_right(tmp_path):
    path = scale_in(tmp_path, ("tile=256", "tile=8192"), source_edits=[WRONG_IF_LARGE])
    result = tune(path, {"n": 1 << 20}, soc=SOC)
    assert (result.default_us, result.finalists[0].knobs["tile"]) == (None, 2048)
    assert "but the reference has" in result.warnings[0].text


def test_without_a_reference_the_default_judges_and_must_itself_pass(tmp_path):
    result = tune(scale_in(tmp_path, NO_REFERENCE, source_edits=[WRONG_IF_LARGE]), {"n": 1 << 20}, soc=SOC)
    assert (result.default_is_reference, result.finalists[0].knobs["tile"]) == (True, 2048)
    with pytest.raises(Refused, match=r"the default tiling is the reference, but .*sync"):
        tune(scale_in(tmp_path, NO_REFERENCE, source_edits=[NO_SYNC]), {"n": 1 << 17}, soc=SOC)


def test_a_mistake_under_some_knobs_is_told_and_the_sweep_goes_on(tmp_path):
    result = tune(
        scale_in(tmp_path, ("if self.n %", "if 0 // (depth - 1) or self.n %")), {"n": 4096}, soc=SOC
    )
    [warning] = result.warnings
    assert '"depth": 1' in warning.text and "ZeroDivisionError" in warning.text


def test_the_cpu_goes_first_and_its_estimates_order_the_devices_trials(tmp_path):
    load(scale_in(tmp_path, source_edits=[WRONG_IF_LARGE, OVERRUNS]))
    result, trials, timed = before_a_device(lambda tiling: 100 / tiling.block_dim)
    assert {tile_of(tiling) for tiling in timed} == {256}
    assert trials[1].prior_us == min(trial.prior_us for trial in trials if trial.prior_us)
    assert (result.finalists[0].knobs["cores"], result.finalists[0].verified) == (32, "npu")


def test_a_finding_that_the_default_has_too_does_not_stop_a_devices_sweep(tmp_path):
    load(scale_in(tmp_path, source_edits=[NO_SYNC]))
    result, _, _ = before_a_device(lambda tiling: 1e4 / tile_of(tiling))
    assert result.finalists[0].knobs["tile"] == 8192
    assert (result.warnings[0].file, result.warnings[0].text[:4]) == (f"{tmp_path}/scale.cpp", "sync")


def test_what_the_runner_lacks_tunes_only_on_a_device(tmp_path):
    load(scale_in(tmp_path, source_edits=[("Muls(", "AscendC::FutureMuls(")]))
    result, _, _ = before_a_device(lambda tiling: 1e4 / tile_of(tiling))
    assert result.finalists[0].knobs["tile"] == 8192
    assert "lacks FutureMuls" in result.warnings[0].text
    with pytest.raises(Refused, match="the CPU runner lacks FutureMuls"):
        tune("scale", {"n": 4096}, soc=SOC)


def test_a_million_combinations_are_searched_in_bounded_memory(tmp_path, monkeypatch):
    body = """
    def tensors(self): return {"y": Out([8], "float32")}
    def knobs(self, soc): return {"a": range(100), "b": range(100), "c": range(100)}
    def launch(self, soc, a=0, b=0, c=0): return Launch(1, ["y", np.int32([a, b, c]).tobytes()])
    """
    monkeypatch.setenv("CXX", "no-such-compiler")
    load(op_file(tmp_path, body))

    def truth(tiling):
        return 1 + np.abs(np.frombuffer(tiling.arguments[1].data, np.int32) - (71, 23, 58)).sum() / 100

    workload = parse_workload({"op": "mine"}, soc=SOC)
    tracemalloc.start()
    with inspecting(workload, before_npu=True) as inspector:
        device = NoisyDevice(truth, noise=0, drift=0)
        result = study.tune(workload, device, prior_of(embedded_model(), inspector), inspector=inspector)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.trials <= 100 and peak < 50e6
    assert result.best_us < 1.05


def test_the_command_checks_one_tiling_or_all(tmp_path):
    options = ("--ops", scale_in(tmp_path, source_edits=[WRONG_IF_LARGE, OVERRUNS]), "--soc", SOC)
    one = run_cli("check", "scale", '{"n": 65536}', "--json", *options)
    assert (one.returncode, json.loads(one.stdout)["problems"]) == (0, [])
    every = run_cli("check", "scale", '{"n": 65536}', "--all", *options)
    assert every.returncode == 1
    assert every.stdout.endswith("12 of 32 candidates pass.\n")
    built_in = run_cli("check", "clamp", '{"dtype": "fp16", "shape": [99], "min": 0}', "--soc", SOC)
    assert "ok, an estimated" in built_in.stdout


def test_the_example_kernels_tune_in_one_command(sqlite_url):
    examples = ROOT / "examples" / "kernels"
    options = ("--ops", examples, "--soc", SOC, "--db", sqlite_url, "--strict", "--json")
    tuned = run_cli("tune", examples / "workloads.jsonl", *options)
    assert tuned.returncode == 0, tuned.stderr
    rows = list(map(json.loads, tuned.stdout.splitlines()))
    assert {row["op"] for row in rows if row["default_us"]} == {"silu_mul", "rms_norm", "softmax"}
    assert not any(row.get("warnings") for row in rows)

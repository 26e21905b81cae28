"""Users' kernels on the stand-in runtime, from their source to a time."""

import json
import subprocess
from pathlib import Path
from statistics import median

import pytest
from typer.testing import CliRunner

from support.server import eventually
from support.vectors import ROOT
from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.npu.device import Npu
from tilewright.ops import load
from tilewright.service.cli.commands import app
from tilewright.tiling import registry
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

A2, A5 = "Ascend910B2", "Ascend950PR_9599"
DEMOS = Path(__file__).parent / "ops" / "demos.py"


@pytest.fixture
def host(standin):
    load(DEMOS)
    return standin(A2, cann_version="9.1.0", devices=1, noise=0, l2_bytes=1 << 13)


def workload_of(op, soc=A2, **fields):
    return parse_workload({"op": op, "soc": soc, **fields})


def measure(npu, workload, cache="warm", **knobs):
    return npu.measure(workload, workload.plan(knobs).tiling, cache)


def test_a_template_gets_arguments_of_every_kind_and_each_variant_its_binary(host):
    workload = workload_of("affine", n=8192)
    with Npu(0) as npu:
        setup = npu.setup(workload, "warm")
        slow, fast = (measure(npu, workload, **knobs) for knobs in ({}, {"cores": 4, "tile": 2048}))
        assert median(slow.samples_us) > 1.5 * median(fast.samples_us)
        broken = measure(npu, workload, depth=3)
        assert (broken.status, broken.repeated) == ("failed", False)
        assert "affine.cpp:6" in broken.reason and "a queue has one buffer or two" in broken.reason
        assert isinstance(measure(npu, workload, depth=1), Timing)
        wider = workload_of("affine", n=4096, dtype="float32")
        assert npu.setup(wider, "warm") == setup != npu.setup(workload_of("gather_add", n=8), "warm")
        assert isinstance(measure(npu, wider), Timing)


def test_before_cann_9_1_the_cpu_build_tells_where_structs_lie(standin):
    load(DEMOS)
    standin(A5, cann_version="9.0.0")
    with Npu(0) as npu:
        assert isinstance(measure(npu, workload_of("affine", A5, n=8192)), Timing)


def test_an_argument_of_another_width_is_refused(host):
    with Npu(0) as npu:
        failure = measure(npu, workload_of("gather_add", n=64, width="uint64"))
    assert failure == Failure("failed", "argument 5 has 8 bytes, but the kernel takes 4")


def test_expected_variants_compile_while_the_device_times(host, monkeypatch, tmp_path):
    workload = workload_of("gather_add", n=64)
    with Npu(0) as npu:
        assert isinstance(measure(npu, workload), Timing)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        gate, started = tmp_path / "gate", tmp_path / "started"
        host.write_program(
            "bin/bisheng", f"echo >> {started}; until [ -e {gate} ]; do sleep 0.1; done; exit 1"
        )
        other = workload_of("affine", n=8192)
        try:
            npu.expect(other, [other.plan({"tile": tile}).tiling for tile in (64, 2048)])
            eventually(started.exists)
            built_in = workload_of("circular_pad", dtype="int32", shape=[2, 5, 6], pad=[1, 1, 0, 0])
            assert isinstance(measure(npu, built_in), Timing)
        finally:
            gate.touch()
        assert "`bisheng -c" in measure(npu, other).reason
    assert started.read_text() == "\n"  # both tilings have one variant, and it is tried once


@pytest.mark.parametrize("op", ["gather_add", "gather_add_alone"])
def test_faults_are_found_and_a_changed_tensor_is_restored_for_the_next_trial(host, op):
    workload = workload_of(op, n=64)
    judge = "the reference" if op == "gather_add" else "the default tiling"
    with Npu(0) as npu:
        for fault, status, text, by_tolerance in (
            ("inexact", "wrong", f"but {judge} has", True),
            ("changes input", "wrong", "the input table was changed", False),
            ("overruns", "wrong", "of total, which has 256, was overwritten", False),
            ("strays", "crashed", "", False),
        ):
            failure = measure(npu, workload, fault=fault)
            assert failure == Failure(status, failure.reason, True, by_tolerance) and text in failure.reason
        assert all(isinstance(measure(npu, workload, fault=it), Timing) for it in ("also none", "none"))
        assert isinstance(measure(npu, workload_of(op, n=64, atol=0.01), fault="inexact"), Timing)


def test_without_a_reference_a_default_that_fails_disproves_no_other_tiling(host):
    workload = workload_of("gather_add_alone", n=64, usual_fault="changes input")
    with Npu(0) as npu:
        assert measure(npu, workload).repeated
        cause = "the op has no reference, and its default tiling gives none: the input table was changed"
        assert measure(npu, workload, fault="none") == Failure("failed", cause)


def test_a_default_whose_output_varies_is_no_reference(host):
    workload = workload_of("gather_add_alone", n=64)
    host.inject("varies")
    with Npu(0) as npu:
        other = measure(npu, workload, fault="also none")
    assert other.status == "failed" and "two launches of it differ" in other.reason


def test_a_fault_after_the_input_has_drifted_is_not_the_tilings(host):
    host.fail("aclmdlRIExecuteAsync", 507035, times=-1)
    with Npu(0) as npu:
        assert measure(npu, workload_of("gather_add", n=64))[::2] == ("crashed", False)
        assert measure(npu, workload_of("rotate", rows=4))[::2] == ("crashed", True)


def test_with_a_cold_cache_every_set_of_buffers_has_valid_indices(host):
    with Npu(0) as npu:
        assert isinstance(measure(npu, workload_of("gather_add", n=64), "cold"), Timing)


@pytest.mark.parametrize("sync_argument", [0, 1])
def test_cores_that_wait_for_each_other_get_what_they_need(standin, sync_argument):
    load(DEMOS)
    host = standin(A2, cann_version=f"9.1.{sync_argument + 1}", sync_argument=sync_argument)
    with Npu(0) as npu:
        assert isinstance(measure(npu, workload_of("rotate", rows=4)), Timing)
    assert "--cce-auto-sync=off" in host.get("compiled")


def test_a_host_without_the_compiler_is_refused_before_any_trial(host):
    (host.home / "bin/bisheng").unlink()
    with Npu(0) as npu, pytest.raises(Refused, match="bisheng is neither in"):
        npu.setup(workload_of("rotate", rows=4), "warm")


def test_the_self_test_runs_loaded_ops_on_their_examples(host, monkeypatch):
    wanted = {name: registry._ops[name] for name in ("gather_add_alone", "rotate")}
    monkeypatch.setattr(registry, "_ops", wanted)
    report = CliRunner().invoke(app, ["doctor", "--self-test"], catch_exceptions=False).stdout
    assert "ok      rotate/custom: binary" in report
    assert "ok      rotate/custom: example, key 0, blockDim 4: equals NumPy" in report
    assert "equals the default tiling" in report and '"knobs": {"fault": "inexact"}' in report


def test_the_header_tells_which_binary_serves_which_constants(host, tmp_path):
    (tmp_path / "calls.jsonl").write_text(json.dumps({"op": "affine", "n": 8192}))
    command = ["kernels", "build", str(tmp_path / "calls.jsonl"), "--soc", A2, "--folder", str(tmp_path)]
    result = CliRunner().invoke(app, command)
    assert result.exit_code and "lack 1 of the variants" in f"{result.exception}{result.output}"
    program = """
        #include <cstdio>
        #include "affine_variants.h"
        int main() {
            for (const auto &it : affine_variants::VARIANTS)
                printf("%s|%s|%s|%u %u\\n", it.entry, it.constants, it.file, it.offsets[6], it.offsets[8]);
        }
    """
    compiler = ["g++", "-std=c++17", "-Wall", "-Werror", "-xc++", "-", "-o", "rows"]
    subprocess.run(compiler, input=program, text=True, cwd=tmp_path, check=True)
    rows = [line.split("|") for line in subprocess.check_output(tmp_path / "rows", text=True).splitlines()]
    assert [(entry, constants, offsets) for entry, constants, _, offsets in rows] == [
        ("demo::affine<half>", f"BUFFER_NUM={depth} OFFSET=(-11)", "40 60") for depth in (2, 1)
    ]
    assert len({(tmp_path / file).read_bytes() for _, _, file, _ in rows}) == 2


def test_an_op_project_runs_behind_its_wrapper(host):
    [op] = load(ROOT / "examples" / "projects" / "residual_rms_norm.py")
    rows, gain = ({"shape": shape, "dtype": "bfloat16"} for shape in ([16, 128], [128]))
    workload = workload_of(op.name, inputs=[rows, rows, gain], outputs=[rows, rows])
    with Npu(0) as npu:
        assert all(isinstance(measure(npu, workload, **knobs), Timing) for knobs in ({}, {"cores": 2}))

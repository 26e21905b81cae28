"""`tilewright doctor` and `tilewright kernels build`, on stand-in hosts."""

import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from support.standin.host import HERE, gcc
from tilewright.kernels.npu import toolkit
from tilewright.kernels.npu.device import Npu
from tilewright.kernels.npu.self_test import CASES
from tilewright.service.cli.commands import app
from tilewright.tiling.registry import all_ops

A2, A5 = "Ascend910B2", "Ascend950PR_9599"


def tilewright(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.stdout


def problems(*arguments):
    status, report = tilewright("doctor", *arguments)
    assert status == 1
    return "\n".join(line for line in report.splitlines() if line.startswith("PROBLEM"))


def test_a_healthy_host(standin):
    host = standin(A2, devices=3, cores=24, virtual=1)
    host.list_processes((1, 4242, "python3"))
    with Npu(2):
        status, report = tilewright("doctor")
    assert status == 0
    for text in (
        f"CANN: 9.0.0 in {host.home}",
        f"npu:0: {A2} (virtual), 24 vector cores, 196352 bytes of UB",
        "driver 25.5.0",
        'ask for "cores": 24',
        "npu:1: in use by python3 (pid 4242)",
        "npu:2 is taken by another tilewright process",
        "ok      circular_pad/cann: binary",
        "ok      clamp/tilewright: binary",
    ):
        assert text in report


def test_an_environment_that_is_not_set(monkeypatch, tmp_path):
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    monkeypatch.setattr(toolkit, "SET_ENV_SCRIPTS", [str(script := tmp_path / "set_env.sh")])
    assert "install the CANN toolkit" in problems()
    script.touch()
    assert f"run `source {script}`" in problems("--self-test")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert "which has no lib64/libascendcl.so" in problems()


def replace_runtime(host, *needed):
    """A library with none of the functions, which needs libraries that are not there."""
    library, empty = host.home / "lib64/libascendcl.so", ["gcc", "-shared", "-xc", "/dev/null", "-o"]
    for name in needed:
        subprocess.run([*empty, host.home / f"lib{name}.so"], check=True)
    links = [f"-l{name}" for name in needed]
    subprocess.run([*empty, library, f"-L{host.home}", "-Wl,--no-as-needed", *links], check=True)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda host: shutil.rmtree(host.home / "share"), "is too old"),
        (replace_runtime, "CANN is too old"),
        (lambda host: replace_runtime(host, "ascend_hal"), "no NPU driver"),
        (lambda host: replace_runtime(host, "runtime"), "source CANN's set_env.sh"),
        (lambda host: host.set(devices=0), "no NPU is attached"),
        (lambda host: host.fail("aclInit", 507899), "no other container holds"),
        (lambda host: host.fail("aclrtSetDevice", 507033), "no other container holds"),
        (lambda host: host.fail("aclrtSetDevice", 107001), "bad device id"),
        (lambda host: host.set(soc="Ascend910B"), "the NPU is Ascend910B: tilewright needs"),
        (lambda host: shutil.rmtree(host.kernels), "Install Ascend-cann-950-ops"),
        (lambda host: host.edit_descriptions(opParaSize=4096), "may have changed the struct"),
    ],
)
def test_a_usual_mistake_gets_its_fix(standin, mistake, advice):
    mistake(standin(A5, devices=1))
    assert advice in problems()


def test_the_stub_of_the_driver_is_named(standin):
    host = standin(A5, devices=1)
    (stubs := host.home / "devlib").mkdir()
    gcc("-shared", "-xc", "/dev/null", "-o", stubs / "libascend_hal.so")
    needs_driver = (f"-L{stubs}", f"-Wl,-rpath,{stubs},--no-as-needed", "-lascend_hal", "-lm")
    gcc("-shared", "-fPIC", HERE / "runtime.c", "-o", host.home / "lib64/libascendcl.so", *needs_driver)
    host.fail("aclInit", 500000)
    report = problems()
    assert f"the stub {stubs}/libascend_hal.so, so it found no NPU driver" in report
    assert "other container" not in report


def test_a_950_needs_a_later_cann(standin):
    standin(A5, cann_version="8.5.2", devices=1)
    assert f"CANN 8.5.2 is too old for {A5}: install 9.0.0" in problems()


def test_a_wrong_index(standin, monkeypatch):
    standin(A2)
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "4,5")
    report = problems("--device", "npu:5")
    assert "there is no npu:5: the last is npu:1" in report and "ASCEND_RT_VISIBLE_DEVICES=4,5" in report


@pytest.mark.parametrize("soc", [A2, A5])
def test_the_self_test_runs_every_op_and_kernel(standin, soc):
    host = standin(soc, devices=1)
    status, report = tilewright("doctor", "--self-test")
    assert status == 0, report
    lacking = {"cann": {"flip"}}  # the vendor's kernel takes no negative stride
    for op in all_ops():
        for kernel in (kernel for kernel in op.kernels if host.soc.family in kernel.families):
            for case in CASES[op.name].keys() - lacking.get(kernel.name, set()):
                assert f"ok      {op.name}/{kernel.name}: {case}, key" in report


def test_the_self_test_reports_what_repeats_a_failure(standin):
    standin(A2, devices=1).inject("wrong", 507054)
    status, report = tilewright("doctor", "--self-test")
    assert status == 1 and "Problems: 2" in report
    assert "wrong: element 3 of dst" in report and '"knobs": {' in report and "out of service" in report


def test_built_kernels_come_with_headers_that_compile(standin, tmp_path):
    standin(A2, devices=0)
    status, listing = tilewright("kernels", "build", "--soc", A2.lower(), "--folder", str(tmp_path / "out"))
    entries = ["tilewright_clamp", "tilewright_concat_8", "tilewright_copy", "tilewright_select"]
    assert status == 0
    assert sorted(listing.split()) == [str(tmp_path / "out" / f"{e}.{end}") for e in entries for end in "ho"]
    assert all((tmp_path / "out" / f"{entry}.o").read_bytes().startswith(b"\x7fELF") for entry in entries)
    program = "".join(f'#include "out/{entry}.h"\n' for entry in entries)
    program += "static_assert(sizeof(tilewright_clamp::ClampTiling) && tilewright_copy::MAGIC == 0x41415246);"
    command = ["g++", "-std=c++17", "-Wall", "-Werror", "-fsyntax-only", "-xc++", "-"]
    assert subprocess.run(command, input=program, text=True, cwd=tmp_path).returncode == 0

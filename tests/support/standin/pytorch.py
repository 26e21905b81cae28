"""The real torch_npu on a stand-in host, for the child processes of a test."""

import os
import re
import subprocess
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import pytest

from support.standin.host import HERE, library, runtime_library
from support.wheels import TORCH_NPU

_OTHER_NAMES = ("acl_op_compiler", "ge_runner", "graph", "acl_tdt_channel")  # for the one runtime library
# The C type of each kind of parameter, and its format.
_KINDS = {
    **dict.fromkeys("po", ("const char *", "%s")),
    "i": ("int64_t", "%ld"),
    "t": ("int32_t", "%d"),
    "b": ("int8_t", "%d"),
    "d": ("double", "%.17e"),
}


def add_torch_npu(host, wheel=TORCH_NPU, operator_us=20):
    """From now on a new process with `host.env` can import torch_npu. An operator takes `operator_us`."""
    libraries = host.home / "lib64"
    for name in _OTHER_NAMES:
        (libraries / f"lib{name}.so").symlink_to("libascendcl.so")
    (libraries / "libhccl.so").symlink_to(_missing_functions(wheel))
    (libraries / "libopapi.so").symlink_to(_operators())
    for folder in ("runtime", "compiler"):
        (host.home / folder).mkdir()
    host.set(framework=1, operator_us=operator_us)
    host.env |= {"LD_LIBRARY_PATH": str(libraries), "PYTHONPATH": f"{wheel}{os.pathsep}{HERE.parents[1]}"}
    return host


def run_python(*arguments, **options):
    """Returns what it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-20_000:]
    return done.stdout


@pytest.fixture
def torch_npu_host(standin, monkeypatch):
    """As `standin`, but new processes import torch_npu with torch. This process never does."""
    if not TORCH_NPU.exists():
        pytest.skip("needs torch_npu: run `python tests/support/wheels.py`")
    release = TORCH_NPU.name.rpartition("-")[2]
    try:
        if not version("torch").startswith(release):
            raise PackageNotFoundError
    except PackageNotFoundError:
        pytest.skip(f"needs torch {release}")

    def make(soc, operator_us=20, **options):
        host = add_torch_npu(standin(soc, **options), operator_us=operator_us)
        for name, value in host.env.items():
            monkeypatch.setenv(name, value)
        return host

    return make


@cache
def _missing_functions(wheel):
    """The wheel binds its imports when it loads, so they must exist."""
    wanted = _symbols("--undefined-only", *wheel.glob("torch_npu/*.so"), *wheel.glob("torch_npu/lib/*.so"))
    missing = sorted(wanted - _symbols("--defined-only", runtime_library()))
    functions = [f"int {name}(void) {{ return standin_lacks(__func__); }}" for name in missing]
    return library("\n".join(["int standin_lacks(const char *);", *functions]), runtime_library())


def _symbols(which, *files):
    listed = subprocess.run(["nm", "--dynamic", which, *files], capture_output=True, text=True, check=True)
    return {*re.findall(r" ((?:acl|rt|Hccl|Msprof)\w+)$", listed.stdout, re.MULTILINE)}


@cache
def _operators():
    from support.standin.operators import OPERATORS

    lines = ['#include "opapi.h"']
    for name, (kinds, _) in OPERATORS.items():
        parameters = ", ".join(f"{_KINDS[kind][0]} x{n}" for n, kind in enumerate(kinds))
        values = ", ".join(f'x{n} ?: "null"' if kind in "po" else f"x{n}" for n, kind in enumerate(kinds))
        formats = ",".join(_KINDS[kind][1] for kind in kinds)
        lines.append(f'OPERATOR({name}, ({parameters}), "{formats}", {values})')
    return library("\n".join(lines), runtime_library())

"""Lay out a fake CANN host, and make it misbehave."""

import hashlib
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from support.standin.compiled import image
from support.wheels import CANN_HEADERS
from tilewright.tiling.builtin.view_copy.request import DTYPES
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import find_platform

HERE = Path(__file__).parent
FOLDERS = {"910B": "ascend910b", "910_93": "ascend910_93", "950": "ascend950"}
PAD_DTYPES = ("int8", "float16", "bfloat16", "float32", "int32")
PAD_KEYS = [
    rank + 10 * dtype + template for rank in (200, 300) for dtype in range(1, 6) for template in (1, 2)
]
COPY_KEYS = [
    template + width
    for template in (10000, *(base + 10 * rank for base in (100, 200) for rank in (1, 2, 3, 4, 5, 8)))
    for width in (1, 2, 4, 8)
]
_TEMP = tempfile.gettempdir()  # before any host replaces it


def gcc(*arguments):
    """Compile C against the vendor's headers."""
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    if not CANN_HEADERS.exists():
        pytest.skip("needs the CANN headers: run `python tests/support/wheels.py`")
    command = ["gcc", "-std=gnu11", "-Wall", "-Werror", "-isystem", CANN_HEADERS, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def runtime_library():
    return library('#include "runtime.c"', "-lm", "-Wl,-soname,libascendcl.so")


def library(source, *linking):
    """Built once for each state of it and of the C files here."""
    text = source.encode() + b"".join(path.read_bytes() for path in sorted(HERE.glob("*.[ch]")))
    built = CANN_HEADERS.parent / f"standin-{hashlib.sha256(text).hexdigest()[:16]}.so"
    built.parent.mkdir(exist_ok=True)
    with FileLock(built.with_suffix(".lock")):
        if not built.exists():
            built.with_suffix(".c").write_text(source + "\n")
            gcc("-O1", "-shared", "-fPIC", "-I", HERE, built.with_suffix(".c"), "-o", built, *linking)
    return built


class Host:
    """A process with `env` in its environment finds this host's CANN and NPUs.

    The L2 is small, so that timing with a cold cache needs few buffers.
    """

    def __init__(self, folder, soc, cann_version="9.0.0", split_package=True, syncs=False, **settings):
        self.soc = find_platform(soc).soc
        self.home = Path(folder) / "cann"
        self.kernels = self.home / "opp/built-in/op_impl/ai_core/tbe/kernel"
        self._write("share/info/runtime/version.info", f"Version={cann_version}\nversion_dir=cann\n")
        self._write(
            f"{platform.machine()}-linux/data/platform_config/{self.soc.name}.ini",
            f"[AICoreSpec]\nub_size={253952 if self.soc.arch == 3510 else 196608}\n",
        )
        # A copy, so that each host that one process loads has a state of its own.
        self._write("lib64/libascendcl.so", runtime_library().read_bytes())
        self._write_programs()
        self._write_vendor_binaries("ops_math" if split_package else "", syncs)
        self.set(soc=self.soc.name, arch=self.soc.arch, cores=self.soc.cores, devices=2, virtual=0, pace=1)
        self.set(l2_bytes=1 << 18, memory_bytes=1 << 30, used_bytes=0, driver_version="25.5.0", misuse="")
        self.set(**{"noise": 0.01, "sync_argument": 0, "cann_version": cann_version, **settings})
        self.inject()
        self.list_processes()
        (self.home / "tmp").mkdir()
        self.env = {
            "ASCEND_HOME_PATH": str(self.home),
            "ASCEND_OPP_PATH": str(self.home / "opp"),
            "PATH": f"{self.home / 'driver'}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(self.home / "tmp"),  # where device locks live
        }

    def set(self, **settings):
        for name, value in settings.items():
            self._write(f"standin/{name}", str(value))

    def get(self, name):
        path = self.home / "standin" / name
        return path.read_text() if path.exists() else None

    def inject(self, *faults, by_tiling_hex=None):
        """What the next distinct tilings suffer: None, an error code, or a word that `chip.py` knows."""
        taken = {bytes.fromhex(data).rstrip(b"\0").hex(): it for data, it in (by_tiling_hex or {}).items()}
        self.set(faults=json.dumps({"next": faults, "taken": taken}))

    def fail(self, function, code, times=1):
        """Make the next calls of a runtime function return `code`; every call if `times` is negative."""
        self.set(**{function: f"{code} {times}"})

    def list_processes(self, *processes):
        """What `npu-smi` shows, as (device, pid, name). Its NPU ids are not the device numbers."""
        devices = range(int(self.get("devices")))
        if self.soc.arch == 3510:
            chips = ["NPU ID    Slot ID    Chip ID    Chip Phy-ID    Chip Name"]
            chips += [
                f"{device + 4}     {74 + device}     0     {device + 4}     Ascend950PR" for device in devices
            ]
            place, chip = "NPU ID", ""
        else:
            chips = ["NPU ID    Chip ID    Chip Logic ID    Chip Name"]
            for device in devices:
                chips += [
                    f"{device + 4}     0     {device}     Ascend 910B2",
                    f"{device + 4}     1     -     Mcu",
                ]
            place, chip = "NPU     Chip", "0"
        rows = [f"| {place}   | Process id    | Process name   | Process memory(MB)  |", "+===+===+"]
        rows += [
            f"| {device + 4}   {chip}   | {pid}    | {name}   | 112    |" for device, pid, name in processes
        ]
        idle = {*devices} - {device for device, _, _ in processes}
        rows += [f"| No running processes found in NPU {device + 4}   |" for device in idle]
        self._write("driver/info-m", "".join(f"\t{line}\n" for line in chips))
        self._write("driver/info", "\n".join(["| 4     910B2    | OK   | 105.1  59 |", *rows]))

    def edit_descriptions(self, **fields):
        """Change the JSON file beside every vendor binary."""
        for path in self.kernels.glob(f"{FOLDERS[self.soc.family]}/**/*.json"):
            path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def write_program(self, path, script):
        self._write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)

    def _write_programs(self):
        tests = str(HERE.parents[1])
        self._write(
            "standin/boot.py",
            f"import sys\nsys.path.append({tests!r})\n"
            f"from support.standin.chip import attach\nattach({str(self.home)!r})\n",
        )
        # Its builds for the CPU stay in the cache of the test run, whichever one a test gives the product.
        cache = f"XDG_CACHE_HOME={os.environ.get('XDG_CACHE_HOME', '')}"
        python = ["env", f"TMPDIR={_TEMP}", f"PYTHONPATH={tests}", cache, sys.executable]
        self.write_program("bin/bisheng", f'exec {shlex.join(python)} -m support.standin.bisheng "$@"')
        self.write_program(
            "bin/llvm-objcopy",
            '[ "$1 $2 $3" = "-O binary --only-section=.aicore_binary" ] && tail -n +2 "$4" > "$5"',
        )
        self.write_program("driver/npu-smi", 'cat "$(dirname "$0")/$1$2"')

    def _write_vendor_binaries(self, part, syncs):
        op, op_type, keys, dtypes = (
            ("view_copy", "ViewCopy", COPY_KEYS, DTYPES)
            if self.soc.arch == 3510
            else ("circular_pad", "CircularPad", PAD_KEYS, PAD_DTYPES)
        )
        folder, listed = FOLDERS[self.soc.family], []
        size = max(struct.size for struct in find_op(op).kernels[0].structs) + 8
        for dtype in dtypes:
            name = f"{op_type}_{hashlib.md5(dtype.encode()).hexdigest()}"
            fields = {"dtype": dtype, "keys": keys, "tiling_bytes": size, "syncs": syncs}
            binary = image(op=op, kernel="cann", arch=self.soc.arch, **fields)
            description = {
                "binFileName": name,
                "binFileSuffix": ".o",
                "magic": "RT_DEV_BINARY_MAGIC_ELF_AIVEC",
                "coreType": "VectorCore",
                "intercoreSync": int(syncs),
                "opParaSize": size,
                "parameters": [None] * 4,
                "sha256": hashlib.sha256(binary).hexdigest(),
                "kernelList": [{"kernelName": f"{name}_{key}"} for key in keys],
                "supportInfo": {"inputs": [{"index": 0, "dtype": dtype, "format": "ND", "shape": [-2]}]},
            }
            self._write(self.kernels / folder / part / op / f"{name}.o", binary)
            self._write(self.kernels / folder / part / op / f"{name}.json", json.dumps(description))
            listed.append({"binPath": f"{folder}/{op}/{name}.o", "jsonPath": f"{folder}/{op}/{name}.json"})
        index = {op_type: {"simplifiedKeyMode": 0, "binaryList": listed}}
        self._write(self.kernels / "config" / folder / part / "binary_info_config.json", json.dumps(index))

    def _write(self, path, content):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path


@pytest.fixture
def standin(tmp_path_factory, monkeypatch):
    """`standin(soc)` makes a host and points this process at it. Breaking a runtime rule fails the test."""
    hosts = []

    def make(soc, **options):
        hosts.append(Host(tmp_path_factory.mktemp("npu"), soc, **options))
        for name, value in hosts[-1].env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("ASCEND_RT_VISIBLE_DEVICES", raising=False)
        return hosts[-1]

    yield make
    assert [host.get("misuse") for host in hosts] == [""] * len(hosts)

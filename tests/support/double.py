"""Run our Ascend C sources on the test double in `ascendc/`."""

import ctypes
import hashlib
import shutil
import subprocess
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from filelock import FileLock

from support.vectors import ROOT
from tilewright.kernels.arrays import same, unsigned
from tilewright.kernels.program import Transfer
from tilewright.kernels.schedule import schedule
from tilewright.kernels.semantics import output_of, program_of, tensors_of
from tilewright.kernels.tables import random_tables, reader

DOUBLE = Path(__file__).parent / "ascendc"
# Named by content, so all test processes share one build.
BUILDS = ROOT / ".cache" / "doubles"


class Fault(Exception):
    """The source broke a rule of the hardware."""


class Dma(NamedTuple):
    core: int
    store: bool
    tensor: str
    offset: int
    bursts: int
    burst_bytes: int
    pitch: int
    ub_pitch: int

    def without_unused_gaps(self):
        return self if self.bursts > 1 else self._replace(pitch=0, ub_pitch=0)


def build_command(source_path, entry, arch, output):
    return [
        *("g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Werror"),
        *(f"-D__NPU_ARCH__={arch}", f"-DENTRY={entry}", f"-I{DOUBLE}", "-include", str(source_path)),
        *(str(DOUBLE / "launch.cpp"), "-o", str(output)),
    ]


@cache
def library(text, entry, arch):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    inputs = [text, build_command("", entry, arch, ""), *map(Path.read_bytes, sorted(DOUBLE.iterdir()))]
    built = BUILDS / f"{entry}-{arch}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.so"
    BUILDS.mkdir(parents=True, exist_ok=True)
    with FileLock(built.with_suffix(".lock")):
        if not built.exists():
            source, unfinished = built.with_suffix(".asc"), built.with_suffix(".part")
            source.write_text(text)
            compiler = subprocess.run(build_command(source, entry, arch, unfinished), capture_output=True)
            if compiler.returncode:
                raise Fault(compiler.stderr.decode())
            unfinished.rename(built)
    return built


def launch(path, block_dim, arguments):
    """Run a library on byte arrays, given by name in the entry's order. Returns its transfers."""
    kernel, count, error = ctypes.CDLL(path), len(arguments), ctypes.create_string_buffer(512)
    pointers = (ctypes.c_void_p * count)(*(array.ctypes.data for array in arguments.values()))
    sizes = (ctypes.c_uint64 * count)(*(array.nbytes for array in arguments.values()))
    if kernel.double_launch(block_dim, count, pointers, sizes, error, ctypes.c_size_t(len(error))):
        raise Fault(error.value.decode())
    kernel.double_transfers.restype = ctypes.POINTER(ctypes.c_int64 * len(Dma._fields))
    logged, names = ctypes.c_size_t(), list(arguments)
    return [
        Dma(core, bool(store), names[argument], *box).without_unused_gaps()
        for core, store, argument, *box in kernel.double_transfers(ctypes.byref(logged))[: logged.value]
    ]


def run_source(workload, tiling, buffers, edit=lambda text: text):
    """Change the output in `buffers` in place, and return the transfers. `edit` may mutate the source."""
    kernel = workload.kernel
    given = {**buffers, "tiling": np.frombuffer(tiling.data, np.uint8)}
    arguments = {name: given.get(name, np.empty(0, np.uint8)) for name in workload.kernel.entry.arguments}
    return launch(
        library(edit(kernel.code.standalone), kernel.entry.name, workload.platform.soc.arch),
        tiling.block_dim,
        arguments,
    )


def listed_transfers(program):
    for event in schedule(program):
        if isinstance(step := event.step, Transfer):
            axes = list(zip(step.shape, step.memory.strides, step.ub.strides, strict=True))
            calls, (*rows, (elements, _, _)) = axes[: step.call_axes], axes[step.call_axes :]
            [(bursts, pitch, ub_pitch)] = rows or [(1, 0, 0)]
            for moves in product(*([i * stride for i in range(size)] for size, stride, _ in calls)):
                box = (event.start(step.memory) + sum(moves), bursts, elements * step.width, pitch, ub_pitch)
                yield Dma(event.core, step.store, step.memory.space, *box).without_unused_gaps()


def assert_source_is_right(workload, tiling, seed=0, edit=lambda text: text):
    """On random data it stores the reference's result and no more, by its core program's transfers."""
    tensors = tensors_of(workload)
    tables, output = random_tables(workload, seed), tensors[output_of(tensors)]
    buffers = {name: np.resize(tables[name], tensor.nbytes) for name, tensor in tensors.items()}
    result = buffers[output_of(tensors)].view(unsigned(output.width))
    before = result.copy()
    issued = run_source(workload, tiling, buffers, edit)

    inside, wanted = workload.op.reference.compute(
        workload.request, reader(workload, tables), np.arange(len(result))
    )
    right = np.where(inside, same(output, result, wanted), result == before)
    assert right.all(), f"element {right.argmin()} of {output_of(tensors)} differs from NumPy"

    # Loads and stores have a pipe each, so only the order within a pipe counts.
    issued, listed = (
        sorted(transfers, key=lambda dma: (dma.core, dma.store))
        for transfers in (issued, listed_transfers(program_of(workload, tiling)))
    )
    first_difference = next((pair for pair in zip(issued, listed, strict=False) if pair[0] != pair[1]), None)
    assert first_difference is None, "the source issues {}, but its program lists {}".format(
        *first_difference
    )
    assert len(issued) == len(listed), f"{len(issued)} transfers, but the program lists {len(listed)}"

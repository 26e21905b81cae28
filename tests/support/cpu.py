"""Small kernels for the tests of the CPU runner."""

import shutil

import numpy as np
import pytest

from tilewright.kernels.cpu.compiler import build_binary
from tilewright.kernels.cpu.launch import Buffer, Launch, run_here
from tilewright.ops import load
from tilewright.tiling import registry
from tilewright.tiling.launches import ByValue, Variant
from tilewright.tiling.workloads import parse_workload

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def built(source, arch=2201, auto_sync=True, entry="kernel", using=True):
    """The source's lines keep their numbers, under the name kernel.cpp."""
    text = (
        f'#include "kernel_operator.h"\n{"using namespace AscendC;" * using}\n#line 1 "kernel.cpp"\n{source}'
    )
    return build_binary(Variant((("kernel.cpp", text),), entry, arch, auto_sync=auto_sync))


def by_value(scalar):
    return ByValue(scalar.dtype.name, scalar.tobytes(), scalar.itemsize)


def run(binary, *arguments, block_dim=1, **options):
    """Arrays are passed by address and changed in place, and NumPy scalars by value."""
    buffers = [
        Buffer(f"argument {number}", array.nbytes, address=array.ctypes.data)
        for number, array in enumerate(arguments, 1)
        if isinstance(array, np.ndarray)
    ]
    passed = [
        f"argument {number}" if isinstance(given, np.ndarray) else by_value(given)
        for number, given in enumerate(arguments, 1)
    ]
    return run_here(Launch(binary, block_dim, passed, buffers, **options))


def op_apart(op_file, **fields):
    """A workload of the file's op, which the registry does not keep."""
    registry.all_ops()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_ops", dict(registry._ops))
        [op] = load(op_file)
        return parse_workload({"op": op.name, "soc": "Ascend910B2", **fields})

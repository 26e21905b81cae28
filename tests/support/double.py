"""Run our Ascend C sources on the CPU runner, where even a warning is a fault."""

import shutil
from functools import cache
from itertools import product

import numpy as np
import pytest

from tilewright.kernels.arrays import same, unsigned
from tilewright.kernels.cpu.compiler import build_binary
from tilewright.kernels.cpu.findings import NotBuilt
from tilewright.kernels.cpu.launch import Buffer, Dma, Launch, run_here
from tilewright.kernels.program import Transfer
from tilewright.kernels.schedule import schedule
from tilewright.kernels.semantics import output_of, program_of, tensors_of
from tilewright.kernels.tables import random_tables, reader


class Fault(Exception):
    """The source broke a rule of the hardware."""


@cache
def _binary(variant):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    try:
        return build_binary(variant)
    except NotBuilt as error:
        raise Fault(str(error)) from None


def _without_unused_gaps(dma):
    return dma if dma.bursts > 1 else dma._replace(pitch=0, ub_pitch=0)


def run_source(workload, tiling, buffers, edit=lambda text: text):
    """Change the output in `buffers` in place, and return the transfers. `edit` may mutate the source."""
    kernel, arch = workload.kernel, workload.platform.soc.arch
    variant = kernel.code.variant(tiling, arch)
    # Our kernels leave no sync to the compiler, and keep out of the UB that the vendor's calls use.
    variant = variant._replace(
        files=tuple((name, edit(text)) for name, text in variant.files), auto_sync=False
    )
    given = {**buffers, "tiling": np.frombuffer(tiling.data, np.uint8)}
    launch = Launch(
        _binary(variant),
        tiling.block_dim,
        [None if isinstance(it, str) and it not in given else it for it in kernel.arguments(tiling)],
        [Buffer(name, array.nbytes, address=array.ctypes.data) for name, array in given.items()],
        ub_bytes={2201: 188416, 3510: 253952}[arch],
        strict=True,
        logs_transfers=True,
    )
    outcome = run_here(launch)
    if findings := outcome.problems + outcome.warnings:
        raise Fault("\n".join(map(str, findings)))
    return [_without_unused_gaps(dma) for dma in outcome.transfers]


def listed_transfers(program):
    for event in schedule(program):
        if isinstance(step := event.step, Transfer):
            axes = list(zip(step.shape, step.memory.strides, step.ub.strides, strict=True))
            calls, (*rows, (elements, _, _)) = axes[: step.call_axes], axes[step.call_axes :]
            [(bursts, pitch, ub_pitch)] = rows or [(1, 0, 0)]
            for moves in product(*([i * stride for i in range(size)] for size, stride, _ in calls)):
                box = (event.start(step.memory) + sum(moves), bursts, elements * step.width, pitch, ub_pitch)
                yield _without_unused_gaps(Dma(event.core, step.store, step.memory.space, *box))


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

"""Run a tiling on random data, and compare every byte that it stores with the NumPy reference."""

import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.check import check
from tilewright.kernels.machine import KNOWN, UNDEFINED, Hazard, Machine, Written, read_table, unsigned
from tilewright.kernels.program import Program
from tilewright.kernels.schedule import cost, schedule
from tilewright.kernels.semantics import Bits, Offsets, Read, program_of, semantics_of, tensors_of
from tilewright.tiling.arithmetic import ceil_div
from tilewright.tiling.launches import Tiling
from tilewright.tiling.workloads import Workload

WHOLE_BYTES = 1 << 21  # a launch that loads and stores more than this is sampled
# A prime count of 8-byte words, so that no tensor's strides fall in step with the repeats.
_TABLE_WORDS = 65521
_REFERENCE_CHUNK = 1 << 17  # elements, since a reference makes many arrays of their offsets
_LEAST_ELEMENTS = 64
_ROUND_BYTES = 1000  # by which each round moves on in the tables


def emulate(workload: Workload, tiling: Tiling) -> list[str]:
    """Every reason found why this launch is unsafe or wrong."""
    if problems := check(workload, tiling):
        return problems
    program = program_of(workload, tiling)
    semantics = semantics_of(workload.op.name)
    output = semantics.output
    width = tensors_of(workload)[output].width
    work = sum(cost(nest.steps, nest.grid) for phase in program.phases for nest in phase.nests)
    sampled = work > WHOLE_BYTES
    events = list(schedule(program, sampled))
    # A few elements could match by chance, or never reach a bound, so they meet more data.
    rounds = max(
        ceil_div(_LEAST_ELEMENTS, semantics.written_elements(workload.request)),
        4 // width if work < 1 << 16 else 1,
    )
    contents = random_tables(workload, seed=0)
    for start in range(0, rounds * _ROUND_BYTES, _ROUND_BYTES):
        tables = {name: table[start:] for name, table in contents.items()}
        inputs = {name: table for name, table in tables.items() if name != output}
        machine = Machine(program, events, inputs, width, sampled)
        try:
            machine.run()
        except Hazard as hazard:
            return [str(hazard)]
        if problems := list(_compare(workload, machine.written[output], reader(workload, tables), sampled)):
            return problems
    return []


def execute(program: Program, buffers: Mapping[str, NDArray[np.uint8]], output: str) -> None:
    """Run a whole program on real bytes, and change `buffers[output]` in place. May raise `Hazard`."""
    inputs = {name: buffer for name, buffer in buffers.items() if name not in (output, "workspace")}
    machine = Machine(program, list(schedule(program)), inputs, widest_cell=8, sampled=False)
    machine.run()
    written, target = machine.written[output], buffers[output]
    whole_cells = len(target) // written.cell_bytes * written.cell_bytes
    target[:whole_cells].view(written.data.dtype)[written.cells] = written.data


def random_tables(workload: Workload, seed: int) -> dict[str, NDArray[np.uint8]]:
    """Random contents for each tensor, which repeats its table as `numpy.resize` would."""
    return {
        name: _table(name, seed, tensor.width, tensor.special)
        for name, tensor in tensors_of(workload).items()
    }


def reader(workload: Workload, tables: Mapping[str, NDArray[np.uint8]]) -> Read:
    tensors = tensors_of(workload)

    def read(name: str, offsets: Offsets) -> Bits:
        return read_table(tables[name], tensors[name].width, offsets)

    return read


@lru_cache(maxsize=32)
def _table(name: str, seed: int, width: int, special: tuple[int, ...]) -> NDArray[np.uint8]:
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    elements = random.integers(0, 1 << 64, _TABLE_WORDS, np.uint64).view(unsigned(width))
    if special:
        chosen = random.random(len(elements)) < 0.5
        elements[chosen] = random.choice(np.array(special, elements.dtype), np.count_nonzero(chosen))
    elements.flags.writeable = False
    return elements.view(np.uint8)


def _compare(workload: Workload, written: Written, read: Read, sampled: bool) -> Iterator[str]:
    semantics = semantics_of(workload.op.name)
    width = tensors_of(workload)[semantics.output].width
    parts = width // written.cell_bytes
    firsts, lasts = written.cells[::parts], written.cells[parts - 1 :: parts]
    if parts > 1 and (
        len(written.cells) % parts or (firsts % parts).any() or (lasts - firsts >= parts).any()
    ):
        yield f"the stores write only part of an element of {written.name}"
        return
    chunks = np.array_split(firsts, ceil_div(len(firsts), _REFERENCE_CHUNK))
    references = [semantics.reference(workload.request, read, chunk // parts) for chunk in chunks]
    inside, wanted = map(np.concatenate, zip(*references, strict=True))
    state = written.state.reshape(-1, parts).min(axis=1)
    right = semantics.equal(workload.request, written.data.view(unsigned(width)), wanted)
    for faulty, problem in (
        (~inside, "is written, but is no part of the result"),
        (inside & (state == UNDEFINED), "is stored from UB that nothing filled"),
        (inside & (state == KNOWN) & ~right, "differs from NumPy"),
    ):
        if faulty.any():
            yield f"{written.byte(int(faulty.argmax()) * parts)} {problem}"
    if not sampled and (missing := semantics.written_elements(workload.request) - np.count_nonzero(inside)):
        yield f"{missing} elements of the result are never written"

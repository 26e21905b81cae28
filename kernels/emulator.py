"""Run a tiling on random data, and compare every byte that it stores with the NumPy reference."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from tilewright.kernels.arrays import same, unsigned
from tilewright.kernels.check import check
from tilewright.kernels.machine import KNOWN, UNDEFINED, Hazard, Machine, Written
from tilewright.kernels.program import Transfer
from tilewright.kernels.schedule import Event, NewTask, cost, schedule
from tilewright.kernels.semantics import Read, output_of, program_of, tensors_of
from tilewright.kernels.tables import random_tables, reader
from tilewright.tiling.arithmetic import ceil_div
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import SampledReference
from tilewright.tiling.workloads import Workload

WHOLE_BYTES = 1 << 21  # a launch that loads and stores more than this is sampled
_REFERENCE_CHUNK = 1 << 17  # elements, since a reference makes many arrays of their offsets
_BATCH_BYTES = 1 << 22
_LEAST_ELEMENTS = 64
_ROUND_BYTES = 1000  # by which each round moves on in the tables


def emulate(workload: Workload, tiling: Tiling) -> list[str]:
    """Every reason found why this launch is unsafe or wrong."""
    if problems := check(workload, tiling):
        return problems
    program = program_of(workload, tiling)
    tensors = tensors_of(workload)
    output = output_of(tensors)
    width = tensors[output].width
    work = sum(cost(nest.steps, nest.grid) for phase in program.phases for nest in phase.nests)
    sampled = work > WHOLE_BYTES
    batches = _batches(list(schedule(program, sampled)), sampled)
    # A few elements could match by chance, or never reach a bound, so they meet more data.
    rounds = max(
        ceil_div(_LEAST_ELEMENTS, tensors[output].written_elements),
        4 // width if work < 1 << 16 else 1,
    )
    contents = random_tables(workload, seed=0)
    for start, events in product(range(0, rounds * _ROUND_BYTES, _ROUND_BYTES), batches):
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


def _batches(events: Sequence[Event], sampled: bool) -> list[list[Event]]:
    """Samples of hundreds of nests would take gigabytes at once. Tasks that share no data can go apart."""
    transfers = {event.step for event in events if isinstance(event.step, Transfer)}
    loaded, stored = ({it.memory.space for it in transfers if it.store == store} for store in (False, True))
    if not sampled or loaded & stored:
        return [list(events)]
    batches: list[list[Event]] = [[]]
    nbytes = 0
    for event in events:
        if isinstance(event.step, NewTask) and nbytes > _BATCH_BYTES:
            batches.append([])
            nbytes = 0
        batches[-1].append(event)
        nbytes += event.step.nbytes if isinstance(event.step, Transfer) else 0
    return batches


def _compare(workload: Workload, written: Written, read: Read, sampled: bool) -> Iterator[str]:
    reference, tensor = workload.op.reference, tensors_of(workload)[written.name]
    assert isinstance(reference, SampledReference)
    width = tensor.width
    parts = width // written.cell_bytes
    firsts, lasts = written.cells[::parts], written.cells[parts - 1 :: parts]
    if parts > 1 and (
        len(written.cells) % parts or (firsts % parts).any() or (lasts - firsts >= parts).any()
    ):
        yield f"the stores write only part of an element of {written.name}"
        return
    chunks = np.array_split(firsts, ceil_div(len(firsts), _REFERENCE_CHUNK))
    references = [reference.compute(workload.request, read, chunk // parts) for chunk in chunks]
    inside, wanted = map(np.concatenate, zip(*references, strict=True))
    state = written.state.reshape(-1, parts).min(axis=1)
    right = same(tensor, written.data.view(unsigned(width)), wanted)
    for faulty, problem in (
        (~inside, "is written, but is no part of the result"),
        (inside & (state == UNDEFINED), "is stored from UB that nothing filled"),
        (inside & (state == KNOWN) & ~right, "differs from NumPy"),
    ):
        if faulty.any():
            yield f"{written.byte(int(faulty.argmax()) * parts)} {problem}"
    if not sampled and (missing := tensor.written_elements - np.count_nonzero(inside)):
        yield f"{missing} elements of the result are never written"

"""Prove UB fit, bounds and DMA limits from a core program's loop extremes, whatever its size."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod

from tilewright.kernels.program import Access, Program, Transfer, Vector, Wait, leaves, span
from tilewright.kernels.semantics import output_of, program_of, tensors_of
from tilewright.tiling.arithmetic import UB_BLOCK, overlaps_itself, round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import MAX_BLOCK_DIM, Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.socs import MAX_BURSTS, MIN_SIMT_CACHE_BYTES, Arch
from tilewright.tiling.workloads import Workload

_MAX_BURST_BYTES = (1 << 21) - 1
_DMA_AXES = {2201: 2, 3510: 4}
_GAP_LIMIT = {2201: 1 << 32, 3510: 1 << 40}
_NDDMA_AXES = 5
_NDDMA_EXTENT_LIMIT = 1 << 20


def check(workload: Workload, tiling: Tiling) -> list[str]:
    """Every reason why this launch is unsafe. The emulator then tells whether it is right."""
    if not 1 <= tiling.block_dim <= MAX_BLOCK_DIM:
        return [f"block_dim is {tiling.block_dim}: it must be from 1 to {MAX_BLOCK_DIM}"]
    try:
        program = program_of(workload, tiling)
    except Refused as refusal:
        return [str(refusal)]
    return list(dict.fromkeys(_problems(workload, tiling, program)))


def require_safe(workload: Workload, plan: Plan) -> None:
    """Only a core program can tell at once. Any other kernel has to be run."""
    if workload.kernel.program and (problems := check(workload, plan.tiling)):
        raise Refused(f"the tiling is unsafe: {'; '.join(problems)}")


def _problems(workload: Workload, tiling: Tiling, program: Program) -> Iterator[str]:
    tensors = tensors_of(workload)
    output = output_of(tensors)
    memory = {name: tensor.nbytes for name, tensor in tensors.items()} | {"workspace": tiling.workspace_bytes}
    capacity = workload.kernel.ub_capacity(workload.platform)
    if program.ub_bytes > capacity:
        yield f"the kernel claims {program.ub_bytes} bytes of UB, but has {capacity}"
    if tiling.workspace_bytes < program.reserved_workspace:
        yield f"workspace_bytes is {tiling.workspace_bytes}: the system takes {program.reserved_workspace}"
    stored = 0
    for phase in program.phases:
        tasks = sum(prod(nest.grid) for nest in phase.nests)
        if sum(phase.core_tasks) != tasks or len(phase.core_tasks) > tiling.block_dim:
            yield f"the {tiling.block_dim} cores run {sum(phase.core_tasks)} tasks, but there are {tasks}"
        for nest in phase.nests:
            for step, loops in leaves(nest.steps, nest.grid):
                if not isinstance(step, Wait) and prod(step.shape) > capacity:
                    yield f"one step has the extents {list(step.shape)}, which no UB could hold"
                if isinstance(step, Vector):
                    for operand in (*step.inputs, step.output):
                        yield from _bounds(
                            "vector step", operand.ub, step.shape, operand.width, loops, program.ub
                        )
                elif isinstance(step, Transfer):
                    yield from _transfer(step, loops, memory, program.ub, workload.platform.soc.arch)
                    if step.engine == "simt":
                        yield from _local_memory(tiling, program, capacity)
                    if step.store and step.memory.space == output:
                        stored += prod(loops) * step.nbytes
                    elif step.store and step.memory.space != "workspace":
                        yield f"a store writes the input {step.memory.space}"
    wanted = tensors[output].written_elements * tensors[output].width
    if stored < wanted:
        yield f"the stores write {stored} bytes of {output}, but the result has {wanted}"


def _local_memory(tiling: Tiling, program: Program, capacity: int) -> Iterator[str]:
    most = capacity - MIN_SIMT_CACHE_BYTES
    if not program.ub_bytes <= (tiling.local_memory_bytes or 0) <= most:
        yield (
            f"local_memory_bytes is {tiling.local_memory_bytes}: this SIMT launch needs at least "
            f"{program.ub_bytes}, and may have at most {most}"
        )


def _bounds(
    what: str,
    access: Access,
    shape: Sequence[int],
    width: int,
    loops: Sequence[int],
    sizes: Mapping[str, int],
) -> Iterator[str]:
    touched, size = span(access, shape, width, loops), sizes[access.space]
    if touched.start < 0 or touched.stop > size:
        yield f"a {what} reaches bytes {touched.start} to {touched.stop} of {access.space}, which has {size}"


def _transfer(
    step: Transfer, loops: tuple[int, ...], memory: Mapping[str, int], ub: Mapping[str, int], arch: Arch
) -> Iterator[str]:
    what = "store" if step.store else "load"
    if step.memory.space not in memory:
        yield f"a {what} uses the tensor {step.memory.space}, which this request does not have"
        return
    if min(step.shape) < 1:
        yield f"a {what} has the extents {list(step.shape)}"
        return
    yield from _bounds(what, step.memory, step.shape, step.width, loops, memory)
    yield from _bounds(what, step.ub, step.shape, step.width, loops, ub)
    if step.store:
        moves = (*step.memory.moves, *[0] * len(loops))[: len(loops)]
        if overlaps_itself((*loops, *step.shape), (*moves, *step.memory.strides), step.width):
            yield f"the stores to {step.memory.space} overlap one another"
    elif overlaps_itself(step.shape, step.ub.strides, step.width):
        yield "a load overlaps itself in UB"
    if step.engine != "dma" and arch != 3510:
        yield f"this SoC has no {step.engine.upper()}"
    elif step.engine == "dma":
        yield from (f"a DMA {what} {problem}" for problem in _dma(step, arch))
    elif step.engine == "nddma":
        yield from _nddma(step)


def _dma(step: Transfer, arch: Arch) -> Iterator[str]:
    axes = list(zip(step.shape, step.memory.strides, step.ub.strides, strict=True))
    *outer, (elements, memory_stride, ub_stride) = axes[step.call_axes :]
    burst = elements * step.width
    if len(outer) >= _DMA_AXES[arch]:
        yield f"has {len(outer) + 1} axes: the limit is {_DMA_AXES[arch]}"
    if elements > 1 and not memory_stride == ub_stride == step.width:
        yield "has a burst that is not contiguous"
    if burst > _MAX_BURST_BYTES:
        yield f"has a burst of {burst} bytes: the limit is {_MAX_BURST_BYTES}"
    starts = [stride for size, _, stride in (*axes[: step.call_axes], *outer[:-1]) if size > 1]
    if any(start % UB_BLOCK for start in (step.ub.offset - step.lead, *step.ub.moves, *starts)):
        yield f"starts in UB off a multiple of {UB_BLOCK} bytes"
    # The gaps of a single burst are never used, and the vendor's own tilings leave them out of range.
    if outer and outer[-1][0] > 1:
        bursts, pitch, ub_pitch = outer[-1]
        if bursts > MAX_BURSTS:
            yield f"has {bursts} bursts: the limit is {MAX_BURSTS}"
        least_gap = -burst if arch == 3510 and not step.store else 0
        if not least_gap <= pitch - burst < _GAP_LIMIT[arch]:
            yield f"has a gap of {pitch - burst} bytes, which its parameter cannot hold"
        packed = arch == 3510 and ub_pitch == burst and not step.lead
        if not packed and (ub_pitch % UB_BLOCK or ub_pitch < round_up(step.lead + burst)):
            yield f"puts bursts of {burst} bytes {ub_pitch} apart in UB"


def _nddma(step: Transfer) -> Iterator[str]:
    box = slice(step.call_axes, None)
    if len(step.shape[box]) > _NDDMA_AXES:
        yield f"an NDDMA load has more than {_NDDMA_AXES} axes"
    for size, stride, ub_stride in zip(
        step.shape[box], step.memory.strides[box], step.ub.strides[box], strict=True
    ):
        fits = (
            0 <= stride // step.width < _GAP_LIMIT[3510]
            and 0 <= ub_stride // step.width < _NDDMA_EXTENT_LIMIT
        )
        if size >= _NDDMA_EXTENT_LIMIT or (size > 1 and not fits):
            yield "an NDDMA load has an extent or a stride that its parameters cannot hold"

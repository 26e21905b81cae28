"""Checks and traces the tilings of one workload."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.builder import Builder
from tilewright.kernels.cases import Case
from tilewright.kernels.cpu.child import MEMORY_BYTES, Child
from tilewright.kernels.cpu.compiler import HostCompiler, build_binary
from tilewright.kernels.cpu.findings import Finding, NotBuilt
from tilewright.kernels.cpu.launch import DEADLINE_S, Binary, Buffer, Launch, Outcome, Parameter, Role
from tilewright.kernels.cpu.trace import Trace
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling, Variant
from tilewright.tiling.op import Compiled
from tilewright.tiling.workloads import Workload

_POISON = 0xFF


class Verdict(NamedTuple):
    problems: tuple[Finding, ...]  # the kernel's or the tiling's own faults
    warnings: tuple[Finding, ...] = ()
    obstacle: Finding | None = None  # why the runner could not check it
    trace: Trace | None = None  # None unless the kernel ran to its end
    syncs_cores: bool = False  # through the hardware, as SyncAll without arguments does
    is_mixed: bool = False  # by its task type, though it uses only vector cores
    computed: bool = False  # it ran on data, and its outputs were compared

    @property
    def ok(self) -> bool:
        return not self.problems and not self.obstacle


class Checker:
    """It holds a child process and the workload's tensors, so close it. One thread may use it at a time."""

    def __init__(
        self,
        workload: Workload,
        case: Case | None = None,
        deadline_s: float = DEADLINE_S,
        memory_bytes: int = MEMORY_BYTES,
    ) -> None:
        if not isinstance(code := workload.kernel.code, Compiled):
            raise Refused(f"the {workload.kernel.name} kernel of {workload.op.name} has no source to run")
        self._workload, self._code, self._deadline_s = workload, code, deadline_s
        self.case = case or Case(workload)
        self._held = ExitStack()
        self._builder = self._held.enter_context(Builder(HostCompiler()))
        self._child = self._held.enter_context(Child(memory_bytes))
        self._binaries: dict[Variant, Binary] = {}
        self._filled: dict[str, tuple[Buffer, NDArray[np.uint8]]] = {}
        self._before: dict[str, NDArray[np.uint8]] = {}  # of the outputs
        self._guesses_hold: bool | None = None

    def start(self, tilings: Iterable[Tiling]) -> None:
        """Compiles their variants in the background."""
        self._builder.start(map(self._variant, tilings))

    def parameters(self, tiling: Tiling) -> tuple[Parameter, ...]:
        """Those of the entry. Raises `NotBuilt`."""
        return self._child.parameters(self._binary(tiling))

    def check(self, tiling: Tiling) -> Verdict:
        """Runs every core on data, and compares the outputs."""
        if self.case.awaits_default and tiling != (default := self._workload.plan().tiling):
            first = self.check(default)
            if self.case.awaits_default:
                cause = first.obstacle or first.problems[-1]
                text = f"there is no reference, and the default tiling gives no output to compare: {cause}"
                return first._replace(problems=(), warnings=(), obstacle=Finding("lacking", text))
        outcome = self._run(tiling, computes=True)
        if not outcome.trace:
            return _verdict(outcome)
        gaps = dict(self._gaps(outcome))
        if self.case.awaits_default:
            # Parts of an output may be meant to stay unwritten, but with no output every tiling would pass.
            if all(name in gaps and (got == self._before[name]).all() for name, got in self.outputs.items()):
                return _verdict(outcome._replace(problems=(*outcome.problems, *gaps.values())))
            self.case.adopt(self.outputs)
            return _verdict(outcome._replace(warnings=(*outcome.warnings, *gaps.values())), computed=True)
        wrong = self._differences(outcome.trace, gaps)
        return _verdict(outcome._replace(problems=(*outcome.problems, *wrong)), computed=True)

    def trace(self, tiling: Tiling) -> Verdict:
        """Moves no data unless the kernel steers by it, so it finds only some of what `check` does."""
        outcome = self._run(tiling, computes=False)
        if outcome.needs_data and not self._filled:
            self._fill()
            outcome = self._run(tiling, computes=False)
        if not outcome.needs_data and (not outcome.guessed or self._guesses_hold):
            return _verdict(outcome)
        verdict = self.check(tiling)
        if self._guesses_hold is None and outcome.trace and verdict.trace:
            self._guesses_hold = _do_same_work(outcome.trace, verdict.trace)
        return verdict

    @property
    def outputs(self) -> dict[str, NDArray[np.uint8]]:
        """Their bytes, as the last run on data left them."""
        return {name: self._filled[name][1] for name in self.case.outputs}

    def close(self) -> None:
        self._filled.clear()
        self._before.clear()
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _variant(self, tiling: Tiling) -> Variant:
        return self._code.variant(tiling, self._workload.platform.soc.arch)

    def _binary(self, tiling: Tiling) -> Binary:
        if (variant := self._variant(tiling)) not in self._binaries:
            self._binaries[variant] = build_binary(variant, self._builder)
        return self._binaries[variant]

    def _share(self, name: str, nbytes: int, role: Role) -> tuple[Buffer, NDArray[np.uint8]]:
        buffer, memory = self._child.share(name, nbytes, role)
        return buffer, np.frombuffer(memory, np.uint8)

    def _fill(self) -> None:
        filled = {name: self._share(name, it.nbytes, it.role) for name, it in self.case.tensors.items()}
        for name, (_, array) in filled.items():
            width = self.case.tensors[name].width
            for part in self.case.parts(name):
                array[part.start * width : part.stop * width] = self.case.before(name, part).view(np.uint8)
        self._before = {name: filled[name][1].copy() for name in self.case.outputs}
        self._filled = filled

    def _run(self, tiling: Tiling, computes: bool) -> Outcome:
        try:
            binary = self._binary(tiling)
        except NotBuilt as error:
            return Outcome((error.finding,))
        data, data_bytes = self._share("tiling", len(tiling.data), "in")
        data_bytes[:] = np.frombuffer(tiling.data, np.uint8)
        workspace = Buffer("workspace", tiling.workspace_bytes, "scratch")
        if computes:
            if not self._filled:
                self._fill()
            for name, array in self.outputs.items():
                array[:] = self._before[name]
            workspace, scratch = self._share("workspace", tiling.workspace_bytes, "scratch")
            scratch[:] = _POISON
        tensors = [
            self._filled[name][0] if self._filled else Buffer(name, tensor.nbytes, tensor.role)
            for name, tensor in self.case.tensors.items()
        ]
        soc, _, ub_bytes = self._workload.platform
        # Our own kernels name tensors that a request may lack.
        known = {*self.case.tensors, "workspace", "tiling"}
        given = self._workload.kernel.arguments(tiling)
        arguments = [None if isinstance(it, str) and it not in known else it for it in given]
        cap = ub_bytes if ub_bytes < soc.ub_bytes else None
        launch = Launch(
            binary, tiling.block_dim, arguments, [*tensors, workspace, data], soc.cores, cap, computes
        )
        return self._child.run(launch._replace(deadline_s=self._deadline_s))

    def _gaps(self, outcome: Outcome) -> Iterator[tuple[str, Finding]]:
        """The first byte of each output that no call wrote, unless a raw pointer did."""
        for name, byte in outcome.gaps:
            tensor, got = self.case.tensors[name], self.outputs[name]
            element = byte // tensor.width
            rest = slice(byte, (element + 1) * tensor.width)
            if (
                tensor.role == "out"
                and tensor.written is None
                and (got[rest] == self._before[name][rest]).all()
            ):
                text = f"nothing writes element {element} of {name}, which has {tensor.elements}"
                yield name, Finding("unwritten", text)

    def _differences(self, trace: Trace, gaps: dict[str, Finding]) -> Iterator[Finding]:
        for name, got in self.outputs.items():
            if difference := self.case.difference(name, got):
                byte = (difference.element or 0) * self.case.tensors[name].width
                stores = [
                    (store.high - store.low, store.file, store.line, core.block)
                    for core in trace.cores
                    for store in core.transfers
                    if store.store and store.tensor == name and store.low <= byte < store.high
                ]
                # The spans of cores that take turns overlap, and then the core is not known.
                _, file, line, core = min(stores) if stores else (0, None, None, None)
                core = core if len({block for *_, block in stores}) == 1 else None
                wrong = Finding("wrong", difference.text, file, line, core, difference.by_tolerance)
                yield gaps.get(name, wrong)


def _verdict(outcome: Outcome, computed: bool = False) -> Verdict:
    return Verdict(
        tuple(problem for problem in outcome.problems if not problem.is_obstacle),
        outcome.warnings,
        next((problem for problem in outcome.problems if problem.is_obstacle), None),
        outcome.trace,
        outcome.syncs_cores,
        outcome.is_mixed,
        computed,
    )


def _do_same_work(some: Trace, whole: Trace) -> bool:
    return all(
        (core.transfers, core.vectors) == (whole.cores[core.block].transfers, whole.cores[core.block].vectors)
        for core in some.cores
    )

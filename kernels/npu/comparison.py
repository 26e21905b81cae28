"""A workload's case on the device: its input goes to the child, and its outputs come back to be judged."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np

from tilewright.kernels.cases import Case, Difference
from tilewright.kernels.device import Failure
from tilewright.kernels.npu.stock import StockMaker
from tilewright.kernels.semantics import Bits
from tilewright.tiling.op import SampledReference
from tilewright.tiling.results import Cache
from tilewright.tiling.tensors import Tensor, Tolerance
from tilewright.tiling.workloads import Workload

Ask = Callable[..., Any]  # calls a method of the child's `Session`


class Comparison:
    def __init__(self, workload: Workload, ask: Ask) -> None:
        self._workload, self._ask, self._case = workload, ask, Case(workload)
        tensors = self._case.tensors
        self._inputs = [name for name, tensor in tensors.items() if not tensor.is_written]
        # Such an op is tested on random bits. Any other may read indices, which must always be valid.
        self._takes_any_bits = isinstance(workload.op.reference, SampledReference)
        self._changing = [
            name for name, it in tensors.items() if it.role == "inout" and not self._takes_any_bits
        ]
        self.nbytes = sum(tensor.nbytes for tensor in tensors.values())

    @property
    def awaits_default(self) -> bool:
        return self._case.awaits_default

    @property
    def input_drifts(self) -> bool:
        """Whether a launch gets as input what the last one left, which the kernel need not accept."""
        return bool(self._changing)

    def allocate(self, workspace_bytes: int, cache: Cache) -> None:
        tensors = self._case.tensors
        written = sum(tensor.written_elements * tensor.width for tensor in tensors.values())
        cycled = written if self._takes_any_bits else self.nbytes
        sizes = {name: tensor.nbytes for name, tensor in tensors.items()}
        self._ask("allocate", sizes, workspace_bytes, cycled if cache == "cold" else None)
        self._fill(tensors)  # which also shows a mistake in the reference before any trial
        self._ask("seal", self._inputs)
        self._ask("spread", [] if self._takes_any_bits else self._inputs)

    def judge(self, launch: Callable[[], object]) -> Failure | None:
        """Launch into fresh outputs. A default becomes the reference only if two launches agree."""
        if not self.awaits_default:
            return self._judge(launch)
        if failure := self._judge(launch):
            return failure
        self._case.adopt({name: np.concatenate([*self._parts(name)]) for name in self._case.outputs})
        agreed = False
        try:
            if failure := self._judge(launch):
                return failure._replace(reason=f"two launches of it differ: {failure.reason}")
            agreed = True
            return None
        finally:
            if not agreed:
                self._case = Case(self._workload)

    def judge_stock(self, make: StockMaker) -> Failure | None:
        """Random bits are no booleans to PyTorch, so one of those need only keep its truth."""
        if self.awaits_default:
            return Failure("failed", "the op has no reference, and its default tiling has given none")
        strict, self._case = self._case, copy(self._case)
        self._case.tensors = {
            name: it._replace(tolerance=Tolerance(0, 0)) if it.dtype == "bool" else it
            for name, it in strict.tensors.items()
        }
        described = {name: Tensor(it.shape, it.dtype) for name, it in strict.tensors.items()}
        try:
            return self._judge(lambda: self._ask("launch_stock", make, described))
        finally:
            self._case = strict

    def restore(self) -> None:
        """Give every set of buffers the input that earlier launches have changed."""
        self._fill(self._changing)
        self._ask("spread", self._changing)

    def _judge(self, launch: Callable[[], object]) -> Failure | None:
        self._fill(self._case.outputs)
        launch()
        outputs = [] if self.awaits_default else self._case.outputs
        found = [*filter(None, map(self._difference, outputs))]
        found += [Difference(text, by_tolerance=False) for text in self._ask("damage")]
        reason, by_tolerance = "; ".join(it.text for it in found), all(it.by_tolerance for it in found)
        return Failure("wrong", reason, by_tolerance=by_tolerance) if found else None

    def _fill(self, names: Iterable[str]) -> None:
        for name in names:
            self._ask("poison", name)
            for part in self._case.parts(name):
                offset = part.start * self._case.tensors[name].width
                self._ask("write", name, offset, self._case.before(name, part).tobytes())

    def _parts(self, name: str) -> Iterator[Bits]:
        width = self._case.tensors[name].width
        for part in self._case.parts(name):
            data = self._ask("read", name, part.start * width, (part.stop - part.start) * width)
            yield np.frombuffer(data, np.uint8)

    def _difference(self, name: str) -> Difference | None:
        pairs = zip(self._parts(name), self._case.parts(name), strict=True)
        return next(filter(None, (self._case.difference(name, got, part) for got, part in pairs)), None)

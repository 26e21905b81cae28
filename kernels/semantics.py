"""What an op must compute, and how each of its kernels goes about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.program import Program
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import RequestT
from tilewright.tiling.socs import Soc
from tilewright.tiling.workloads import Workload

Bits = NDArray[Any]  # elements as unsigned integers of their width
Offsets = NDArray[np.int64]  # in elements, from the start of a tensor
Read = Callable[[str, Offsets], Bits]


class Tensor(NamedTuple):
    """A storage in global memory, under the name that the kernel's arguments give it."""

    elements: int
    width: int
    # Bit patterns that random input must often hold, such as zero in a mask or a NaN.
    special: tuple[int, ...] = ()

    @property
    def nbytes(self) -> int:
        return self.elements * self.width


@dataclass(frozen=True)
class Semantics(Generic[RequestT]):
    tensors: Callable[[RequestT], Mapping[str, Tensor]]
    output: str  # the one tensor that is written
    written_elements: Callable[[RequestT], int]
    # The NumPy reference, at any offsets of the output, so that a tensor of any size can be sampled:
    # which of them the op writes, and with what. `read` takes any offsets, even out of range.
    reference: Callable[[RequestT, Read, Offsets], tuple[NDArray[np.bool_], Bits]]
    # By kernel name. Each reads the tiling alone, and raises `Refused` if the kernel cannot run it.
    programs: Mapping[str, Callable[[Tiling, Soc], Program]]
    equal: Callable[[RequestT, Bits, Bits], NDArray[np.bool_]] = lambda request, got, wanted: got == wanted
    in_place: str | None = None  # an input that may be the output itself


@cache
def semantics_of(op_name: str) -> Semantics[Any]:
    semantics: Semantics[Any] = import_module(f"tilewright.kernels.builtin.{op_name}.reference").SEMANTICS
    return semantics


def program_of(workload: Workload, tiling: Tiling) -> Program:
    return semantics_of(workload.op.name).programs[workload.kernel.name](tiling, workload.platform.soc)


def tensors_of(workload: Workload) -> Mapping[str, Tensor]:
    return semantics_of(workload.op.name).tensors(workload.request)

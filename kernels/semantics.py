"""A workload's tensors and core program."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.program import Program
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.workloads import Workload

Bits = NDArray[Any]  # elements as unsigned integers of their width
Offsets = NDArray[np.int64]  # in elements, from the start of a tensor
Read = Callable[[str, Offsets], Bits]


def program_of(workload: Workload, tiling: Tiling) -> Program:
    if workload.kernel.program is None:
        raise Refused(f"the kernel of {workload.op.name} has no core program")
    program: Program = workload.kernel.program(tiling, workload.platform.soc)
    return program


def tensors_of(workload: Workload) -> Mapping[str, Tensor]:
    return workload.op.tensors(workload.request)


def output_of(tensors: Mapping[str, Tensor]) -> str:
    """An op with a core program writes one tensor."""
    [output] = [name for name, tensor in tensors.items() if tensor.is_written]
    return output

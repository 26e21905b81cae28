"""The binary that runs a tiling."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tilewright.kernels.builder import build
from tilewright.kernels.cpu.child import Child
from tilewright.kernels.cpu.compiler import build_binary
from tilewright.kernels.cpu.findings import NotBuilt
from tilewright.kernels.npu.acl import RT_BINARY_MAGIC_ELF_VECTOR_CORE
from tilewright.kernels.npu.arguments import lay_out
from tilewright.kernels.npu.calls import Binary, Parameter
from tilewright.kernels.npu.compiler import DeviceCompiler
from tilewright.kernels.npu.elf import find_function
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.kernels.npu.vendor import vendor_binary
from tilewright.kernels.npu.wrapping import entry_name, wrapped
from tilewright.tiling.launches import Tiling, Variant
from tilewright.tiling.op import SCHEDULE_MODE, Compiled, Installed, Kernel, Op
from tilewright.tiling.socs import Soc
from tilewright.tiling.workloads import Workload, parse_workload

_FIRST_TO_LIST_PARAMETERS = (9, 1)  # the runtime of earlier releases does not read that record
_BATCH_MODE = (SCHEDULE_MODE, "1")  # a project's tiling function called `SetScheduleMode(1)`


def has_variants(kernel: Kernel[Any, Any]) -> bool:
    """A built-in kernel has none: one binary serves all the tilings of a workload."""
    return isinstance(kernel.code, Compiled) and not kernel.code.standalone


def example_of(op: Op, kernel: Kernel[Any, Any], **target: Any) -> Workload:
    return parse_workload({**op.example, "op": op.name, "kernel": kernel.name, **target})


def device_variant(kernel: Kernel[Any, Any], tiling: Tiling, soc: Soc) -> Variant:
    assert isinstance(kernel.code, Compiled)
    variant = kernel.code.variant(tiling, soc.arch)
    if has_variants(kernel):
        return wrapped(variant, len(kernel.arguments(tiling)))
    return variant._replace(entry=kernel.entry.name)  # one binary has all the entries of its source


@lru_cache(maxsize=256)
def find_binary(
    toolkit: Toolkit, soc: Soc, kernel: Kernel[Any, Any], tiling: Tiling, dtype: str | None = None
) -> Binary:
    if isinstance(kernel.code, Installed):
        return vendor_binary(toolkit, soc, kernel, kernel.code.op_type, tiling.key, dtype)
    variant = device_variant(kernel, tiling, soc)
    binary = _compiled(toolkit, variant)
    if not has_variants(kernel):
        return binary._replace(function=tiling.entry or kernel.entry.name)
    function = find_function(binary.image, entry_name(variant.entry))
    takes_sync_address = soc.arch == 2201 and function.syncs_cores and not function.finds_sync_address
    if function.parameters and toolkit.is_at_least(_FIRST_TO_LIST_PARAMETERS) and not takes_sync_address:
        parameters: tuple[Parameter, ...] | None = function.parameters
    else:
        parameters = _parameters_on_cpu(kernel.code.variant(tiling, soc.arch), takes_sync_address)
    return binary._replace(
        function=function.symbol,
        takes_sync_address=takes_sync_address,
        needs_all_cores=function.syncs_cores or function.starts_together or _BATCH_MODE in tiling.constants,
        parameters=parameters,
    )


@lru_cache(maxsize=64)
def _compiled(toolkit: Toolkit, variant: Variant) -> Binary:
    image = build(DeviceCompiler(toolkit), variant).read_bytes()
    return Binary(variant.entry, image, hashlib.sha256(image).hexdigest(), RT_BINARY_MAGIC_ELF_VECTOR_CORE)


@lru_cache(maxsize=64)
def _parameters_on_cpu(variant: Variant, takes_sync_address: bool) -> tuple[Parameter, ...] | None:
    """Types have the same sizes and alignments there. None if the CPU runner cannot build the kernel."""
    with suppress(NotBuilt), Child() as child:
        parameters = child.parameters(build_binary(variant))
        return lay_out(((it.size, it.alignment) for it in parameters), takes_sync_address)
    return None

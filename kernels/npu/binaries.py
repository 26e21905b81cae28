"""The binary that runs a tiling."""

import hashlib
from functools import lru_cache
from typing import Any

from tilewright.kernels.builder import build
from tilewright.kernels.npu.acl import RT_BINARY_MAGIC_ELF_VECTOR_CORE
from tilewright.kernels.npu.calls import Binary
from tilewright.kernels.npu.compiler import DeviceCompiler
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.kernels.npu.vendor import vendor_binary
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Installed, Kernel
from tilewright.tiling.socs import Soc


@lru_cache(maxsize=64)
def find_binary(
    toolkit: Toolkit, soc: Soc, kernel: Kernel[Any, Any], tiling: Tiling, dtype: str | None = None
) -> Binary:
    if isinstance(kernel.code, Installed):
        return vendor_binary(toolkit, soc, kernel, kernel.code.op_type, tiling.key, dtype)
    image = build(DeviceCompiler(toolkit), kernel.code.variant(tiling, soc.arch)).read_bytes()
    capacity = max((struct.size for struct in kernel.structs), default=len(tiling.data))
    sha256 = hashlib.sha256(image).hexdigest()
    return Binary(kernel.entry, image, sha256, RT_BINARY_MAGIC_ELF_VECTOR_CORE, capacity)

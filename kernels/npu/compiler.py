"""Compile kernels with the host's CANN."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.kernels.builder import BuildError, build, run_tool
from tilewright.kernels.npu.acl import RT_BINARY_MAGIC_ELF_VECTOR_CORE
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.launches import Tiling, Variant
from tilewright.tiling.op import Compiled, Kernel
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import Arch, Soc

Command = tuple[str, ...]
_LACKS_CXX_HEADER = re.compile(r"'([a-z_]+|bits/[\w+]+\.h)' file not found")


class DeviceCompiler(NamedTuple):
    """Its binary is the device's ELF file."""

    toolkit: Toolkit

    @property
    def identity(self) -> str:
        return ascii((self.toolkit.version, compile_commands("", 2201)))

    def compile(self, variant: Variant, folder: Path) -> Path:
        for command in compile_commands(variant.entry, variant.arch):
            try:
                run_tool(command, folder, {"PATH": self.toolkit.tool_path})
            except FileNotFoundError:
                raise BuildError(
                    f"{command[0]} is neither in {self.toolkit.home} nor on PATH: "
                    "install the whole CANN toolkit"
                ) from None
            except BuildError as error:
                if _LACKS_CXX_HEADER.search(str(error)):
                    raise BuildError(f"bisheng needs the C++ headers of g++: install g++. {error}") from None
                raise
        built = folder / f"{variant.entry}.o"
        # objcopy succeeds, with an empty file, when the section is not there.
        if not built.read_bytes().startswith(b"\x7fELF"):
            raise BuildError(f"`{shlex.join(command)}` left no device binary")
        return built


def compile_commands(entry: str, arch: Arch) -> tuple[Command, ...]:
    """In a folder that holds `<entry>.asc`, these leave the device's binary in `<entry>.o`."""
    host_object, flags = f"{entry}.host.o", (f"--npu-arch=dav-{arch}", "-O2", "-DASCENDC_DUMP=0")
    return (
        ("bisheng", "-c", f"{entry}.asc", "-o", host_object, *flags),
        ("llvm-objcopy", "-O", "binary", "--only-section=.aicore_binary", host_object, f"{entry}.o"),
    )


def build_all(soc: Soc, toolkit: Toolkit, folder: Path) -> Iterator[Path]:
    """Write each kernel's binary, and a C++ header with all else that a launch needs."""
    toolkit.require_support(soc)
    # One kernel may serve several ops.
    kernels = {it.entry.name: it for op in all_ops() for it in op.kernels if soc.family in it.families}
    for entry, kernel in kernels.items():
        if isinstance(kernel.code, Compiled) and kernel.code.standalone:
            binary = build(DeviceCompiler(toolkit), kernel.code.variant(Tiling(0, 1, b""), soc.arch))
            files = {".o": binary.read_bytes(), ".h": _header(kernel, soc.arch, toolkit).encode()}
            folder.mkdir(parents=True, exist_ok=True)
            for suffix, content in files.items():
                (path := folder / f"{entry}{suffix}").write_bytes(content)
                yield path


def _header(kernel: Kernel[Any, Any], arch: Arch, toolkit: Toolkit) -> str:
    entry = kernel.entry
    return f"""\
// For {entry.name}.o, built for dav-{arch} by CANN {toolkit.version}.
#pragma once
#include <cstdint>

namespace {entry.name} {{
constexpr char ENTRY[] = "{entry.name}";  // for aclrtBinaryGetFunction
constexpr char VERSION[] = "{entry.version}";  // launch only tilings with this kernel_version
constexpr uint32_t MAGIC = {RT_BINARY_MAGIC_ELF_VECTOR_CORE:#x};  // for aclrtBinaryLoadFromData

{"".join(struct.c_declaration() for struct in kernel.structs)}}}
"""

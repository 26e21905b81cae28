"""Compile kernels with the host's CANN."""

import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from tilewright.kernels.builder import BuildError, run_tool
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.kernels.npu.wrapping import WRAPPER
from tilewright.tiling.launches import Variant
from tilewright.tiling.socs import Arch

Command = tuple[str, ...]
_USERS_OPTIONS: Command = ("-O3",)  # as the vendor's release builds
_LACKS_CXX_HEADER = re.compile(r"'([a-z_]+|bits/[\w+]+\.h)' file not found")


class DeviceCompiler(NamedTuple):
    """Its binary is the device's ELF file. A user's variant must have been `wrapped`."""

    toolkit: Toolkit

    @property
    def identity(self) -> str:
        return ascii((self.toolkit.version, compile_commands("", 2201), _USERS_OPTIONS))

    def require_tools(self) -> None:
        for tool, *_ in compile_commands("", 2201):
            if not shutil.which(tool, path=self.toolkit.tool_path):
                raise BuildError(
                    f"{tool} is neither in {self.toolkit.home} nor on PATH: install the whole CANN toolkit"
                )

    def compile(self, variant: Variant, folder: Path) -> Path:
        self.require_tools()
        stem = Path(variant.files[0][0]).stem
        if stem == WRAPPER:
            # Host code in the user's source may include the runtime's headers.
            options = (*_USERS_OPTIONS, f"-I{self.toolkit.home / 'include'}")
            options += () if variant.auto_sync else ("--cce-auto-sync=off",)
            commands = compile_commands(stem, variant.arch, options)
        else:
            commands = compile_commands(stem, variant.arch)
        for command in commands:
            try:
                run_tool(command, folder, {"PATH": self.toolkit.tool_path})
            except BuildError as error:
                if _LACKS_CXX_HEADER.search(str(error)):
                    raise BuildError(f"bisheng needs the C++ headers of g++: install g++. {error}") from None
                raise
        built = folder / f"{stem}.o"
        # objcopy succeeds, with an empty file, when the section is not there.
        if not built.read_bytes().startswith(b"\x7fELF"):
            raise BuildError(f"`{shlex.join(command)}` left no device binary")
        return built


def compile_commands(stem: str, arch: Arch, options: Command = ("-O2",)) -> tuple[Command, ...]:
    """In a folder that holds `<stem>.asc`, these leave the device's binary in `<stem>.o`."""
    host_object, flags = f"{stem}.host.o", (f"--npu-arch=dav-{arch}", *options, "-DASCENDC_DUMP=0")
    return (
        ("bisheng", "-c", f"{stem}.asc", "-o", host_object, *flags),
        ("llvm-objcopy", "-O", "binary", "--only-section=.aicore_binary", host_object, f"{stem}.o"),
    )

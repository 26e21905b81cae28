"""Our Ascend C kernels as complete source texts, and how to compile them."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.socs import Arch, Soc

Command = tuple[str, ...]


class Source(NamedTuple):
    """One compilation of it serves every tiling and dtype on its architecture."""

    entry: str
    version: str
    arch: Arch
    text: str  # needs no header but the toolkit's
    struct: str

    @property
    def commands(self) -> tuple[Command, ...]:
        return compile_commands(self.entry, self.arch)

    @property
    def digest(self) -> str:
        """What `version` must be, so that no timing outlives the code that was timed."""
        return hashlib.blake2b(self.text.encode(), digest_size=6).hexdigest()


def source_of(op: Op, soc: Soc) -> Source:
    for kernel in op.kernels:
        if kernel.name == "tilewright" and soc.family in kernel.families:
            entry, folder = kernel.entry, files("tilewright.kernels.builtin")
            struct = "\n".join(struct.c_declaration() for struct in kernel.structs)
            own = next(it for it in folder.iterdir() if (it / f"{entry.name}.asc").is_file())
            own_header = [header] if (header := own / f"{entry.name}.h").is_file() else []
            parts = (folder / "common.h", *own_header, own / f"{entry.name}.asc")
            code = [part.read_text("utf-8") for part in parts]
            text = "\n".join(['#include "kernel_operator.h"\n', struct, *code])
            return Source(entry.name, entry.version, soc.arch, text, struct)
    raise Refused(f"{op.name} has no tilewright kernel for {soc.name}, so there is no source")


def compile_commands(entry: str, arch: Arch) -> tuple[Command, ...]:
    """In a folder that holds `<entry>.asc`, these leave the device's binary in `<entry>.o`."""
    host_object = f"{entry}.host.o"
    return (
        (
            "bisheng",
            "-c",
            f"{entry}.asc",
            "-o",
            host_object,
            f"--npu-arch=dav-{arch}",
            "-O2",
            "-DASCENDC_DUMP=0",
        ),
        ("llvm-objcopy", "-O", "binary", "--only-section=.aicore_binary", host_object, f"{entry}.o"),
    )

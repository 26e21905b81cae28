"""What a launch needs: a tiling, and the code that is compiled for it."""

import hashlib
from typing import NamedTuple

from tilewright.tiling.socs import Arch

MAX_BLOCK_DIM = 65535


class ByValue(NamedTuple):
    """A kernel argument that is no address."""

    dtype: str | None  # None for a struct
    data: bytes
    alignment: int | None  # None where only the bytes of a struct are known


# A string is the address of the tensor of that name, of "workspace" or of "tiling". None is a null pointer.
Argument = str | ByValue | None
Constants = tuple[tuple[str, str], ...]  # names and their C++ text, sorted by name


class Tiling(NamedTuple):
    """All that a launch needs, but for the addresses."""

    key: int
    block_dim: int
    data: bytes
    workspace_bytes: int = 0
    local_memory_bytes: int | None = None
    constants: Constants = ()  # set at compile time
    # Both or neither. Without them, the kernel's `Entry` tells.
    arguments: tuple[Argument, ...] | None = None
    entry: str | None = None

    def digest(self) -> str:
        text = f"{self.key} {self.block_dim} {self.workspace_bytes} {self.local_memory_bytes} "
        if self.constants or self.arguments is not None:
            arguments = self.arguments and [it[:] if isinstance(it, ByValue) else it for it in self.arguments]
            text = ascii((self.constants, arguments, self.entry)) + text
        return hashlib.blake2b(text.encode() + self.data, digest_size=16).hexdigest()


class Variant(NamedTuple):
    """One compilation of a kernel. It needs no file but these and the compiler's own headers."""

    # Names and texts, for one folder. The first is compiled, and includes the others by these names.
    # A copy of a user's file starts with a `#line`, so that messages name the original.
    files: tuple[tuple[str, str], ...]
    entry: str  # a template comes with its arguments, as in `add<half>`
    arch: Arch
    defines: Constants = ()
    auto_sync: bool = True  # the device compiler's `--cce-auto-sync`

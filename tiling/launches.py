"""What a launch needs."""

import hashlib
from typing import NamedTuple


class Tiling(NamedTuple):
    """All that a launch needs."""

    key: int
    block_dim: int
    data: bytes
    workspace_bytes: int = 0
    local_memory_bytes: int | None = None

    def digest(self) -> str:
        scalars = f"{self.key} {self.block_dim} {self.workspace_bytes} {self.local_memory_bytes} "
        return hashlib.blake2b(scalars.encode() + self.data, digest_size=16).hexdigest()

"""Any request's fields as the 64-bit integers of a geometry. The exported header does the same in C++."""

import struct
from collections.abc import Iterable, Sequence

from tilewright.tiling.values import MAX_RANK

MAX_GEOMETRY = 1 + 3 * MAX_RANK
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def of_float(value: float) -> int:
    """The bits of the double."""
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)


def of_text(text: str) -> int:
    return _hash(text.encode(errors="surrogatepass"))


def shortened(numbers: Sequence[int]) -> tuple[int, ...]:
    """At least one number and at most `MAX_GEOMETRY`, of which the last is then a hash of all the rest."""
    if len(numbers) <= MAX_GEOMETRY:
        return tuple(numbers) or (0,)
    kept, rest = numbers[: MAX_GEOMETRY - 1], numbers[MAX_GEOMETRY - 1 :]
    return (*kept, _hash(struct.pack(f"<{len(rest)}q", *rest)))


def _hash(data: Iterable[int]) -> int:
    """FNV-1a, less its lowest bit, so that it is a positive int64."""
    mixed = _FNV_BASIS
    for byte in data:
        mixed = (mixed ^ byte) * _FNV_PRIME % (1 << 64)
    return mixed >> 1

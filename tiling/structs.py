"""Tiling structs: one declaration gives the packing, the decoding and the C source."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilewright.tiling.errors import Refused

_CODES = {
    "int8_t": "b",
    "uint8_t": "B",
    "int16_t": "h",
    "uint16_t": "H",
    "int32_t": "i",
    "uint32_t": "I",
    "int64_t": "q",
    "uint64_t": "Q",
}


class Member(NamedTuple):
    name: str
    c_type: str
    length: int | None = None  # None for a scalar

    @property
    def format(self) -> str:
        return f"<{self.length or 1}{_CODES[self.c_type]}"


class Struct:
    """Little-endian members with no padding between them."""

    def __init__(self, name: str, *members: Member) -> None:
        self.name = name
        self.members = members
        self._packer = struct.Struct("<" + "".join(member.format[1:] for member in members))
        self.size = self._packer.size
        self._slots: dict[str, int | slice] = {}
        self._places: dict[str, tuple[int, int, int]] = {}
        slot = at = 0
        for name, c_type, length in members:
            size = struct.calcsize("<" + _CODES[c_type])
            self._slots[name] = slot if length is None else slice(slot, slot + length)
            self._places[name] = (at, size, (1 << 8 * size - c_type.startswith("int")) - 1)
            slot, at = slot + (length or 1), at + (length or 1) * size

    def pack(self, values: Mapping[str, Any]) -> bytes:
        """An array that is given too few values ends in zeros. A value that does not fit is refused."""
        flat: list[int] = []
        for name, _, length in self.members:
            if length is None:
                flat.append(values[name])
            else:
                flat += values[name]
                flat += [0] * (length - len(values[name]))
        try:
            return self._packer.pack(*flat)
        except struct.error:
            member = next(member for member in self.members if not _fits(member, values[member.name]))
            raise Refused(
                f"{member.name} would be {values[member.name]}, which does not fit "
                f"the struct's {_declare(member)}"
            ) from None

    def unpack(self, data: bytes) -> dict[str, Any]:
        if len(data) != self.size:
            raise Refused(f"the tiling has {len(data)} bytes, but {self.name} has {self.size}")
        flat = list(self._packer.unpack(data))
        return {name: flat[slot] for name, slot in self._slots.items()}

    def locate(self, name: str, index: int = 0) -> tuple[int, int, int]:
        """The byte offset, size and greatest value of a member, or of one entry of an array."""
        at, size, most = self._places[name]
        return at + index * size, size, most

    def c_declaration(self) -> str:
        lines = "".join(f"    {_declare(member)};\n" for member in self.members)
        return (
            f"struct {self.name} {{\n{lines}}};\n"
            f'static_assert(sizeof({self.name}) == {self.size}, "{self.name} must have no padding");\n'
        )


def _declare(member: Member) -> str:
    return f"{member.c_type} {member.name}" + ("" if member.length is None else f"[{member.length}]")


def _fits(member: Member, value: int | Sequence[int]) -> bool:
    values = [value] if isinstance(value, int) else value
    try:
        struct.pack(member.format, *values, *[0] * ((member.length or 1) - len(values)))
    except struct.error:
        return False
    return True

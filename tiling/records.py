"""Tiling structs that end in records, of which only those in use are sent."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple

from tilewright.tiling.errors import Refused
from tilewright.tiling.structs import Member, Struct


class Array(NamedTuple):
    counter: str  # the member of the header that counts its records
    record: Struct  # of scalars
    most: int


class Records(Struct):
    """A header of scalars, then each array's records. `size` is the most bytes; `members` are the header's.

    As values, each member of a record is a list with an entry a record.
    """

    def __init__(self, name: str, *members: Member, arrays: Sequence[Array]) -> None:
        super().__init__(name, *members)
        self.header, self.arrays = Struct(name, *members), arrays
        self.size += sum(record.size * most for _, record, most in arrays)

    def pack_rows(self, header: Sequence[int], *arrays: Sequence[Sequence[int]]) -> bytes:
        """The quick way, for values that are in the members' order and known to fit."""
        parts = [self._packer.pack(*header)]
        for array, rows in zip(self.arrays, arrays, strict=True):
            parts += starmap(array.record._packer.pack, rows)
        return b"".join(parts)

    def pack(self, values: Mapping[str, Any]) -> bytes:
        parts = [self.header.pack(values)]
        for _, record, _ in self.arrays:
            names = [member.name for member in record.members]
            rows = zip(*[values[name] for name in names], strict=True)
            parts += [record.pack(dict(zip(names, row, strict=True))) for row in rows]
        return b"".join(parts)

    def unpack_rows(self, data: bytes) -> tuple[dict[str, Any], list[list[tuple[int, ...]]]]:
        """The header, and each array's records. Like the kernel, it ignores what follows them."""
        end = self.header.size
        header, arrays = self.header.unpack(data[:end]), []
        for counter, record, most in self.arrays:
            if header[counter] > most:
                raise Refused(f"{counter} is {header[counter]}: {self.name} has room for {most}")
            start, end = end, end + header[counter] * record.size
            if end > len(data):
                raise Refused(f"the tiling has {len(data)} bytes, but its {counter} end at byte {end}")
            arrays.append(list(record._packer.iter_unpack(data[start:end])))
        return header, arrays

    def unpack(self, data: bytes) -> dict[str, Any]:
        values, arrays = self.unpack_rows(data)
        for array, rows in zip(self.arrays, arrays, strict=True):
            names = array.record._slots
            values.update(
                zip(names, map(list, zip(*rows, strict=True) if rows else [()] * len(names)), strict=True)
            )
        return values

    def c_declaration(self) -> str:
        return self.header.c_declaration() + "".join(
            f"// Then come as many of these as `{counter}` says, at most {most}.\n{record.c_declaration()}"
            for counter, record, most in self.arrays
        )

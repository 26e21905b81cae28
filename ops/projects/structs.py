"""Tiling data that the host declares by macros: as C++ for the kernel, and decoded for an answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from tilewright.ops.projects.declared import Field
from tilewright.tiling.structs import Struct

_KERNEL_STRUCTS = ("SoftMaxTiling", "UnPadTiling")  # kernel_tiling.h has them


class DeclaredStruct(Struct):
    """It only unpacks. A float is shown as its bits, and a nested member as `outer.inner`."""

    def __init__(self, declared: Field) -> None:
        super().__init__(declared.type)
        self._declared = declared

    def unpack(self, data: bytes) -> dict[str, Any]:
        return dict(_values(self._declared, data, "")) if len(data) == self._declared.width else {}


def _values(struct: Field, data: bytes, prefix: str) -> Iterator[tuple[str, int | list[int]]]:
    for field in struct.fields:
        if not field.number:
            yield from _values(field, data[field.offset :], f"{prefix}{field.name}.")
            continue
        starts = (field.offset + field.width * index for index in range(field.length or 1))
        numbers = [
            int.from_bytes(data[at : at + field.width], "little", signed=field.number == "i") for at in starts
        ]
        yield prefix + field.name, numbers if field.length else numbers[0]


def definitions(structs: Iterable[Field]) -> dict[str, str]:
    """In C++ and by name, each after those that it holds."""
    texts: dict[str, str] = {}
    for struct in structs:
        if struct.number or struct.type in _KERNEL_STRUCTS:
            continue
        texts |= definitions(struct.fields)
        members, end = "", 0
        for field in struct.fields:
            members += f"    uint8_t {field.name}Padding[{field.offset - end}];\n" * (field.offset > end)
            members += f"    {field.type} {field.name}{f'[{field.length}]' * bool(field.length)};\n"
            end = field.offset + field.width * max(field.length, 1)
        members += f"    uint8_t endPadding[{struct.width - end}];\n" * (struct.width > end)
        texts[struct.type] = f"struct {struct.type} {{\n{members}}};"
    return texts

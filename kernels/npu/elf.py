"""What a device binary says of its kernels, in the `.ascend.meta` sections that the runtime reads too."""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.kernels.builder import BuildError
from tilewright.kernels.npu.calls import Parameter

_META = ".ascend.meta"  # of the whole binary; with a dot and a symbol, of one kernel
# The types of records. The first is the binary's, and the others a kernel's.
_IMPLICIT_ADDRESS, _CORE_TYPE, _CROSS_CORE_SYNC, _PARAMETER, _SCHEDULE_MODE = 4, 1, 2, 17, 18
_SYNC_ADDRESS = 2  # as an implicit address: the runtime writes it into a variable of the binary
_VECTOR, _MIXED_UNDER_VECTOR, _VECTOR_AFTER_ALL = 3, 5, 7  # core types


class Function(NamedTuple):
    symbol: str  # for `aclrtBinaryGetFunction`
    syncs_cores: bool
    finds_sync_address: bool  # without an argument
    starts_together: bool
    parameters: tuple[Parameter, ...] | None


def find_function(image: bytes, name: Sequence[str]) -> Function:
    """The one kernel of this name, which may come with namespaces."""
    sections = _sections(image)
    kernels = {
        it.removeprefix(f"{_META}."): data for it, data in sections.items() if it.startswith(f"{_META}.")
    }
    symbols = {it: re.sub("_mix_ai[cv]$", "", it) for it in kernels}
    matching = [it for it, symbol in symbols.items() if _is_named(symbol, name)]
    if len({symbols[it] for it in matching}) != 1:
        listed = ", ".join(sorted({symbols[it] for it in matching or kernels})) or "none"
        fix = "keep only one of them in the source" if matching else "a template is named with its arguments"
        raise BuildError(f"no single kernel is named {'::'.join(name)}: {fix}. The binary has {listed}")
    records = [*_records(kernels[matching[0]])]
    values = {kind: words[0] for kind, words in records if words}
    if len(matching) > 1 or values.get(_CORE_TYPE) not in (_VECTOR, _MIXED_UNDER_VECTOR, _VECTOR_AFTER_ALL):
        raise BuildError(
            f"{'::'.join(name)} is compiled as a cube or mixed kernel, which we do not launch. "
            "If it is a vector kernel, declare it __vector__"
        )
    # After an index come a parameter's position, offset and size.
    parameters = sorted(words[1:4] for kind, words in records if kind == _PARAMETER and len(words) >= 4)
    return Function(
        symbols[matching[0]],
        syncs_cores=values[_CORE_TYPE] == _MIXED_UNDER_VECTOR or values.get(_CROSS_CORE_SYNC) == 1,
        finds_sync_address=(_IMPLICIT_ADDRESS, (_SYNC_ADDRESS,)) in _records(sections.get(_META, b"")),
        starts_together=values.get(_SCHEDULE_MODE) == 1,
        parameters=tuple(Parameter(offset, size) for _, offset, size in parameters) or None,
    )


def _is_named(symbol: str, name: Sequence[str]) -> bool:
    """A C++ symbol starts with the parts of its name, each after its length."""
    if not (start := re.match("_Z(N?)", symbol)):
        return symbol == name[-1]
    parts, rest = list[str](), symbol[start.end() :]
    while (length := re.match(r"L?(\d+)", rest)) and (start[1] or not parts):
        end = length.end() + int(length[1])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    return parts[-len(name) :] == [*name]


def _sections(image: bytes) -> dict[str, bytes]:
    try:
        table, entry_bytes, count, names_index = struct.unpack_from("<40xQ10x3H", image)
        headers = [struct.unpack_from("<I20x2Q", image, table + n * entry_bytes) for n in range(count)]
        names = headers[names_index][1]
        return {
            image[names + name : image.index(0, names + name)].decode(): image[offset : offset + size]
            for name, offset, size in headers
        }
    except (struct.error, LookupError, ValueError, OverflowError) as error:
        raise BuildError(f"the device binary is no ELF file that we can read: {error}") from None


def _records(section: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each has a type, a length, and that many bytes, of which we need only 32-bit words."""
    at = 0
    while at + 4 < len(section):
        kind, length = struct.unpack_from("<2H", section, at)
        value = section[at + 4 : at + 4 + length]
        yield kind, struct.unpack_from(f"<{len(value) // 4}I", value)
        at += 4 + length

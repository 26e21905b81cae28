"""Tilings as one C++17 file: their bytes, and a hash table from geometry to them. `lookup.h` reads both."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from tilewright.formats.finders import finders, is_keyed_by_fields
from tilewright.tiling.bars import find_fault
from tilewright.tiling.dtypes import BITS, CODE
from tilewright.tiling.errors import Refused
from tilewright.tiling.geometry import of_text
from tilewright.tiling.launches import Argument, ByValue
from tilewright.tiling.op import Installed
from tilewright.tiling.patches import unpatch
from tilewright.tiling.registry import all_ops
from tilewright.tiling.results import timed_workload
from tilewright.tiling.values import MAX_RANK
from tilewright.tiling.winners import Choice, Evidence, Preference, Verify
from tilewright.tiling.workloads import Workload, parse_workload

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
_USUAL = "usual"
# Line ends, a byte-order mark and the encoding of comments may all change with no change to the code.
_NO_CODE = bytes([ord("\r"), *range(128, 256)])
_ESCAPES = {byte: f"\\{byte:o}" for byte in range(256)}


class _Entry(NamedTuple):
    workload: Workload
    choice: Choice
    barred: bool = False  # a default that the caller must not fall back on


class _Table:
    """The rows of a C++ array, in which equal runs of rows are stored once. Row 0 is blank."""

    def __init__(self, c_type: str, name: str) -> None:
        self._declaration = f"static constexpr {c_type} {name}[]"
        self._starts: dict[str, int] = {}
        self._length = 1

    def add(self, rows: Sequence[object]) -> int:
        text = "".join(f"{row}," for row in rows)
        if text not in self._starts:
            self._starts[text] = self._length
            self._length += len(rows)
        return self._starts[text]

    def source(self) -> str:
        return f"{self._declaration} = {{{{}},\n" + "".join(f"{text}\n" for text in self._starts) + "};\n"


def write_header(keys: Iterable[Evidence], preference: Preference, verify: Verify) -> Iterator[str]:
    template, builtin = _template("lookup.h"), _template("builtin.h")
    opening, types, look_up, closing = re.split(r"\$\w+\n", template)
    # Held whole, since `Launch` is declared first, and must have room for the longest tiling.
    by_key = [entries for evidence in keys if (entries := [*_entries(evidence, preference, verify)])]
    by_key += [usual for entries in by_key if (usual := [*_usual(entries[0])])]
    longest = max((len(entry.choice.plan.tiling.data) for entries in by_key for entry in entries), default=0)
    yield opening + _declarations(longest) + "\n" + types
    yield from _tables(by_key)
    yield "\n" + look_up + builtin + "\n"
    yield "".join(finders(all_ops(), re.findall(r"\bFind\w*", template + builtin))) + closing
    yield _projects()


def _template(name: str) -> str:
    return files("tilewright.formats").joinpath(name).read_text(encoding="utf-8")


def _entries(evidence: Evidence, preference: Preference, verify: Verify) -> Iterator[_Entry]:
    """What one key's requests get, the best first; then each of its defaults that is barred."""
    if evidence.results and (workload := timed_workload(evidence.results[0].workload)):
        version = workload.kernel.entry.version
        if result := evidence.deciding(preference, version):
            workload = parse_workload(result.workload)
        is_swept = any(result.setup.kernel_version == version for result in evidence.results)
        needs_default = is_swept and not _has_tiling_function(workload)
        with suppress(Refused):
            for choice in evidence.choices(workload, preference, verify):
                if choice.is_finalist or (needs_default and not evidence.has_failed(workload, choice.plan)):
                    yield _Entry(workload, choice)
    for fields in {repr(bar.workload): bar.workload for bar in evidence.bars}.values():
        with suppress(Refused):
            workload = parse_workload(fields)
            if find_fault(workload, default := workload.plan(), evidence.bars):
                yield _Entry(workload, Choice(default, "default"), barred=True)


def _usual(best: _Entry) -> Iterator[_Entry]:
    """A project's default, under another kernel's name. A winner applies only while the function gives it."""
    workload = best.workload
    if workload.kernel.registered and not best.barred:
        renamed = workload._replace(kernel=replace(workload.kernel, name=_USUAL))
        yield _Entry(renamed, Choice(workload.plan(), "default"))


def _projects() -> str:
    """What `projects.h` needs of each project that is loaded."""
    projects = {op.name: registered for op in all_ops() if (registered := op.kernels[0].registered)}
    lists, rows = f"constexpr std::string_view kUsual = {_text(_USUAL)};\n", ""
    for at, (name, project) in enumerate(projects.items()):
        hashes = (
            _braces(_bytes(os.fsencode(path)), of_text(content.translate(None, _NO_CODE).decode()))
            for path, content in project.kernel_files
        )
        lists += f"constexpr KernelFile kFiles{at}[] = {_braces(*hashes)};\n"
        texts = map(_text, (project.op_type, name, *project.signature))
        rows += _braces(*texts, f"List<KernelFile>(kFiles{at}, {len(project.kernel_files)})") + ",\n"
    template = _template("projects.h")
    return (
        template.replace("$operators", f"{lists}Operator operators[] = {{\n{rows}}};\n") if projects else ""
    )


def _has_tiling_function(workload: Workload) -> bool:
    """Whether C++ that misses in the header has a default of its own to fall back on."""
    kernel = workload.kernel
    return isinstance(kernel.code, Installed) or not (kernel.program or is_keyed_by_fields(workload.op))


def _declarations(longest_tiling: int) -> str:
    structs = {struct.name: struct for op in all_ops() for kernel in op.kernels for struct in kernel.structs}
    dtypes = "".join(f"    k{name.capitalize()} = {code},\n" for name, code in CODE.items())
    bits = [BITS[name] for name in sorted(CODE, key=CODE.__getitem__)]
    room = max(longest_tiling, *(struct.size for struct in structs.values()))
    return (
        "\n".join(struct.c_declaration() for struct in structs.values())
        + f"\nenum class Dtype {{\n{dtypes}}};\n"
        + f"constexpr int64_t kDtypeBits[] = {_braces(*bits)};\n"
        + f"constexpr size_t kMaxRank = {MAX_RANK};\n"
        + f"constexpr size_t kMaxTilingBytes = {room};\n"
    )


class _Calls:
    """The tables of how kernels are called, which many entries share."""

    def __init__(self) -> None:
        self._constants, self._arguments = _Table("Constant", "kConstants"), _Table("Argument", "kArguments")
        self._calls = _Table("Call", "kCalls")

    def add(self, workload: Workload, choice: Choice) -> int:
        kernel, tiling = workload.kernel, choice.plan.tiling
        constants = [_braces(*map(_text, constant)) for constant in tiling.constants]
        arguments = [_argument(argument) for argument in kernel.arguments(tiling)]
        texts = (tiling.entry or kernel.entry.name, kernel.entry.version, choice.cann_version or "")
        lists = (
            self._constants.add(constants),
            len(constants),
            self._arguments.add(arguments),
            len(arguments),
        )
        return self._calls.add([_braces(*map(_text, texts), *lists)])

    def source(self) -> str:
        return self._constants.source() + self._arguments.source() + self._calls.source()


def _tables(by_key: Iterable[Sequence[_Entry]]) -> Iterator[str]:
    platforms, patches = _Table("Platform", "kPlatforms"), _Table("Patch", "kPatches")
    geometries, calls = _Table("int64_t", "kGeometries"), _Calls()
    hashes: dict[int, int] = {}  # by the row of a geometry's first entry
    row = 1
    yield "static constexpr Entry kEntries[] = {{},\n"
    for entries in by_key:
        workload = entries[0].workload
        soc, cores, ub_bytes = workload.platform
        names = map(_text, (workload.op.name, workload.kernel.name, soc.name))
        platform = platforms.add([_braces(*names, cores, ub_bytes, soc.cores, soc.ub_bytes)])
        geometry = workload.request.geometry()
        # C++ has no literal for the least number, only the negation of one that does not fit.
        numbers = geometries.add(["INT64_MIN" if number == -(1 << 63) else number for number in geometry])
        hashes[row] = _hash(geometry)
        row += len(entries)
        yield f"// {workload.key}\n"
        for left, (timed, choice, barred) in enumerate(entries, 1 - len(entries)):
            tiling, (_, data, terms) = choice.plan.tiling, unpatch(timed, choice.plan)
            rules = [_braces(_text(name), *(f"{number}u" for number in numbers)) for name, *numbers in terms]
            flags = (choice.source == "measured", choice.is_finalist, barred, not left)
            entry = _braces(
                *(platform, numbers, len(geometry), patches.add(rules), len(rules), calls.add(timed, choice)),
                *(f"{tiling.key}u", tiling.workspace_bytes, tiling.block_dim, tiling.local_memory_bytes or 0),
                *(len(data), *map(int, flags), _bytes(data)),
            )
            yield f"{entry},\n"
    yield "};\n" + platforms.source() + geometries.source() + patches.source() + calls.source()
    yield f"static constexpr uint64_t kHashMultiplier = {_HASH_MULTIPLIER:#x};\n"
    yield f"static constexpr uint32_t kSlots[] = {_braces(*_slots(hashes))};\n"


def _argument(argument: Argument) -> str:
    if isinstance(argument, ByValue):
        value = (_bytes(argument.data), len(argument.data), argument.alignment or 0)
        return _braces("Argument::kValue", _text(argument.dtype or ""), *value)
    kind = {None: "kNull", "workspace": "kWorkspace", "tiling": "kTiling"}.get(argument, "kTensor")
    return _braces(f"Argument::{kind}", _text(argument or ""), "nullptr", 0, 0)


def _bytes(data: bytes) -> str:
    return f'"{data.decode("latin-1").translate(_ESCAPES)}"'


def _text(text: str) -> str:
    """As a literal that stays one, whatever it holds."""
    return f'"{text}"' if re.fullmatch(r"[\w.<>, :()+-]*", text, re.ASCII) else _bytes(text.encode())


def _hash(geometry: Iterable[int]) -> int:
    mixed = 0
    for value in geometry:
        mixed = (mixed + value) * _HASH_MULTIPLIER % (1 << 64)
    return mixed >> 32


def _slots(hashes: dict[int, int]) -> list[int]:
    """Open addressing, at most half full, so that a miss soon meets an empty slot."""
    slots = [0] * (2 << len(hashes).bit_length())
    for row, probe in hashes.items():
        while slots[probe % len(slots)]:
            probe += 1
        slots[probe % len(slots)] = row
    return slots


def _braces(*items: object) -> str:
    return "{" + ",".join(map(str, items)) + "}"

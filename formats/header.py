"""Winners as one C++17 file: their bytes, and a hash table from geometry to them. `lookup.h` reads both."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import NamedTuple

from tilewright.tiling.dtypes import BITS, CODE
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.registry import all_ops
from tilewright.tiling.results import timed_workload
from tilewright.tiling.values import MAX_RANK
from tilewright.tiling.winners import Evidence, Preference, Verify
from tilewright.tiling.workloads import Workload, parse_workload

_HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
_ESCAPES = {byte: f"\\{byte:o}" for byte in range(256)}


class Winners(NamedTuple):
    workload: Workload
    plans: list[Plan]  # fastest first
    measured: bool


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
    template = files("tilewright.formats").joinpath("lookup.h").read_text(encoding="utf-8")
    opening, types, look_up = re.split(r"\$\w+\n", template)
    yield opening + _declarations() + "\n" + types
    yield from _tables(_winners(keys, preference, verify))
    yield "\n" + look_up


def _winners(keys: Iterable[Evidence], preference: Preference, verify: Verify) -> Iterator[Winners]:
    for evidence in keys:
        if not evidence.results or not (workload := timed_workload(evidence.results[0].workload)):
            continue
        if result := evidence.deciding(preference, workload.kernel.entry.version):
            workload = parse_workload(result.workload)
        choices = []
        with suppress(Refused):
            for choice in evidence.choices(workload, preference, verify):
                choices.append(choice)
        if tuned := [
            choice
            for choice in choices
            if choice.best_us is None or choice.best_us != choice.default_us
            if choice.source != "default"
        ]:
            yield Winners(workload, [choice.plan for choice in tuned], tuned[0].source == "measured")


def _declarations() -> str:
    structs = {struct.name: struct for op in all_ops() for kernel in op.kernels for struct in kernel.structs}
    dtypes = "".join(f"    k{name.capitalize()} = {code},\n" for name, code in CODE.items())
    bits = [BITS[name] for name in sorted(CODE, key=CODE.__getitem__)]
    return (
        "\n".join(struct.c_declaration() for struct in structs.values())
        + f"\nenum class Dtype {{\n{dtypes}}};\n"
        + f"constexpr int64_t kDtypeBits[] = {_braces(*bits)};\n"
        + f"constexpr size_t kMaxRank = {MAX_RANK};\n"
        + f"constexpr size_t kMaxTilingBytes = {max(struct.size for struct in structs.values())};\n"
    )


def _tables(winners: Iterable[Winners]) -> Iterator[str]:
    platforms, patches = _Table("Platform", "kPlatforms"), _Table("Patch", "kPatches")
    geometries = _Table("int64_t", "kGeometries")
    hashes: dict[int, int] = {}  # by the row of a geometry's first entry
    row = 1
    yield "static constexpr Entry kEntries[] = {{},\n"
    for workload, plans, measured in winners:
        soc, cores, ub_bytes = workload.platform
        names = (f'"{name}"' for name in (workload.op.name, workload.kernel.name, soc.name))
        platform = platforms.add([_braces(*names, cores, ub_bytes, soc.cores, soc.ub_bytes)])
        geometry = workload.request.geometry()
        hashes[row] = _hash(geometry)
        row += len(plans)
        yield f"// {workload.key}\n"
        for plan in plans:
            tiling, (data, rules) = plan.tiling, _unpatched(workload, plan)
            entry = _braces(
                *(platform, geometries.add(geometry), len(geometry), patches.add(rules), len(rules)),
                *(tiling.key, tiling.workspace_bytes, tiling.block_dim, tiling.local_memory_bytes or 0),
                *(len(data), int(measured), int(plan is plans[-1])),
                f'"{data.decode("latin-1").translate(_ESCAPES)}"',
            )
            yield f"{entry},\n"
    yield "};\n" + platforms.source() + geometries.source() + patches.source()
    yield f"static constexpr uint64_t kHashMultiplier = {_HASH_MULTIPLIER:#x};\n"
    yield f"static constexpr uint32_t kSlots[] = {_braces(*_slots(hashes))};\n"


def _unpatched(workload: Workload, plan: Plan) -> tuple[bytearray, list[str]]:
    """The struct less the terms of the free values that were timed, and the `Patch` rows that add others."""
    data, rules = bytearray(plan.tiling.data), []
    values = workload.request.free_values()
    patches = list(workload.kernel.patches(workload.request, plan))
    for name, member, entry, divisor, multiplier in patches:
        assert plan.struct
        c_types = {member.name: member.c_type for member in plan.struct.members}
        at, size = plan.struct.locate(member, entry)
        quotient, remainder = divmod(values[name], divisor)
        rest = int.from_bytes(data[at : at + size], "little") - quotient * multiplier
        data[at : at + size] = rest.to_bytes(size, "little")
        most = c_types[member].removesuffix("_t").upper() + "_MAX"
        rules.append(_braces(f'"{name}"', divisor, remainder, multiplier, most, at, size))
    # Nothing says where these land, so the entry is only good for the values that were timed.
    fixed = sorted(values.keys() - {patch.value for patch in patches})
    return data, rules + [_braces(f'"{name}"', 0, f"{values[name]}u", 0, 0, 0, 0) for name in fixed]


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

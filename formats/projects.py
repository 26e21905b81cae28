"""The part of the exported header that hands winners to an op project's own tiling function."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from tilewright.tiling import geometry
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import NEEDS_ATOMIC, SCHEDULE_MODE, Registered
from tilewright.tiling.registry import all_ops
from tilewright.tiling.workloads import Workload

# Line ends, a byte-order mark and the encoding of comments may all change with no change to the code.
_IGNORED_BYTES = bytes([ord("\r"), *range(128, 256)])


def projects_section(winners: Iterable[tuple[Workload, Tiling]]) -> Iterator[str]:
    """For the projects that are loaded, with or without winners. `projects.h` reads the tables."""
    projects = {op.name: op.kernels[0].registered for op in all_ops() if op.kernels[0].registered}
    if not projects:
        return
    rows: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for workload, tuned in winners:
        if workload.op.name in projects and tuned != (usual := workload.plan().tiling):
            rows[workload.op.name].append(_winner(workload, usual, tuned))
    template = files("tilewright.formats").joinpath("projects.h").read_text(encoding="utf-8")
    opening, closing = template.split("$operators\n")
    yield f"\n{opening}constexpr size_t kMaxGeometry = {geometry.MAX_GEOMETRY};\n"
    for at, (name, project) in enumerate(projects.items()):
        yield _operator(at, project, [row for _, row in sorted(rows[name])])
    addresses = ", ".join(f"&operator{at}" for at in range(len(projects)))
    yield f"Operator* const kOperators[] = {{{addresses}}};\n\n{closing}"


def _operator(at: int, project: Registered, winners: Sequence[str]) -> str:
    hashes = [
        f"{{{_text(path.encode(errors='surrogateescape'))}, {_hash_of_file(content)}}}"
        for path, content in project.kernel_files
    ]
    names = ", ".join(_text(name.encode()) for name in (project.op_type, *project.signature))
    return (
        f"constexpr Winner kWinners{at}[] = {_rows(winners)};\n"
        f"constexpr KernelFile kFiles{at}[] = {_rows(hashes)};\n"
        f"Operator operator{at} = {{{names}, kWinners{at}, {len(winners)}, kFiles{at}, {len(hashes)}, "
        "{0}, {false}};\n"
    )


def _winner(workload: Workload, usual: Tiling, tuned: Tiling) -> tuple[int, str]:
    """The sum that sorts it, and its row."""
    numbers = workload.request.geometry()
    call, packed = sum(numbers) % (1 << 64), struct.pack(f"<{len(numbers)}q", *numbers)
    soc, cores, ub_bytes = workload.platform
    members = (
        f"{call}u",
        _text(soc.name.encode()),
        cores,
        ub_bytes,
        _text(packed),
        _tiling(usual),
        _tiling(tuned),
    )
    return call, f"// {workload.key}\n{{{', '.join(map(str, members))}}}"


def _tiling(tiling: Tiling) -> str:
    settings = (dict(tiling.constants).get(name, 0) for name in (SCHEDULE_MODE, NEEDS_ATOMIC))
    numbers = (
        tiling.key,
        tiling.workspace_bytes,
        tiling.block_dim,
        tiling.local_memory_bytes or 0,
        *settings,
    )
    return f"{{{''.join(f'{number}u, ' for number in numbers)}{_text(tiling.data)}}}"


def _hash_of_file(content: bytes) -> int:
    return geometry.of_text(content.translate(None, _IGNORED_BYTES).decode())


def _rows(rows: Sequence[str]) -> str:
    """A blank one ends them, because C++ has no empty arrays."""
    return "{\n" + "".join(f"{row},\n" for row in rows) + "{}}"


def _text(data: bytes) -> str:
    """A `string_view` of any bytes."""
    escaped = "".join(chr(byte) if bytes([byte]).isalpha() else f"\\{byte:03o}" for byte in data)
    return f'{{"{escaped}", {len(data)}}}'

"""Binaries for callers in C++, and headers with all else that a launch needs."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tilewright.kernels.builder import Builder, BuildError
from tilewright.kernels.npu.acl import RT_BINARY_MAGIC_ELF_VECTOR_CORE
from tilewright.kernels.npu.arguments import parameters_of
from tilewright.kernels.npu.binaries import device_variant, example_of, find_binary, has_variants
from tilewright.kernels.npu.compiler import DeviceCompiler
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Compiled, Kernel, Op
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import Soc
from tilewright.tiling.workloads import Workload

MAX_VARIANTS = 512  # of one op
Files = Iterator[tuple[str, bytes]]

_VARIANT = """\
struct Variant {
    // Take the row in which these three are those of the tiling's answer.
    const char *entry;      // `launch.entry`
    const char *constants;  // `constants`, as NAME=VALUE in the order of names, with spaces between
    uint64_t tiling_key;
    const char *file;
    const char *function;     // for aclrtBinaryGetFunction
    uint8_t schedule_mode;    // for ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE
    bool takes_sync_address;  // the block starts with the address from aclrtGetHardwareSyncAddr
    uint32_t offsets[MOST_ARGUMENTS];  // of each argument in the block
};
"""


def build_all(soc: Soc, toolkit: Toolkit, folder: Path, workloads: Sequence[Workload] = ()) -> Iterator[Path]:
    """A user's op gets the variants of its `workloads`, or with none at all, those of its example.

    Raises `BuildError` at the end if some of them do not compile.
    """
    toolkit.require_support(soc)
    failures: list[str] = []
    written = set()  # one kernel may serve several ops
    for op in all_ops():
        for kernel in (
            it for it in op.kernels if soc.family in it.families and isinstance(it.code, Compiled)
        ):
            if has_variants(kernel):
                files = _variants(op, kernel, _tilings(op, kernel, soc, workloads), soc, toolkit, failures)
            else:
                files = _single(kernel, soc, toolkit)
            for name, content in files:
                if name not in written:
                    written.add(name)
                    folder.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content)
                    yield folder / name
    if failures:
        raise BuildError(f"the headers lack {len(failures)} of the variants. The first is {failures[0]}")


def _single(kernel: Kernel[Any, Any], soc: Soc, toolkit: Toolkit) -> Files:
    name = kernel.entry.name
    yield f"{name}.o", find_binary(toolkit, soc, kernel, Tiling(0, 1, b"")).image
    body = f'constexpr char ENTRY[] = "{name}";  // or the answer\'s `launch.entry`, if that differs\n\n'
    body += "".join(struct.c_declaration() for struct in kernel.structs)
    yield f"{name}.h", _header(name, kernel, soc, toolkit, body)


def _tilings(op: Op, kernel: Kernel[Any, Any], soc: Soc, workloads: Sequence[Workload]) -> list[Tiling]:
    """One for each row of the header."""
    try:
        wanted = [it for it in workloads or [example_of(op, kernel, soc=soc.name)] if it.kernel is kernel]
        tilings = (plan.tiling for workload in wanted for plan in workload.candidates())
        rows = {(tiling.entry, tiling.constants, tiling.key): tiling for tiling in tilings}
    except Refused as refusal:
        raise Refused(f"{op.name}: {refusal}. Give a file of workloads that it accepts") from None
    if len(rows) > MAX_VARIANTS:
        raise Refused(f"{op.name} has {len(rows)} variants: at most {MAX_VARIANTS} are built")
    return [*rows.values()]


def _variants(
    op: Op,
    kernel: Kernel[Any, Any],
    tilings: Sequence[Tiling],
    soc: Soc,
    toolkit: Toolkit,
    failures: list[str],
) -> Files:
    rows = []
    with Builder(DeviceCompiler(toolkit)) as builder:
        builder.start(device_variant(kernel, tiling, soc) for tiling in tilings)
        for tiling in tilings:
            entry, constants = tiling.entry or kernel.entry.name, " ".join(map("=".join, tiling.constants))
            try:
                builder.binary(device_variant(kernel, tiling, soc))
                binary = find_binary(toolkit, soc, kernel, tiling)
                offsets = [str(offset) for offset, _ in parameters_of(binary, kernel.arguments(tiling))]
            except Refused as refusal:
                failures.append(f"{entry} [{constants}]: {refusal}")
                continue
            yield (file := f"{op.name}_{binary.sha256[:12]}.o"), binary.image
            cells = [*map(json.dumps, (entry, constants)), f"{tiling.key}U"]
            cells += map(
                json.dumps, (file, binary.function, int(binary.needs_all_cores), binary.takes_sync_address)
            )
            rows.append(f"    {{{', '.join(cells)}, {{{', '.join(offsets)}}}}},\n")
    if rows:
        most = max(len(kernel.arguments(tiling)) for tiling in tilings)
        body = f"constexpr uint32_t MOST_ARGUMENTS = {most};\n\n{_VARIANT}\n"
        body += f"constexpr Variant VARIANTS[] = {{\n{''.join(rows)}}};\n"
        # With a suffix, since an op may be called `select` or `xor`.
        yield f"{op.name}_variants.h", _header(f"{op.name}_variants", kernel, soc, toolkit, body)


def _header(namespace: str, kernel: Kernel[Any, Any], soc: Soc, toolkit: Toolkit, body: str) -> bytes:
    return f"""\
// Built for dav-{soc.arch} by CANN {toolkit.version}.
#pragma once
#include <cstdint>

namespace {namespace} {{
constexpr char VERSION[] = "{kernel.entry.version}";  // launch only tilings with this kernel_version
constexpr uint32_t MAGIC = {RT_BINARY_MAGIC_ELF_VECTOR_CORE:#x};  // for aclrtBinaryLoadFromData
{body}}}
""".encode()

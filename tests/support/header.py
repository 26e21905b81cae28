"""Ask an exported header, through a C++ program, what it has for each workload."""

import shutil
import subprocess

import pytest

from tilewright.tiling.workloads import parse_workload

_MAIN = """
#include <cinttypes>
#include <cstdio>
#include "tilings.h"
using namespace tilewright;
static Launch launch;
static void Print(bool found) {
    if (found) {
        std::printf("%" PRIu64 " %u %" PRIu64 " %u %d ", launch.tiling_key, launch.block_dim,
                    launch.workspace_bytes, launch.local_memory_bytes, launch.measured);
        for (uint32_t i = 0; i < launch.size; ++i) std::printf("%02x", launch.data[i]);
    }
    std::puts("");
}
int main() {
CALLS
}
"""


def run_calls(folder, header, calls, *other_sources, main=_MAIN):
    """`calls` are C++ expressions that fill `launch`. A miss gives None."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (folder / "tilings.h").write_text(header)
    (folder / "main.cpp").write_text(main.replace("CALLS", "".join(f"Print({call});\n" for call in calls)))
    strict = "-std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
    checked = "-fsanitize=undefined -fno-sanitize-recover"
    subprocess.run(
        ["g++", *f"{strict} {checked}".split(), "main.cpp", *other_sources], cwd=folder, check=True
    )
    printed = subprocess.run([folder / "a.out"], capture_output=True, text=True, check=True).stdout
    return [line or None for line in printed.splitlines()]


def printed_for(answer):
    """What the program prints if it agrees with this answer of the service."""
    if answer["source"] == "default":
        return None
    numbers = (answer["tiling_key"], answer["block_dim"], answer["workspace_bytes"])
    flags = (answer["local_memory_bytes"] or 0, int(answer["source"] == "measured"))
    return " ".join(map(str, (*numbers, *flags, answer["tiling_hex"])))


def elsewhere(fields, draw):
    """The same geometry, with other offsets or scalars."""
    scalars = [0, 1, 100] if "int" in fields["dtype"] else [-0.0, 0.1, "-inf", "nan"]
    scalars += [-(2**63), 2**63 - 1] if fields["dtype"] == "int64" else []
    changed = {
        name: draw.choice(scalars)
        for name in ("scalar", "min", "max")
        if fields.get(name) not in (None, "tensor")
    }
    for side in {"src", "dst"} & fields.keys():
        changed[side] = {
            **fields[side],
            "offset": draw.choice((1, 2, 8)) * draw.randrange(1 << 28),
            "storage_shape": None,
        }
    if fields["op"] == "textract":
        column, step = fields["offset"][1], 64 if fields["layout"] == "NZ" else 2
        last_row, last_column = (
            n - size for n, size in zip(fields["src_shape"][-2:], fields["size"], strict=True)
        )
        changed["offset"] = [draw.randint(0, last_row), draw.randrange(column % step, last_column + 1, step)]
    return {**fields, **changed}


def call_for(fields):
    """The call that a C++ user would write for this workload."""
    workload = parse_workload(fields)
    request, names = workload.request, (workload.kernel.name, workload.platform.soc.name)
    target = _list(*(f'"{name}"' for name in names), fields.get("cores", 0), fields.get("ub_bytes", 0))
    function, *arguments = _ARGUMENTS[workload.op.name](request)
    return f"{function}({', '.join(map(str, (target, _dtype(request.dtype), *arguments)))}, launch)"


def _list(*items):
    return "{" + ", ".join(map(str, items)) + "}"


def _bound(bound, shape):
    broadcast = [] if shape is None else [f"Ints{_list(*shape)}" if shape else "Ints{1}"]
    return _list(f"Bound::k{bound.kind.name.title()}", f"{bound.bits}u", *broadcast)


def _dtype(name):
    return f"Dtype::k{name.capitalize()}"


_ARGUMENTS = {
    "view_copy": lambda request: (
        "FindViewCopy",
        _list(*request.dst.size),
        *(_list(_list(*view.stride), view.offset) for view in (request.dst, request.src)),
    ),
    "circular_pad": lambda request: ("FindCircularPad", _list(*request.shape), _list(*request.pad)),
    "pad": lambda request: (
        "FindPad",
        _list(*request.shape),
        _list(*request.pad),
        f"PadMode::k{request.mode.title()}",
        f"{request.value_bits}u",
    ),
    "concat": lambda request: ("FindConcat", request.rows, _list(*request.runs)),
    "textract": lambda request: (
        "FindTExtract",
        f"Layout::k{request.layout}",
        _list(*request.target_shape),
        _list(*request.src_shape),
        _list(*request.offset, *request.size),
    ),
    "select_with_bytes_mask": lambda request: (
        "FindSelectWithBytesMask",
        _list(*request.shape),
        _list(
            _dtype(request.mask_dtype),
            _list(*request.mask_sizes),
            int(request.scalar_where == "mask_zero"),
            int(request.reuse_mask),
        ),
        f"{request.bits}u",
    ),
    "clamp": lambda request: (
        "FindClamp",
        _list(*request.shape),
        *map(_bound, request.bounds, (request.min_shape, request.max_shape)),
    ),
}

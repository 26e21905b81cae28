"""A profiler's export, as workloads for the ops that are loaded and a ranking of the other kernels."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from statistics import median
from typing import Any, BinaryIO

from tilewright.formats.files import Record
from tilewright.formats.profile_rows import ABSENT, Cells, read_rows
from tilewright.tiling.dtypes import dtype_name
from tilewright.tiling.errors import Refused
from tilewright.tiling.profiles import OtherKernel, Profile
from tilewright.tiling.workloads import MAX_NAME_LENGTH, MAX_WORKLOADS

MAX_PROFILE_BYTES = 1 << 31
MAX_DISTINCT = 100_000  # calls of loaded ops, and other kernels, that are told apart
MOST_RANKED = 50

NO_SHAPES = (
    "The profile has no shapes, so nothing in it can be tuned. Profile again at level 1: give torch_npu's "
    "profiler experimental_config=_ExperimentalConfig(profiler_level=ProfilerLevel.Level1), or run "
    "msprof with --task-time=l1."
)
_NOT_AI_CORES = ("AI_CPU", "AICPU", "HCCL", "COMMUNICATION", "DSA_SQE")
_NO_TASKS = ("", "total", "sum")  # names of a row that a spreadsheet added
_TYPES_IN_NAMES = re.compile(
    r"""aclnn\w*_([^_]+)           # aclnn<Api>_<Implementation>_<OpType>
      | (\w+?)_[0-9a-f]{32}\w*     # a binary's name, with its hash
      | (hcom_[A-Za-z]+)[\d_]*     # communication, with its serial numbers
      | ([A-Z][A-Za-z]*[a-z])\d+   # an older name, with its serial number""",
    re.VERBOSE,
)

Kernel = tuple[str, str]  # an operator type and an engine


def read_profile(file: BinaryIO, ops: Mapping[str, str]) -> tuple[list[Record], Profile]:
    """`ops` are the loaded ones' names, by operator type. The longest workload in total comes first."""
    tally = _Tally({op_type.lower(): name for op_type, name in ops.items()})
    tally.read(file)
    if not tally.calls and not tally.other_calls:
        raise Refused("the profile holds no task with a duration")
    ranked = sorted(tally.calls.items(), key=lambda call: -math.fsum(call[1][1]))
    for cells, (_, durations) in ranked[MAX_WORKLOADS:]:
        tally.leave_out(Cells("", *cells), len(durations), math.fsum(durations))
    kept = ranked[:MAX_WORKLOADS]
    records = [Record(line, tally.workload(Cells("", *cells), times)) for cells, (line, times) in kept]
    workloads_us = math.fsum(math.fsum(durations) for _, (_, durations) in kept)
    return records, Profile(
        calls=sum(record.fields["count"] for record in records) + tally.other_calls.total(),
        total_us=round(workloads_us + math.fsum(tally.other_us.values()), 3),
        workloads_us=round(workloads_us, 3),
        other_kernels=[
            OtherKernel(
                op_type=op_type,
                engine=engine or None,
                calls=tally.other_calls[op_type, engine],
                total_us=round(total_us, 3),
            )
            for (op_type, engine), total_us in sorted(tally.other_us.items(), key=_longest)[:MOST_RANKED]
        ],
        other_count=len(tally.other_us),
        notes=tally.notes(bool(records)),
    )


def _longest(total: tuple[Kernel, float]) -> tuple[float, Kernel]:
    return -round(total[1], 3), total[0]


class _Tally:
    """It holds a duration for each call of a loaded op, and for any other kernel only two sums."""

    def __init__(self, ops: Mapping[str, str]) -> None:
        self._ops = ops
        self.calls: dict[tuple[str, ...], tuple[int, array[float]]] = {}  # with the first line
        self.other_calls: Counter[Kernel] = Counter()
        self.other_us: dict[Kernel, float] = {}
        self._has_shapes = False
        self._no_tasks = self._shapeless = self._left_out = 0

    def read(self, file: BinaryIO) -> None:
        calls = self.calls
        for line, duration, row in read_rows(file):
            if duration is None:
                self._no_tasks += 1
            elif call := calls.get(row[1:]):  # names may differ from call to call
                call[1].append(duration)
            else:
                self._add(line, duration, row)

    def _add(self, line: int, duration: float, row: tuple[str, ...]) -> None:
        kernel = _kernel(row[1], row[2]) or (_type_in_name(row[0]), _label(row[2]).upper())
        if not kernel[1] and kernel[0].lower() in _NO_TASKS:
            self._no_tasks += 1
        elif self._has_shapes and kernel[0].lower() not in self._ops:
            self._add_other(kernel, 1, duration)
        else:
            self._add_call(line, duration, Cells(*row), kernel)

    def _add_call(self, line: int, duration: float, cells: Cells, kernel: Kernel) -> None:
        has_shapes = _has_shapes(cells)
        self._has_shapes |= has_shapes
        if _label(cells.op_type).lower() not in self._ops or kernel[1] in _NOT_AI_CORES:
            self._add_other(kernel, 1, duration)
        elif not has_shapes:
            self._shapeless += 1
            self._add_other(kernel, 1, duration)
        elif len(self.calls) < MAX_DISTINCT:
            self.calls[cells[1:]] = (line, array("d", [duration]))
        else:
            self.leave_out(cells, 1, duration)

    def leave_out(self, cells: Cells, calls: int, total_us: float) -> None:
        self._left_out += calls
        self._add_other((_label(cells.op_type), _label(cells.engine).upper()), calls, total_us)

    def _add_other(self, kernel: Kernel, calls: int, total_us: float) -> None:
        if kernel not in self.other_us and len(self.other_us) >= MAX_DISTINCT:
            kernel = ("(further kernels)", "")
        self.other_calls[kernel] += calls
        self.other_us[kernel] = self.other_us.get(kernel, 0) + total_us

    def workload(self, cells: Cells, durations: "array[float]") -> dict[str, Any]:
        """What cannot be read stays as text, so that this workload alone is refused, and with the cause."""
        inputs = _tensors(cells.input_shapes, cells.input_dtypes, cells.input_formats)
        outputs = _tensors(cells.output_shapes, cells.output_dtypes, cells.output_formats)
        given = [tensor for tensor in inputs or outputs if tensor]
        shapes = (str(tensor["shape"]).replace(" ", "") for tensor in given)
        return {
            "name": " ".join([*(tensor["dtype"] for tensor in given[:1]), *shapes])[:MAX_NAME_LENGTH],
            "op": self._ops[_label(cells.op_type).lower()],
            "inputs": inputs,
            "outputs": outputs,
            "count": len(durations),
            "profiled_us": round(median(durations), 4),
            "profiled_blocks": _integer(_present(cells.blocks)) or None,
        }

    def notes(self, has_workloads: bool) -> list[str]:
        notes = [] if self._has_shapes else [NO_SHAPES]
        if self._has_shapes and not has_workloads:
            notes.append("No call in the profile is of a loaded op project: load one with --ops FOLDER.")
        counted = (
            (self._no_tasks, "Rows that are left out, since they have no duration or name no kernel"),
            (
                self._shapeless * self._has_shapes,
                "Calls of loaded ops that have no shapes, and are not tuned",
            ),
            (self._left_out, f"Calls that are not tuned, since a sweep takes {MAX_WORKLOADS:,} workloads"),
        )
        return notes + [f"{words}: {count:,}." for count, words in counted if count]


def _present(cell: str) -> str:
    text = cell.strip().strip('"').strip()
    return "" if text.upper() in ABSENT else text


def _label(cell: str) -> str:
    """It is stored, and no database takes a NUL."""
    return _present(cell)[:MAX_NAME_LENGTH].replace("\0", "?")


@lru_cache(maxsize=1024)
def _kernel(op_type: str, engine: str) -> Kernel | None:
    return (label, _label(engine).upper()) if (label := _label(op_type)) else None


@lru_cache(maxsize=1024)
def _type_in_name(cell: str) -> str:
    """At level 0, a row has no type."""
    found = _TYPES_IN_NAMES.fullmatch(name := _label(cell))
    return found[found.lastindex or 0] if found else name


def _has_shapes(cells: Cells) -> bool:
    """The shape of a lone scalar is empty, so it takes the dtype to tell."""
    return bool(_present(cells.input_dtypes) or _present(cells.output_dtypes))


def _tensors(shapes: str, dtypes: str, formats: str) -> list[dict[str, Any] | None]:
    if not _present(shapes) and not _present(dtypes):
        return []
    # A cell that is empty, or "N/A", is no list of shapes. One that holds two quotes is a scalar's.
    listed = _present(shapes).split(";") if shapes.strip().upper() not in ABSENT else []
    parts = zip_longest(listed, _present(dtypes).split(";"), _present(formats).split(";"))
    tensors = [
        _tensor(shape, (dtype or "").strip(), (format or "").strip()) for shape, dtype, format in parts
    ]
    while tensors and tensors[-1] is None:
        tensors.pop()
    return tensors


def _tensor(shape: str | None, dtype: str, format: str) -> dict[str, Any] | None:
    if dtype.upper().removeprefix("DT_") == "UNDEFINED":
        return None
    with suppress(Refused):
        dtype = dtype_name(dtype)
    sizes = None if shape is None else [_integer(size) for size in shape.split(",")] if shape.strip() else []
    format = format.upper().removeprefix("FORMAT_")
    return {"shape": sizes, "dtype": dtype.replace("\0", "?")} | (
        {} if format in ("", "ND") else {"format": format}
    )


def _integer(text: str) -> int | str:
    """A spreadsheet may have added decimals."""
    found = re.fullmatch(r"\s*([0-9]{1,20})(\.0*)?\s*", text)
    return int(found[1]) if found else text

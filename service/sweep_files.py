"""From a workload file or a profile, as it was saved, to the sweep of it."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

from pydantic import ValidationError

from tilewright.db.sweeps import FileSweep, admitted
from tilewright.formats.files import (
    MOST_NAMED,
    BadLine,
    BadLines,
    PathOrContents,
    Record,
    opened,
    read_workloads,
)
from tilewright.formats.profile_rows import is_table
from tilewright.formats.profiles import MAX_PROFILE_BYTES, read_profile
from tilewright.service.json_text import require_few_values, require_small_parts
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.op import Installed
from tilewright.tiling.profiles import Profile
from tilewright.tiling.registry import all_ops
from tilewright.tiling.workloads import MAX_WORKLOADS

MAX_UPLOADED_LINES = 500_000  # of a profile: more than real rows could fill a body with

_START_BYTES = 1 << 16


def read_sweep(source: PathOrContents | BinaryIO, strict: bool = False, **options: Any) -> FileSweep:
    """`options` are the other fields of a sweep. Contents in memory are held to the limits of a body.

    Broken JSON refuses the file and, if `strict`, so does a refused workload. The refusal names both.
    """
    profile, broken = None, []
    records: Sequence[Record]
    with opened(source) as rest:
        start = rest.read(_START_BYTES)
        file = io.BufferedReader(_Rejoined(start, rest), _START_BYTES)
        if is_table(start):
            if isinstance(source, str | os.PathLike):
                _require_size(os.fstat(rest.fileno()).st_size)
            if isinstance(source, bytes) and max(map(source.count, b"\r\n")) > MAX_UPLOADED_LINES:
                raise Refused(
                    f"the profile has more than {MAX_UPLOADED_LINES} lines: `tilewright tune` reads more"
                )
            records, profile = _read_profile(file)
        else:
            if isinstance(source, bytes):
                require_few_values(source)
            try:
                records = read_workloads(file, MAX_WORKLOADS)
            except BadLines as bad:
                records, broken = bad.records, bad.lines
    workloads = [record.fields for record in records]
    require_small_parts({"workloads": workloads})
    try:
        sweep = FileSweep(**options, workloads=workloads, lines=[it.line for it in records], profile=profile)
    except ValidationError as error:
        raise explain(error) from None
    if broken or strict:
        refused = (BadLine(row["line"], row["error"]) for row, _ in admitted(sweep) if row["error"])
        if faults := [*broken, *islice(refused, MOST_NAMED + 1)]:
            raise BadLines(faults)
    return sweep


def _read_profile(file: BinaryIO) -> tuple[list[Record], Profile]:
    from tilewright.ops.projects import definition_of  # slow to import, and a workload file does without

    definitions = {op.name: found for op in all_ops() if (found := definition_of(op))}
    records, profile = read_profile(file, {it.op_type: name for name, it in definitions.items()})
    swept = {record.fields["op"] for record in records}
    notes = [*profile.notes, *_built_in_notes(profile)]
    for definition in (it for name, it in definitions.items() if name in swept):
        assumed = [
            f"{it.name} = {_shown(it.default)}" for it in definition.attributes if it.default is not None
        ]
        unknown = [it.name for it in definition.attributes if it.default is None]
        unknown += [f"the values of {it.name}" for it in definition.inputs if it.is_read]
        said = [f"is assumed to have its default {', '.join(assumed)}"] * bool(assumed)
        said += [f"has no default for {', '.join(unknown)}"] * bool(unknown)
        if said:
            notes.append(
                f"A profile holds no attributes or values: {definition.op_type} {', and '.join(said)}. "
                "To give yours, edit what `tilewright tune --print-workloads` prints, and tune that."
            )
    return records, profile.model_copy(update={"notes": notes})


def _shown(default: object) -> str:
    """A float has come through a float32."""
    return json.dumps(json.loads(json.dumps(default), parse_float=lambda text: float(f"{float(text):.7g}")))


def _built_in_notes(profile: Profile) -> Iterator[str]:
    ranked = {kernel.op_type for kernel in profile.other_kernels}
    for op in all_ops():
        for code in (kernel.code for kernel in op.kernels):
            if isinstance(code, Installed) and code.op_type in ranked:
                yield (
                    f"{code.op_type} is the built-in {op.name}, but a profile says too little of its calls: "
                    "record them with tilewright.client.capture()."
                )


def _require_size(nbytes: int) -> None:
    if nbytes > MAX_PROFILE_BYTES:
        raise Refused(
            f"the file is too large: the limit is {MAX_PROFILE_BYTES} bytes, so profile fewer steps"
        )


class _Rejoined(io.RawIOBase):
    """A file with its start put back, since a pipe can neither be read twice nor tell its size."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest, self._read = io.BytesIO(start), rest, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        self._read += len(data)
        _require_size(self._read)
        return len(data)

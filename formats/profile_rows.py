"""The table in `kernel_details.csv` and `op_summary_*.csv`, whose columns vary by version."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import BinaryIO, NamedTuple

from tilewright.formats.files import BadLine
from tilewright.tiling.errors import Refused
from tilewright.tiling.values import MAX_INTEGER

ABSENT = ("", "N/A", "NA")

_MAX_LINE = 1 << 20
_MOST_TITLE_LINES = 100
_DELIMITERS = ",;\t|"
_JSON = re.compile(r"\A\[|^[ \t\[]*\{", re.MULTILINE)


class Cells(NamedTuple):
    """Of a row, or the headings that each column may have, without spaces and in lower case."""

    name: str
    op_type: str
    engine: str
    blocks: str
    input_shapes: str
    input_dtypes: str
    input_formats: str
    output_shapes: str
    output_dtypes: str
    output_formats: str


_DURATION = "duration(us) taskduration(us)"
_HEADINGS = Cells(
    "name opname",
    "type optype",
    "acceleratorcore tasktype",
    "blockdim blocknum",
    *(f"{side}{part}" for side in ("input", "output") for part in ("shapes", "datatypes", "formats")),
)


class _Columns(NamedTuple):
    width: int
    least: int  # cells in a row: a spreadsheet may drop empty ones from the end
    duration: int
    cells: Callable[[list[str]], tuple[str, ...]]


def is_table(start: bytes) -> bool:
    """Whether a file that starts so is meant as one, and not as JSON."""
    text = start.decode(errors="replace").lstrip("\ufeff \t\r\n")
    return not _JSON.search(text) and any(map(text.__contains__, _DELIMITERS))


def read_rows(binary: BinaryIO) -> Iterator[tuple[int, float | None, tuple[str, ...]]]:
    """Each task's line, its duration in µs if it has one, and its `Cells`."""
    file = io.TextIOWrapper(binary, "utf-8-sig", "replace", newline="")
    lines = iter(partial(file.readline, _MAX_LINE), "")
    titles, header, delimiter, columns = _find_header(lines)
    rows = csv.reader(chain([header], lines), delimiter=delimiter, skipinitialspace=True)
    width, _, at, cells = columns
    try:
        for row in filter(None, rows):
            # This runs millions of times, so all that is unusual about a row is left to one exception.
            try:
                if len(row) != width or not 0 <= (duration := float(row[at])) <= MAX_INTEGER:
                    raise ValueError
            except ValueError:
                if others := _columns(row, titles + rows.line_num):  # slices of one profile, joined
                    width, _, at, cells = columns = others
                elif any(map(str.strip, row)):
                    line = titles + rows.line_num
                    row = _filled(row, columns, line)
                    yield line, _duration(row[at].strip(), delimiter, line), cells([*row, ""])
                continue
            row.append("")  # for the columns that the file lacks
            yield titles + rows.line_num, duration, cells(row)
    except csv.Error as error:
        raise BadLine(titles + rows.line_num, f"this is not CSV, or a quote is not closed: {error}") from None


def _find_header(lines: Iterator[str]) -> tuple[int, str, str, _Columns]:
    for titles, text in zip(range(_MOST_TITLE_LINES), lines, strict=False):
        if "\0" in text:
            raise BadLine(titles + 1, "this is not UTF-8: save the file as UTF-8")
        for delimiter in _DELIMITERS:  # no heading holds one, so quotes need no parsing
            if columns := _columns(text.split(delimiter), titles + 1):
                return titles, text, delimiter, columns
    raise Refused(
        "the file is neither JSON nor a profile, which has the columns Name and Duration(us), "
        "or Op Name and Task Duration(us)"
    )


def _columns(row: Sequence[str], line: int) -> _Columns | None:
    """None unless this row is a header."""
    if not any("us)" in cell.lower() for cell in row):
        return None
    headings = [re.sub(r'[\s_"\ufeff]', "", cell).lower() for cell in row]

    def find(names: str) -> int:
        wanted = names.split()
        found = [at for at, heading in enumerate(headings) if heading in wanted]
        if len(found) > 1:
            raise BadLine(
                line, f"the columns {' and '.join(repr(row[at]) for at in found[:2])} mean the same"
            )
        return found[0] if found else -1

    duration, places = find(_DURATION), dict(zip(Cells._fields, map(find, _HEADINGS), strict=True))
    if duration < 0 or places["name"] < 0:
        return None
    if places["engine"] < 0 and places["input_shapes"] < 0 and "optype" in headings:
        places["op_type"], places["engine"] = -1, places["op_type"]  # as `msprof op` means it
    return _Columns(len(row), max(duration, *places.values()) + 1, duration, itemgetter(*places.values()))


def _filled(row: list[str], columns: _Columns, line: int) -> list[str]:
    if len(row) < columns.least or any(map(str.strip, row[columns.width :])):
        raise BadLine(line, f"the row has {len(row)} cells, but the header has {columns.width}")
    return row


def _duration(text: str, delimiter: str, line: int) -> float | None:
    if text.upper() in ABSENT:
        return None
    try:
        # A spreadsheet takes to semicolons where the comma is the decimal mark.
        duration = float(text.replace(",", ".") if delimiter == ";" else text)
    except ValueError:
        duration = -1
    if not 0 <= duration <= MAX_INTEGER:
        raise BadLine(line, f"the duration is {text[:40]!r}: it must be microseconds, written as in 1234.5")
    return duration

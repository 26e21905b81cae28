"""The one reader of workload and export files: JSON objects one after another, or one array of them."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

from tilewright.formats.json_text import BadJson, decode, locate, skip_space
from tilewright.tiling.errors import Refused
from tilewright.tiling.names import fold_names
from tilewright.tiling.profiles import Profiled
from tilewright.tiling.workloads import fold_workload

MAX_TEXT = 1 << 26  # characters in one object, or in one array
MOST_NAMED = 20  # bad lines in one refusal

PathOrContents = str | os.PathLike[str] | bytes  # a path, or a file's contents

_BLOCK = 1 << 16
_TEXT = re.compile(r"[^\s\ufeff]")  # a byte-order mark stays where one file was appended to another
_LINE_END = re.compile("\n")
_FILE_END = re.compile("\n(?!)")


class Record(NamedTuple):
    line: int
    fields: dict[str, Any]


class BadLine(Refused):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


class BadLines(Refused):
    """Names the first of them, one a line. `records` are the objects that could be read."""

    def __init__(self, lines: Iterable[BadLine], records: Sequence[Record] = ()) -> None:
        self.lines, self.records = sorted(lines, key=lambda bad: bad.line), records
        more = ["and more"] * (len(self.lines) > MOST_NAMED)
        super().__init__("\n".join([*map(str, self.lines[:MOST_NAMED]), *more]))


@contextmanager
def opened(source: PathOrContents | BinaryIO) -> Iterator[BinaryIO]:
    try:
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                yield file
        else:
            yield io.BytesIO(source) if isinstance(source, bytes) else source
    except OSError as error:
        name = source if isinstance(source, str | os.PathLike) else "the input"
        raise Refused(f"cannot read {name}: {error.strerror}") from None


def read_workloads(source: PathOrContents | BinaryIO, most: int | None = None) -> list[Record]:
    """Every object of a workload file, for `parse_workload` to judge. Broken JSON refuses the whole file."""
    records: list[Record] = []
    broken: list[BadLine] = []
    for record in read_records(source):
        if isinstance(record, BadLine):
            broken.append(record)
        elif len(records) == most:
            raise BadLine(record.line, f"the file holds too many workloads: the limit for a sweep is {most}")
        else:
            try:
                records.append(Record(record.line, fold_workload(fold_names(record.fields, Profiled))))
            except Refused as refusal:
                broken.append(BadLine(record.line, refusal))
        if len(broken) > MOST_NAMED:
            break
    if broken:
        raise BadLines(broken, records)
    if not records:
        raise Refused("the file holds no workloads")
    return records


def read_records(source: PathOrContents | BinaryIO) -> Iterator[Record | BadLine]:
    """Each object, with its keys as they are. A bad one is yielded in its place, and the rest go on."""
    with opened(source) as binary, io.TextIOWrapper(binary, "utf-8", "surrogateescape") as file:
        try:
            yield from _records(_Cursor(file))
        except BadLine as bad:  # after which there is no telling where the next record starts
            yield bad


class _Cursor:
    """A place in a file, of which only the part in hand is held."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self.line = 1

    def until(self, end: re.Pattern[str]) -> str:
        """The text from here to the next match, or to the end of the file."""
        while not (found := end.search(self._text, self._at)) and len(self._text) - self._at <= MAX_TEXT:
            if not (more := self._file.read(max(_BLOCK, len(self._text) - self._at))):
                break
            self._text, self._at = self._text[self._at :] + more, 0
        text = self._text[self._at : found.start() if found else None]
        if len(text) > MAX_TEXT:
            raise BadLine(
                self.line, f"an object or an array may hold {MAX_TEXT} characters; the rest is unread"
            )
        return text

    def skip(self, characters: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + characters)
        self._at += characters

    def next_character(self) -> str:
        return self._text[self._at : self._at + 1]


def _records(cursor: _Cursor) -> Iterator[Record | BadLine]:
    is_first = True
    while True:
        space = cursor.until(_TEXT)
        cursor.skip(len(space))
        indent, line = len(space.rpartition("\n")[2].lstrip("\ufeff")), cursor.line
        if not (opening := cursor.next_character()):
            return
        if opening == "[" and is_first:
            yield from _array(cursor.until(_FILE_END), line, indent)
            return
        is_first = False
        # Objects within this one are indented further. So one that is cut off does not take the next along.
        next_object = re.compile(rf"\n\ufeff?[ \t]{{0,{indent}}}\{{")
        text = cursor.until(next_object if opening == "{" else _LINE_END).rstrip()
        try:
            value, end = decode(text, 0)
        except BadJson as bad:
            yield _located(bad, text, line, indent, line)
            cursor.skip(max(len(text), 1))
            continue
        rest = text[end:].partition("\n")[0]
        if rest.strip():
            cause = f"{rest.strip()[:20]!r} follows the object: the next must start on a line of its own"
            yield BadLine(line + text.count("\n", 0, end), cause)
        else:
            yield _record(value, line)
        cursor.skip(end + len(rest))


def _array(text: str, first_line: int, indent: int) -> Iterator[Record | BadLine]:
    """Element by element, so that each keeps its line."""
    line, counted = first_line, 0
    at = skip_space(text, 1)
    while True:
        line, counted = line + text.count("\n", counted, at), at
        if text.startswith("]", at):
            break
        try:
            value, at = decode(text, at)
        except BadJson as bad:
            raise _located(bad, text, first_line, indent, line) from None
        yield _record(value, line)
        at = skip_space(text, at)
        if text.startswith(",", at):
            at = skip_space(text, at + 1)
        elif not text.startswith("]", at):
            raise BadLine(line + text.count("\n", counted, at), "the array needs a ',' or its closing ']'")
    if (at := skip_space(text, at + 1)) < len(text):
        raise BadLine(line + text.count("\n", counted, at), "there is more after the array's closing ']'")


def _located(bad: BadJson, text: str, first_line: int, indent: int, value_line: int) -> BadLine:
    if bad.at is None:
        return BadLine(value_line, bad)
    line, column = locate(text, bad.at)
    return BadLine(first_line + line - 1, f"not JSON at column {column + indent * (line == 1)}: {bad}")


def _record(value: object, line: int) -> Record | BadLine:
    if not isinstance(value, dict):
        return BadLine(line, f"a record must be a JSON object, not {type(value).__name__}")
    return Record(line, value)

"""The one reader of workload and export files: JSON Lines, or one JSON array."""

import io
import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from tilewright.tiling.errors import Refused

MAX_NESTING = 16
MAX_TEXT = 1 << 26  # characters in one line, or in one array

PathOrContents = str | os.PathLike[str] | bytes  # a path, or a file's contents

_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"the nesting is deeper than the limit of {MAX_NESTING}"
_NON_FINITE = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}  # as Python's `json` writes them


class Record(NamedTuple):
    line: int
    fields: dict[str, Any]


class BadLine(Refused):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


def read_workloads(source: PathOrContents) -> list[Record]:
    """Every object of a workload file, for `parse_workload` to judge. Broken JSON refuses the whole file."""
    records = []
    for record in read_records(source):
        if isinstance(record, BadLine):
            raise record
        records.append(record)
    if not records:
        raise Refused("the file holds no workloads")
    return records


def read_records(source: PathOrContents) -> Iterator[Record | BadLine]:
    """Each object with its keys in lower case. A bad line is yielded in its place, and the rest go on."""
    try:
        binary = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
        with io.TextIOWrapper(binary, encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from _records(file)
    except OSError as error:
        raise Refused(f"cannot read {source!s}: {error.strerror}") from None


def _records(file: TextIO) -> Iterator[Record | BadLine]:
    first = True
    for line, text in enumerate(iter(lambda: file.readline(MAX_TEXT + 1), ""), 1):
        text = text.removeprefix("\ufeff")  # where one file was appended to another
        is_array = first and text.lstrip().startswith("[")
        if is_array:
            text += file.read(MAX_TEXT + 1 - len(text))
        if len(text) > MAX_TEXT:
            yield BadLine(line, f"a line or an array may hold {MAX_TEXT} characters; the rest is unread")
            return
        if is_array:
            yield from _array(text, line)
        elif not text.isspace():
            first = False
            yield _line(text.rstrip(), line)


def _line(text: str, line: int) -> Record | BadLine:
    try:
        value, end = _decode(text, _skip_space(text, 0), line, line)
    except BadLine as bad:
        return bad
    if end < len(text):
        return BadLine(line, f"{text[end : end + 20]!r} follows the object: a line must hold one and no more")
    return _record(value, line)


def _array(text: str, first_line: int) -> Iterator[Record | BadLine]:
    """Element by element, so that each keeps its line."""
    line, counted = first_line, 0
    at = _skip_space(text, text.index("[") + 1)
    while True:
        line, counted = line + text.count("\n", counted, at), at
        if text.startswith("]", at):
            break
        try:
            value, at = _decode(text, at, first_line, line)
        except BadLine as bad:
            yield bad
            return
        yield _record(value, line)
        if text.startswith(",", at):
            at = _skip_space(text, at + 1)
        elif not text.startswith("]", at):
            yield BadLine(line + text.count("\n", counted, at), "the array needs a ',' or its closing ']'")
            return
    if (at := _skip_space(text, at + 1)) < len(text):
        yield BadLine(line + text.count("\n", counted, at), "there is more after the array's closing ']'")


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()


def _decode(text: str, at: int, first_line: int, line: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20]
        if not _is_unicode(found) or "\0" in found:
            raise BadLine(
                first_line + error.lineno - 1, "this is not UTF-8: save the file as UTF-8"
            ) from None
        cause = f"not JSON at column {error.colno}: {error.msg}, found {repr(found) if found else 'the end'}"
        raise BadLine(first_line + error.lineno - 1, cause) from None
    except RecursionError:
        raise BadLine(line, _TOO_DEEP) from None
    except Refused as refusal:
        raise BadLine(line, refusal) from None
    return value, _skip_space(text, end)


def _record(value: object, line: int) -> Record | BadLine:
    if not isinstance(value, dict):
        return BadLine(line, f"a record must be a JSON object, not {type(value).__name__}")
    level: list[Any] = [value]
    for _ in range(MAX_NESTING + 1):
        inner: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                inner += [*item, *item.values()]
            elif isinstance(item, list):
                inner += item
            elif isinstance(item, str) and not _is_unicode(item):
                return BadLine(line, f"{item[:40]!r} is not UTF-8: save the file as UTF-8")
        if not (level := inner):
            return Record(line, value)
    return BadLine(line, _TOO_DEEP)


def _is_unicode(text: str) -> bool:
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key.lower() in fields:
            raise Refused(f"the key {key[:40]!r} appears twice in one object")
        fields[key.lower()] = value
    return fields


def _integer(digits: str) -> int:
    if len(digits) > 20 or not -(1 << 63) <= (value := int(digits)) < 1 << 64:
        raise Refused(f"the integer {digits[:24]}{'…' * (len(digits) > 24)} does not fit 64 bits")
    return value


def _fraction(digits: str) -> float:
    if math.isinf(value := float(digits)):
        raise Refused(f'the number {digits[:24]} does not fit a float: write "inf" or "-inf" to mean that')
    return value


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_fraction, parse_constant=_NON_FINITE.get
)

"""The one way in which JSON is read, whether it comes from a file, a request or a command line."""

import json
import math
import re
import sys
from typing import Any

from tilewright.tiling.errors import Refused
from tilewright.tiling.names import appears_twice

MAX_NESTING = 16

_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"the nesting is deeper than the limit of {MAX_NESTING}"
_NOT_UTF8 = "this is not UTF-8: save the file as UTF-8"
_NON_FINITE = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}  # as Python's `json` writes them
_SURROGATE = re.compile("[\ud800-\udfff]")  # which is what a byte that is not UTF-8 was decoded to


class BadJson(Refused):
    """`at` is where in the text the syntax goes wrong, or None if the fault is in a value."""

    def __init__(self, cause: str, at: int | None = None) -> None:
        super().__init__(cause)
        self.at = at


def parse_json(data: bytes) -> Any:
    """One whole document."""
    text = data.decode(errors="surrogateescape").removeprefix("\ufeff")
    try:
        value, end = decode(text, skip_space(text, 0))
        if end < len(text) and (end := skip_space(text, end)) < len(text):
            raise BadJson(f"{text[end : end + 20]!r} follows the document", end)
    except BadJson as bad:
        place = "" if bad.at is None else " at line {}, column {}".format(*locate(text, bad.at))
        raise Refused(f"the request is not valid JSON{place}: {bad}") from None
    return value


def decode(text: str, start: int) -> tuple[Any, int]:
    """The value that starts there, and where it ends. Integers stay exact, and keys keep their case."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 20].partition("\n")[0]
        if _SURROGATE.search(found) or "\0" in found:
            raise BadJson(_NOT_UTF8) from None
        raise BadJson(f"{error.msg}, found {repr(found) if found else 'the end'}", error.pos) from None
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except Refused as refusal:
        raise BadJson(str(refusal)) from None
    except ValueError:
        raise BadJson(f"an integer has more than {sys.get_int_max_str_digits()} digits") from None
    # Most values are shallow and ASCII, which their text shows sooner than a walk would.
    written = text[start:end]
    if written.count("[") + written.count("{") >= MAX_NESTING:
        _require_shallow(value)
    if "\\u" in written or not written.isascii():
        _require_unicode(value)
    return value, end


def skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    assert space
    return space.end()


def locate(text: str, at: int) -> tuple[int, int]:
    """The line and the column, both from 1."""
    return text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)


def _require_shallow(value: object) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        level = [
            item
            for outer in level
            if type(outer) in (dict, list)
            for item in (outer.values() if type(outer) is dict else outer)
            if type(item) in (dict, list)
        ]
    if level:
        raise BadJson(_TOO_DEEP)


def _require_unicode(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False)
    if found := _SURROGATE.search(text):
        raise BadJson(
            f"{text[max(found.start() - 20, 0) : found.end()]!r} is not UTF-8: save the file as UTF-8"
        )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise appears_twice(key)
            seen.add(key)
    return fields


def _fraction(digits: str) -> float:
    if math.isinf(value := float(digits)):
        shown = digits[:24] + "…" * (len(digits) > 24)
        raise Refused(f'the number {shown} does not fit a float: write "inf" or "-inf" to mean that')
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_fraction, parse_constant=_NON_FINITE.get)

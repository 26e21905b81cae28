"""The lines that findings name. They come from an op's loaded sources, and never from a file on disk."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from operator import eq
from pathlib import PurePath

from pydantic import BaseModel

from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Compiled
from tilewright.tiling.workloads import Workload

_ORIGINAL = re.compile(r'#line 1 "(/.*)"')  # starts the copy of a user's file
_LINE_NUMBER = re.compile(r":([1-9]\d{0,8})(?=:|$)", re.ASCII)
_LONGEST_PATH = 4096
_LONGEST_LINE = 400


class SourceLine(BaseModel):
    file: str
    line: int
    code: str


def source_lines(workload: Workload, texts: Iterable[str]) -> dict[str, list[SourceLine]]:
    """For each text that holds a `file:line` of the workload's kernel."""
    distinct = {text for text in texts if _LINE_NUMBER.search(text)}
    sources = dict(_sources(workload)) if distinct else {}
    return {text: lines for text in distinct if (lines := list(_named_in(text, sources)))}


def _sources(workload: Workload) -> Iterator[tuple[str, list[str]]]:
    """The path and the lines of each, as the default tiling compiles them."""
    if not isinstance(code := workload.kernel.code, Compiled):
        return
    try:
        variant = code.variant(workload.plan().tiling, workload.platform.soc.arch)
    except Refused:
        return
    for _, text in variant.files:
        first, *lines = text.split("\n")
        if original := _ORIGINAL.fullmatch(first):
            yield os.fsdecode(original[1].encode().decode("unicode_escape").encode("latin-1")), lines


def _named_in(text: str, sources: Mapping[str, list[str]]) -> Iterator[SourceLine]:
    places = {
        (path, int(number[1])): None
        for number in _LINE_NUMBER.finditer(text)
        if (path := _meant(text[max(number.start() - _LONGEST_PATH, 0) : number.start()], sources))
    }
    for path, line in places:
        for code in sources[path][line - 1 : line]:
            readable = code.strip()[:_LONGEST_LINE].encode(errors="replace").decode()
            yield SourceLine(file=PurePath(path).name, line=line, code=readable)


def _meant(before: str, paths: Iterable[str]) -> str | None:
    """The one path that ends most like this text, since a worker may keep the op in another folder."""
    parts = before.split("/")[::-1]
    shared = {path: sum(takewhile(bool, map(eq, parts, path.split("/")[::-1]))) for path in paths}
    most = max(shared.values(), default=0)
    best = [path for path, count in shared.items() if count == most > 0]
    return best[0] if len(best) == 1 else None

"""A user's C++ source with all that it includes, and copies of it with other constants."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tilewright.kernels.cxx import blanked
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.launches import Constants

MAX_FILES = 2000
MAX_SOURCE_BYTES = 1 << 26  # of all of them together

_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include(?=[ \t\"<])", re.MULTILINE)
_INCLUDED = re.compile(r'[ \t]*("[^"\n]+"|<[^>\n]+>)')
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_DEFINE = re.compile(r"[ \t]*#[ \t]*define[ \t]+(\w+)(?![\w(])")
_TOKEN = re.compile(r"\w+|::|->|[=!<>]=|\S")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
# Each compiler brings its own, even where an include folder holds the toolkit's.
_TOOLKIT_HEADERS = re.compile(r"kernel_operator\w*\.h|kernel_tiling/kernel_tiling\.h|lib/matmul_intf\.h")


class _File(NamedTuple):
    path: Path
    text: str  # its includes name the copies
    code: str  # the same, with comments and literals blanked


class Sources:
    """They are read once, so a later edit cannot come between a version and its binary.

    `generated` names the includes that are left for the compiler to find.
    """

    def __init__(
        self,
        roots: Sequence[Path],
        include: Sequence[Path] = (),
        generated: re.Pattern[str] = _TOOLKIT_HEADERS,
    ) -> None:
        self._include, self._generated = include, generated
        self._paths = list(dict.fromkeys(root.resolve() for root in roots))
        self.root_names = [self._name(path) for path in self._paths]  # of their copies
        self._files: list[_File] = []
        room = MAX_SOURCE_BYTES
        for path in self._paths:  # it grows meanwhile
            room -= path.stat().st_size
            if room < 0 or len(self._paths) > MAX_FILES:
                raise Refused(f"{roots[0]} includes more than {MAX_FILES} files or {MAX_SOURCE_BYTES} bytes")
            # Comments are often in GBK, and go back to the compiler as they came.
            text = self._with_copied_includes(path.read_text("utf-8-sig", "surrogateescape"), path.parent)
            self._files.append(_File(path, text, blanked(text)))

    @cached_property
    def version(self) -> str:
        """The same wherever the files lie."""
        return short_hash(*(file.text for file in self._files))

    @cached_property
    def identifiers(self) -> frozenset[str]:
        return frozenset(name for file in self._files for name in re.findall(r"\w+", file.code))

    def copies(self, constants: Constants = ()) -> tuple[tuple[tuple[str, str], ...], Constants]:
        """Each file's name and text, with the constants that it declares set; then the other constants."""
        for name, _ in constants:
            self._require_one_home(name)
        values, declared = dict(constants), set()
        files: list[tuple[str, str]] = []
        for file, declarations in zip(self._files, self._declarations, strict=True):
            edits = [(span, f" {values[name]}") for name, span in declarations if name in values]
            declared |= {name for name, _ in declarations}
            if not files:  # what the source declares itself, a header may use for something else
                values = {name: value for name, value in values.items() if name not in declared}
            files.append(
                (self._name(file.path), _line_directive(file.path) + _edited(file.text, edits) + "\n")
            )
        return tuple(files), tuple(constant for constant in constants if constant[0] not in declared)

    def _require_one_home(self, constant: str) -> None:
        """Two headers may mean different things by one name, and nothing tells which is to be set."""
        homes = [
            (file, starts[0])
            for file, declarations in zip(self._files, self._declarations, strict=True)
            if (starts := sorted(span.start for name, span in declarations if name == constant))
        ]
        if len(homes) > 1 and homes[0][0] is not self._files[0]:
            places = (f"{file.path}:" + str(file.text.count("\n", 0, at) + 1) for file, at in homes[:2])
            raise Mistake(f"the constant {constant} is declared at both {' and '.join(places)}: rename one")

    @cached_property
    def _declarations(self) -> list[list[tuple[str, slice]]]:
        return [[*_macros(file.code), *_constant_variables(file.code)] for file in self._files]

    def _name(self, path: Path) -> str:
        if path not in self._paths:
            self._paths.append(path)
        return f"source_{self._paths.index(path)}.h"

    def _with_copied_includes(self, text: str, folder: Path) -> str:
        edits = []
        for directive in _INCLUDE.finditer(blanked(text)):
            if not (written := _INCLUDED.match(text, directive.end())):
                continue
            name = written[1][1:-1]
            folders = [folder] * written[1].startswith('"') + [*self._include]
            found = next(filter(os.path.isfile, (each / name for each in folders)), None)
            if found and not self._generated.fullmatch(name):
                edits.append((slice(*written.span(1)), f'"{self._name(found.resolve())}"'))
        return _edited(text, edits)


def short_hash(*texts: str) -> str:
    return hashlib.blake2b(ascii(texts).encode(), digest_size=6).hexdigest()


def _line_directive(path: Path) -> str:
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in bytes(path)
    )
    return f'#line 1 "{escaped}"\n'


def _edited(text: str, edits: Iterable[tuple[slice, str]]) -> str:
    """Later lines keep their numbers. Of two edits that overlap, the outer one counts."""
    pieces, done = [], 0
    for span, new in sorted(edits, key=lambda edit: edit[0].start):
        if span.start >= done:
            pieces += [text[done : span.start], new, "\\\n" * text[span].count("\n")]
            done = span.stop
    return "".join(pieces) + text[done:]


def _macros(code: str) -> Iterator[tuple[str, slice]]:
    """Each macro without parameters, and where its value stands."""
    for directive in _DIRECTIVE.finditer(code):
        if define := _DEFINE.match(code, *directive.span()):
            yield define[1], slice(define.end(), directive.start() + len(directive[0].rstrip()))


def _constant_variables(code: str) -> Iterator[tuple[str, slice]]:
    """Each `constexpr` or `const` variable, and where its value stands. A parameter is none."""
    tokens = list(_TOKEN.finditer(_DIRECTIVE.sub(lambda found: " " * len(found[0]), code)))
    words = [token[0] for token in tokens] + [";"]
    ends, closers = _group_ends(words), list[str]()
    is_constant, angles = False, 0
    for at, word in enumerate(words[:-1]):
        in_statement = closers[-1:] in ([], ["}"])
        if word in ("const", "constexpr") and in_statement and not angles:
            is_constant = words[at - 1] != ")"  # which would make it a method's
        elif word == "<" and (angles or words[at - 1] == "template"):
            angles += 1
        elif word == ">" and angles:
            angles -= 1
        elif is_constant and in_statement and (span := _initialiser(words, ends, at)):
            yield word, slice(tokens[span[0] - 1].end(), tokens[span[1] - 1].end())
        if word in _CLOSERS:
            closers.append(_CLOSERS[word])
        elif closers and word == closers[-1]:
            closers.pop()
        # A brace after a name holds that name's value, and any other opens a body.
        if word == ";" or (word == "{" and not words[at - 1].isidentifier()):
            is_constant, angles = False, 0


def _group_ends(words: Sequence[str]) -> dict[int, int]:
    """Where each bracket closes."""
    ends, opened = {}, list[int]()
    for at, word in enumerate(words):
        if word in _CLOSERS:
            opened.append(at)
        elif opened and word == _CLOSERS[words[opened[-1]]]:
            ends[opened.pop()] = at
    return ends


def _initialiser(words: Sequence[str], ends: dict[int, int], at: int) -> tuple[int, int] | None:
    """The first token of the value of the variable that is named at `at`, and the one after its last."""
    before = words[at - 1]
    if not words[at].isidentifier() or not (before.isidentifier() or before in (",", ">", "&")):
        return None
    if words[at + 1] == "{" and words[ends.get(at + 1, -2) + 1] in (",", ";"):
        return (at + 2, ends[at + 1]) if at + 1 in ends else None
    if words[at + 1] != "=":
        return None
    end = at + 2
    # A comma between a template's arguments is not followed by `name =` or `name{`.
    while words[end] != ";" and not (words[end] == "," and words[end + 2 : end + 3] in (["="], ["{"])):
        end = ends.get(end, end) + 1
    return at + 2, end

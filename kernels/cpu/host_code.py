"""Leaves the device's code of a preprocessed source, which may also hold `<<<>>>` calls and a `main`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tilewright.kernels.cxx import blanked

# The device compiler's qualifiers. Our headers do not define them, so they outlast the preprocessor.
_QUALIFIER = re.compile(
    r"__(?:aicore|global|vector|cube|host_aicore|host|simd_vf|simd_callee|simt_vf|simt_callee)__\b"
    r"|__mix__ *\([^)\n]*\)|\[aicore(?:, *host)?\]|\[host, *aicore\]"
)
_LINE_MARK = re.compile(r'^# \d+ "(?P<file>(?:\\.|[^"\\])*)"(?P<flags>[ \d]*)$', re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_PUNCTUATION = re.compile(r"[{}();]")
_SCOPE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b([\w:\s]*)|extern\s*`+\s*)")
_TEMPLATE_HEAD = re.compile(r"\s*template\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_FUNCTION = re.compile(r"[^=({]*?\b(\w+)\s*(?:<[^(){}]*>\s*)?\(")
_NO_HOST_FUNCTION = re.compile(r"\b(?:constexpr|using|typedef|operator|static_assert|struct|class|enum)\b")
_NAME = re.compile(r"[A-Za-z_]\w*")


class _Declaration(NamedTuple):
    start: int
    code: str
    namespace: str

    @property
    def head(self) -> re.Match[str] | None:
        """Up to the bracket after a function's name, which is its first group."""
        template = _TEMPLATE_HEAD.match(self.code)
        return _FUNCTION.match(self.code, template.end() if template else 0)

    @property
    def host_function(self) -> str | None:
        head = self.head
        if not head or _NO_HOST_FUNCTION.search(head[0]) or _QUALIFIER.search(self.code.partition("{")[0]):
            return None
        return None if head[1].startswith("__") else head[1]


class Source:
    """A preprocessed source. Files in `our_folder` and the system's are no part of the user's code."""

    def __init__(self, text: str, our_folder: str) -> None:
        self._text = text
        self.code = _users_code(text, our_folder)
        self._declarations = list(_declarations(self.code))

    def entry(self, name: str) -> tuple[str, str]:
        """The namespace of the kernel of this name, and the qualifiers and type before the name."""
        for declaration in self._declarations:
            if "__global__" in declaration.code and (found := re.search(rf"\b{name}\s*\(", declaration.code)):
                return declaration.namespace, declaration.code[: found.start()]
        return "", ""

    def for_host_compiler(self) -> str:
        """Without qualifiers, and without the host's functions that the rest does not name."""
        unused = {it: name for it in self._declarations if (name := it.host_function)}
        named = " ".join(it.code for it in self._declarations if it not in unused)
        while named:
            names = set(_NAME.findall(named)) - {"main"}
            used = [it for it, name in unused.items() if name in names and "<<<" not in it.code]
            named = " ".join(it.code for it in used)
            unused = {it: name for it, name in unused.items() if it not in set(used)}
        pieces, done = [], 0
        for start, code, _ in unused:
            lines = self._text[start : start + len(code)].split("\n")
            pieces += [self._text[done:start], "\n".join(line * line.startswith("# ") for line in lines)]
            done = start + len(code)
        return _QUALIFIER.sub("", "".join(pieces) + self._text[done:])


def _users_code(text: str, our_folder: str) -> str:
    """All else is blanked, and so are literals and directives."""
    marks = list(_LINE_MARK.finditer(text))
    # A system header is entered with the flags 1 and 3. A 3 alone may mark its macro within a user's line.
    system = {mark["file"] for mark in marks if {"1", "3"} <= set(mark["flags"].split())}
    pieces = [" " * marks[0].start()]
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=True):
        part = text[mark.start() : end]
        if mark["file"] in system or mark["file"].startswith(our_folder):
            pieces.append(" " * (len(part) - 1) + "\n")
        else:
            pieces.append(blanked(_DIRECTIVE.sub(lambda found: " " * len(found[0]), part)))
    return "".join(pieces)


def _declarations(code: str) -> Iterator[_Declaration]:
    """Those of every namespace. Each starts at its first word."""
    scopes: list[str] = []
    start = depth = 0
    for mark in _PUNCTUATION.finditer(code):
        if not depth and mark[0] == "{" and (scope := _SCOPE.fullmatch(code, start, mark.start())):
            scopes.append((scope[1] or "").strip())
        elif not depth and mark[0] == "}":
            del scopes[-1:]
        else:
            depth += (mark[0] in "{(") - (mark[0] in "})")
            if depth or mark[0] == ")":
                continue
            declared = code[start : mark.end()].lstrip()
            yield _Declaration(mark.end() - len(declared), declared, "::".join(filter(None, scopes)))
        start = mark.end()

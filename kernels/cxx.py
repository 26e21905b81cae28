"""C++ source as text."""

import re

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])*
    | /\*.*?(?:\*/|\Z)
    | \b(?:u8|[uUL])?R"(?P<mark>[^\s()\\]{0,16})\(.*?(?:\)(?P=mark)"|\Z)
    | "(?:\\.|[^"\\\n])*"?
    | (?P<number>\b\d(?:'?[\w.])*)  # so that the ' of 1'000 opens no character
    | '(?:\\.|[^'\\\n])*'?""",
    re.DOTALL | re.VERBOSE,
)


def blanked(text: str) -> str:
    """The code alone, with every character and line where it was. A literal leaves its place taken."""

    def blank(found: re.Match[str]) -> str:
        if found["number"]:
            return found[0]
        return re.sub("[^\n]", " " if found[0].startswith("/") else "`", found[0])

    return _COMMENT_OR_LITERAL.sub(blank, text)

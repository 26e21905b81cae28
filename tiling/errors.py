"""The one way to say no."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

_MOST_CAUSES = 5


class Refused(ValueError):
    """A request, or a choice of knobs, that cannot be served. The message names the cause."""


class Mistake(Refused):
    """A fault in a user's op itself, and not in the request. The message names its file and line."""


def explain(error: ValidationError, within: str = "") -> Refused:
    return describe(error.errors(include_url=False), within)


def describe(found: Sequence[Mapping[str, Any]], within: str = "") -> Refused:
    """Name the field, its value and the rule for each cause that pydantic found."""
    causes = []
    for cause in found[:_MOST_CAUSES]:
        field = ".".join(filter(None, (within, *map(str, cause["loc"]))))
        if cause["type"] == "missing":
            causes.append(f"{field} is required")
        elif cause["type"] == "extra_forbidden":
            causes.append(f"{field} is not a known field")
        elif isinstance(refusal := cause.get("ctx", {}).get("error"), Refused):
            causes.append(str(refusal))
        else:
            causes.append(f"{field or 'the input'} is {reprlib.repr(cause['input'])}: {cause['msg']}")
    return Refused("; ".join(causes))

"""A tiling request as the commands take it."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from tilewright.service.cli import options

if TYPE_CHECKING:
    from tilewright.tiling.winners import Preference
    from tilewright.tiling.workloads import Workload

OpName = Annotated[str, Argument(metavar="OP", help="Such as view_copy.")]
Body = Annotated[
    str, Argument(metavar="REQUEST", help="The JSON body of `POST /tiling/{op}`; `-` reads standard input.")
]


def read_request(op: str, body: str, **defaults: object) -> tuple["Workload", "Preference"]:
    """`defaults` that are not None fill in what the body leaves out."""
    from tilewright.service.json_text import parse_json, with_op
    from tilewright.tiling.registry import find_op
    from tilewright.tiling.winners import parse_request

    known_op = find_op(op)
    fields = parse_json(sys.stdin.buffer.read() if body == "-" else os.fsencode(body))
    return parse_request(with_op(fields, known_op), **options.given(**defaults))

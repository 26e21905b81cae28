"""The ops that are served. Each has a module of its name in `tiling/ops` and in `kernels/ops`."""

from functools import cache
from importlib import import_module

from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op

OP_NAMES = [
    "view_copy",
    "circular_pad",
    "textract",
    "select_with_bytes_mask",
    "clamp",
]


class UnknownOp(Refused):
    """No op has this name."""


def find_op(name: str) -> Op:
    if name.lower() not in OP_NAMES:
        raise UnknownOp(f"op {name[:40]!r} is unknown: the ops are {', '.join(OP_NAMES)}")
    return _load(name.lower())


def all_ops() -> list[Op]:
    return [_load(name) for name in OP_NAMES]


@cache
def _load(name: str) -> Op:
    op: Op = import_module(f"tilewright.tiling.builtin.{name}" + ".plan" * (name != "clamp")).OP
    return op

"""The ops that this process serves: those of installed packages, ours among them, and any that it loads."""

import threading
from functools import cache
from types import ModuleType

from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.op import Op

ENTRY_POINT_GROUP = "tilewright.ops"

_ops: dict[str, Op] = {}
_installing = threading.RLock()


class UnknownOp(Refused):
    """No op has this name."""


def find_op(name: str) -> Op:
    if op := _ops.get(name) or loaded_op(name):
        return op
    raise UnknownOp(
        f"op {name[:40]!r} is unknown: the ops are {', '.join(_ops)}, and `--ops PATH` loads your own, "
        "as does `tilewright.ops.load(path)`"
    )


def loaded_op(name: str) -> Op | None:
    """A database or an export may well hold results of an op that is not loaded."""
    with _installing:
        _install()
    return _ops.get(name.lower())


def all_ops() -> list[Op]:
    with _installing:
        _install()
    return list(_ops.values())


def register(op: Op) -> None:
    """An op replaces an earlier one from the same place, as when a notebook's cell is run again."""
    loaded_op(op.name)
    _add(op)


def _add(op: Op) -> None:
    other = _ops.get(op.name, op)
    if other.origin.partition(", line ")[0] != op.origin.partition(", line ")[0]:
        raise Mistake(f"{op.origin}: the name {op.name} is taken by an op of {other.origin}")
    _ops[op.name] = op


@cache
def _install() -> None:
    """An entry point names an op, or a module whose ops all count. Ours come first."""
    from importlib.metadata import entry_points

    found = entry_points(group=ENTRY_POINT_GROUP)
    for entry in sorted(found, key=lambda entry: (not entry.value.startswith("tilewright."), entry.name)):
        place = f"the entry point {entry.name} = {entry.value}"
        try:
            target = entry.load()
        except Refused:
            raise
        except Exception as error:
            raise Mistake(f"{place} does not load: {type(error).__name__}: {error}") from None
        members = vars(target).values() if isinstance(target, ModuleType) else [target]
        if not (ops := [member for member in members if isinstance(member, Op)]):
            raise Mistake(f"{place} is no op, nor a module that holds one")
        for op in ops:
            _add(op)

"""The values that an op file hands us: tensors and launches. Each is checked where the author makes it."""

import math
import re
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Literal

import numpy as np

from tilewright.tiling.dtypes import dtype_name
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import MAX_BLOCK_DIM, Argument, ByValue, Tiling
from tilewright.tiling.tensors import Tensor, Tolerance, tolerance_of
from tilewright.tiling.values import MAX_RANK, require_tensor_size

MAX_ARGUMENTS = 256
MAX_TILING_BYTES = 1 << 20
IDENTIFIER = r"[A-Za-z_]\w*"
# Nothing but names, numbers and a template's brackets reaches the C++ that we write around it.
ENTRY = re.compile(rf"{IDENTIFIER}(::{IDENTIFIER})*(\s*<[\w\s,:<>+*.-]*>)?", re.ASCII)
_CONSTANT = re.compile(rf"{IDENTIFIER}(::{IDENTIFIER})*", re.ASCII)


def In(shape: Iterable[int] | int, dtype: Any, *, data: Any = None) -> Tensor:  # noqa: N802
    """A tensor that the kernel reads. `data` is an array, or a function of a NumPy generator."""
    return _tensor("in", shape, dtype, data, None, None)


def Out(  # noqa: N802
    shape: Iterable[int] | int, dtype: Any, *, rtol: float | None = None, atol: float | None = None
) -> Tensor:
    """A tensor that the kernel writes, whole."""
    return _tensor("out", shape, dtype, None, rtol, atol)


def InOut(  # noqa: N802
    shape: Iterable[int] | int,
    dtype: Any,
    *,
    data: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Tensor:
    """A tensor that the kernel changes, or writes only in part."""
    return _tensor("inout", shape, dtype, data, rtol, atol)


def _tensor(
    role: Literal["in", "out", "inout"], shape: Any, dtype: Any, data: Any, rtol: Any, atol: Any
) -> Tensor:
    sizes = tuple(_integer("a size", size) for size in ([shape] if isinstance(shape, Integral) else shape))
    if len(sizes) > MAX_RANK:
        raise Refused(f"a tensor has {len(sizes)} axes: the limit is {MAX_RANK}")
    if min(sizes, default=1) < 1:
        raise Refused(f"a tensor has the shape {list(sizes)}: with a size below 1 there is nothing to launch")
    try:
        name = dtype_name(dtype.__name__ if isinstance(dtype, type) else str(dtype))
    except Refused as refusal:
        raise TypeError(refusal) from None
    usual = tolerance_of(name)
    tolerance = Tolerance(
        float(usual.rtol if rtol is None else rtol), float(usual.atol if atol is None else atol)
    )
    if not all(0 <= bound < math.inf for bound in tolerance):
        raise ValueError(f"rtol is {rtol} and atol is {atol}: each must be finite, and 0 or more")
    tensor = Tensor(sizes, name, role, tolerance, data)
    require_tensor_size(f"a tensor of the shape {list(sizes)}", tensor.nbytes)
    return tensor


class Launch:
    """What `launch` returns. An argument is a tensor's name, `None`, a NumPy scalar, or a struct's bytes."""

    def __init__(
        self,
        block_dim: int,
        arguments: Iterable[Any],
        constants: Mapping[str, Any] = {},
        tiling: Any = b"",
        tiling_key: int = 0,
        workspace_bytes: int = 0,
        entry: str | None = None,
    ) -> None:
        if isinstance(arguments, str):
            raise TypeError(f"arguments is {arguments!r}: it must be a list")
        if isinstance(tiling, int | str):
            raise TypeError(f"tiling is {tiling!r}: it must be bytes")
        if entry is not None and not ENTRY.fullmatch(entry):
            raise ValueError(f"entry is {entry!r}: it must be a kernel's name, such as add or add<half>")
        self.tiling = Tiling(
            key=_within("tiling_key", tiling_key, 0, (1 << 64) - 1),
            block_dim=_within("block_dim", block_dim, 1, MAX_BLOCK_DIM),
            data=memoryview(tiling).tobytes(),
            workspace_bytes=_within("workspace_bytes", workspace_bytes, 0, 1 << 40),
            constants=tuple(sorted((name, _constant(name, value)) for name, value in constants.items())),
            arguments=tuple(map(_argument, arguments)),
            entry=entry,
        )
        _within("the number of arguments", len(self.tiling.arguments or ()), 0, MAX_ARGUMENTS)
        _within("the size of the tiling", len(self.tiling.data), 0, MAX_TILING_BYTES)


def _integer(what: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{what} is {reprlib.repr(value)}: it must be an integer")
    return int(value)


def _within(what: str, value: Any, least: int, most: int) -> int:
    if not least <= (number := _integer(what, value)) <= most:
        raise Refused(f"{what} is {number}: it must be from {least} to {most}")
    return number


def _argument(value: Any) -> Argument:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return ByValue(None, bytes(value), None)
    if isinstance(value, np.generic | np.ndarray) and value.size == 1 and not value.dtype.hasobject:
        if not (fields := value.dtype.fields):
            return ByValue(value.dtype.name, value.tobytes(), value.itemsize)
        return ByValue(None, value.tobytes(), max(field[0].alignment for field in fields.values()))
    raise TypeError(
        f"an argument is {reprlib.repr(value)}: it must be a tensor's name, None, bytes, "
        "or a NumPy scalar such as np.uint32(1), which tells its width"
    )


def _constant(name: str, value: Any) -> str:
    """As C++."""
    if not re.fullmatch(IDENTIFIER, name, re.ASCII):
        raise ValueError(f"a constant is named {name!r}: that is no C++ identifier")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return f"({value})" if int(value) < 0 else str(value)
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return f"({float(value)!r}f)"  # the device has no double
    if isinstance(value, str) and _CONSTANT.fullmatch(value):
        return value
    raise ValueError(f"the constant {name} is {reprlib.repr(value)}: it must be a number or an identifier")

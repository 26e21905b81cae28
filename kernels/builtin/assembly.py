"""What it takes to put a built-in op together."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tilewright.tiling.builtin.elementwise import ub_capacity
from tilewright.tiling.launches import Variant
from tilewright.tiling.op import Compiled, Entry, Kernel
from tilewright.tiling.socs import FAMILIES
from tilewright.tiling.structs import Struct

_FOLDER = Path(__file__).parent


def deferred(name: str, **keywords: Any) -> Callable[..., Any]:
    """The function `module:name` of this package, imported at its first call: a default needs no NumPy."""
    resolve = cache(lambda: resolve_name(f"{__package__}.{name}"))
    return lambda *arguments: resolve()(*arguments, **keywords)


def own_kernel(
    source: str,
    struct: Struct,
    tensors: tuple[str, ...],
    in_place: str | None = None,
    views: tuple[str, ...] = (),
    headers: tuple[str, ...] = (),
    entry: str | None = None,
    **parts: Any,
) -> Kernel[Any, Any]:
    """The entry has the name of `source` unless one is given. One source serves every tiling."""
    entry, text = entry or Path(source).stem, _standalone(_FOLDER / source, struct, headers)
    files = ((Path(source).name, text),)
    version = hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
    return Kernel(
        name="tilewright",
        families=FAMILIES,
        entry=Entry(
            entry, (*tensors, "tiling"), pointer_alignment=1, version=version, in_place=in_place, views=views
        ),
        code=Compiled(lambda tiling, arch: Variant(files, tiling.entry or entry, arch), text),
        ub_capacity=ub_capacity,
        structs=(struct,),
        **parts,
    )


@cache
def _standalone(source: Path, struct: Struct, headers: tuple[str, ...]) -> str:
    """It needs no header but the toolkit's."""
    shared = [_FOLDER / name for name in ("common.h", *headers)]
    parts = (*shared, *filter(Path.exists, [source.with_suffix(".h")]), source)
    code = [part.read_text("utf-8") for part in parts]
    return "\n".join(['#include "kernel_operator.h"\n', struct.c_declaration(), *code])

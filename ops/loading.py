"""Load op files and op projects from this machine's disk, and serve them."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

from tilewright.ops.blame import Place
from tilewright.ops.sources import short_hash
from tilewright.ops.tunable import SHARED_INCLUDE, PathLike
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.op import Op
from tilewright.tiling.registry import register


def load(paths: PathLike | Iterable[PathLike], include: Iterable[PathLike] = ()) -> list[Op]:
    """A path is an op file, an op project, or a folder that holds some. `include` is for the compilers."""
    folders = [Path(folder).expanduser().resolve() for folder in include]
    for missing in (folder for folder in folders if not folder.is_dir()):
        raise Refused(f"the include folder {missing} does not exist")
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    ops: list[Op] = []
    for path in dict.fromkeys(Path(path).expanduser().resolve() for path in listed):
        if not (found := list(_ops_at(path, folders))):
            raise Refused(
                f"{path} holds no op: an op file has a class under @tunable, "
                "and an op project has the folders op_host and op_kernel"
            )
        ops += found
    for op in ops:
        register(op)
    return ops


def _ops_at(path: Path, include: Sequence[Path]) -> Iterator[Op]:
    if not path.exists():
        raise Refused(f"the ops at {path} do not exist")
    if _is_project(path):
        from tilewright.ops.projects import load_project_ops

        yield from load_project_ops(path, include)
    elif path.is_dir():
        inside = sorted(path.iterdir())
        # A folder may hold other scripts too, which must not be run.
        files = [it for it in inside if it.suffix.lower() == ".py" and b"tunable" in it.read_bytes()]
        ops = [op for file in files for op in _ops_in_file(file, include)]
        yield from ops
        # An op file that names a project stands for it.
        projects = (op for folder in filter(_is_project, inside) for op in _ops_at(folder, include))
        yield from (op for op in projects if op.name not in {other.name for other in ops})
    elif path.suffix.lower() == ".py":
        yield from _ops_in_file(path, include)
    else:
        raise Refused(f"{path} is neither a .py file nor a folder: an op file names the kernel's source")


def _is_project(path: Path) -> bool:
    return (path / "op_host").is_dir() and (path / "op_kernel").is_dir()


def _ops_in_file(path: Path, include: Sequence[Path]) -> list[Op]:
    """It runs as a module that may import its neighbours. No bytecode is cached, which could be stale."""
    module = ModuleType(f"tilewright_op_file_{short_hash(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # annotations are looked up through it
    with ExitStack() as stack, Place(str(path), 1).blamed():
        stack.callback(SHARED_INCLUDE.reset, SHARED_INCLUDE.set(include))
        sys.path.append(str(path.parent))
        stack.callback(sys.path.remove, str(path.parent))
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    ops = list({id(it): it for it in vars(module).values() if isinstance(it, Op)}.values())
    names = [op.name for op in ops]
    for twice in (name for name in names if names.count(name) > 1):
        raise Mistake(f"{path}: two of its classes have the name {twice}")
    return ops

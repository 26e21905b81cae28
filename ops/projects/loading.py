"""From a project's folder to its ops. All that needs a compiler on the host's side is done here."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tilewright.kernels.builder import BuildError
from tilewright.ops.projects.definition import Definition
from tilewright.ops.projects.host import build_host, is_for_other_chips, path_of
from tilewright.ops.projects.layout import Layout, code_of
from tilewright.ops.projects.process import TilingProcess
from tilewright.ops.projects.project import Project
from tilewright.ops.projects.requests import ProjectRequest
from tilewright.ops.projects.toolkit import TOOLKIT_HEADERS
from tilewright.ops.projects.wrapper import Wrapper
from tilewright.ops.sources import Sources
from tilewright.tiling.errors import Mistake
from tilewright.tiling.op import Op
from tilewright.tiling.socs import FAMILIES, Family

_log = logging.getLogger(__name__)


def load_project_ops(folder: Path, include: Sequence[Path] = ()) -> list[Op]:
    """Every op of the folder that can be loaded. The others are logged, unless there is none to return."""
    folder = folder.resolve()
    if not ((folder / "op_host").is_dir() and (folder / "op_kernel").is_dir()):
        raise Mistake(f"{folder} is no op project, which has the folders op_host and op_kernel")
    try:
        ops, problems = _Loader(Layout(folder, include)).load()
    except BuildError as error:
        raise Mistake(f"{folder}: the host code does not compile:\n{error}") from None
    except OSError as error:
        raise Mistake(f"{folder}: {error}") from None
    if not ops:
        raise Mistake(
            f"{folder}: {problems[0] if problems else 'no file in op_host defines an op with OP_ADD'}"
        )
    for problem in problems:
        _log.warning("%s is loaded in part: %s", folder, problem)
    return ops


def load_project(folder: Path, include: Sequence[Path] = (), name: str | None = None) -> Op:
    """The folder's only op; of several, the one with this name or else with the folder's."""
    ops = {op.name: op for op in load_project_ops(folder, include)}
    if found := ops.get((name or folder.resolve().name).lower()):
        return found
    if name or len(ops) > 1:
        raise Mistake(f"{folder} defines {', '.join(ops)}: name one of them as the entry")
    return next(iter(ops.values()))


def definition_of(op: Op) -> Definition | None:
    """The operator type, inputs, outputs and attributes of a project's op. Any other op has none."""
    return op.request.definition if issubclass(op.request, ProjectRequest) else None


class _Loader:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._host = self._host_sources()
        self._process = TilingProcess(build_host(self._host), layout.folder)
        self._kernels: dict[Path, Sources] = {}

    def load(self) -> tuple[list[Op], list[str]]:
        """The ops, and why any other is missing."""
        declared, ops = self._process.declared, []
        problems = [f"{path} does not compile:\n{message}" for path, message in declared.left_out.items()]
        # A file that was left out may well register a tiling for the 950, and then ours would not be CANN's.
        lacks_950 = any(map(is_for_other_chips, declared.left_out))
        for op_type, declared_op in declared.ops.items():
            definition = Definition.of(op_type, declared_op)
            families = [it for it in FAMILIES if it in definition.configs and not (it == "950" and lacks_950)]
            wrappers = {family: found for family in families if (found := self._wrapper(definition, family))}
            if not families:
                socs = ", ".join(declared_op.socs) or "no SoC"
                problems.append(f"{op_type} is defined for {socs}, and not for a 910B, a 910_93 or a 950")
            elif not declared_op.has_tiling:
                problems.append(f"no file in op_host registers a tiling function for {op_type}")
            elif not wrappers:
                entry = definition.kernel_of(families[0])[1]
                problems.append(f"no file in op_kernel has the kernel {entry} of {op_type}")
            else:
                project = Project(self._layout.folder, definition, self._process, wrappers)
                ops.append(project.as_op(self._host.version))
        return ops, problems

    def _host_sources(self) -> Sources:
        layout = self._layout
        include = [layout.folder / "op_host", *layout.include, layout.folder / "op_kernel"]
        roots = layout.host_files()
        sources = Sources(roots, include, TOOLKIT_HEADERS)
        included = {Path(path_of(text)) for _, text in sources.copies()[0]}
        more = [
            path for path in layout.common_host_files() if f"{path.stem}.h" in {it.name for it in included}
        ]
        # A host may compute a template key by itself, and the wrapper must still learn how to read one.
        if "ASCENDC_TPL_ARGS_DECL" not in sources.identifiers:
            headers = sorted((layout.folder / "op_kernel").rglob("*.h"))
            more += [path for path in headers if "ASCENDC_TPL_ARGS_DECL" in code_of(path)]
        return Sources([*roots, *more], include, TOOLKIT_HEADERS) if more else sources

    def _wrapper(self, definition: Definition, family: Family) -> Wrapper | None:
        if not (found := self._layout.kernel_file(*definition.kernel_of(family))):
            return None
        path, kernel = found
        if path not in self._kernels:
            with self._layout.kernel_include() as include:
                self._kernels[path] = Sources([path], include)
        auto_sync = self._layout.has_auto_sync(definition.op_type, family)
        return Wrapper(definition, self._process.declared, self._kernels[path], kernel, auto_sync)

"""From a project's folder to its ops. All that needs a compiler on the host's side is done here."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tilewright.kernels.builder import BuildError
from tilewright.ops.projects.definition import Definition
from tilewright.ops.projects.host import HostCode, build_host, is_for_other_chips
from tilewright.ops.projects.layout import Layout
from tilewright.ops.projects.process import TilingProcess
from tilewright.ops.projects.project import Build, Project
from tilewright.ops.projects.requests import ProjectRequest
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
    loader = _Loader(Layout(folder, include))
    try:
        ops = loader.load()
    except OSError as error:
        raise Mistake(f"{folder}: {error}") from None
    if not ops:
        raise Mistake(f"{folder}: {[*loader.problems, 'no file in op_host defines an op with OP_ADD'][0]}")
    for problem in loader.problems:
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
        self._kernels: dict[Path, Sources] = {}
        self._definitions: dict[str, Definition] = {}
        self._builds: dict[str, dict[Family, Build | str]] = {}  # a text says why there is none
        self.problems: list[str] = []  # why an op is missing

    def load(self) -> list[Op]:
        for families, files in self._layout.host_files().items():
            self._add_host(families, HostCode(self._layout, files))
        ops = []
        for op_type, builds in self._builds.items():
            if any(isinstance(build, Build) for build in builds.values()):
                ops.append(Project(self._layout.folder, self._definitions[op_type], builds).as_op())
            else:
                self.problems.append(str(next(iter(builds.values()))))
        return ops

    def _add_host(self, families: Sequence[Family], code: HostCode) -> None:
        try:
            process = TilingProcess(build_host(code.files, code.roots), self._layout.folder)
        except BuildError as error:
            self.problems.append(f"the host code could not be built:\n{error}")
            return
        left_out = {
            path: f"{path} does not compile:\n{why}" for path, why in process.declared.left_out.items()
        }
        for_950 = [left_out.pop(path) for path in [*left_out] if is_for_other_chips(path)]
        self.problems += left_out.values()
        for op_type, declared in process.declared.ops.items():
            definition = Definition.of(op_type, declared, families)
            known = self._definitions.setdefault(op_type, definition)
            if not known.configs:
                socs = ", ".join(declared.socs) or "no SoC"
                self.problems.append(
                    f"{op_type} is defined for {socs}, and not for a 910B, a 910_93 or a 950"
                )
            self._definitions[op_type] = replace(known, configs={**known.configs, **definition.configs})
            for family in (family for family in FAMILIES if family in definition.configs):
                build: Build | str
                # A file that was left out may register a tiling for the 950, so ours might not be CANN's.
                if family == "950" and for_950:
                    build = for_950[0]
                elif not definition.takes_the_calls_of(known):
                    build = f"{op_type} has other tensors or attributes on a {family}"
                elif not declared.has_tiling:
                    build = f"no file in op_host registers a tiling function for {op_type}"
                else:
                    build = self._build(definition, family, process, code)
                self._builds.setdefault(op_type, {})[family] = build
        if not process.declared.ops:
            self.problems += for_950

    def _build(
        self, definition: Definition, family: Family, process: TilingProcess, code: HostCode
    ) -> Build | str:
        stem, entry = definition.kernel_of(family)
        if not (found := self._layout.kernel_file(stem, entry, family)):
            return f"no file in op_kernel has the kernel {entry} of {definition.op_type}"
        path, kernel = found
        if path not in self._kernels:
            with self._layout.kernel_include() as include:
                self._kernels[path] = Sources([path], include)
        auto_sync = self._layout.has_auto_sync(definition.op_type, family)
        wrapper = Wrapper(definition, process.declared, self._kernels[path], kernel, auto_sync)
        return Build(process, code.version, wrapper)

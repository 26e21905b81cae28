"""One operator of a project, as an `Op`: its own tiling function is told of fewer cores or less UB."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field as Described

from tilewright.ops.projects.declared import DTYPE_NAMES
from tilewright.ops.projects.definition import Definition
from tilewright.ops.projects.process import Tiled, TilingProcess
from tilewright.ops.projects.requests import ProjectRequest, request_model, signature
from tilewright.ops.projects.structs import DeclaredStruct
from tilewright.ops.projects.tensors import arguments_of, tensors_of
from tilewright.ops.projects.toolkit import OUR_HEADERS
from tilewright.ops.projects.wrapper import Wrapper
from tilewright.ops.sources import short_hash
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.launches import MAX_BLOCK_DIM, Tiling, Variant
from tilewright.tiling.op import (
    NEEDS_ATOMIC,
    SCHEDULE_MODE,
    Compiled,
    Entry,
    Kernel,
    Knobs,
    Op,
    Plan,
    Registered,
)
from tilewright.tiling.socs import SOCS, Arch, Family, Platform, find_platform
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.values import Positive, require_tensor_size

_CORES = (1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64)
_UB_SIXTEENTHS = (16, 12, 8, 6, 4, 2, 1)
_EXAMPLE_SOCS: dict[Family, str] = {
    "910B": "Ascend910B2",
    "910_93": "Ascend910_9382",
    "950": "Ascend950PR_9599",
}


class ProjectKnobs(Knobs):
    """What the tiling function is told of the chip."""

    cores: Positive | None = Described(None, description="Vector cores")
    ub_bytes: Positive | None = None


class Build(NamedTuple):
    """The host's and the kernel's code for one family of SoCs."""

    process: TilingProcess
    host_version: str
    wrapper: Wrapper


class Project:
    def __init__(self, folder: Path, definition: Definition, builds: Mapping[Family, Build | str]) -> None:
        """A text in place of a build says why there is none."""
        self._folder, self._definition = folder, definition
        self._builds = {family: build for family, build in builds.items() if isinstance(build, Build)}
        self._lacking = {family: why for family, why in builds.items() if isinstance(why, str)}
        self._request = request_model(definition)
        # The two families of one architecture share a kernel.
        socs = [soc for soc in reversed(SOCS) if soc.family in self._builds]
        self._by_arch = {soc.arch: self._builds[soc.family].wrapper for soc in socs}

    def as_op(self) -> Op:
        first = next(iter(self._builds.values())).wrapper
        version = short_hash(*(build.host_version + build.wrapper.version for build in self._builds.values()))
        source_version = short_hash(*(build.wrapper.version for build in self._builds.values()))
        kernel = Kernel(
            name="custom",
            families=(*self._builds, *self._lacking),
            entry=Entry(first.entry, (), 1, version, source_version),
            code=Compiled(self._variant),
            knobs=ProjectKnobs,
            plan=self._plan,
            proposals=_proposals,
            registered=Registered(
                self._definition.op_type, signature(self._definition), self._kernel_files()
            ),
        )
        return Op(
            name=first.kernel.lower(),
            summary=f"The CANN operator {self._definition.op_type}.",
            request=self._request,
            tensors=self._tensors,
            reference=None,
            kernels=(kernel,),
            example=self._guess_example(),
            origin=str(self._folder),
        )

    def _kernel_files(self) -> tuple[tuple[str, bytes], ...]:
        paths = {path for build in self._builds.values() for path in build.wrapper.paths}
        theirs = sorted(path for path in paths if not path.is_relative_to(OUR_HEADERS.resolve()))
        return tuple((os.path.relpath(path, self._folder), path.read_bytes()) for path in theirs)

    def _plan(self, request: ProjectRequest, platform: Platform, knobs: ProjectKnobs) -> Plan:
        if why := self._lacking.get(platform.soc.family):
            raise Mistake(f"{self._folder} cannot be tiled for a {platform.soc.family}: {why}")
        told = Platform(platform.soc, knobs.cores or platform.cores, knobs.ub_bytes or platform.ub_bytes)
        for name in ("cores", "ub_bytes"):
            if getattr(told, name) > (most := getattr(platform, name)):
                raise Refused(f"knobs.{name} is {getattr(told, name)}: it must be from 1 to {most}")
        wrapper = self._by_arch[platform.soc.arch]
        constants = wrapper.constants(self._definition.kinds(platform.soc.family, request.kinds))
        tiled = self._tile(request, told)
        if not 1 <= tiled.block_dim <= MAX_BLOCK_DIM:
            raise Refused(
                f"the tiling function set {tiled.block_dim} blocks: a launch takes 1 to {MAX_BLOCK_DIM}"
            )
        require_tensor_size("the workspace", tiled.workspace_bytes)
        wrapper.template(tiled.key)
        if told != platform and self._changes_the_filling(request, tiled):
            raise Refused(
                "with these knobs, the tiling function changes whether the outputs are filled first"
            )
        settings = {SCHEDULE_MODE: tiled.schedule_mode, NEEDS_ATOMIC: tiled.needs_atomic}
        tiling = Tiling(
            tiled.key,
            tiled.block_dim,
            tiled.data,
            tiled.workspace_bytes,
            tiled.local_memory_bytes or None,
            tuple(sorted([*constants, *((name, str(value)) for name, value in settings.items() if value)])),
            arguments_of(request),
            wrapper.entry,
        )
        struct = DeclaredStruct(declared) if (declared := wrapper.struct(tiled.key)) else None
        return Plan(tiling, ProjectKnobs(cores=told.cores, ub_bytes=told.ub_bytes), struct)

    def _tile(self, request: ProjectRequest, told: Platform) -> Tiled:
        return self._builds[told.soc.family].process.tile(request, told)

    def _variant(self, tiling: Tiling, arch: Arch) -> Variant:
        return self._by_arch[arch].variant(tiling, arch)

    def _tensors(self, request: ProjectRequest) -> dict[str, Tensor]:
        return tensors_of(request, self._is_filled(request))

    def _is_filled(self, request: ProjectRequest) -> bool:
        """CANN gives outputs their initial value only if the tiling function asks, with SetNeedAtomic."""
        for family in self._builds if self._has_initial_values else ():
            with suppress(Refused):
                return bool(self._tile(request, find_platform(_EXAMPLE_SOCS[family])).needs_atomic)
        return False

    def _changes_the_filling(self, request: ProjectRequest, tiled: Tiled) -> bool:
        return self._has_initial_values and bool(tiled.needs_atomic) != self._is_filled(request)

    @property
    def _has_initial_values(self) -> bool:
        return any(output.initial for output in self._definition.outputs)

    def _guess_example(self) -> dict[str, Any]:
        """The definition gives dtypes, but no shapes."""
        definition, family = self._definition, next(iter(self._builds))
        kinds = definition.kinds(family, [None] * len(definition.parameters))
        tensors = [
            None if it.is_optional else {"shape": _guess_shape(it.name), "dtype": DTYPE_NAMES.get(kind.dtype)}
            for it, kind in zip(definition.parameters, kinds, strict=True)
        ]
        inputs, outputs = tensors[: len(definition.inputs)], tensors[len(definition.inputs) :]
        return {"soc": _EXAMPLE_SOCS[family], "inputs": inputs, "outputs": outputs}


def _guess_shape(name: str) -> list[int]:
    if name.lower() in ("gamma", "beta", "weight", "bias"):
        return [1024]
    return [64, 1] if name.lower() in ("rstd", "mean") else [64, 1024]


def _proposals(request: ProjectRequest, platform: Platform) -> Iterator[ProjectKnobs]:
    """The largest first, so that of the knobs that give one tiling, those are kept."""
    cores = sorted({platform.cores, *(count for count in _CORES if count < platform.cores)}, reverse=True)
    shares = (platform.ub_bytes * share // 16 // 256 * 256 for share in _UB_SIXTEENTHS[1:])
    for ub_bytes, count in product([platform.ub_bytes, *filter(None, shares)], cores):
        yield ProjectKnobs(cores=count, ub_bytes=ub_bytes)

"""One operator of a project, as an `Op`: its own tiling function is told of fewer cores or less UB."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field as Described

from tilewright.ops.projects.declared import DTYPE_NAMES
from tilewright.ops.projects.definition import Definition
from tilewright.ops.projects.process import Tiled, TilingProcess
from tilewright.ops.projects.requests import ProjectRequest, request_model
from tilewright.ops.projects.tensors import arguments_of, tensors_of
from tilewright.ops.projects.wrapper import Wrapper
from tilewright.ops.sources import short_hash
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import MAX_BLOCK_DIM, Tiling, Variant
from tilewright.tiling.op import Compiled, Entry, Kernel, Knobs, Op, Plan
from tilewright.tiling.socs import SOCS, Arch, Family, Platform, find_platform
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.values import Positive, require_tensor_size

# What else a tiling function sets. They are among a tiling's constants, unless they are 0.
SCHEDULE_MODE, NEEDS_ATOMIC = "TILEWRIGHT_SCHEDULE_MODE", "TILEWRIGHT_NEEDS_ATOMIC"

_CORES = (1, 2, 4, 8, 12, 16, 20, 24, 32, 40, 48, 56, 64)
_UB_SIXTEENTHS = (16, 12, 8, 6, 4, 2, 1)
_MOST_REMEMBERED = 1024
_EXAMPLE_SOCS: dict[Family, str] = {
    "910B": "Ascend910B2",
    "910_93": "Ascend910_9382",
    "950": "Ascend950PR_9599",
}
_EXAMPLE_SHAPE = [64, 1024]


class ProjectKnobs(Knobs):
    """What the tiling function is told of the chip."""

    cores: Positive | None = Described(None, description="Vector cores")
    ub_bytes: Positive | None = None


class Project:
    def __init__(
        self, folder: Path, definition: Definition, process: TilingProcess, wrappers: Mapping[Family, Wrapper]
    ) -> None:
        self._folder, self._definition, self._process, self._wrappers = folder, definition, process, wrappers
        self._request = request_model(definition)
        self._tile = lru_cache(_MOST_REMEMBERED)(process.tile)
        # The two families of one architecture share a kernel.
        self._by_arch = {soc.arch: wrappers[soc.family] for soc in reversed(SOCS) if soc.family in wrappers}

    def as_op(self, host_version: str) -> Op:
        wrappers = list(self._wrappers.values())
        kernel_version = short_hash(*(f"{it.sources.version} {it.auto_sync}" for it in wrappers))
        version = short_hash(host_version, kernel_version)
        kernel = Kernel(
            name="custom",
            families=tuple(self._wrappers),
            entry=Entry(wrappers[0].entry, (), 1, version, version),
            code=Compiled(self._variant),
            knobs=ProjectKnobs,
            plan=self._plan,
            proposals=_proposals,
        )
        return Op(
            name=wrappers[0].kernel.lower(),
            summary=f"The CANN operator {self._definition.op_type}.",
            request=self._request,
            tensors=self._tensors,
            reference=None,
            kernels=(kernel,),
            example=self._guess_example(),
            origin=str(self._folder),
        )

    def _plan(self, request: ProjectRequest, platform: Platform, knobs: ProjectKnobs) -> Plan:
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
        return Plan(tiling, ProjectKnobs(cores=told.cores, ub_bytes=told.ub_bytes))

    def _variant(self, tiling: Tiling, arch: Arch) -> Variant:
        return self._by_arch[arch].variant(tiling, arch)

    def _tensors(self, request: ProjectRequest) -> dict[str, Tensor]:
        return tensors_of(request, self._is_filled(request))

    def _is_filled(self, request: ProjectRequest) -> bool:
        """CANN gives outputs their initial value only if the tiling function asks, with SetNeedAtomic."""
        for family in self._wrappers if self._has_initial_values else ():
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
        definition, family = self._definition, next(iter(self._wrappers))
        kinds = definition.kinds(family, [None] * len(definition.parameters))
        tensors = [
            None if it.is_optional else {"shape": _EXAMPLE_SHAPE, "dtype": DTYPE_NAMES.get(kind.dtype)}
            for it, kind in zip(definition.parameters, kinds, strict=True)
        ]
        inputs, outputs = tensors[: len(definition.inputs)], tensors[len(definition.inputs) :]
        return {"soc": _EXAMPLE_SOCS[family], "inputs": inputs, "outputs": outputs}


def _proposals(request: ProjectRequest, platform: Platform) -> Iterator[ProjectKnobs]:
    """The largest first, so that of the knobs that give one tiling, those are kept."""
    cores = sorted({platform.cores, *(count for count in _CORES if count < platform.cores)}, reverse=True)
    shares = (platform.ub_bytes * share // 16 // 256 * 256 for share in _UB_SIXTEENTHS[1:])
    for ub_bytes, count in product([platform.ub_bytes, *filter(None, shares)], cores):
        yield ProjectKnobs(cores=count, ub_bytes=ub_bytes)

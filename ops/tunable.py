"""`tunable`: from an author's class to an `Op` like any other."""

import inspect
import linecache
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.kernels.npu.stock import StockMaker
from tilewright.ops.author import ENTRY, IDENTIFIER, Launch
from tilewright.ops.blame import Place
from tilewright.ops.fields import Fields, request_model
from tilewright.ops.knobs import (
    Space,
    checked_space,
    combinations,
    knob_defaults,
    knobs_model,
    require_listed,
)
from tilewright.ops.sources import Sources, short_hash
from tilewright.ops.stock import authors_stock
from tilewright.tiling.launches import Tiling, Variant
from tilewright.tiling.op import Compiled, Entry, Kernel, Knobs, Op, Plan, WholeReference
from tilewright.tiling.socs import FAMILIES, Arch, Platform, find_platform
from tilewright.tiling.tensors import Tensor

PathLike = str | os.PathLike[str]
# The folders of `--include`, while op files are being loaded.
SHARED_INCLUDE: ContextVar[Sequence[Path]] = ContextVar("shared_include", default=())

_EXAMPLE_SOCS = ("Ascend910B2", "Ascend950PR_9599")
_ADDRESSES = ("workspace", "tiling")
# The vendor's build gives these to a registered kernel, which an op file may launch too.
_KEY_MACROS = ("TILING_KEY_IS", "TILING_KEY_LIST", "TILING_KEY_VAR")
_TILING_MACROS = (*_KEY_MACROS, "REGISTER_TILING_DEFAULT", "GET_TILING_DATA_WITH_STRUCT")
_TILING_HEADER = Path(__file__).parent / "projects" / "include" / "kernel" / "tiling_data.h"
_WRAPPER = """#include "kernel_operator.h"
#define TILEWRIGHT_TILING_DATA TilewrightTilingData
{macros}
#include "{source}"
"""


class Chip(NamedTuple):
    """The `soc` that an author's methods get: its figures are those left by the request's caps."""

    name: str
    cores: int
    ub_bytes: int


def tunable(
    source: PathLike | None = None,
    entry: str | None = None,
    *,
    project: PathLike | None = None,
    auto_sync: bool = True,
    include: Iterable[PathLike] = (),
    example: Mapping[str, Any] | None = None,
) -> Callable[[type], Op]:
    """Makes an op of a class. Paths are relative to the file that holds it."""
    caller = inspect.stack(0)[1]
    place = Place(caller.filename, caller.lineno)
    folder = Path(place.file).parent if Path(place.file).is_file() else Path.cwd()
    # In a notebook, each cell is a file, and each run of a cell another.
    origin = str(place) if "__file__" in caller.frame.f_globals else "this interpreter"
    if isinstance(source, type) or (project is None) == (source is None or entry is None):
        raise place.mistake("write @tunable(source=…, entry=…), or @tunable(project=…)")
    with place.blamed():
        named = [include] if isinstance(include, str | os.PathLike) else include
        folders = [*(folder / each for each in named), *SHARED_INCLUDE.get()]
    for missing in (each for each in folders if not each.is_dir()):
        raise place.mistake(f"the include folder {missing} does not exist")

    def decorate(cls: type) -> Op:
        if project is not None:
            from tilewright.ops.projects import load_project
            from tilewright.ops.projects.extended import extend

            return extend(load_project(folder / project, folders, entry), cls, Path(place.file))
        assert source is not None and entry is not None
        if not (folder / source).is_file():
            raise place.mistake(f"the source {folder / source} does not exist")
        with place.blamed():
            sources = Sources([folder / source], folders)
        return _Author(cls, place, sources, entry, auto_sync).as_op(origin, example)

    return decorate


class _Author:
    """Calls the methods of an author's class, and checks what they return."""

    def __init__(self, cls: Any, place: Place, sources: Sources, entry: str, auto_sync: bool) -> None:
        self._cls, self._place, self._sources, self._entry, self._auto_sync = (
            cls,
            place,
            sources,
            entry,
            auto_sync,
        )
        for method in ("tensors", "launch"):
            if not callable(getattr(cls, method, None)):
                raise place.mistake(f"{cls.__name__} needs a method {method}")
        if not ENTRY.fullmatch(entry):
            raise place.mistake(f"entry is {entry!r}: it must be a kernel's name, such as add or add<half>")
        self._places = {
            name: place.of_method(getattr(cls, name))
            for name in ("tensors", "reference", "knobs", "launch", "stock")
            if getattr(cls, name, None)
        }
        self._request = request_model(cls, place)
        self._defaults = knob_defaults(cls.launch, self._places["launch"])
        self._knobs = knobs_model(cls.__name__, self._defaults)

    def as_op(self, origin: str, example: Mapping[str, Any] | None) -> Op:
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self._cls.__name__).lower()
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
            raise self._place.mistake(
                "an op's name needs at most 64 ASCII letters and digits, a letter first"
            )
        linecache.checkcache(self._place.file)
        source_version = short_hash(self._sources.version, str(self._auto_sync))
        version = short_hash(source_version, *linecache.getlines(self._place.file))
        kernel = Kernel(
            name="custom",
            families=FAMILIES,
            entry=Entry(self._entry, (), 1, version, source_version),
            code=Compiled(self._variant),
            knobs=self._knobs,
            plan=self._plan,
            proposals=self._proposals,
            space=self._space,
        )
        return Op(
            name=name,
            summary=inspect.cleandoc(self._cls.__doc__ or name).partition("\n")[0],
            request=self._request,
            tensors=self._tensors,
            reference=WholeReference(self._reference) if "reference" in self._places else None,
            kernels=(kernel,),
            example={"soc": _EXAMPLE_SOCS[0], **example} if example else self._guess_example(),
            origin=origin,
            stock=self._stock if "stock" in self._places else None,
        )

    def _instance(self, request: Fields) -> Any:
        instance = object.__new__(self._cls)
        vars(instance).update(request.by_name())
        return instance

    def _tensors(self, request: Fields) -> dict[str, Tensor]:
        place = self._places["tensors"]
        with place.blamed():
            tensors = self._instance(request).tensors()
            if not isinstance(tensors, Mapping) or not all(isinstance(it, Tensor) for it in tensors.values()):
                raise TypeError("tensors must return a dict of In, Out and InOut, by name")
            for name in tensors:
                if not re.fullmatch(IDENTIFIER, name, re.ASCII) or name in (*_ADDRESSES, "stream"):
                    raise ValueError(f"a tensor cannot be named {name!r}")
            if not any(tensor.is_written for tensor in tensors.values()):
                raise ValueError("no tensor is an Out or an InOut, so there would be nothing to compare")
        return {
            name: tensor._replace(data=place.blamed()(tensor.data)) if callable(tensor.data) else tensor
            for name, tensor in tensors.items()
        }

    def _reference(self, request: Fields, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        wanted = [name for name, tensor in self._tensors(request).items() if tensor.is_written]
        with self._places["reference"].blamed():
            outputs = self._instance(request).reference(**inputs)
            if not isinstance(outputs, Mapping) or outputs.keys() != {*wanted}:
                raise TypeError(f"reference must return a dict with the keys {', '.join(wanted)}")
        return outputs

    def _stock(self, request: Fields) -> StockMaker:
        tensors = self._tensors(request)
        inputs = [name for name, tensor in tensors.items() if tensor.role != "out"]
        return authors_stock(self._instance(request), self._places["stock"], tensors, inputs)

    def _space(self, request: Fields, platform: Platform) -> Space:
        if "knobs" not in self._places:
            return {}
        with self._places["knobs"].blamed():
            listed = self._instance(request).knobs(Chip(platform.soc.name, *platform[1:]))
            if not isinstance(listed, Mapping):
                raise TypeError("knobs must return a dict of lists, by name")
            return checked_space(listed, self._defaults)

    def _proposals(self, request: Fields, platform: Platform) -> Iterator[Knobs]:
        return map(self._knobs.model_validate, combinations(self._space(request, platform), self._defaults))

    def _plan(self, request: Fields, platform: Platform, knobs: Knobs) -> Plan:
        tensors, space, chosen = self._tensors(request), self._space(request, platform), dict(self._defaults)
        for name, value in knobs.to_json().items():
            chosen[name] = require_listed(name, value, space, self._defaults[name])
        with self._places["launch"].blamed():
            launch = self._instance(request).launch(Chip(platform.soc.name, *platform[1:]), **chosen)
            if not isinstance(launch, Launch):
                raise TypeError(f"launch must return a Launch, not {type(launch).__name__}")
            tiling = launch.tiling._replace(entry=launch.tiling.entry or self._entry)
            self._require_known_names(tiling, tensors)
        return Plan(tiling, self._knobs.model_validate(chosen))

    def _require_known_names(self, tiling: Tiling, tensors: Mapping[str, Tensor]) -> None:
        named = {argument for argument in tiling.arguments or () if isinstance(argument, str)}
        if unknown := named - {*tensors, *_ADDRESSES}:
            raise ValueError(
                f"an argument names the tensor {min(unknown)!r}, but there are only {', '.join(tensors)}"
            )
        if lost := [name for name, tensor in tensors.items() if tensor.is_written and name not in named]:
            raise ValueError(f"no argument names the output {lost[0]}")
        if bool(tiling.data) != ("tiling" in named):
            raise ValueError('a launch needs both tiling bytes and the argument "tiling", or neither')
        for name, _ in tiling.constants:
            if name not in self._sources.identifiers:
                raise ValueError(f"the source never mentions the constant {name}")

    def _variant(self, tiling: Tiling, arch: Arch) -> Variant:
        files, defines = self._sources.copies(tiling.constants)
        if not self._sources.identifiers.isdisjoint(_TILING_MACROS):
            wrapper = _WRAPPER.format(macros=_TILING_HEADER.read_text(), source=files[0][0])
            files = (("wrapper.h", wrapper), *files)
        if not self._sources.identifiers.isdisjoint(_KEY_MACROS):
            defines += (("TILING_KEY_VAR", f"{tiling.key}UL"),)
        return Variant(files, tiling.entry or self._entry, arch, defines, self._auto_sync)

    def _guess_example(self) -> dict[str, Any]:
        """The first body that `launch` takes, if any."""
        bodies = [(soc, fields) for soc in _EXAMPLE_SOCS for fields in self._request.guesses()]
        for soc, fields in bodies:
            with suppress(ValueError):  # which both kinds of refusal are
                self._plan(self._request.model_validate(fields), find_platform(soc), self._knobs())
                return {"soc": soc, **fields}
        return {"soc": bodies[0][0], **bodies[0][1]}

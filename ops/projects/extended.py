"""An op file that names a project, to add a reference, input data or a stock call to its op."""

import linecache
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilewright.kernels.npu.stock import StockMaker
from tilewright.ops.blame import Place
from tilewright.ops.projects.requests import ProjectRequest
from tilewright.ops.projects.tensors import name_of
from tilewright.ops.sources import short_hash
from tilewright.ops.stock import authors_stock
from tilewright.tiling.op import Op, WholeReference
from tilewright.tiling.tensors import Tensor


def extend(op: Op, cls: type, op_file: Path) -> Op:
    """The class may have `reference(self, **inputs)`, `stock` likewise and `data(self)`. Each returns a dict.

    `self` has `shapes` and `dtypes`, by the tensors' names, and the attributes as `attrs.name`.
    """
    extension = _Extension(op, cls, Place(str(op_file), 1))
    linecache.checkcache(str(op_file))
    [kernel] = op.kernels
    version = short_hash(kernel.entry.version, *linecache.getlines(str(op_file)))
    return replace(
        op,
        tensors=extension.tensors,
        reference=WholeReference(extension.reference) if hasattr(cls, "reference") else None,
        kernels=(replace(kernel, entry=kernel.entry._replace(version=version)),),
        origin=str(op_file),
        stock=extension.stock if hasattr(cls, "stock") else None,
    )


class _Extension:
    def __init__(self, op: Op, cls: Any, place: Place) -> None:
        self._op, self._cls, self._place = op, cls, place
        for name in {"tensors", "knobs", "launch"} & {*dir(cls)}:
            raise self._place_of(name).mistake(
                f"the project decides {name}: the class may have reference, stock and data"
            )
        if not {"reference", "stock", "data"} & {*dir(cls)}:
            raise place.mistake(f"{cls.__name__} needs a method reference or data, or stock")

    def tensors(self, request: ProjectRequest) -> dict[str, Tensor]:
        tensors = dict(self._op.tensors(request))
        if not hasattr(self._cls, "data"):
            return tensors
        place = self._place_of("data")
        with place.blamed():
            given = self._instance(request).data()
            if not isinstance(given, Mapping) or not given.keys() <= tensors.keys():
                raise TypeError(f"data must return a dict whose keys are among {', '.join(tensors)}")
        for name, data in given.items():
            # What the request or the definition says comes first.
            if (tensor := tensors[name]).data is None:
                data = place.blamed()(data) if callable(data) else data
                tensors[name] = tensor._replace(data=data, role="inout" if tensor.is_written else "in")
        return tensors

    def reference(self, request: ProjectRequest, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        tensors = self.tensors(request)
        wanted = [name for name, tensor in tensors.items() if tensor.is_written]
        names = [name_of(parameter) for parameter in request.definition.inputs]
        with self._place_of("reference").blamed():
            outputs = self._instance(request).reference(**{name: inputs.get(name) for name in names})
            if not isinstance(outputs, Mapping) or not outputs.keys() >= {*wanted}:
                raise TypeError(f"reference must return a dict with the keys {', '.join(wanted)}")
        return outputs

    def stock(self, request: ProjectRequest) -> StockMaker:
        names = [name_of(parameter) for parameter in request.definition.inputs]
        return authors_stock(self._instance(request), self._place_of("stock"), self.tensors(request), names)

    def _instance(self, request: ProjectRequest) -> Any:
        instance, tensors = object.__new__(self._cls), self._op.tensors(request)
        instance.shapes = {name: tensor.shape for name, tensor in tensors.items()}
        instance.dtypes = {name: tensor.dtype for name, tensor in tensors.items()}
        instance.attrs = SimpleNamespace(**request.attribute_values)
        return instance

    def _place_of(self, method: str) -> Place:
        return self._place.of_method(getattr(self._cls, method))

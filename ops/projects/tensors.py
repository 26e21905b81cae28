"""The storages of a request, with their test data, and the kernel's arguments that name them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilewright.ops.projects.declared import DTYPES, Parameter
from tilewright.ops.projects.requests import ProjectRequest, TensorRequest
from tilewright.tiling.launches import Argument
from tilewright.tiling.tensors import Tensor, Tolerance, tolerance_of

_OUTPUT_SHAPES = "computed_shapes"
_WORDS_OF_A_SHAPE = 9  # its rank and eight sizes
# Another tiling may add in another order, which moves a result further than one rounding does.
_RTOL = {"float32": 1e-4, "float16": 2e-3}


def tensors_of(request: ProjectRequest, is_initialised: bool) -> dict[str, Tensor]:
    """`is_initialised` is whether the runtime fills the outputs that the definition gives a value."""
    definition, tensors = request.definition, dict[str, Tensor]()
    for at, (parameter, given) in enumerate(zip(definition.parameters, request.tensors, strict=True)):
        if not given or not given.elements:
            continue
        name, data = name_of(parameter), _data(given)
        usual = tolerance_of(given.dtype)
        tolerance = Tolerance(
            _RTOL.get(given.dtype, usual.rtol) if given.rtol is None else given.rtol,
            usual.atol if given.atol is None else given.atol,
        )
        tensor = Tensor(given.shape, given.dtype, "inout", tolerance, data)
        if at < len(definition.inputs):
            # An op with no outputs must change some input, and its definition does not say which.
            is_changed = given.in_place or not (definition.outputs or _names_a_change(request))
            tensors[name] = tensor if is_changed else tensor._replace(role="in")
        elif name in tensors:
            tensors[name] = tensor._replace(shape=tensors[name].shape, data=tensors[name].data)
        elif is_initialised and parameter.initial:
            tensors[name] = tensor._replace(data=_initial(parameter, given))
        elif parameter.has_computed_shape:
            tensors[name] = tensor._replace(data=0 if data is None else data)
        else:
            tensors[name] = tensor._replace(role="out") if data is None else tensor
    if count := sum(output.has_computed_shape for output in definition.outputs):
        tensors[_OUTPUT_SHAPES] = Tensor((count, _WORDS_OF_A_SHAPE), "uint64", "inout", data=0)
    return tensors


def arguments_of(request: ProjectRequest) -> tuple[Argument, ...]:
    """An absent or empty tensor is a null pointer."""
    definition = request.definition
    tensors = [
        name_of(parameter) if given and given.elements else None
        for parameter, given in zip(definition.parameters, request.tensors, strict=True)
    ]
    shapes = [_OUTPUT_SHAPES] * any(output.has_computed_shape for output in definition.outputs)
    return (*tensors, *shapes, "workspace", "tiling")


def name_of(parameter: Parameter) -> str:
    is_taken = parameter.name in ("workspace", "tiling", "stream", _OUTPUT_SHAPES)
    return parameter.name + "_" * is_taken


def _names_a_change(request: ProjectRequest) -> bool:
    return any(tensor and tensor.in_place for tensor in request.inputs)


def _initial(parameter: Parameter, given: TensorRequest) -> int | float:
    dtypes = (
        [*dict.fromkeys(parameter.dtypes)]
        if len(parameter.initial) != len(parameter.dtypes)
        else parameter.dtypes
    )
    return dict(zip(dtypes, parameter.initial, strict=False)).get(
        DTYPES[given.dtype].number, parameter.initial[0]
    )


def _data(tensor: TensorRequest) -> Any:
    return _within(tensor, *tensor.range) if tensor.range else tensor.values


def _within(tensor: TensorRequest, low: float, high: float) -> Callable[[np.random.Generator], Any]:
    if "float" in tensor.dtype:
        return lambda random: random.uniform(low, high, tensor.shape)
    return lambda random: random.integers(int(low), int(high), tensor.shape)

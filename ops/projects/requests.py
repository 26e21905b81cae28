"""A call of a registered operator: its tensors in the definition's order, and its attributes by name."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StrictInt, create_model, model_validator

from tilewright.kernels.arrays import numpy_dtype
from tilewright.ops.projects.declared import DTYPES, FORMATS, Attribute, Parameter
from tilewright.ops.projects.definition import Definition, Kind
from tilewright.tiling import geometry
from tilewright.tiling.dtypes import BITS, Dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.values import MAX_INTEGER, Value, require_tensor_size

MAX_RANK = 25  # of a gert::Shape
MAX_TENSORS = 128
MAX_VALUES = 1 << 16
MAX_READ_VALUES = 4096  # of an input that the tiling function reads
MAX_LIST = 1024  # entries of an attribute
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _as_float32(value: float) -> float:
    if _FLOAT32_MAX < abs(value) < math.inf:
        raise ValueError("an attribute is a float32")
    return float(np.float32(value))


def _fits_float32(value: float) -> float:
    _as_float32(value)
    return value


def _format_name(spelling: str) -> str:
    name = spelling.strip().upper().removeprefix("FORMAT_")
    if name not in FORMATS:
        raise Refused(f"unsupported format {spelling!r}: the known ones are {', '.join(FORMATS)}")
    return name


def _listed(element: Any, most: int) -> Any:
    return Annotated[tuple[element, ...], Field(max_length=most, fail_fast=True)]


_Int = Annotated[StrictInt, Field(ge=-(1 << 63), lt=1 << 63)]
_Finite = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Float = Annotated[_Finite, AfterValidator(_fits_float32)]
_Number = _Int | _Finite
_Size = Annotated[StrictInt, Field(ge=0, le=MAX_INTEGER)]
_Bound = Annotated[_Finite, Field(ge=0)]
# Each kind's type; the value of an optional attribute whose definition gives none; its letter in a signature.
_ATTRIBUTES: dict[str, tuple[Any, Any, str]] = {
    "Bool": (StrictBool, False, "b"),
    "Int": (_Int, 0, "i"),
    "Float": (_Float, 0.0, "f"),
    "String": (Annotated[str, Field(max_length=MAX_LIST, pattern=r"^[^\x00]*$")], "", "s"),
    "ListBool": (_listed(StrictBool, MAX_LIST), (), "B"),
    "ListInt": (_listed(_Int, MAX_LIST), (), "I"),
    "ListFloat": (_listed(_Float, MAX_LIST), (), "F"),
    "ListListInt": (_listed(_listed(_Int, 64), 64), (), "L"),
}


class TensorRequest(Value):
    shape: Annotated[tuple[_Size, ...], Field(max_length=MAX_RANK, fail_fast=True)]
    dtype: Dtype
    format: Annotated[str, Field(max_length=40), AfterValidator(_format_name)] | None = Field(
        None, description="Such as `NCHW`. It is needed only where the op takes several"
    )
    range: tuple[_Number, _Number] | None = Field(
        None, description="Test data lies from the first number up to the second, which is left out"
    )
    values: Annotated[tuple[_Number, ...], Field(max_length=MAX_VALUES, fail_fast=True)] | _Number | None = (
        Field(None, description="Every element in order, or one number for all")
    )
    in_place: StrictBool = Field(False, description="The kernel also writes this input")
    rtol: _Bound | None = None
    atol: _Bound | None = None

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def each_value(self) -> tuple[int | float, ...]:
        if isinstance(self.values, tuple):
            return self.values
        return () if self.values is None else (self.values,) * self.elements

    def check(self, parameter: Parameter) -> None:
        name, values = parameter.name, self.values
        require_tensor_size(name, math.prod(size or 1 for size in self.shape) * BITS[self.dtype] // 8)
        if self.range and values is not None:
            raise Refused(f"{name} has both a range and values: give one of them")
        if self.range and not 0 < self.range[1] - self.range[0] < math.inf:
            raise Refused(f"the range of {name} is {list(self.range)}: its second number must be the larger")
        if isinstance(values, tuple) and len(values) != self.elements:
            raise Refused(f"{name} has {len(values)} values, but its shape holds {self.elements}")
        if parameter.is_read and self.elements > MAX_READ_VALUES:
            raise Refused(
                f"the tiling function reads {name}, which may have at most {MAX_READ_VALUES} elements"
            )
        if parameter.is_read and self.elements and values is None:
            raise Refused(f'the tiling function reads {name}, so give its "values"')
        if "float" not in self.dtype:
            numbers = list(values) if isinstance(values, tuple) else [] if values is None else [values]
            numbers += [self.range[0], self.range[1] - 1] if self.range else []
            least, most = (0, 1) if self.dtype == "bool" else _limits(self.dtype)
            for number in (it for it in numbers if not (it == int(it) and least <= it <= most)):
                raise Refused(f"{name} is {self.dtype}, so it cannot hold {number}")


def _limits(dtype: str) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return limits.min, limits.max


_Tensors = Annotated[tuple[TensorRequest | None, ...], Field(max_length=MAX_TENSORS, fail_fast=True)]


class Attributes(Value):
    # Their names are aliases, so that none can clash with one of pydantic's.
    model_config = ConfigDict(serialize_by_alias=True, validate_default=False)


class ProjectRequest(Request):
    """Optional tensors that are absent are null, and may be left off the end."""

    definition: ClassVar[Definition]

    inputs: _Tensors
    outputs: _Tensors = ()
    attrs: Attributes

    @cached_property
    def tensors(self) -> tuple[TensorRequest | None, ...]:
        """One for each of the definition's parameters."""
        inputs, outputs = self.definition.inputs, self.definition.outputs
        absent = [(None,) * (len(inputs) - len(self.inputs)), (None,) * (len(outputs) - len(self.outputs))]
        return (*self.inputs, *absent[0], *self.outputs, *absent[1])

    @cached_property
    def kinds(self) -> tuple[Kind | None, ...]:
        def kind(at: int, tensor: TensorRequest) -> Kind:
            dtype, formats = DTYPES[tensor.dtype].number, self.definition.formats(at)
            # CANN converts a tensor to the op's format, where there is but one.
            if tensor.format and len(formats) > 1:
                return Kind(dtype, FORMATS[tensor.format])
            return Kind(dtype, (self.definition.formats(at, dtype) or formats)[0])

        return tuple(kind(at, tensor) if tensor else None for at, tensor in enumerate(self.tensors))

    @cached_property
    def attribute_values(self) -> dict[str, Any]:
        names = (attribute.name for attribute in self.definition.attributes)
        return dict(zip(names, (value for _, value in self.attrs), strict=True))

    @model_validator(mode="after")
    def _check(self) -> Self:
        definition = self.definition
        for role, given, defined in (
            ("input", self.inputs, definition.inputs),
            ("output", self.outputs, definition.outputs),
        ):
            order = (
                f"the {role}s of {definition.op_type} are {', '.join(it.name for it in defined) or 'none'}"
            )
            if len(given) > len(defined):
                raise Refused(f"there are {len(given)} {role}s, but {order}")
            for at, parameter in enumerate(defined):
                if parameter.is_list:
                    raise Refused(f"{parameter.name} is a list of tensors, which tilewright lacks")
                if tensor := at < len(given) and given[at]:
                    tensor.check(parameter)
                elif not parameter.is_optional:
                    raise Refused(f"the {role} {parameter.name} is required: {order}")
        changed = [tensor for tensor in self.inputs if tensor and (tensor.in_place or not definition.outputs)]
        if not any(tensor and tensor.elements for tensor in (*changed, *self.outputs)):
            raise Refused("no tensor that the op writes has an element, so there is nothing to launch")
        first: dict[str, TensorRequest | None] = {}
        for parameter, each in zip(definition.parameters, self.tensors, strict=True):
            other = first.setdefault(parameter.name, each)
            if each and other and (each.elements, each.dtype) != (other.elements, other.dtype):
                raise Refused(
                    f"{parameter.name} is changed in place, so give it alike as input and as output"
                )
        return self

    def geometry(self) -> tuple[int, ...]:
        """`formats/projects.h` computes the same from a tiling context."""
        return self._geometry

    @cached_property
    def _geometry(self) -> tuple[int, ...]:
        return geometry.shortened([*self._tensor_numbers(), *self._attribute_numbers()])

    def _tensor_numbers(self) -> Iterator[int]:
        for at, (tensor, kind) in enumerate(zip(self.tensors, self.kinds, strict=True)):
            if tensor is None or kind is None:
                yield -1
                continue
            yield from (kind.dtype, len(tensor.shape), *tensor.shape)
            if len(self.definition.formats(at)) > 1:
                yield kind.format
            if self.definition.parameters[at].is_read:
                data = values_bytes(tensor)
                yield from np.frombuffer(data + bytes(-len(data) % 8), "<i8").tolist()

    def _attribute_numbers(self) -> Iterator[int]:
        for attribute in self.definition.attributes:
            yield from _numbers_of(attribute, self.attribute_values[attribute.name])


def values_bytes(tensor: TensorRequest) -> bytes:
    with np.errstate(all="ignore"):
        return np.array(tensor.each_value()).astype(numpy_dtype(tensor.dtype)).tobytes()


def _numbers_of(attribute: Attribute, value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        yield len(value)
        yield from (number for each in value for number in _numbers_of(attribute, each))
    elif attribute.kind == "String":
        yield geometry.of_text(value)
    else:
        yield geometry.of_float(_as_float32(value)) if "Float" in attribute.kind else int(value)


def signature(definition: Definition) -> tuple[str, str, str]:
    """What counts in a geometry: a letter for each input, output and attribute."""
    letters = ""
    for at, parameter in enumerate(definition.parameters):
        letter = "v" if parameter.is_read else "t"
        letters += letter.upper() if len(definition.formats(at)) > 1 else letter
    attributes = "".join(_ATTRIBUTES[attribute.kind][2] for attribute in definition.attributes)
    return letters[: len(definition.inputs)], letters[len(definition.inputs) :], attributes


def request_model(definition: Definition) -> type[ProjectRequest]:
    fields: dict[str, Any] = {}
    for at, attribute in enumerate(definition.attributes):
        kind, nothing, _ = _ATTRIBUTES[attribute.kind]
        default = _frozen(attribute.default)
        if default is None:
            default = ... if attribute.is_required else nothing
        # JSON cannot show an infinite default, and a schema leaves out what a factory makes.
        if default is not ... and "Float" in attribute.kind and not np.isfinite(default).all():
            fields[f"attribute_{at}"] = (kind, Field(default_factory=_giving(default), alias=attribute.name))
        else:
            fields[f"attribute_{at}"] = (kind, Field(default, alias=attribute.name))
    attrs = create_model(f"{definition.op_type}Attributes", __base__=Attributes, **fields)
    model = create_model(
        f"{definition.op_type}Request",
        __base__=ProjectRequest,
        __doc__=ProjectRequest.__doc__,
        inputs=(_Tensors, Field(description=", ".join(it.name for it in definition.inputs))),
        outputs=(_Tensors, Field((), description=", ".join(it.name for it in definition.outputs))),
        attrs=(attrs, Field({}, validate_default=True)),
    )
    model.definition = definition
    return model


def _giving(value: Any) -> Callable[[], Any]:
    return lambda: value


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

"""A request's model and geometry, from the annotated attributes of an author's class."""

import typing
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import ConfigDict, Field, StrictBool, TypeAdapter, ValidationError, create_model

from tilewright.ops.blame import Place
from tilewright.tiling import geometry
from tilewright.tiling.errors import explain
from tilewright.tiling.op import Request
from tilewright.tiling.values import Integer
from tilewright.tiling.winners import Preference
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Target

MAX_ITEMS = 1024  # of a list in a request
# The other fields of a body, and the class's own methods.
_TAKEN = {
    *("op", "name", "count", *Target.model_fields, *Preference.model_fields),
    *("tiling_key", "block_dim", "tiling_hex", "workspace_bytes", "local_memory_bytes", "all", "deadline"),
    *("profiled_us", "profiled_blocks"),
    *("tensors", "reference", "launch", "stock"),
}
_KINDS = "int, float, bool, str, a Literal, a list or tuple of those, or one of those or None"


class _Kind(NamedTuple):
    annotation: Any  # for pydantic
    numbers: Callable[[Any], list[int]]  # that stand for a value in the geometry
    guess: Callable[[int], Any]  # a value for an example, given a size


_PLAIN = {
    int: _Kind(Integer, lambda value: [value], lambda size: size),
    bool: _Kind(StrictBool, lambda value: [int(value)], lambda size: False),
    float: _Kind(
        Annotated[float, Field(strict=True, allow_inf_nan=False)],
        lambda value: [geometry.of_float(value)],
        lambda size: 1.0,
    ),
    str: _Kind(
        Annotated[str, Field(max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")],
        lambda value: [geometry.of_text(value)],
        lambda size: "float16",
    ),
}


class Fields(Request):
    """The model names its fields by number, so that an author may use any name of pydantic's or ours."""

    model_config = ConfigDict(serialize_by_alias=True, validate_default=True)
    kinds: ClassVar[Mapping[str, _Kind]]

    def by_name(self) -> dict[str, Any]:
        """Copies, which the author's code may change."""
        return self.model_dump()

    def geometry(self) -> tuple[int, ...]:
        pairs = zip(self.kinds.values(), vars(self).values(), strict=True)
        return geometry.shortened([number for kind, value in pairs for number in kind.numbers(value)])

    @classmethod
    def guesses(cls) -> Iterator[dict[str, Any]]:
        """Bodies that may do for an example."""
        required = [str(field.alias) for field in cls.model_fields.values() if field.is_required()]
        for size in (1 << 16,) * (len(required) == 1) + (1024, 4096, 128, 8, 1):
            yield {name: cls.kinds[name].guess(size) for name in required}


def request_model(cls: type, place: Place) -> type[Fields]:
    with place.blamed():
        hints = typing.get_type_hints(cls, include_extras=True)
    kinds: dict[str, _Kind] = {}
    fields: dict[str, Any] = {}
    for name, hint in hints.items():
        if name.startswith("_") or hint is ClassVar or get_origin(hint) is ClassVar:
            continue
        if name.lower() in _TAKEN:
            raise place.of_field(name).mistake(
                f"the field {name} clashes with one of tilewright's: rename it"
            )
        try:
            kinds[name] = kind = _kind(hint)
            if (default := getattr(cls, name, ...)) is not ...:
                TypeAdapter(kind.annotation).validate_python(default)
        except TypeError as error:
            raise place.of_field(name).mistake(
                f"the field {name} holds {error}: it may be {_KINDS}"
            ) from None
        except ValidationError as error:
            raise place.of_field(name).mistake(f"the default of {explain(error, within=name)}") from None
        fields[f"field_{len(fields)}"] = (kind.annotation, Field(default, alias=name))
    model = create_model(cls.__name__, __base__=Fields, **fields)
    model.kinds = kinds
    return model


def _kind(hint: Any) -> _Kind:
    origin, inner = get_origin(hint), get_args(hint)
    if origin is None and hint in _PLAIN:
        return _PLAIN[hint]
    if origin is Annotated:
        kind = _kind(inner[0])
        return kind._replace(annotation=Annotated[kind.annotation, *inner[1:]])
    if origin is Literal and len({type(value) for value in inner}) == 1:
        return _Kind(hint, _kind(type(inner[0])).numbers, lambda size: inner[0])
    if origin in (Union, UnionType) and len(inner) == 2 and NoneType in inner:
        [kind] = (_kind(arm) for arm in inner if arm is not NoneType)
        return _Kind(
            kind.annotation | None,
            lambda value: [0] if value is None else [1, *kind.numbers(value)],
            kind.guess,
        )
    if (origin is list and inner) or (origin is tuple and inner[1:] == (...,)):
        item = _kind(inner[0])
        listed = origin[item.annotation, *inner[1:]]
        return _Kind(
            Annotated[listed, Field(max_length=MAX_ITEMS, fail_fast=True)],
            lambda values: [len(values), *(number for value in values for number in item.numbers(value))],
            lambda size: [item.guess(size)],
        )
    if origin is tuple and inner:
        items = [_kind(each) for each in inner]
        return _Kind(
            origin[*(item.annotation for item in items)],
            lambda values: [
                n for item, value in zip(items, values, strict=True) for n in item.numbers(value)
            ],
            lambda size: [item.guess(size) for item in items],
        )
    raise TypeError(getattr(hint, "__name__", None) if origin is None else hint)

"""A file's keys in any letter case, as the fields that they stand for."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, get_args

from pydantic import BaseModel

from tilewright.tiling.errors import Refused

Models = tuple[type[BaseModel], ...]


def fold_names(value: Any, *models: type[BaseModel], also: Iterable[str] = ()) -> Any:
    """Respells the keys that are fields of these models, or in `also`, and those of the models within.

    A key stays as it is if a field has just that name, or if it could mean several or none.
    """
    if isinstance(value, list):
        return [fold_names(item, *models, also=also) for item in value]
    if not isinstance(value, Mapping):
        return value
    inner, spellings = _fields(models, tuple(also))
    folded: dict[str, Any] = {}
    for key, item in value.items():
        name = key if key in inner else spellings.get(key.lower()) or key
        if name in folded:
            raise appears_twice(key)
        folded[name] = fold_names(item, *inner[name]) if inner.get(name) else item
    return folded


def field_names(model: type[BaseModel]) -> list[str]:
    """As JSON has them."""
    return list(_fields((model,), ())[0])


def appears_twice(key: str) -> Refused:
    return Refused(f"the key {key[:40]!r} appears twice in one object")


@lru_cache(maxsize=1024)
def _fields(models: Models, also: tuple[str, ...]) -> tuple[dict[str, Models], dict[str, str | None]]:
    """The models within each field; and by a name in lower case, the one field that it can mean."""
    inner: dict[str, Models] = dict.fromkeys(also, ())
    for model in models:
        for name, field in model.model_fields.items():
            inner[field.alias or name] = tuple(_models_in(field.annotation))
    spellings: dict[str, str | None] = {}
    for name in inner:
        spellings[name.lower()] = None if name.lower() in spellings else name
    return inner, spellings


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    elif getattr(annotation, "__origin__", None) is not dict:  # whose keys are data
        for argument in get_args(annotation):
            yield from _models_in(argument)

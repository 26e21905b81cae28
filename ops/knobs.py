"""An author's knobs: their model, the values that a request may choose, and those tried first."""

import inspect
import random
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import isfinite, prod
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr, create_model

from tilewright.ops.blame import Place
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Knobs

MAX_VALUES = 1 << 20  # of one knob
MAX_PROPOSALS = 4096
_ALONE = 32  # values of each knob that are proposed with the other knobs at their defaults

Space = Mapping[str, Sequence[Any]]


class _Numbered(Knobs):
    """Fields go by number, so that a knob may have any name."""

    model_config = ConfigDict(serialize_by_alias=True)


def knob_defaults(launch: Callable[..., Any], place: Place) -> dict[str, Any]:
    """The keywords of `launch(self, soc, …)`."""
    parameters = list(inspect.signature(launch).parameters.values())
    if len(parameters) < 2:
        raise place.mistake("launch must take self, soc, and then the knobs")
    for parameter in parameters[2:]:
        if parameter.default is parameter.empty:
            raise place.mistake(f"the knob {parameter} of launch needs a default, which may be None")
    with place.blamed():
        return {it.name: None if it.default is None else _plain(it.name, it.default) for it in parameters[2:]}


def knobs_model(name: str, defaults: Mapping[str, Any]) -> type[Knobs]:
    value: Any = StrictBool | StrictInt | StrictFloat | StrictStr | None
    fields: dict[str, Any] = {
        f"knob_{number}": (value, Field(None, alias=knob, description=f"{default} if left out"))
        for number, (knob, default) in enumerate(defaults.items())
    }
    return create_model(f"{name}Knobs", __base__=_Numbered, **fields)


def checked_space(listed: Mapping[str, Any], defaults: Mapping[str, Any]) -> Space:
    """What the author's `knobs` returned. A range stays a range, so that a long one costs nothing."""
    space: dict[str, Sequence[Any]] = {}
    for name, values in listed.items():
        if name not in defaults:
            raise TypeError(
                f"knobs names {name!r}, which launch lacks: it takes {', '.join(defaults) or 'none'}"
            )
        if isinstance(values, str) or not hasattr(values, "__iter__"):
            raise TypeError(f"the knob {name} is {reprlib.repr(values)}: it must be a list of values")
        if not isinstance(values, range):
            values = (value for value, _ in zip(values, range(MAX_VALUES + 1), strict=False))
            plain = [_plain(name, value) for value in values if not (value is None is defaults[name])]
            values = list(dict.fromkeys(sorted(plain, key=str) if isinstance(listed[name], set) else plain))
        if len(values[: MAX_VALUES + 1]) > MAX_VALUES:
            raise ValueError(f"the knob {name} has more than {MAX_VALUES} values")
        if values:
            space[name] = values
    return space


def require_listed(name: str, value: Any, space: Space, default: Any) -> Any:
    """The listed value that equals this one: 2.0 is 2, but `true` is not 1."""
    for values in (space.get(name, ()), [default]):
        # A range would compare any other value with each of its own.
        wanted = (
            int(value) if isinstance(value, float) and isinstance(values, range) and value % 1 == 0 else value
        )
        if (type(wanted) is int or not isinstance(values, range)) and wanted in values:
            listed = values[values.index(wanted)]
            if isinstance(listed, bool) == isinstance(value, bool):
                return listed
    legal = space.get(name, [])
    if isinstance(legal, range):
        choices = f"from {legal[0]} to {legal[-1]}" + f" in steps of {legal.step}" * (legal.step != 1)
    else:
        choices = "one of " + ", ".join(map(repr, legal[:_ALONE])) + ", …" * (len(legal) > _ALONE)
    choices = f"{choices}, or its default, {default!r}" if legal else f"its default, {default!r}"
    raise Refused(f"knobs.{name} is {reprlib.repr(value)}: here it can be {choices}")


def combinations(space: Space, defaults: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """All of a small space. Of a large one, each knob on its own and then a sample, the same every time."""
    if prod(map(len, space.values())) <= MAX_PROPOSALS:
        axes = {name: dict.fromkeys([defaults[name], *values]) for name, values in space.items()}
        if prod(map(len, axes.values())) > 4 * MAX_PROPOSALS:  # many knobs, none with its default listed
            axes = {name: dict.fromkeys(values) for name, values in space.items()}
        yield from (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        return
    for name, values in space.items():
        yield from ({name: value} for value in values[:: -(-len(values) // _ALONE)])
    draw = random.Random(0)
    for _ in range(MAX_PROPOSALS):
        yield {name: draw.choice(values) for name, values in space.items()}


def _plain(name: str, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and abs(value) < 1 << 63 and isfinite(value)
    if not (is_number or isinstance(value, str)):
        raise TypeError(
            f"the knob {name} holds {reprlib.repr(value)}: a value must be a number, a bool or a str"
        )
    return value

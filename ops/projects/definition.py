"""An operator's definition: its tensors and attributes, and the dtypes that each SoC takes together."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tilewright.ops.projects.declared import (
    DTYPE_NAMES,
    FORMAT_NAMES,
    FORMATS,
    Attribute,
    Config,
    DeclaredOp,
    Parameter,
)
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import Family

_FAMILIES: dict[str, Family] = {
    "ascend910b": "910B",
    "ascend910_93": "910_93",
    "ascend910_95": "950",
    "ascend950": "950",
}
_MOST_LISTED = 12


class Kind(NamedTuple):
    """A tensor's dtype and format, by CANN's numbers."""

    dtype: int
    format: int


@dataclass(frozen=True)
class Definition:
    op_type: str  # as a profile names it, such as RmsNorm
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: tuple[Attribute, ...]
    configs: Mapping[Family, Config]

    @classmethod
    def of(cls, op_type: str, declared: DeclaredOp, families: Sequence[Family]) -> "Definition":
        common = declared.common
        configs = {
            _FAMILIES[soc.lower()]: Config(
                _replaced(common.inputs, own.inputs), _replaced(common.outputs, own.outputs), own.settings
            )
            for soc, own in declared.socs.items()
            if _FAMILIES.get(soc.lower()) in families
        }
        first = next(iter(configs.values()), common)
        # One request serves every SoC, so one that has further tensors is left out.
        counts = len(first.inputs), len(first.outputs)
        configs = {
            family: it for family, it in configs.items() if (len(it.inputs), len(it.outputs)) == counts
        }
        inputs = tuple(
            each[0]._replace(is_read=any(it.is_read for it in each))
            for each in zip(first.inputs, *(config.inputs for config in configs.values()), strict=False)
        )
        return cls(op_type, inputs, first.outputs, declared.attributes, configs)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.inputs + self.outputs

    def takes_the_calls_of(self, other: "Definition") -> bool:
        def call(it: Definition) -> object:
            return [tensor.is_read for tensor in it.inputs], len(it.outputs), it.attributes

        return call(self) == call(other)

    def kernel_of(self, family: Family) -> tuple[str, str]:
        """The stem of the kernel's file, and its entry."""
        usual = re.sub(r"(?<=[^A-Z_])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self.op_type).lower()
        settings = self.configs[family].settings
        return settings.get("opFile.value", usual), settings.get("opInterface.value", usual)

    def kinds(self, family: Family, given: Sequence[Kind | None]) -> list[Kind]:
        """Those of the first combination that has the given ones. So an absent tensor gets a kind too."""
        rows = self._combinations[family]
        for row in rows:
            if all(kind is None or kind in allowed for kind, allowed in zip(given, row, strict=False)):
                return [kind or allowed[0] for kind, allowed in zip(given, row, strict=False)]
        present = [at for at, kind in enumerate(given) if kind]
        taken = [*dict.fromkeys(", ".join(_described(row[at]) for at in present) for row in rows)]
        asked = ", ".join(
            f"{parameter.name} {_described([kind])}"
            for parameter, kind in zip(self.parameters, given, strict=True)
            if kind
        )
        raise Refused(
            f"{self.op_type} does not take {asked} on a {family}. "
            f"It takes: {'; '.join(taken[:_MOST_LISTED])}{'; and more' * (len(taken) > _MOST_LISTED)}"
        )

    def formats(self, at: int, dtype: int | None = None) -> list[int]:
        """Those that the tensor may have on any SoC, the usual one first."""
        found = [kind.format for kind in self._kinds[at] if dtype in (None, kind.dtype)]
        return sorted(dict.fromkeys(found), key=lambda format: format != FORMATS["ND"])

    @cached_property
    def _kinds(self) -> list[list[Kind]]:
        rows = [row for rows in self._combinations.values() for row in rows]
        return [[*dict.fromkeys(chain(*column))] for column in zip(*rows, strict=False)]

    @cached_property
    def _combinations(self) -> dict[Family, list[list[list[Kind]]]]:
        """For each combination and each tensor, the kinds that it may have."""
        return {family: _combinations(config) for family, config in self.configs.items()}


def _replaced(common: Sequence[Parameter], own: Sequence[Parameter]) -> tuple[Parameter, ...]:
    by_name = {parameter.name: parameter for parameter in common}
    for parameter in own:
        usual = by_name.get(parameter.name, parameter)
        by_name[parameter.name] = parameter._replace(
            dtypes=parameter.dtypes or usual.dtypes,
            formats=parameter.formats or usual.formats,
            is_read=parameter.is_read or usual.is_read,
            initial=parameter.initial or usual.initial,
        )
    return tuple(by_name.values())


def _combinations(config: Config) -> list[list[list[Kind]]]:
    inputs = {parameter.name: parameter for parameter in config.inputs}

    def kinds(parameter: Parameter, row: int) -> list[Kind]:
        typed, laid = inputs.get(parameter.dtype_of, parameter), inputs.get(parameter.format_of, parameter)
        dtypes = typed.dtypes if typed.any_dtype else typed.dtypes[row : row + 1] or typed.dtypes[:1]
        formats = laid.formats if laid.any_format else laid.formats[row : row + 1] or laid.formats[:1]
        return [Kind(dtype, format) for dtype in dtypes or [0] for format in formats or [FORMATS["ND"]]]

    parameters = config.inputs + config.outputs
    count = max((len(parameter.dtypes) for parameter in parameters if not parameter.any_dtype), default=1)
    return [[kinds(parameter, row) for parameter in parameters] for row in range(max(count, 1))]


def _described(kinds: Sequence[Kind]) -> str:
    names = (
        DTYPE_NAMES.get(dtype, f"dtype {dtype}")
        + f" in {FORMAT_NAMES.get(format, f'format {format}')}" * (format != FORMATS["ND"])
        for dtype, format in kinds
    )
    return " or ".join(names)

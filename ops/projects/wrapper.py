"""What CANN's build generates around a kernel: its tiling data, its macros and the entry that is launched."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from tilewright.kernels.cxx import blanked
from tilewright.ops.projects.declared import (
    DTYPE_NAMES,
    DTYPES,
    FORMAT_NAMES,
    FORMATS,
    Declared,
    Field,
    KeyPart,
)
from tilewright.ops.projects.definition import Definition, Kind
from tilewright.ops.projects.host import path_of
from tilewright.ops.projects.structs import definitions
from tilewright.ops.projects.toolkit import OUR_HEADERS
from tilewright.ops.sources import Sources, short_hash
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.launches import Constants, Tiling, Variant
from tilewright.tiling.socs import Arch

_TILING_MACROS = (OUR_HEADERS / "kernel/tiling_data.h").read_text().replace("#pragma once\n", "")
_KEY_MACROS = {"TILING_KEY_IS", "TILING_KEY_LIST", "TILING_KEY_VAR"}
_DEFAULT_STRUCT = re.compile(r"\bREGISTER_TILING_DEFAULT\s*\(([^()]*)\)")
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
_KEYED_STRUCT = re.compile(r'\bREGISTER_TILING_FOR_TILINGKEY\s*\(\s*((?:"[^"]*"\s*)+),([^()]*)\)')
_SHAPE_SETTING = re.compile(r"^[ \t]*#[ \t]*define[ \t]+K_MAX_SHAPE_DIM\b.*", re.MULTILINE)

_ENTRY = """
#pragma push_macro("__global__")
#undef __global__
#define __global__ inline
#include "{source}"
#pragma pop_macro("__global__")

extern "C" __global__ __aicore__ void {entry}({parameters}GM_ADDR workspace, GM_ADDR tiling) {{
    AscendC::SetSysWorkspaceForce(workspace);
    {kernel}({arguments}AscendC::GetUserWorkspace(workspace), tiling);
}}
"""


class Wrapper:
    """Of one kernel file."""

    def __init__(
        self, definition: Definition, declared: Declared, sources: Sources, kernel: str, auto_sync: bool
    ) -> None:
        self.sources, self.kernel, self.auto_sync = sources, kernel, auto_sync
        self.entry = f"tilewright_{kernel}"
        self.version = short_hash(sources.version, str(auto_sync))
        self._definition, self._declared = definition, declared
        self._files, _ = sources.copies()
        self.paths = [Path(path_of(text)) for _, text in self._files]
        self._key_file = next((path for path in map(str, self.paths) if path in declared.keys), "")

    def constants(self, kinds: Sequence[Kind]) -> Constants:
        """The macros for the tensors' dtypes and formats. Only those that the source mentions are kept."""
        macros, inputs = dict[str, str](), {parameter.name for parameter in self._definition.inputs}
        for at, (parameter, kind) in enumerate(zip(self._definition.parameters, kinds, strict=True)):
            is_in_place = at >= len(inputs) and parameter.name in inputs
            name = parameter.name.upper() + "_REF" * is_in_place
            if dtype := DTYPES.get(DTYPE_NAMES.get(kind.dtype, "")):
                macros |= {f"DTYPE_{name}": dtype.kernel_type, f"ORIG_DTYPE_{name}": dtype.macro}
            macros[f"FORMAT_{name}"] = f"FORMAT_{FORMAT_NAMES.get(kind.format, 'ND')}"
        return tuple(sorted(macro for macro in macros.items() if macro[0] in self.sources.identifiers))

    def struct(self, key: int) -> Field | None:
        """The tiling data, where the host declares it."""
        op_type, structs = self._definition.op_type, self._declared.structs
        return structs.get(f"{op_type}_{key}") or structs.get(op_type)

    def template(self, key: int) -> tuple[list[str], str | None]:
        """The kernel's template arguments, and any struct that they choose. Refuses a key with no kernel."""
        if not self._key_file:
            return [], None
        parts = self._declared.keys[self._key_file]
        shifts = [0, *accumulate(part.bits for part in parts)]
        values = {part.name: _decoded(part, key >> shift) for part, shift in zip(parts, shifts, strict=False)}
        selections = self._declared.selections.get(self._key_file) or [()]
        for selection in selections if key >> shifts[-1] == 0 and None not in values.values() else ():
            if all(values[part.name] in part.values for part in selection if part.name in values):
                struct = next((part.name for part in selection if part.kind == "struct"), None)
                return [_argument(part, values[part.name]) for part in parts], struct
        raise Refused(
            f"the tiling function chose the key {key}, for which {self._key_file} selects no kernel"
        )

    def variant(self, tiling: Tiling, arch: Arch) -> Variant:
        arguments, struct = self.template(tiling.key)
        macros = [macro for macro in tiling.constants if macro[0] in self.sources.identifiers]
        if self.sources.identifiers & _KEY_MACROS or self._keyed_structs:
            macros.append(("TILING_KEY_VAR", f"{tiling.key}UL"))
        tensors = [f"tensor{at}" for at in range(len(tiling.arguments or ()) - 2)]
        lines = [
            '#line 1 "<the wrapper that tilewright generates>"',
            # It has no effect once the toolkit's header has been read.
            *_SHAPE_SETTING.findall(blanked(self._files[0][1]))[:1],
            '#include "kernel_operator.h"',
            '#include "kernel_tiling/kernel_tiling.h"',
            *(f"#ifndef {name}\n#define {name} {number}\n#endif" for name, number in self._numbers),
            *(f"#undef {name}\n#define {name} {value}" for name, value in macros),
            *self._struct_definitions,
            *self._struct_choice(tiling.key, struct),
            _TILING_MACROS,
            _ENTRY.format(
                source=self._files[0][0],
                entry=self.entry,
                kernel=self.kernel + f"<{', '.join(arguments)}>" * bool(arguments),
                parameters="".join(f"GM_ADDR {tensor}, " for tensor in tensors),
                arguments="".join(f"{tensor}, " for tensor in tensors),
            ),
        ]
        files = (("wrapper.h", "\n".join(lines)), *self._files)
        return Variant(files, self.entry, arch, (("ASCENDC_TPL_KERNEL", "1"),), self.auto_sync)

    def _struct_choice(self, key: int, selected: str | None) -> Iterator[str]:
        """Which struct GET_TILING_DATA gives."""
        registered, defaults = self.struct(key), self._default_structs
        if registered and registered.type in self._own_structs:
            registered = None
        if registered:
            yield f"using TilewrightTilingData = {registered.type};"
        # A lone default also holds outside the function that registers it.
        usual = defaults[0] if len(defaults) == 1 and not registered else "TilewrightTilingData"
        for condition, struct in [*self._keyed_structs, ("1", selected or usual)]:
            yield f"#if !defined(TILEWRIGHT_TILING_DATA) && ({condition})"
            yield f"#define TILEWRIGHT_TILING_DATA {struct}\n#endif"

    @cached_property
    def _default_structs(self) -> list[str]:
        found = (name for _, text in self._files for name in _DEFAULT_STRUCT.findall(blanked(text)))
        return [*dict.fromkeys(" ".join(name.split()) for name in found)]

    @cached_property
    def _own_structs(self) -> set[str]:
        """The kernel defines these, whatever the host declares. One under an #if may be another SoC's."""
        code = blanked(self._files[0][1])
        return {
            found[1].strip()
            for found in _DEFAULT_STRUCT.finditer(code)
            if (marks := _CONDITIONAL.findall(code, 0, found.start())).count("if") == marks.count("endif")
        }

    @cached_property
    def _keyed_structs(self) -> list[tuple[str, str]]:
        return [
            (" ".join(re.sub(r'["\\]', " ", found[1]).split()), " ".join(found[2].split()))
            for _, text in self._files
            for found in _KEYED_STRUCT.finditer(text)
            if blanked(text)[found.start()] != " "
        ]

    @cached_property
    def _numbers(self) -> list[tuple[str, int]]:
        dtypes = [(dtype.macro, dtype.number) for dtype in DTYPES.values()]
        return [*dtypes, *((f"FORMAT_{name}", number) for name, number in FORMATS.items())]

    @cached_property
    def _struct_definitions(self) -> list[str]:
        is_ours = re.compile(rf"{self._definition.op_type}(_\d+)?").fullmatch
        structs = [struct for name, struct in self._declared.structs.items() if is_ours(name)]
        return [*definitions(it for it in structs if it.type not in self._own_structs).values()]


def _decoded(part: KeyPart, bits: int) -> int | None:
    code = bits % (1 << part.bits)
    if part.kind != "uint":
        return code
    return part.values[code] if code < len(part.values) else None


def _argument(part: KeyPart, value: int | None) -> str:
    if part.kind != "type":
        return str(value)
    if value not in DTYPE_NAMES:
        raise Mistake(f"the template parameter {part.name} has the dtype {value}, which tilewright lacks")
    return DTYPES[DTYPE_NAMES[value]].kernel_type

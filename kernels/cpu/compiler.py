"""Builds variants for the host's CPU, and the engine that they all run on."""

import hashlib
import os
import re
import shlex
import shutil
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from tilewright.kernels.builder import Builder, BuildError, build, run_tool
from tilewright.kernels.cpu.diagnosis import diagnose
from tilewright.kernels.cpu.findings import Finding, NotBuilt
from tilewright.kernels.cpu.host_code import Source
from tilewright.kernels.cpu.launch import Binary
from tilewright.tiling.launches import Variant

_HERE = Path(__file__).parent
INCLUDE = _HERE / "include"
# Integers wrap and products round as on the device, and kernels read one type's bytes as another's.
_SEMANTICS = ("-fwrapv", "-ffp-contract=off", "-fsigned-char", "-fno-strict-aliasing", "-fno-math-errno")
_FLAGS = (*_SEMANTICS, "-fPIC", "-fvisibility=hidden", "-fno-plt", "-pipe", "-w")
# The device's compiler is a clang, and lets more pass than g++ does.
_GCC_FLAGS = ("-fpermissive", "-Wno-narrowing", "-fmax-errors=1", "-fsanitize-coverage=trace-pc")
_CLANG_FLAGS = ("-Wno-everything", "-ferror-limit=1", "-fsanitize-coverage=trace-pc,bb,no-prune")
_ARCH_MACROS = {
    2201: ("__CCE_AICORE__=220", "__DAV_C220_VEC__", "__DAV_VEC__"),
    3510: ("__CCE_AICORE__=310", "__DAV_C310__", "__DAV_C310_VEC__", "__DAV_VEC__"),
}
_INCLUDED = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](\w[\w+-]*(?:[./][\w+-]+)*)[">]', re.MULTILINE)
_FOR_CUBE = re.compile(r"__cube__|__mix__\s*\(\s*[1-9]")
_ENTRY_MARK = "__entry__"  # the entry passes through the preprocessor too
_EXPORTS = """
extern "C" __attribute__((visibility("default"))) void tilewright_describe(int64_t *fields)
{{ ::OnCpu::Entry<decltype(&{entry})>::Describe(fields); }}
extern "C" __attribute__((visibility("default"))) void tilewright_enter(void *const *values)
{{ ::OnCpu::Entry<decltype(&{entry})>::Enter(&{entry}, values); }}
"""


def find_compiler() -> tuple[str, ...]:
    """The command of the host's C++ compiler. Raises `NotBuilt`."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["g++"], ["clang++"], ["c++"]]:
        if shutil.which(command[0]):
            return tuple(command)
    raise _no_compiler(f"CXX names {chosen[0]}, which is not there" if chosen else "install g++, or set CXX")


def build_binary(variant: Variant, builder: Builder | None = None) -> Binary:
    """Through a builder with a `HostCompiler`, if one has variants under way. Raises `NotBuilt`."""

    def build_meanwhile() -> None:
        with suppress(NotBuilt):
            build_engine()

    threading.Thread(target=build_meanwhile).start()
    library = builder.binary(variant) if builder else build(HostCompiler(), variant)
    return Binary(build_engine(), library, variant.entry, variant.arch, variant.auto_sync)


def build_engine() -> Path:
    """Raises `NotBuilt`."""
    return build(_EngineCompiler(), Variant(_texts("engine/*", "include/runner/engine.h"), "engine", 2201))


class _EngineCompiler:
    @property
    def identity(self) -> str:
        return ascii((find_compiler(), compiler_version(find_compiler()), os.uname().machine, _FLAGS))

    def compile(self, variant: Variant, folder: Path) -> Path:
        parts = [f'#include "{name}"\n' for name, _ in variant.files if name.endswith(".cpp")]
        (folder / "all.cpp").write_text("".join(parts))
        try:
            # The engine jumps between stacks, which a fortified longjmp takes for an attack.
            _run(folder, "-std=c++17", "-O2", "-U_FORTIFY_SOURCE", "-shared", "all.cpp", "-o", "engine.so")
        except BuildError as error:
            raise _no_compiler(str(error)) from None
        return folder / "engine.so"


class HostCompiler:
    """Its errors are `NotBuilt`."""

    @property
    def identity(self) -> str:
        return _EngineCompiler().identity + _digest()

    def compile(self, variant: Variant, folder: Path) -> Path:
        # Our headers come first: a source may use the built-in types anywhere, and its macros have any name.
        lines = [
            "#include <runner/entry.h>",
            *(f"#define {name} {value}" for name, value in variant.defines),
            f'#include "{variant.files[0][0]}"',
            f"{_ENTRY_MARK} {variant.entry}",
        ]
        (folder / "all.cpp").write_text("\n".join(lines) + "\n")
        # A header that nobody has, such as acl/acl.h, is empty.
        for name in {name for _, text in variant.files for name in _INCLUDED.findall(text)}:
            with suppress(OSError):
                (folder / "absent" / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / "absent" / name).touch()
        try:
            return _compile(variant, folder, "c++17")
        except _NeedsNewerLookup:
            return _compile(variant, folder, "c++2a")


class _NeedsNewerLookup(Exception):
    """clang finds `Add<half>(x…)` in the namespace of `x`, and g++ does so only as of C++20."""


def _compile(variant: Variant, folder: Path, standard: str) -> Path:
    macros = [f"__NPU_ARCH__={variant.arch}", *_ARCH_MACROS[variant.arch]]
    options = (
        f"-std={standard}",
        *(f"-D{macro}" for macro in macros),
        f"-I{INCLUDE}",
        "-idirafter",
        "absent",
    )
    text = code = ""
    try:
        _run(folder, *options, "-E", "all.cpp", "-o", "all.ii")
        text, _, entry = (folder / "all.ii").read_text("utf-8", "surrogateescape").rpartition(_ENTRY_MARK)
        source = Source(text, str(INCLUDE))
        code = source.code
        device = f'{source.for_host_compiler()}\n# 1 "the entry"\n{_exports(source, entry.strip())}\n'
        (folder / "device.ii").write_text(device, "utf-8", "surrogateescape")
        own_flags = _CLANG_FLAGS if "clang" in compiler_version(find_compiler()) else _GCC_FLAGS
        # With built-ins, the call of a kernel named `hypot` or `exp` is dropped as having no effect.
        _run(folder, f"-std={standard}", "-O1", "-fno-builtin", *own_flags, "-c", "device.ii")
        _run(folder, "-shared", "device.o", "-o", "kernel.so")
    except NotBuilt:
        raise
    except BuildError as error:
        output = str(error).partition("\n")[2] or str(error)
        undeclared = re.search(r"'(\w+)' was not declared", output)
        if undeclared and standard == "c++17" and re.search(rf"\b{undeclared[1]}\s*<", code):
            raise _NeedsNewerLookup from None
        absent = re.findall(r'^# 1 "absent/(.*?)"', text, re.MULTILINE)
        ours = "".join(header for _, header in _texts("include/**/*.h"))
        raise NotBuilt(diagnose(output, code, absent, str(INCLUDE), ours)) from None
    return folder / "kernel.so"


def _exports(source: Source, entry: str) -> str:
    name = entry.partition("<")[0].rpartition("::")[2].strip()
    namespace, qualifiers = source.entry(re.escape(name))
    if not qualifiers:
        raise NotBuilt(Finding("compile", f"the source has no __global__ function named {name}"))
    if _FOR_CUBE.search(qualifiers):
        raise NotBuilt(Finding("refused", f"{name} is declared as a cube or mixed kernel"))
    exports = _EXPORTS.format(entry=entry)
    return f"namespace {namespace} {{ {exports} }}" if namespace else exports


def _run(folder: Path, *options: str) -> None:
    run_tool([*find_compiler(), *_FLAGS, *options], folder, {"LC_ALL": "C"})


def _no_compiler(cause: str) -> NotBuilt:
    return NotBuilt(Finding("lacking", f"the CPU runner needs a C++17 compiler: {cause}"))


@cache
def compiler_version(command: tuple[str, ...]) -> str:
    try:
        return run_tool([*command, "--version"], _HERE)
    except (BuildError, OSError) as error:
        raise _no_compiler(str(error)) from None


@cache
def _texts(*patterns: str) -> tuple[tuple[str, str], ...]:
    paths = sorted(path for pattern in patterns for path in _HERE.glob(pattern))
    return tuple((path.name, path.read_text("utf-8")) for path in paths)


@cache
def _digest() -> str:
    """Of all of ours that decides what becomes of a variant."""
    return hashlib.sha256(ascii(_texts("include/**/*.h", "compiler.py", "host_code.py")).encode()).hexdigest()

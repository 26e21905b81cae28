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
_FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fsigned-char",
    "-w",
)
_LIBRARY = ("-shared", "-fvisibility=hidden", "-fno-plt", "-fno-math-errno", "-pipe")
_ARCH_MACROS = {
    2201: ("__CCE_AICORE__=220", "__DAV_C220_VEC__", "__DAV_VEC__"),
    3510: ("__CCE_AICORE__=310", "__DAV_C310__", "__DAV_C310_VEC__", "__DAV_VEC__"),
}
_INCLUDED = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](\w[\w+-]*(?:[./][\w+-]+)*)[">]', re.MULTILINE)
_FOR_CUBE = re.compile(r"__cube__|__mix__\s*\(\s*[1-9]")


def find_compiler() -> tuple[str, ...]:
    """The command of the host's C++ compiler. Raises `NotBuilt`."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["g++"], ["clang++"], ["c++"]]:
        if shutil.which(command[0]):
            return tuple(command)
    cause = f"CXX names {chosen[0]}, which is not there" if chosen else "install g++ or clang++, or set CXX"
    raise NotBuilt(Finding("lacking", f"the CPU runner needs a C++17 compiler: {cause}"))


@cache
def _version(command: tuple[str, ...]) -> str:
    return run_tool([*command, "--version"], _HERE) + os.uname().machine


@cache
def _texts(*patterns: str) -> tuple[tuple[str, str], ...]:
    paths = sorted(path for pattern in patterns for path in _HERE.glob(pattern))
    return tuple((path.name, path.read_text("utf-8")) for path in paths)


@cache
def _digest() -> str:
    """Of all that decides what becomes of a variant."""
    texts = _texts("include/**/*.h", "compiler.py", "host_code.py")
    return hashlib.sha256(ascii(texts).encode()).hexdigest()


class _EngineCompiler:
    @property
    def identity(self) -> str:
        return ascii((find_compiler(), _version(find_compiler()), _FLAGS, _LIBRARY))

    def compile(self, variant: Variant, folder: Path) -> Path:
        parts = [f'#include "{name}"\n' for name, _ in variant.files if name.endswith(".cpp")]
        (folder / "all.cpp").write_text("".join(parts))
        # The engine jumps between stacks, which a fortified longjmp takes for an attack.
        options = ("-O2", "-U_FORTIFY_SOURCE", "all.cpp", "-o", "engine.so")
        try:
            run_tool([*find_compiler(), *_FLAGS, *_LIBRARY, *options], folder)
        except BuildError as error:
            raise NotBuilt(Finding("lacking", f"the CPU runner needs a C++17 compiler: {error}")) from None
        return folder / "engine.so"


def build_engine() -> Path:
    """Raises `NotBuilt`."""
    return build(_EngineCompiler(), Variant(_texts("engine/*", "include/runner/engine.h"), "engine", 2201))


class HostCompiler:
    """Its errors are `NotBuilt`."""

    @property
    def identity(self) -> str:
        return _EngineCompiler().identity + _digest()

    def compile(self, variant: Variant, folder: Path) -> Path:
        source, absent = None, folder / "absent"
        # Host headers, such as acl/acl.h, are empty unless the system has them.
        for name in {name for _, text in variant.files for name in _INCLUDED.findall(text)}:
            with suppress(OSError):
                (absent / name).parent.mkdir(parents=True, exist_ok=True)
                (absent / name).touch()
        text = ""
        try:
            text = self._preprocess(variant, folder)
            source = Source(text, str(INCLUDE))
            return self._compile(source, variant.entry, folder)
        except NotBuilt:
            raise
        except BuildError as error:
            missing = list(dict.fromkeys(re.findall(r'^# 1 "absent/(.*?)"', text, re.MULTILINE)))
            ours = "".join(text for _, text in _texts("include/**/*.h"))
            output = str(error).partition("\n")[2] or str(error)
            finding = diagnose(output, source.code if source else "", missing, str(INCLUDE), ours)
            raise NotBuilt(finding) from None

    def _preprocess(self, variant: Variant, folder: Path) -> str:
        # The device compiler has its types built in, so a source may use them before any include.
        (folder / "all.cpp").write_text(f'#include <runner/entry.h>\n#include "{variant.files[0][0]}"\n')
        macros = [
            f"__NPU_ARCH__={variant.arch}",
            *_ARCH_MACROS[variant.arch],
            *map("=".join, variant.defines),
        ]
        options = (*(f"-D{macro}" for macro in macros), f"-I{INCLUDE}", "-idirafter", "absent")
        run_tool(
            [*find_compiler(), *_FLAGS, *options, "-E", "all.cpp", "-o", "all.ii"], folder, {"LC_ALL": "C"}
        )
        return (folder / "all.ii").read_text("utf-8", "surrogateescape")

    def _compile(self, source: Source, entry: str, folder: Path) -> Path:
        name = entry.partition("<")[0].rpartition("::")[2].strip()
        namespace, qualifiers = source.entry(re.escape(name))
        if not qualifiers:
            raise NotBuilt(Finding("compile", f"the source has no __global__ function named {name}"))
        if _FOR_CUBE.search(qualifiers):
            raise NotBuilt(Finding("refused", f"{name} is declared as a cube or mixed kernel"))
        exports = _EXPORTS.format(entry=entry)
        exports = f"namespace {namespace} {{ {exports} }}" if namespace else exports
        text = f'{source.for_host_compiler()}\n# 1 "the entry"\n{exports}\n'
        (folder / "device.ii").write_text(text, "utf-8", "surrogateescape")
        # The device's compiler is a clang, and lets more pass than g++ does.
        is_clang = "clang" in _version(find_compiler())
        lenience = ("-Wno-everything", "-ferror-limit=1") if is_clang else ("-fpermissive", "-fmax-errors=1")
        options = ("-O1", "-Wno-narrowing")
        counting = "-fsanitize-coverage=trace-pc" + ",no-prune,bb" * is_clang
        compiler = (*find_compiler(), *_FLAGS, *_LIBRARY[1:])
        run_tool([*compiler, *lenience, *options, counting, "-c", "device.ii"], folder, {"LC_ALL": "C"})
        run_tool([*compiler, "-shared", "device.o", "-o", "kernel.so"], folder)
        return folder / "kernel.so"


_EXPORTS = """
extern "C" __attribute__((visibility("default"))) void tilewright_describe(int64_t *fields)
{{ ::OnCpu::Entry<decltype(&{entry})>::Describe(fields); }}
extern "C" __attribute__((visibility("default"))) void tilewright_enter(void *const *values)
{{ ::OnCpu::Entry<decltype(&{entry})>::Enter(&{entry}, values); }}
"""


def build_binary(variant: Variant, builder: Builder | None = None) -> Binary:
    """Through a builder with a `HostCompiler`, if one has variants under way. Raises `NotBuilt`."""

    def build_meanwhile() -> None:
        with suppress(NotBuilt):
            build_engine()

    threading.Thread(target=build_meanwhile).start()
    library = builder.binary(variant) if builder else build(HostCompiler(), variant)
    return Binary(build_engine(), library, variant.entry, variant.arch, variant.auto_sync)

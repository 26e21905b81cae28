"""Compiles a project's host code, unmodified, into a program that tiles on request."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from tilewright.kernels.builder import BuildError, build, run_tool
from tilewright.kernels.cpu.compiler import compiler_version, find_compiler
from tilewright.kernels.cxx import blanked
from tilewright.ops.projects.layout import Layout
from tilewright.ops.projects.toolkit import ALWAYS_INCLUDED, OUR_HEADERS, STAND_INS, TOOLKIT_HEADERS
from tilewright.ops.sources import Sources, short_hash
from tilewright.tiling.launches import Variant

_HEADERS = OUR_HEADERS / "host"
# The op may do without a file for another chip, or without the file of another op in its folder.
_FOR_OTHER_CHIPS = re.compile(r"arch(?!22|32)\d\d|regbase|310|950|910_?95|_apt|simt", re.IGNORECASE)
_ERROR = re.compile(r"^.*\berror:.*$", re.MULTILINE)
_NOT_FOUND = re.compile(r"error: '?(\S+?)'?(?:: No such file| file not found)")
_UNDECLARED = re.compile(
    "not a member|no member|not (been )?declared|undeclared|not name a type|unknown type"
)
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )(_Z\w+)")
_UNDEFINED_VARIABLE = re.compile(r"undefined (?:reference to [`']|symbol: )(?!vtable|typeinfo|VTT)[^(\n]*\n")
_MOST_ERRORS = 3
_EXPORTED = re.compile(r"^#define TILEWRIGHT_APPLY_WINNER\(", re.MULTILINE)
_APPLYING = r"\bTILEWRIGHT_APPLY_WINNER\([^()]*\);[ \t]*(//.*)?"


class HostCode:
    """The host's sources, less any lines that put winners back: those are no part of what is tuned."""

    def __init__(self, layout: Layout, roots: Sequence[Path]) -> None:
        include = [layout.folder / "op_host", *layout.include, layout.folder / "op_kernel"]
        sources = Sources(roots, include, TOOLKIT_HEADERS)
        texts = {Path(path_of(text)).name: text for _, text in sources.copies()[0]}
        more = [path for path in layout.common_host_files() if f"{path.stem}.h" in texts]
        # A host may compute a template key by itself, and the wrapper must still learn how to read one.
        if "ASCENDC_TPL_ARGS_DECL" not in sources.identifiers:
            more += layout.kernel_headers_with("ASCENDC_TPL_ARGS_DECL")
        exports = [rf"(.*/)?{re.escape(name)}" for name, text in texts.items() if _EXPORTED.search(text)]
        if more or exports:
            sources = Sources(
                [*roots, *more], include, re.compile("|".join([TOOLKIT_HEADERS.pattern, *exports]))
            )
        added = re.compile("|".join([_APPLYING, *(rf'#[ \t]*include[ \t]*["<]{it}[">].*' for it in exports)]))
        self.roots = sources.root_names
        self.files = tuple((name, added.sub("", text)) for name, text in sources.copies()[0])
        # Without the line that says where each file lies, and without the blank ones.
        lines = (line for _, text in self.files for line in text.split("\n")[1:])
        self.version = short_hash(*filter(None, map(str.strip, lines)))


def build_host(files: tuple[tuple[str, str], ...], roots: Sequence[str]) -> Path:
    """The program that `process.py` talks to. Raises `BuildError`."""
    # Nothing of the host's code depends on the architecture.
    return build(_HostCompiler(), Variant(files, " ".join(roots), 2201))


def is_for_other_chips(path: str) -> bool:
    return bool(_FOR_OTHER_CHIPS.search(path.rpartition("op_host")[2]))


def path_of(copy: str) -> str:
    """The file that a copy's first line names."""
    escaped = copy.partition("\n")[0].partition('"')[2][:-1]
    return os.fsdecode(escaped.encode().decode("unicode_escape").encode("latin-1"))


class _Tool:
    def __init__(self) -> None:
        self.command = _command(find_compiler())

    @cached_property
    def identity(self) -> str:
        ours = [path.read_text() for path in sorted(_HEADERS.iterdir())]
        return short_hash(
            type(self).__name__, *self.command, compiler_version(self.command), *ours, str(STAND_INS)
        )

    def prepare(self, folder: Path) -> None:
        """Puts our headers into the folder, under CANN's names."""
        for path in _HEADERS.iterdir():
            (folder / path.name).write_bytes(path.read_bytes())
        for name, ours in STAND_INS.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f'#include "{ours}"\n')

    def compile_file(self, name: str, folder: Path) -> str:
        run_tool(
            [*self.command, "-I.", "-include", ALWAYS_INCLUDED, "-xc++", "-c", name, f"-o{name}.o"], folder
        )
        return f"{name}.o"


class _Precompiler(_Tool):
    def compile(self, variant: Variant, folder: Path) -> Path:
        self.prepare(folder)
        run_tool([*self.command, "-xc++-header", ALWAYS_INCLUDED, "-oprecompiled"], folder)
        return folder / "precompiled"


class _ServerCompiler(_Tool):
    """For the part that all projects share."""

    def compile(self, variant: Variant, folder: Path) -> Path:
        self.prepare(folder)
        parts = sorted(path.name for path in _HEADERS.glob("*.cpp"))
        (folder / "all.cpp").write_text("".join(f'#include "{name}"\n' for name in parts))
        return folder / self.compile_file("all.cpp", folder)


class _HostCompiler(_Tool):
    def compile(self, variant: Variant, folder: Path) -> Path:
        self.prepare(folder)
        nothing, texts, left_out = Variant((), "", variant.arch), dict(variant.files), {}
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            server = pool.submit(build, _ServerCompiler(), nothing)
            # g++ passes over one that it cannot use, whereas clang++ would stop.
            if "clang" not in compiler_version(self.command):
                (folder / f"{ALWAYS_INCLUDED}.gch").symlink_to(build(_Precompiler(), nothing))
            builds = {name: pool.submit(self.compile_file, name, folder) for name in variant.entry.split()}
        (folder / "server.o").symlink_to(server.result())
        objects = ["server.o"]
        for name, done in builds.items():
            try:
                objects.append(done.result())
            except BuildError as error:
                path = path_of(texts[name])
                left_out[path] = _explained(str(error))
                if not (is_for_other_chips(path) or "OP_ADD" in blanked(texts[name])):
                    raise BuildError(left_out[path]) from None
        return self._link(objects, left_out, folder)

    def _link(self, objects: list[str], left_out: dict[str, str], folder: Path) -> Path:
        """A function that nothing defines gets a body that says so, since most calls never come to it."""
        missing: set[str] = set()
        while True:
            text = f"const char* const tilewright_host::kLeftOut = {json.dumps(json.dumps(left_out))};\n"
            for at, symbol in enumerate(sorted(missing)):
                text += f'void missing{at}() __asm__("{symbol}");\n'
                text += f'void missing{at}() {{ tilewright_host::ReportMissing("{symbol}"); }}\n'
            (folder / "rest.cpp").write_text(f'#include "registry.h"\n{text}')
            rest = self.compile_file("rest.cpp", folder)
            link = [*self.command, *objects, rest, "-ldl", "-ohost"]
            if not (failure := _failure(link, folder)):
                return folder / "host"
            more = {*_UNDEFINED.findall(_failure([*link, "-Wl,--no-demangle"], folder))} - missing
            # Nothing can stand in for a variable, which would be read in silence.
            if not more or _UNDEFINED_VARIABLE.search(failure):
                raise BuildError(failure)
            missing |= more


def _failure(command: Sequence[str], folder: Path) -> str:
    try:
        run_tool(command, folder)
    except BuildError as error:
        return str(error)
    return ""


@cache
def _command(compiler: tuple[str, ...]) -> tuple[str, ...]:
    command = (*compiler, "-std=c++17", "-w", "-fpermissive", "-pthread")
    # Where the compiler can, it zeroes what the code leaves unset, so that a tiling's padding never varies.
    with suppress(BuildError):
        zeroing = (*command, "-ftrivial-auto-var-init=zero")
        run_tool([*zeroing, "-fsyntax-only", "-xc++", os.devnull], Path.cwd())
        return zeroing
    return command


def _explained(output: str) -> str:
    errors = "\n".join(_ERROR.findall(output)[:_MOST_ERRORS]) or output
    if header := _NOT_FOUND.search(errors):
        return (
            f"{errors}\nIf {header[1]} is the project's, name its folder with --include. "
            "If it is CANN's, tilewright lacks it, which is no fault of the project."
        )
    if re.search("TCubeTiling|matmul_tiling|Mc2", errors):
        return f"{errors}\ntilewright lacks the tiling of cube and multi-device kernels."
    if _UNDECLARED.search(errors):
        return f"{errors}\nIf that name is CANN's, tilewright lacks it, which is no fault of the project."
    return errors

"""Compiles a project's host code, unmodified, into a program that tiles on request."""

import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from tilewright.kernels.builder import BuildError, build, run_tool
from tilewright.ops.projects.toolkit import ALWAYS_INCLUDED, OUR_HEADERS, STAND_INS
from tilewright.ops.sources import Sources, blanked, short_hash
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Variant

_HEADERS = OUR_HEADERS / "host"
# The op may do without a file for another chip, or without the file of another op in its folder.
_FOR_OTHER_CHIPS = re.compile(r"arch(?!22|32)\d\d|regbase|310|950|910_?95|_apt|simt", re.IGNORECASE)
_ERROR = re.compile(r"^.*\berror\b.*$", re.MULTILINE)
_NOT_FOUND = re.compile(r"error: '?(\S+?)'?(?:: No such file| file not found)")
_UNDECLARED = re.compile(
    "not a member|no member|not (been )?declared|undeclared|not name a type|unknown type"
)
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )(_Z\w+)")
_MOST_ERRORS = 3


def build_host(sources: Sources) -> Path:
    """The program that `process.py` talks to. Raises `BuildError`."""
    files, _ = sources.copies()
    # Nothing of the host's code depends on the architecture.
    return build(_HostCompiler(), Variant(files, " ".join(sources.root_names), 2201))


def is_for_other_chips(path: str) -> bool:
    return bool(_FOR_OTHER_CHIPS.search(path.rpartition("op_host")[2]))


def path_of(copy: str) -> str:
    """The file that a copy's first line names."""
    escaped = copy.partition("\n")[0].partition('"')[2][:-1]
    return os.fsdecode(escaped.encode().decode("unicode_escape").encode("latin-1"))


class _Tool:
    def __init__(self) -> None:
        self.command = _command(os.environ.get("CXX") or "c++")

    @cached_property
    def identity(self) -> str:
        ours = [path.read_text() for path in sorted(_HEADERS.iterdir())]
        return short_hash(type(self).__name__, *self.command, _version(self.command), *ours, str(STAND_INS))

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
            if "clang" not in _version(self.command):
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
            try:
                run_tool([*self.command, *objects, rest, "-Wl,--no-demangle", "-ldl", "-ohost"], folder)
                return folder / "host"
            except BuildError as error:
                if {*_UNDEFINED.findall(str(error))} <= missing:
                    raise
                missing |= {*_UNDEFINED.findall(str(error))}


@cache
def _command(compiler: str) -> tuple[str, ...]:
    command = (*shlex.split(compiler), "-std=c++17", "-w", "-fpermissive", "-pthread")
    _version(command)
    # Where the compiler can, it zeroes what the code leaves unset, so that a tiling's padding never varies.
    with suppress(BuildError):
        zeroing = (*command, "-ftrivial-auto-var-init=zero")
        run_tool([*zeroing, "-fsyntax-only", "-xc++", os.devnull], Path.cwd())
        return zeroing
    return command


@cache
def _version(command: tuple[str, ...]) -> str:
    try:
        return run_tool([command[0], "--version"], Path.cwd())
    except OSError:
        raise Refused(
            f"an op project needs a C++17 compiler, and {command[0]} cannot be run: install g++, or set CXX"
        ) from None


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

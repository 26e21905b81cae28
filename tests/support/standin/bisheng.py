"""The fake compiler: it builds a source's kernels for the CPU runner, and lists them as a real one does."""

import os
import re
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from support.standin import elf
from support.standin.compiled import image, places
from tilewright.kernels.cpu.compiler import build_binary
from tilewright.kernels.cpu.findings import NotBuilt
from tilewright.kernels.cpu.launch import parameters_of
from tilewright.kernels.cxx import blanked
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.tiling.launches import Variant

KERNEL = re.compile(r"(?<![^;{}])([^;{}]*\b__global__\b[^;{}]*?)\bvoid\s+(\w+)\s*\(([^;{}]*)\)\s*\{")


def preprocessed(files, arch):
    """Its own files alone, with the toolkit's macros left as they are."""
    foreign = re.compile(
        rf'^\s*#\s*include\s*(?!\s|"({"|".join(re.escape(name) for name, _ in files)})").*', re.M
    )
    with TemporaryDirectory() as folder:
        for name, text in files:
            Path(folder, name).write_text(foreign.sub("", text), errors="surrogateescape")
        command = ["g++", "-E", "-P", "-xc++", f"-D__NPU_ARCH__={arch}", files[0][0]]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    return sys.exit(done.stderr) if done.returncode else blanked(done.stdout)


def kernels_in(code):
    """The symbol, entry and core type of each. A template has an instance for each launch."""
    for qualifiers, name, parameters in KERNEL.findall(code):
        if "__vector__" in qualifiers:
            core_type = elf.VECTOR
        else:
            core_type = elf.MIXED_UNDER_VECTOR if "__mix__(0, 1)" in qualifiers else elf.MIXED_UNDER_CUBE
        if "template" not in qualifiers:
            yield name if "extern" in qualifiers else f"_Z{len(name)}{name}Ph", name, core_type
        for entry, arguments in re.findall(rf"([\w:]*\b{name}<[^;]*?>)<<<[^;]*?>>>\(([^;]*)\);", code):
            if arguments.count(",") != parameters.count(","):
                sys.exit(f"error: no matching function for call to '{name}'")
            parts = "".join(f"{len(part)}{part}" for part in entry.partition("<")[0].split("::"))
            yield f"_ZN{parts}I{entry.encode().hex()}EEvPh", entry, core_type


def main():
    parser = ArgumentParser()
    parser.add_argument("-c", type=Path, required=True)
    parser.add_argument("-o", type=Path, required=True)
    parser.add_argument("--npu-arch", choices=["dav-2201", "dav-3510"], required=True)
    parser.add_argument("--cce-auto-sync", choices=["off"])
    parser.add_argument("-O", choices="023")
    parser.add_argument("-D", action="append")
    parser.add_argument("-I", action="append")
    options = parser.parse_args()
    settings, arch = (
        Path(os.environ["ASCEND_HOME_PATH"], "standin"),
        int(options.npu_arch.removeprefix("dav-")),
    )
    with (settings / "compiled").open("a") as log:
        print(*sys.argv[1:], file=log)
    paths = [options.c, *sorted(path for path in Path().iterdir() if path != options.c)]
    files = tuple((path.name, path.read_text(errors="surrogateescape")) for path in paths)
    sync_argument = (settings / "sync_argument").read_text() == "1"
    kernels, records = {}, {}
    for symbol, entry, core_type in kernels_in(preprocessed(files, arch)):
        try:
            binary = build_binary(Variant(files, entry, arch, auto_sync=not options.cce_auto_sync))
        except NotBuilt as error:
            sys.exit(str(error))
        is_mixed = core_type != elf.VECTOR
        kernels[symbol] = {
            "binary": [str(binary.engine), str(binary.library), *binary[2:]],
            "is_mixed": is_mixed,
            "takes_sync_address": is_mixed and sync_argument,
        }
        listed = places(parameters_of(binary), is_mixed and sync_argument) * find_toolkit().is_at_least(
            (9, 1)
        )
        records[symbol + "_mix_aiv" * is_mixed] = elf.records(core_type, listed)
    device_part = elf.elf(records, b"" if sync_argument else elf.FINDS_SYNC_ADDRESS)
    options.o.write_bytes(b"host object\n" + device_part + image(arch=arch, kernels=kernels))


if __name__ == "__main__":
    main()

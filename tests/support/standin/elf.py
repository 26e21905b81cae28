"""The records that the device compiler leaves in a binary, in an ELF file that a real assembler makes."""

import struct
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

CUBE, VECTOR, MIXED_UNDER_CUBE, MIXED_UNDER_VECTOR = 2, 3, 4, 5
FINDS_SYNC_ADDRESS = struct.pack("<2HI", 4, 4, 2)


def records(core_type, parameters=()):
    """`parameters` are pairs of offset and size. Their records need not come in order."""
    listed = [struct.pack("<2H4I20x", 17, 36, 0, number, *place) for number, place in enumerate(parameters)]
    return struct.pack("<2HI", 1, 4, core_type) + b"".join(reversed(listed))


def elf(kernels, of_binary=b""):
    """`kernels` has the records of each symbol."""
    sections = {".ascend.meta": of_binary} | {f".ascend.meta.{symbol}": it for symbol, it in kernels.items()}
    text = "".join(f'.section {name},""\n.byte {",".join(map(str, it))}\n' for name, it in sections.items())
    with TemporaryDirectory() as folder:
        subprocess.run(["as", "-o", path := Path(folder, "kernel.o")], input=text.encode(), check=True)
        return path.read_bytes()

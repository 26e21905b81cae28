"""The fake compiler: it builds a source for the test double, and leaves an object that names that build."""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

from support import double
from support.standin.chip import image
from tilewright.tiling.registry import all_ops


def main():
    parser = ArgumentParser()
    parser.add_argument("-c", type=Path, required=True)
    parser.add_argument("-o", type=Path, required=True)
    parser.add_argument("--npu-arch", choices=["dav-2201", "dav-3510"], required=True)
    parser.add_argument("-O")
    parser.add_argument("-D", action="append")
    options = parser.parse_args()
    entry, arch = options.c.stem, int(options.npu_arch.removeprefix("dav-"))
    with Path(os.environ["ASCEND_HOME_PATH"], "standin", "compiled").open("a") as log:
        print(entry, file=log)
    try:
        library = double.library(options.c.read_text(), entry, arch)
    except double.Fault as fault:
        sys.exit(str(fault))
    op, kernel = next((op, kernel) for op in all_ops() for kernel in op.kernels if kernel.entry.name == entry)
    fields = {"op": op.name, "kernel": kernel.name}
    options.o.write_bytes(
        b"host object\n" + image(entries=[entry], arch=arch, library=str(library), **fields)
    )


if __name__ == "__main__":
    main()

"""`tilewright kernels build`: kernels' binaries, for callers in C++."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tilewright.service.cli import options

app = Typer(help="Ascend C kernels.", no_args_is_help=True)


@app.command()
@options.with_ops
def build(
    soc: options.Soc,
    workloads: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Workloads whose variants are built. Without it, each op's example."),
    ] = None,
    folder: Annotated[Path, Option("--folder", help="Where the files go.")] = Path("tilewright-kernels"),
) -> None:
    """Compile our kernels and those of `--ops` with this host's CANN, with headers. It needs no NPU."""
    from tilewright.formats.files import BadLine, read_workloads
    from tilewright.kernels.npu.bundle import build_all
    from tilewright.kernels.npu.toolkit import find_toolkit
    from tilewright.tiling.errors import Refused
    from tilewright.tiling.profiles import split_profiled
    from tilewright.tiling.socs import find_soc
    from tilewright.tiling.workloads import parse_workload

    chip, listed = find_soc(soc), []
    for line, fields in read_workloads(workloads) if workloads else ():
        try:
            _, request = split_profiled(fields)
            listed.append(parse_workload({**request, "soc": chip.name}))
        except Refused as refusal:
            raise BadLine(line, refusal) from None
    for path in build_all(chip, find_toolkit(), folder, listed):
        print(path)

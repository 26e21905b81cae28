"""`tilewright kernels build`: our kernels' binaries, for callers in C++."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from tilewright.service.cli import options

app = Typer(help="Our Ascend C kernels.", no_args_is_help=True)


@app.command()
@options.with_ops
def build(
    soc: options.Soc,
    folder: Annotated[Path, Option("--folder", help="Where the files go.")] = Path("tilewright-kernels"),
) -> None:
    """Compile our kernels with this host's CANN: a binary and a header for each. It needs no NPU."""
    from tilewright.kernels.npu.compiler import build_all
    from tilewright.kernels.npu.toolkit import find_toolkit
    from tilewright.tiling.socs import find_soc

    for path in build_all(find_soc(soc), find_toolkit(), folder):
        print(path)

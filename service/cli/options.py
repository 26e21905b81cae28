"""Options that several commands take."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Db = Annotated[
    str | None,
    Option("--db", metavar="URL", help="The database. Without it, SQLite in the user's data folder."),
]
SOC = Option("--soc", metavar="NAME", help="Such as Ascend950PR_9599 or 910B2.")
Soc = Annotated[str, SOC]
OptionalSoc = Annotated[str | None, SOC]
Kernel = Annotated[str | None, Option("--kernel", metavar="NAME", help="`cann` or `tilewright`.")]
Cores = Annotated[int | None, Option("--cores", help="A cap below the SoC's vector cores.")]
UbBytes = Annotated[int | None, Option("--ub-bytes", help="A cap below the SoC's UB.")]
Device = Annotated[str, Option("--device", metavar="sim|npu:N", help="What times the candidates.")]
Json = Annotated[bool, Option("--json", help="Print JSON, one object a line.")]
ShareDevice = Annotated[bool, Option("--share-device", help="Use an NPU that another process is using.")]
Deadline = Annotated[
    float,
    Option("--deadline", min=0.1, max=3600, help="The seconds after which a trial on an NPU has hung."),
]
Ops = Annotated[
    list[Path] | None,
    Option(
        "--ops", metavar="PATH", help="An op file, an op project or a folder of them. Repeat it for more."
    ),
]
Include = Annotated[
    list[Path] | None,
    Option("--include", metavar="DIR", help="A folder of headers for those ops. Repeat it for more."),
]


def load_ops(ops: list[Path] | None, include: list[Path] | None) -> None:
    if ops:
        from tilewright.ops import load  # it imports NumPy, which a built-in op's default does without

        load(ops, include or ())


def with_ops(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--ops` and `--include`, and loads those ops before it runs."""

    @wraps(command, assigned=("__module__", "__name__", "__qualname__", "__doc__"))  # not its annotations
    def run(*, ops: Ops = None, include: Include = None, **others: Any) -> None:
        load_ops(ops, include)
        command(**others)

    own, added = inspect.signature(command), inspect.signature(run, follow_wrapped=False).parameters
    signature = own.replace(parameters=[*own.parameters.values(), added["ops"], added["include"]])
    vars(run)["__signature__"] = signature
    run.__annotations__ = {name: it.annotation for name, it in signature.parameters.items()}
    return run


def given(**values: object) -> dict[str, Any]:
    """Those that the user did not leave out."""
    return {name: value for name, value in values.items() if value is not None}

"""The command line. A command imports the library inside its function, so that `--help` stays quick."""

import io
import sys
from collections.abc import Iterator
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from tilewright.service.cli import bars, doctor, kernels, model, serve, tile, transfer, tune, upkeep

app = typer.Typer(
    help="Tiling and autotuning for Huawei Ascend NPUs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(tune.tune)
app.command()(tile.tile)
app.command()(serve.worker)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(upkeep.revoke)
app.add_typer(bars.app, name="bars")
app.command()(upkeep.prune)
app.add_typer(model.app, name="model")
app.command()(doctor.doctor)
app.add_typer(kernels.app, name="kernels")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as every file here is, whatever the locale
    try:
        build()(prog_name="tilewright")
    except Exception as error:
        from tilewright.tiling.errors import Refused

        if not isinstance(error, Refused | OSError):
            raise
        sys.exit(f"error: {error}")


def build() -> Any:
    """The tree of commands, in which each option `--some-name` is also `TILEWRIGHT_SOME_NAME`.

    An option names its own variable where the shared one, set for a sweep, would change what it does.
    """
    root = typer.main.get_group(app)
    for _, command in walk(root):
        for option in command.params:
            if isinstance(option, TyperOption) and not option.envvar:
                name = max(option.opts, key=len).removeprefix("--")
                option.envvar = "TILEWRIGHT_" + name.upper().replace("-", "_")
    return root


def walk(group: TyperGroup, prefix: str = "tilewright") -> Iterator[tuple[str, Any]]:
    """Each command that can be run, under the words that run it."""
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            yield from walk(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command

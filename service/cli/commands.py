"""The tree of commands. Each imports the library inside its function, so that `--help` stays quick."""

import typer

from tilewright.service.cli import bars, check, doctor, kernels, model, serve, tile, transfer, tune, upkeep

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
app.command()(check.check)
app.command()(serve.worker)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(upkeep.revoke)
app.add_typer(bars.app, name="bars")
app.command()(upkeep.prune)
app.add_typer(model.app, name="model")
app.command()(doctor.doctor)
app.add_typer(kernels.app, name="kernels")

"""`tilewright bars`: the tilings that may not be served."""

from typing import Annotated

from typer import Argument, Option, Typer

from tilewright.service.cli import options

app = Typer(help="List the tilings that may not be served, or lift a bar.", no_args_is_help=True)


@app.command("list")
def list_(
    soc: Annotated[
        str | None,
        Option("--soc", envvar="TILEWRIGHT_LIST_SOC", metavar="NAME", help="Only this SoC's bars."),
    ] = None,
    lifted: Annotated[
        bool, Option("--lifted", help="Those that were lifted, and not those in force.")
    ] = False,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Print each bar with its cause."""
    from tilewright.db.bars import every_bar
    from tilewright.db.database import Database
    from tilewright.tiling.socs import find_soc

    with Database(db, create=False, only_reading=True) as database:
        stored = every_bar(database, find_soc(soc).name if soc else None)
    bars = [bar for bar in stored if bool(bar.lifted_at) == lifted]
    for bar in bars:
        if as_json:
            print(bar.model_dump_json())
        else:
            print(f"{bar.id}  {bar.barred_at:%Y-%m-%d}  {bar.cause}  {bar.key}\n    knobs {bar.knobs!r}")
            if bar.reason:
                print(f"    {bar.reason!r}")
    if not bars and not as_json:
        print("No bar was lifted." if lifted else "No tiling is barred.")


@app.command()
@options.with_ops
def lift(bar: Annotated[str, Argument(metavar="ID", help="The bar's `id`.")], db: options.Db = None) -> None:
    """Let a tiling be served and timed again."""
    from tilewright.db import bars
    from tilewright.db.database import Database
    from tilewright.tiling.errors import Refused

    with Database(db, create=False) as database:
        lifted = bars.lift(database, bar)
    if lifted is None:
        raise Refused(f"no bar has the id {bar[:64]!r} in {database}")
    print(f"Lifted bar {lifted.id} on {lifted.key}.")

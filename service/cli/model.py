"""`tilewright model`: predict with the timing model, and fit it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from tilewright.service.cli import options
from tilewright.service.cli.output import replaced

if TYPE_CHECKING:
    from tilewright.kernels.model.accuracy import Accuracy
    from tilewright.kernels.model.pricing import Model

app = Typer(help="Predict with the timing model, or fit it.", no_args_is_help=True)

_MEASURES = ("Median error", "90th-percentile error", "Pairs ordered right", "Loss from the pick")


@app.command()
def predict(
    file: Annotated[Path, Argument(help="Rows shaped like the published timings.")],
    learnt: Annotated[
        bool, Option("--learnt", help="Use what `model fit --soc` stored in the database.")
    ] = False,
    db: options.Db = None,
) -> None:
    """Print `{"id", "predicted_us"}` for each row."""
    from pydantic import ValidationError

    from tilewright.formats.files import BadLine, read_records
    from tilewright.kernels.model.pricing import embedded_model
    from tilewright.kernels.model.rows import Row
    from tilewright.tiling.errors import Refused, explain
    from tilewright.tiling.names import fold_names
    from tilewright.tiling.socs import find_soc

    rows = []
    for record in read_records(file):
        if isinstance(record, BadLine):
            raise record
        try:
            rows.append(Row.model_validate(fold_names(record.fields, Row)))
        except ValidationError as error:
            raise BadLine(record.line, explain(error)) from None
        except Refused as refusal:
            raise BadLine(record.line, refusal) from None
    if not rows:
        raise Refused(f"{file} holds no rows")
    models = dict.fromkeys([row.soc for row in rows], embedded_model())
    if learnt:
        from tilewright.db.database import Database
        from tilewright.tuning.calibration import current_model

        with Database(db, create=False, only_reading=True) as database:
            models = {soc: current_model(database, soc) for soc in models}
    for row in rows:
        predicted = models[row.soc].price_work(row.work(), find_soc(row.soc))
        print(json.dumps({"id": row.id, "predicted_us": round(predicted, 4)}))


@app.command()
@options.with_ops
def fit(
    soc: Annotated[
        str | None,
        Option("--soc", envvar="TILEWRIGHT_FIT_SOC", metavar="NAME", help="Fit this SoC's NPU trials."),
    ] = None,
    db: options.Db = None,
    parameters: Annotated[
        Path | None, Option("--parameters", metavar="FILE", help="Also write the fitted parameters here.")
    ] = None,
) -> None:
    """Fit the model to the published timings, or with `--soc` to that SoC's stored NPU trials.

    A SoC's model is stored, and its later sweeps and predictions use it.
    """
    model = _fit_published() if soc is None else _fit_device(soc, db)
    if parameters:
        with replaced(parameters) as file:
            file.write(json.dumps(model.parameters, indent=2).encode() + b"\n")


def _fit_published() -> "Model":
    from tilewright.kernels.model.accuracy import accuracy, held_out_predictions, predictions
    from tilewright.kernels.model.fit import fit_published, published
    from tilewright.kernels.model.profiled import profiled

    rows = published()
    model = fit_published(rows)
    fitted = accuracy(rows, predictions(model, rows))
    _print_table({"Fitted": fitted, "Five-fold": accuracy(rows, held_out_predictions(fit_published, rows))})
    print(
        f"Model {model.version}: {len(model.parameters)} parameters, "
        f"{len(rows)} published timings and {len(profiled())} profiled calls."
    )
    return model


def _fit_device(name: str, url: str | None) -> "Model":
    from tilewright.db.database import Database
    from tilewright.db.fits import save_model
    from tilewright.db.results import count_outdated
    from tilewright.kernels.model.accuracy import accuracy, held_out_predictions, predictions
    from tilewright.kernels.model.fit import fit_device
    from tilewright.kernels.model.pricing import embedded_model
    from tilewright.tiling.errors import Refused
    from tilewright.tiling.socs import find_soc
    from tilewright.tuning.calibration import model_versions, observations_of

    soc = find_soc(name).name
    with Database(url) as db:
        trials = list(observations_of(db, soc))
        if not trials:
            raise Refused(f"{db} holds no NPU trials of {soc}: first run `tilewright tune --device npu:N`")
        model = fit_device(trials)
        outdated = count_outdated(db, model_versions(db), soc)
        save_model(db, soc, model.to_json())
        outdated = count_outdated(db, model_versions(db), soc) - outdated
    before = accuracy(trials, predictions(embedded_model(), trials))
    _print_table(
        {"Embedded": before, "Five-fold": accuracy(trials, held_out_predictions(fit_device, trials))}
    )
    print(f"Stored model {model.version} for {soc}, from {len(trials)} NPU trials.")
    if outdated > 0:
        print(f"It outdates {outdated} simulated results, which are no longer served: sweep them again.")
    return model


def _print_table(columns: dict[str, "Accuracy"]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table("", *[Column(title, justify="right") for title in columns], box=box.SIMPLE_HEAD)
    for measure, *shares in zip(_MEASURES, *columns.values(), strict=True):
        table.add_row(measure, *["-" if share is None else f"{share:.2%}" for share in shares])
    Console().print(table)

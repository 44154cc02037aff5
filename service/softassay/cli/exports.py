"""The commands export and model backtest, which read many stored batches."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import HERE, HomeOption, LabDelay, hours, print_table, say
from softassay.common.errors import UserError
from softassay.common.files import atomic_file

if TYPE_CHECKING:
    from softassay.importer.exports.format import ExportFormat

Batches = Annotated[list[str] | None, typer.Argument(metavar="[BATCH]...", help="Default: all.")]
Vessel = Annotated[str | None, typer.Option(help="Only the batches of this vessel.")]
Recipe = Annotated[str | None, typer.Option(help="Only the batches of this recipe.")]
Version = Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="The model's version. Default: the newest.")]


def _format_of(out: Path, given: str | None) -> "ExportFormat":
    match out.suffix.lower(), given and given.lower():
        case ".xlsx", None | "xlsx":
            return "xlsx"
        case ".zip", None | "csv":
            return "csv"
        case ".zip", "parquet":
            return "parquet"
    raise UserError(
        "an export has several tables; give --out NAME.zip with --format csv or parquet, or --out NAME.xlsx"
    )


def export(
    out: Annotated[Path, typer.Option(help="A .zip file for CSV or Parquet, or an .xlsx file.")],
    batches: Batches = None,
    format: Annotated[str | None, typer.Option(help="csv, parquet or xlsx. Default: csv for a .zip file.")] = None,
    vessel: Vessel = None,
    recipe: Recipe = None,
    model: Annotated[str | None, typer.Option(help="Add this stored model's estimates, computed afterwards.")] = None,
    version: Version = None,
    lab_delay: LabDelay = None,
    folder: HomeOption = HERE,
) -> None:
    """Write stored batches to one file, which train, evaluate, predict and import read."""
    from softassay.offline.backtests.running import Backtest
    from softassay.offline.exports.contents import choose_batches, write_export
    from softassay.sensors.models.cache import ModelCache
    from softassay.store.home import Home

    chosen_format, home = _format_of(out, format), Home(folder)
    if model is None and (version or lab_delay):
        raise UserError("--version and --lab-delay say how a model is run; name it with --model")
    with home.database.reading() as db, atomic_file(out) as draft, draft.open("wb") as file:
        run = Backtest.of(db, home.plant, ModelCache(), model, version, hours(lab_delay)) if model else None
        chosen = choose_batches(db, batches or (), vessel, recipe)
        write_export(file, db, home.plant, chosen, chosen_format, run)
    say(f"Wrote {out}: {len(chosen)} {'batch' if len(chosen) == 1 else 'batches'} as {chosen_format}.")


def backtest(
    model: str,
    batches: Batches = None,
    vessel: Vessel = None,
    recipe: Recipe = None,
    version: Version = None,
    lab_delay: LabDelay = None,
    estimates: Annotated[bool, typer.Option("--estimates", help="Print every frame's estimates as CSV.")] = False,
    folder: HomeOption = HERE,
) -> None:
    """Run a stored model over past batches, and print its error in each. Nothing is stored."""
    from softassay.common.exports import text_columns_guarded
    from softassay.offline.backtests.results import result_of
    from softassay.offline.backtests.running import Backtest
    from softassay.offline.exports.contents import choose_batches
    from softassay.sensors.models.cache import ModelCache
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        run = Backtest.of(db, home.plant, ModelCache(), model, version, hours(lab_delay))
        chosen = choose_batches(db, batches or (), vessel, recipe)
        correction = f"with each assay known after {lab_delay}" if lab_delay else "without lab correction"
        say(f"Computed afterwards by {model} version {run.stored.version}, {correction}.")
        if estimates:
            for number, part in enumerate(part for batch in chosen for part in run.rows(db, batch)):
                sys.stdout.buffer.write(text_columns_guarded(part).write_csv(include_header=number == 0).encode())
            return
        results = [result_of(db, run, batch) for batch in chosen]
    for result in results:
        if result.problem:
            say(f"warning: {result.problem}")
    rows = [
        [
            result.batch,
            each.analyte,
            each.scored,
            each.rmse,
            each.unit,
            each.coverage,
            "yes" if result.trained_on else "no",
        ]
        for result in results
        for each in result.analytes
    ]
    if not rows:
        raise UserError("the model can run on none of these batches")
    print_table(["batch", "analyte", "assays", "rmse", "unit", "coverage", "trained_on"], rows)
    if any(result.trained_on for result in results):
        say("note: the error in a batch that the model was trained on is smaller than a new batch would show")

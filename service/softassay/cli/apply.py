"""predict, forecast and explain: a model file on files of readings."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import Additions, LabDelay, Online, OptionalAssays, hours, pairs, say
from softassay.errors import UserError
from softassay.exports import csv_lines

if TYPE_CHECKING:
    from softassay.importer.datasets import Dataset
    from softassay.predictions import Predictions

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]


def _open(
    model_file: Path,
    online: list[Path],
    assays: list[Path] | None = None,
    additions: list[Path] | None = None,
    lab_delay: str | None = None,
) -> "tuple[Predictions, Dataset]":
    from softassay.importer.datasets import Dataset
    from softassay.importer.tidy import read_bytes
    from softassay.predictions import Predictions
    from softassay_models import modelfile

    if lab_delay and not assays:
        raise UserError("--lab-delay says when assays become known; give them with --assays")
    model, dataset = modelfile.loads(read_bytes(model_file)), Dataset.read(online, assays or (), additions or ())
    if strays := dataset.strays():
        say(f"warning: there is no online data for {strays}, so their assays and additions are left out")
    return Predictions.of(model, dataset, hours(lab_delay) or 0.0), dataset


def predict(
    model_file: ModelFile,
    online: Online,
    at: Annotated[Path | None, typer.Option(help="A file whose batch,time_h rows say when to estimate.")] = None,
    assays: OptionalAssays = None,
    lab_delay: LabDelay = None,
    additions: Additions = None,
) -> None:
    """Print estimates for every online row as CSV."""
    predictions, dataset = _open(model_file, online, assays, additions, lab_delay)
    sys.stdout.buffer.write(
        predictions.estimates(dataset.read_beside([at]) if at else dataset.online).write_csv().encode()
    )


def forecast(
    model_file: ModelFile,
    online: Online,
    reach: Annotated[list[str] | None, typer.Option(help="ANALYTE=VALUE: print when it is reached instead.")] = None,
    assays: OptionalAssays = None,
    lab_delay: LabDelay = None,
    additions: Additions = None,
) -> None:
    """Print each batch's forecast from its last row to the usual end, as CSV."""
    try:
        targets = {name: float(value) for name, value in pairs(reach).items()}
    except ValueError as error:
        raise UserError(f"--reach takes ANALYTE=NUMBER: {error}") from None
    sys.stdout.write(csv_lines(_open(model_file, online, assays, additions, lab_delay)[0].forecasts(targets)))


def explain(
    model_file: ModelFile,
    online: Online,
    age: Annotated[str | None, typer.Option(help="Such as 120h. Default: each batch's last row.")] = None,
) -> None:
    """Print how far each tag moved an estimate, as CSV."""
    time_h = hours(age)
    sys.stdout.write(csv_lines(_open(model_file, online)[0].explanations(math.inf if time_h is None else time_h)))

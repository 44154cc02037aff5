"""predict, forecast, explain and convert: files in, CSV out."""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import (
    Additions,
    LabDelay,
    MappingFile,
    Online,
    OptionalAssays,
    hours,
    pairs,
    read_dataset,
    say_notes,
    saying_new_notes,
)
from softassay.common.errors import UserError
from softassay.common.exports import csv_lines

if TYPE_CHECKING:
    from softassay.importer.datasets import Dataset
    from softassay.offline.predictions import Predictions

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]


def _load(
    mapping: Path | None,
    model_file: Path,
    online: list[Path],
    assays: list[Path] | None = None,
    additions: list[Path] | None = None,
    lab_delay: str | None = None,
) -> "tuple[Predictions, Dataset]":
    """Load the model, and read the files as it needs them."""
    from softassay.config.loading import load_mapping
    from softassay.importer.folders import read_bytes
    from softassay.offline.predictions import Predictions
    from softassay_models import modelfile

    if lab_delay and not assays:
        raise UserError("--lab-delay says when assays become known; give them with --assays")
    model, dataset = (
        modelfile.loads(read_bytes(model_file)),
        read_dataset(online, assays, additions, load_mapping(mapping)),
    )
    with saying_new_notes(dataset):
        return Predictions.of(model, dataset, hours(lab_delay) or 0.0), dataset


def predict(
    model_file: ModelFile,
    online: Online,
    at: Annotated[Path | None, typer.Option(help="A file whose batch,time_h rows say when to estimate.")] = None,
    assays: OptionalAssays = None,
    lab_delay: LabDelay = None,
    additions: Additions = None,
    mapping: MappingFile = None,
) -> None:
    """Print estimates for every online row as CSV."""
    predictions, dataset = _load(mapping, model_file, online, assays, additions, lab_delay)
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
    mapping: MappingFile = None,
) -> None:
    """Print each batch's forecast from its last row to the usual end, as CSV."""
    try:
        targets = {name: float(value) for name, value in pairs(reach).items()}
    except ValueError as error:
        raise UserError(f"--reach takes ANALYTE=NUMBER: {error}") from None
    sys.stdout.write(csv_lines(_load(mapping, model_file, online, assays, additions, lab_delay)[0].forecasts(targets)))


def explain(
    model_file: ModelFile,
    online: Online,
    age: Annotated[str | None, typer.Option(help="Such as 120h. Default: each batch's last row.")] = None,
    mapping: MappingFile = None,
) -> None:
    """Print how far each tag moved an estimate, as CSV."""
    time_h = hours(age)
    sys.stdout.write(
        csv_lines(_load(mapping, model_file, online)[0].explanations(math.inf if time_h is None else time_h))
    )


def convert(files: Annotated[list[Path], typer.Argument(metavar="FILE...")], mapping: MappingFile = None) -> None:
    """Show what the importer understands of files or folders, as tidy CSV."""
    from softassay.config.loading import load_mapping
    from softassay.importer import convert as importer

    rows, notes = importer.convert(files, load_mapping(mapping))
    say_notes(notes)
    sys.stdout.buffer.write(importer.as_csv(rows))

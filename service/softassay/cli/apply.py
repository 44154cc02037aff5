"""predict, forecast, explain and convert: files in, CSV out."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import (
    Additions,
    ConditionColumns,
    Conditions,
    LabDelay,
    MappingFile,
    OptionalAssays,
    OptionalOnline,
    SpectraFiles,
    hours,
    pairs,
    pointing_to_spectra,
    read_dataset,
    say_notes,
    saying_new_notes,
    with_condition_columns,
    with_option_group,
)
from softassay.common.errors import UserError
from softassay.common.exports import csv_lines
from softassay.common.wording import first_few

if TYPE_CHECKING:
    from softassay.importer.datasets import Dataset
    from softassay.offline.predictions import Predictions
    from softassay_models.data.card import Card

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]


def _check_spectra(card: "Card", dataset: "Dataset", are_given: bool) -> None:
    """Refuse files that lack a whole kind of the model's inputs, and spectra that the model would not read."""
    if dataset.standard_tables:
        name = dataset.standard_tables[0].sheet.name
        raise UserError(f"{name} has no batch or time; estimates need spectra with the columns batch and time_h")
    if card.spectra and not dataset.spectra:
        raise UserError("the model was trained with spectra, and there are none; give them with --spectra")
    if are_given and not card.spectra:
        raise UserError("the model does not use spectra; leave out --spectra, or train a model with them")
    if are_given and card.inputs and not dataset.online.units:
        raise UserError(f"the model also needs the tags {first_few(card.input_names, 10)}; give them with --online")


@dataclass(frozen=True)
class ModelAndFiles:
    """The options that predict, forecast and explain share."""

    model_file: ModelFile
    online: OptionalOnline = None
    conditions: Conditions = None
    condition_columns: ConditionColumns = None
    mapping: MappingFile = None
    spectra: SpectraFiles = None

    def load(
        self, assays: list[Path] | None = None, additions: list[Path] | None = None, lab_delay: str | None = None
    ) -> "tuple[Predictions, Dataset]":
        """Load the model, and read the files as it needs them."""
        from softassay.config.loading import load_mapping
        from softassay.importer.exports.reading import export_among
        from softassay.importer.folders import read_bytes
        from softassay.offline.predictions import Predictions
        from softassay_models import modelfile

        if lab_delay and not assays and not export_among(self.online or ()):
            raise UserError("--lab-delay says when assays become known; give them with --assays")
        model = modelfile.loads(read_bytes(self.model_file))
        mapping = with_condition_columns(load_mapping(self.mapping), self.condition_columns)
        words = [condition.name for condition in model.card.conditions if condition.words]
        mapping = mapping.model_copy(update={"word_conditions": [*mapping.word_conditions, *words]})
        dataset = read_dataset(self.online, assays, additions, mapping, self.conditions, spectra=self.spectra)
        _check_spectra(model.card, dataset, bool(self.spectra))
        if not assays and not lab_delay:  # An export has assays, but nobody has asked for lab correction.
            dataset = replace(dataset, assays=None)
        with saying_new_notes(dataset):
            return Predictions.of(model, dataset, hours(lab_delay) or 0.0), dataset


@with_option_group
def predict(
    files: ModelAndFiles,
    at: Annotated[Path | None, typer.Option(help="A file whose batch,time_h rows say when to estimate.")] = None,
    assays: OptionalAssays = None,
    lab_delay: LabDelay = None,
    additions: Additions = None,
) -> None:
    """Print estimates for every online row, or without those for every spectrum, as CSV."""
    from softassay_models.threads import on_several_cores

    predictions, dataset = files.load(assays, additions, lab_delay)
    with on_several_cores():
        estimates = predictions.estimates(dataset.read_beside([at]) if at else dataset.online)
    sys.stdout.buffer.write(estimates.write_csv().encode())


@with_option_group
def forecast(
    files: ModelAndFiles,
    reach: Annotated[list[str] | None, typer.Option(help="ANALYTE=VALUE: print when it is reached instead.")] = None,
    assays: OptionalAssays = None,
    lab_delay: LabDelay = None,
    additions: Additions = None,
) -> None:
    """Print each batch's forecast from its last row to the usual end, with its quality, as CSV."""
    from softassay.offline.forecasts import arrival_rows, forecast_rows

    try:
        targets = {name: float(value) for name, value in pairs(reach).items()}
    except ValueError as error:
        raise UserError(f"--reach takes ANALYTE=NUMBER: {error}") from None
    predictions, _ = files.load(assays, additions, lab_delay)
    sys.stdout.write(csv_lines(arrival_rows(predictions, targets) if targets else forecast_rows(predictions)))


@with_option_group
def explain(
    files: ModelAndFiles,
    age: Annotated[str | None, typer.Option(help="Such as 120h. Default: each batch's last row.")] = None,
) -> None:
    """Print how far each tag moved an estimate, as CSV."""
    time_h = hours(age)
    sys.stdout.write(csv_lines(files.load()[0].explanations(math.inf if time_h is None else time_h)))


def convert(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...")] = None,
    spectra: SpectraFiles = None,
    mapping: MappingFile = None,
    conditions: Conditions = None,
) -> None:
    """Show what the importer understands of files or folders, as tidy CSV, with the mapping's calculated tags."""
    from softassay.config.loading import load_mapping
    from softassay.importer import convert as importer
    from softassay.importer.exports.reading import export_among

    if export := export_among([path for path in files or () if path.suffix == ".zip"]):
        raise UserError(f"{export.path} is an export, whose tables are tidy already; unpack it to look at them")
    settings = load_mapping(mapping)
    if spectra:
        rows, notes = importer.convert_spectra(spectra, files or (), settings)
    elif files:
        with pointing_to_spectra(files, settings):
            rows, notes = importer.convert(files, settings, conditions or ())
    else:
        raise UserError("name the files to convert, or give spectra with --spectra")
    say_notes(notes)
    sys.stdout.buffer.write(importer.as_csv(rows))

"""The command report: one batch of a home, or of some files, as one page."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from softassay.cli.apply import ModelAndFiles
from softassay.cli.common import (
    HERE,
    Additions,
    ConditionColumns,
    Conditions,
    HomeOption,
    LabDelay,
    MappingFile,
    OptionalAssays,
    SpectraFiles,
    pairs,
    read_dataset,
    say,
    saying_new_notes,
    with_condition_columns,
    with_option_group,
)
from softassay.common.errors import UserError
from softassay.common.files import write_atomically

if TYPE_CHECKING:
    from softassay.config.analytes import AnalyteRole
    from softassay.reports.content import Report


@dataclass(frozen=True)
class ReportFiles:
    """The options of a report that is made from files."""

    online: Annotated[list[Path] | None, typer.Option(help="Report on these online files, and not on a home.")] = None
    spectra: SpectraFiles = None
    model: Annotated[Path | None, typer.Option(help="A model file to run over the files.")] = None
    assays: OptionalAssays = None
    lab_delay: LabDelay = None
    additions: Additions = None
    conditions: Conditions = None
    condition_columns: ConditionColumns = None
    mapping: MappingFile = None
    roles: Annotated[list[str] | None, typer.Option(help="What an analyte is, as lysine=product,od=biomass.")] = None

    def _stated_roles(self, analytes: list[str]) -> "dict[str, AnalyteRole]":
        from softassay.config.analytes import AnalyteRole
        from softassay.config.loading import load_plant
        from softassay.preparation.names import require_name

        given: dict[str, Any] = {
            require_name(name, analytes, "the assays"): role for name, role in pairs(self.roles).items()
        }
        if wrong := [role for role in given.values() if role not in get_args(AnalyteRole)]:
            raise UserError(
                f"--roles takes ANALYTE=ROLE with one of {', '.join(get_args(AnalyteRole))}, not {wrong[0]!r}"
            )
        in_plant = load_plant(self.mapping).analytes if self.mapping and self.mapping.name == "plant.toml" else {}
        return {name: each.role for name, each in in_plant.items() if each.role} | given

    def report(self, batch: str) -> "Report":
        from softassay.config.loading import load_mapping
        from softassay.reports.from_files import ModelRun, report_of

        run = None
        if self.model:
            files = ModelAndFiles(
                self.model, self.online, self.conditions, self.condition_columns, self.mapping, self.spectra
            )
            predictions, dataset = files.load(self.assays, self.additions, self.lab_delay)
            run = ModelRun(self.model.name, hashlib.sha256(self.model.read_bytes()).hexdigest(), predictions)
        elif self.lab_delay:
            raise UserError("--lab-delay says when assays correct a model's estimates; give one with --model")
        else:
            mapping = with_condition_columns(load_mapping(self.mapping), self.condition_columns)
            dataset = read_dataset(
                self.online, self.assays, self.additions, mapping, self.conditions, spectra=self.spectra
            )
        name = dataset.find_batch(batch)
        estimated = run.predictions.model.card.analyte_names if run else []
        roles = self._stated_roles([*estimated, *(each.name for each in dataset.analytes(None, {}))])
        with saying_new_notes(dataset):
            return report_of(dataset, name, roles, run)


def _stored_report(folder: Path, batch: str) -> "Report":
    from softassay.batches import queries as batches
    from softassay.reports.figures.stored import StoredFigures
    from softassay.reports.from_store import report_of
    from softassay.sensors.models.cache import ModelCache
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        return report_of(db, home.plant, batches.find(db, batch), StoredFigures(), ModelCache())


@with_option_group
def report(
    files: ReportFiles,
    batch: Annotated[str, typer.Argument(metavar="BATCH")],
    out: Annotated[Path | None, typer.Option(help="The HTML file to write. Default: standard output.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Write a batch's report as one page that prints well: from a home, or from files."""
    from softassay.reports.page import render

    from_files = bool(files.online or files.spectra)
    if not from_files and (given := [name for name, value in vars(files).items() if value]):
        raise UserError(f"--{given[0].replace('_', '-')} is for a report from files; give those with --online")
    page = render(files.report(batch) if from_files else _stored_report(folder, batch)).encode()
    if out is None:
        sys.stdout.buffer.write(page)
    else:
        write_atomically(out, page)
        say(f"Wrote {out}.")

"""train and evaluate: they work on files alone."""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.cards import say_conditions, say_exclusions, say_warnings, trained_on
from softassay.cli.common import (
    Additions,
    ConditionColumns,
    Conditions,
    Dask,
    Jobs,
    LabDelay,
    MappingFile,
    OptionalAssays,
    OptionalOnline,
    Seed,
    SpectraFiles,
    hours,
    listed,
    pairs,
    print_table,
    progress_bar,
    read_dataset,
    say,
    saying_new_notes,
    with_condition_columns,
    with_option_group,
    workers,
)
from softassay.cli.suspects import KeepSuspects, say_suspects
from softassay.common.errors import UserError
from softassay.common.files import write_atomically
from softassay_models.data.card import DEFAULT_METHOD, METHOD_NAMES, ROLES, WITHOUT_SPECTRA, Variable
from softassay_models.data.raw_inputs import raw_tags

if TYPE_CHECKING:
    from softassay.importer.datasets import Dataset
    from softassay_models.data.batch import Batch
    from softassay_models.training import Options

METHODS_HELP = f"{', '.join(METHOD_NAMES)}. Default: {DEFAULT_METHOD}."

Targets = Annotated[list[str], typer.Option("--target", help="The analytes to estimate.")]
Inputs = Annotated[list[str] | None, typer.Option(help="The tags to use. Default: all.")]
Vessels = Annotated[
    list[str] | None,
    typer.Option("--vessel", help="Use only the tags that these vessels have in the plant.toml given as --mapping."),
]
Age = Annotated[bool, typer.Option(help="Whether batch age is an input.")]
Select = Annotated[bool, typer.Option("--select", help="Keep only the tags that grey relational analysis chooses.")]
Units = Annotated[list[str] | None, typer.Option(help="Units that the headers do not give, as temp=K,titer=g/L.")]
Roles = Annotated[
    list[str] | None, typer.Option(help=f"What a tag is, as pump2=feed,cer=off_gas. Roles: {', '.join(ROLES)}.")
]
StandardsFiles = Annotated[
    list[Path] | None, typer.Option(help="Spectra of known concentrations: <analyte>...,<wavenumber>...")
]
SpectralRange = Annotated[
    str | None, typer.Option("--range", help="The part of the spectra to use, as 950:1500. Default: training chooses.")
]


def parse_range(text: str | None) -> tuple[float, float] | None:
    """Read the value of --range, whose ends may come in either order."""
    if text is None:
        return None
    try:
        lowest, highest = sorted(map(float, text.split(":")))
    except ValueError:
        lowest = highest = math.nan
    if not -math.inf < lowest < highest < math.inf:
        raise UserError(f"--range takes two different wavenumbers or wavelengths, as in 950:1500, not {text!r}")
    return lowest, highest


@dataclass(frozen=True)
class TrainingData:
    """The batches in the files, with what training needs to know of them."""

    batches: "list[Batch]"
    tags: list[Variable]
    analytes: list[Variable]
    options: "Options"
    recorded: "list[Batch]"
    """The batches before `options.exclusions` were applied."""
    dataset: "Dataset"


@dataclass(frozen=True)
class TrainingOptions:
    """The options that train and evaluate share."""

    targets: Targets
    online: OptionalOnline = None
    assays: OptionalAssays = None
    inputs: Inputs = None
    spectra: SpectraFiles = None
    standards: StandardsFiles = None
    spectral_range: SpectralRange = None
    vessels: Vessels = None
    additions: Additions = None
    conditions: Conditions = None
    condition_columns: ConditionColumns = None
    units: Units = None
    roles: Roles = None
    age: Age = True
    select: Select = False
    keep_suspect_assays: KeepSuspects = False
    seed: Seed = 0
    mapping: MappingFile = None
    jobs: Jobs = None
    dask: Dask = None

    def _of_vessels(self, tags: list[Variable]) -> list[Variable]:
        """Keep the tags that each of the vessels has, so that the model can be deployed on them."""
        from softassay.config.loading import load_plant
        from softassay.preparation.names import find_name

        if self.mapping is None or self.mapping.name != "plant.toml":
            raise UserError("--vessel needs the plant's tags; add --mapping plant.toml")
        plant = load_plant(self.mapping)
        offered = [plant.vessel(name).tags for name in listed(self.vessels)]
        kept = [tag for tag in tags if all(find_name(raw.name, own) for raw in raw_tags([tag]) for own in offered)]
        if not kept:
            raise UserError("the files have no tag that all these vessels have; check their tags in plant.toml")
        if lacking := [tag.name for tag in tags if tag not in kept]:
            say(f"note: left out, because a vessel has no such tag: {', '.join(lacking)}")
        return kept

    def load(self) -> TrainingData:
        """Read the files."""
        from softassay.config.loading import load_mapping
        from softassay.importer.calculated_tags import inputs_with_calculated
        from softassay.importer.exclusions import mapped_exclusions
        from softassay.importer.exports.dataset import ExportedDataset
        from softassay.preparation.exclusions import for_model
        from softassay.preparation.names import require_name
        from softassay.preparation.thinning import thinned
        from softassay.retraining.excluding import excludable_names, training_batches
        from softassay_models.training import Options

        units, targets, roles = pairs(self.units), listed(self.targets), pairs(self.roles)
        if wrong := [role for role in roles.values() if role not in ROLES]:
            raise UserError(f"--roles takes TAG=ROLE with one of {', '.join(ROLES)}, not {wrong[0]!r}")
        mapping = with_condition_columns(load_mapping(self.mapping), self.condition_columns)
        spectral_range = parse_range(self.spectral_range)
        dataset = read_dataset(
            self.online,
            self.assays,
            self.additions,
            mapping,
            self.conditions,
            spectra=self.spectra,
            standards=self.standards,
        )
        if spectral_range and not dataset.spectra and not dataset.standard_tables:
            raise UserError("--range chooses a part of the spectra; give them with --spectra or --standards")
        if dataset.assays is None and not dataset.standard_tables:
            raise UserError("give the lab's results with --assays; only an export has its own")
        analytes = dataset.analytes(targets, units)
        for name in units:
            require_name(name, dataset.column_names, "the files")
        dataset = dataset.with_condition_units(units)
        chosen = [name for name in listed(self.inputs) if name.casefold() != "time_h"] if self.inputs else None
        stated = mapped_exclusions(dataset)
        with saying_new_notes(dataset):
            if isinstance(dataset, ExportedDataset):
                dataset, chosen, stated = dataset.for_training(targets, chosen, stated)
            tags = inputs_with_calculated(dataset, chosen, units, analytes)
            if self.vessels and tags:
                tags = self._of_vessels(tags)
            tag_names = [tag.name for tag in tags]
            roles = {require_name(name, tag_names, "the inputs"): role for name, role in roles.items()}
            tags = [replace(tag, role=roles.get(tag.name, tag.role)) for tag in tags]
            recorded, standards = dataset.batches(tags, analytes), dataset.standards(analytes)
        tag_by_name = {name: name for name in excludable_names(tags)}
        analyte_by_name = {each.name: each.name for each in analytes}
        exclusions = for_model(stated, tag_by_name, analyte_by_name)
        binding, batches = dataset.condition_binding(analytes), recorded
        if exclusions:
            raw = recorded if raw_tags(tags) == tags else dataset.batches(raw_tags(tags), analytes)
            batches = training_batches(raw, tags, analytes, binding.conditions, exclusions)
        if recorded and not batches:
            raise UserError("the mapping excludes every batch; take some exclusions out of it")
        if isinstance(dataset, ExportedDataset):
            batches = [thinned(batch) for batch in batches]
        options = Options(self.seed, self.age, self.select, self.keep_suspect_assays, binding.units, exclusions)
        options = replace(options, standards=standards, spectral_range=spectral_range)
        return TrainingData(batches, tags, analytes, options, recorded, dataset)


@with_option_group
def train(
    options: TrainingOptions,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[str, typer.Option(help=METHODS_HELP, show_default=False)] = DEFAULT_METHOD,
) -> None:
    """Train a model on past batches."""
    from softassay_models import modelfile, training
    from softassay_models.parallel import jobs_that_pay

    data = options.load()
    with workers(options.jobs or jobs_that_pay(data.batches), options.dask), progress_bar(f"Training {method}"):
        model = training.train(data.batches, data.tags, data.analytes, method, data.options)
    write_atomically(out, modelfile.dumps(model))
    card = model.card
    say_suspects(card.suspect_assays)
    say(f"Wrote {out}: {method} on {trained_on(card)}.")
    say_conditions(card)
    say_exclusions(card.exclusions)
    if dropped := [tag.name for tag in data.tags if tag.name not in (*card.input_names, *card.grades)]:
        cause = "they have no value or never change" if card.batches else "no batch has assays"
        say(f"  Left out, because {cause}: {', '.join(dropped)}")
    for name, grade in sorted(card.grades.items(), key=lambda item: -item[1]):
        say(f"  {name}: grey relational grade {grade:.3f}, {'kept' if name in card.input_names else 'left out'}")
    for name, found in card.validation.items():
        samples = "assays" if card.batches else "standards"
        say(f"  {name}: RMSE {found.rmse:.4g} on {found.assays} {samples} in tuning; evaluate gives a fair test")
        if WITHOUT_SPECTRA in found.settings:
            say(f"    Without spectra, it would be {found.settings[WITHOUT_SPECTRA]:.4g}")
    say_warnings(card, out.name)


def _print_scores(rows: list[dict[str, object]], forecasts: list[dict[str, object]]) -> None:
    """Print the errors, and below them the scores by quality and those of the forecasts."""
    from softassay.offline.report.comparison import QUALITY_SCORES

    def print_columns(columns: list[str], table: list[dict[str, object]]) -> None:
        print_table(columns, [[row[column] for column in columns] for row in table])

    print_columns([column for column in rows[0] if column not in QUALITY_SCORES], rows)
    print("\nBy quality")
    print_columns(["analyte", "method", *QUALITY_SCORES], [row for row in rows if row["not_good"] is not None])
    if forecasts:
        print("\nForecasts, by hours ahead")
        print_columns(list(forecasts[0]), forecasts)


@with_option_group
def evaluate(
    options: TrainingOptions,
    methods: Annotated[list[str] | None, typer.Option("--method", help=METHODS_HELP)] = None,
    lab_delay: LabDelay = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write one self-contained HTML page.")] = None,
) -> None:
    """Score methods on left-out batches, beside plain baselines."""
    from softassay.offline.report.comparison import Comparison
    from softassay_models.analysis.evaluation import FOLDS, with_samples
    from softassay_models.parallel import jobs_that_pay

    delay_h, names = hours(lab_delay), list(dict.fromkeys(listed(methods))) or [DEFAULT_METHOD]
    data = options.load()
    batches, tags, analytes = data.batches, data.tags, data.analytes
    if data.options.standards and not any(len(batch.assays) for batch in batches):
        raise UserError("evaluate scores estimates against a batch's assays; add --spectra and --assays")
    judged = [with_samples(batch, batch.frame_at(batch.assay_time_h) >= 0) for batch in batches]
    if early := sum(len(batch.assays) for batch in batches) - sum(len(batch.assays) for batch in judged):
        say(f"note: {early} samples from before their batch's first reading are left out")
    with workers(options.jobs or jobs_that_pay(judged, FOLDS * len(names)), options.dask), progress_bar("Evaluating"):
        comparison = Comparison.run(judged, tags, analytes, names, data.options, delay_h)
    if comparison.from_standards:
        say(f"note: calibrated on the standards alone; no assay of batch {batches[0].name} is trained on")
    say_exclusions(comparison.exclusions, "Excluded for methods and baselines alike, in training and in scoring")
    say_suspects(comparison.suspect_assays)
    rows = [row for index in range(len(analytes)) for row in comparison.rows(index)]
    forecasts = [row for index in range(len(analytes)) for row in comparison.forecast_rows(index)]
    if as_json:
        suspects = [asdict(assay) for assay in comparison.suspect_assays]
        summary = {"batches": len(batches), "lab_delay_h": delay_h, "scores": rows, "forecasts": forecasts}
        exclusions = [asdict(exclusion) for exclusion in comparison.exclusions]
        print(json.dumps(summary | {"suspect_assays": suspects, "exclusions": exclusions}, indent=2))
    else:
        _print_scores(rows, forecasts)
    for index in range(len(analytes)):
        say(comparison.verdict(index))
    if report:
        from softassay.offline.report.page import render

        write_atomically(report, render(comparison).encode())
        say(f"Wrote {report}.")

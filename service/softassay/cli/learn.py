"""train and evaluate: they work on files alone."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import (
    Additions,
    Assays,
    Dask,
    Jobs,
    LabDelay,
    MappingFile,
    Online,
    Seed,
    hours,
    listed,
    pairs,
    print_table,
    progress_bar,
    read_dataset,
    say,
    saying_new_notes,
    workers,
)
from softassay.common.files import write_whole
from softassay_models.data.card import DEFAULT_METHOD, METHOD_NAMES, Variable

if TYPE_CHECKING:
    from softassay_models.data.batch import Batch

METHODS_HELP = f"{', '.join(METHOD_NAMES)}. Default: {DEFAULT_METHOD}."

Targets = Annotated[list[str], typer.Option("--target", help="The analytes to estimate.")]
Inputs = Annotated[list[str] | None, typer.Option(help="The tags to use. Default: all.")]
Age = Annotated[bool, typer.Option(help="Whether batch age is an input.")]
Select = Annotated[bool, typer.Option("--select", help="Keep only the tags that grey relational analysis chooses.")]
Units = Annotated[list[str] | None, typer.Option(help="Units that the headers do not give, as temp=K,titer=g/L.")]


def _load(
    mapping: Path | None,
    online: list[Path],
    assays: list[Path],
    additions: list[Path] | None,
    targets: list[str],
    inputs: list[str] | None,
    units: list[str] | None,
) -> "tuple[list[Batch], list[Variable], list[Variable]]":
    from softassay.config.plant import load_mapping
    from softassay.preparation.names import require_name

    dataset, given = read_dataset(online, assays, additions, load_mapping(mapping)), pairs(units)
    analytes = dataset.analytes(listed(targets), given)
    for name in given:
        require_name(name, [*dataset.online.units, *(dataset.assays.units if dataset.assays else ())], "the files")
    chosen = [name for name in listed(inputs) if name.casefold() != "time_h"] if inputs else None
    with saying_new_notes(dataset):
        tags = dataset.inputs(chosen, given, without=listed(targets))
        return dataset.batches(tags, analytes), tags, analytes


def train(
    online: Online,
    assays: Assays,
    targets: Targets,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[str, typer.Option(help=METHODS_HELP, show_default=False)] = DEFAULT_METHOD,
    inputs: Inputs = None,
    additions: Additions = None,
    units: Units = None,
    age: Age = True,
    select: Select = False,
    seed: Seed = 0,
    mapping: MappingFile = None,
    jobs: Jobs = 1,
    dask: Dask = None,
) -> None:
    """Train a model on past batches."""
    from softassay_models import modelfile, training

    batches, tags, analytes = _load(mapping, online, assays, additions, targets, inputs, units)
    with workers(jobs, dask), progress_bar(f"Training {method}"):
        model = training.train(batches, tags, analytes, method, training.Options(seed, age, select))
    write_whole(out, modelfile.dumps(model))
    card = model.card
    say(f"Wrote {out}: {method} on {len(card.batches)} batches and {len(card.inputs)} tags.")
    for name, grade in sorted(card.grades.items(), key=lambda item: -item[1]):
        say(f"  {name}: grey relational grade {grade:.3f}, {'kept' if name in card.input_names else 'left out'}")
    for name, found in card.validation.items():
        say(f"  {name}: RMSE {found.rmse:.4g} on {found.assays} assays in tuning; evaluate gives a fair test")


def evaluate(
    online: Online,
    assays: Assays,
    targets: Targets,
    methods: Annotated[list[str] | None, typer.Option("--method", help=METHODS_HELP)] = None,
    lab_delay: LabDelay = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write one self-contained HTML page.")] = None,
    inputs: Inputs = None,
    additions: Additions = None,
    units: Units = None,
    age: Age = True,
    select: Select = False,
    seed: Seed = 0,
    mapping: MappingFile = None,
    jobs: Jobs = 1,
    dask: Dask = None,
) -> None:
    """Score methods on left-out batches, beside plain baselines."""
    from softassay.offline.report.study import Study
    from softassay_models.analysis.evaluation import with_samples
    from softassay_models.training import Options

    delay_h, names = hours(lab_delay), list(dict.fromkeys(listed(methods))) or [DEFAULT_METHOD]
    batches, tags, analytes = _load(mapping, online, assays, additions, targets, inputs, units)
    judged = [with_samples(batch, batch.frame_at(batch.assay_time_h) >= 0) for batch in batches]
    if early := sum(len(batch.assays) for batch in batches) - sum(len(batch.assays) for batch in judged):
        say(f"note: {early} samples from before their batch's first reading are left out")
    with workers(jobs, dask), progress_bar("Evaluating"):
        study = Study.run(judged, tags, analytes, names, Options(seed, age, select), delay_h)
    rows = [row for index in range(len(analytes)) for row in study.rows(index)]
    if as_json:
        print(json.dumps({"batches": len(batches), "lab_delay_h": delay_h, "scores": rows}, indent=2))
    else:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    for index in range(len(analytes)):
        say(study.verdict(index))
    if report:
        from softassay.offline.report.page import render

        write_whole(report, render(study).encode())
        say(f"Wrote {report}.")

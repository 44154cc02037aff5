"""train, predict and evaluate: they work on files alone."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softassay.cli.common import Assays, Online, Seed, listed, pairs, print_table, progress_bar, say
from softassay.files import write_whole
from softassay_models.card import DEFAULT_METHOD, Variable

if TYPE_CHECKING:
    from softassay_models.batch import Batch


Targets = Annotated[list[str], typer.Option("--target", help="The analytes to estimate.")]
Inputs = Annotated[list[str] | None, typer.Option(help="The tags to use. Default: all.")]
Age = Annotated[bool, typer.Option(help="Whether batch age is an input.")]
Select = Annotated[bool, typer.Option("--select", help="Keep only the tags that grey relational analysis chooses.")]
Units = Annotated[list[str] | None, typer.Option(help="Units that the headers do not give, as temp=K,titer=g/L.")]


def _load(
    online: list[Path], assays: list[Path], targets: list[str], inputs: list[str] | None, units: list[str] | None
) -> "tuple[list[Batch], list[Variable], list[Variable]]":
    from softassay.importer.datasets import Dataset, spelled

    dataset, given = Dataset.read(online, assays), pairs(units)
    analytes = dataset.analytes(listed(targets), given)
    for name in given:
        spelled(name, [*dataset.online.units, *(dataset.assays.units if dataset.assays else ())], "the files")
    chosen = [name for name in listed(inputs) if name.casefold() != "time_h"] if inputs else None
    tags = dataset.inputs(chosen, given, without=listed(targets))
    if dataset.assays and (strays := sorted(set(dataset.assays.rows["batch"]) - set(dataset.names))):
        say(f"warning: assays of batches without online data are left out: {', '.join(strays[:10])}")
    return dataset.batches(tags, analytes), tags, analytes


def train(
    online: Online,
    assays: Assays,
    targets: Targets,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    method: Annotated[str, typer.Option(help="kta-lssvr, mlssvr or gra-kfcm-drvm.")] = DEFAULT_METHOD,
    inputs: Inputs = None,
    units: Units = None,
    age: Age = True,
    select: Select = False,
    seed: Seed = 0,
) -> None:
    """Train a model on past batches."""
    from softassay_models import modelfile, training

    batches, tags, analytes = _load(online, assays, targets, inputs, units)
    with progress_bar(f"Training {method}"):
        model = training.train(batches, tags, analytes, method, training.Options(seed, age, select))
    write_whole(out, modelfile.dumps(model))
    say(f"Wrote {out}: {method} on {len(model.card.batches)} batches and {len(model.card.inputs)} tags.")
    for name, grade in sorted(model.card.grades.items(), key=lambda item: -item[1]):
        say(f"  {name}: grey relational grade {grade:.3f}, {'kept' if name in model.card.input_names else 'left out'}")
    for name, found in model.card.validation.items():
        say(f"  {name}: RMSE {found.rmse:.4g} on {found.assays} assays in tuning; evaluate gives a fair test")


def predict(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL")],
    online: Online,
    at: Annotated[Path | None, typer.Option(help="A file whose batch,time_h rows say when to estimate.")] = None,
) -> None:
    """Print estimates for every online row as CSV."""
    from softassay.importer.datasets import Dataset
    from softassay.importer.tidy import read_bytes
    from softassay.predictions import predict_table
    from softassay_models import modelfile

    model = modelfile.loads(read_bytes(model_file))
    dataset = Dataset.read(online)
    wanted = dataset.read_beside([at]) if at else dataset.online
    if strays := sorted(set(wanted.rows["batch"]) - set(dataset.names)):
        say(f"warning: there is no online data for {', '.join(strays[:10])}")
    sys.stdout.buffer.write(predict_table(model, dataset, wanted).write_csv().encode())


def evaluate(
    online: Online,
    assays: Assays,
    targets: Targets,
    methods: Annotated[list[str] | None, typer.Option("--method", help=f"Default: {DEFAULT_METHOD}.")] = None,
    inputs: Inputs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    age: Age = True,
    select: Select = False,
    seed: Seed = 0,
) -> None:
    """Score methods on left-out batches, beside the mean curve over batch age."""
    from softassay_models import evaluation, progress, training

    batches, tags, analytes = _load(online, assays, targets, inputs, None)

    options = training.Options(seed, age, select)
    trainers = {name: training.trainer(tags, analytes, name, options) for name in listed(methods) or [DEFAULT_METHOD]}
    trainers["age curve"] = evaluation.age_curve
    with progress_bar("Evaluating"):
        scores = progress.each(
            lambda each: evaluation.pooled(evaluation.cross_validate(batches, each)), list(trainers.values())
        )
    rows = [
        {"analyte": analyte.name, "method": method} | asdict(found[index])
        for index, analyte in enumerate(analytes)
        for method, found in zip(trainers, scores, strict=True)
    ]
    if as_json:
        print(json.dumps({"batches": len(batches), "scores": rows}, indent=2))
    else:
        print_table(list(rows[0]), [list(row.values()) for row in rows])

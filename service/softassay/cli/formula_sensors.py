"""The commands formula, model formula and model coefficients, for a formula as an analyte's sensor."""

from pathlib import Path
from typing import Annotated

import typer

from softassay.cli.common import (
    HERE,
    Conditions,
    HomeOption,
    MappingFile,
    Online,
    listed,
    pairs,
    print_table,
    read_dataset,
    say,
    saying_new_notes,
    who,
)
from softassay.cli.learn import Units
from softassay.cli.manage import opened
from softassay.common.errors import UserError
from softassay.common.files import write_atomically
from softassay_models.data.card import Card, Variable

FormulaText = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'a + b * integral(base) / volume'.")]
Target = Annotated[str, typer.Option(help="The analyte to estimate.")]
Guesses = Annotated[list[str] | None, typer.Option(help="First guesses of the coefficients, as a=0.5 b=2.")]


def _numbers(guesses: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in pairs(guesses).items()}
    except ValueError as error:
        raise UserError(f"--guess takes NAME=NUMBER: {error}") from None


def _say_coefficients(card: Card) -> None:
    guesses = card.formula.guesses if card.formula else {}
    described = [f"{name} ({'no guess' if guess is None else f'guess {guess:g}'})" for name, guess in guesses.items()]
    say(f"  Coefficients to learn from the assays: {', '.join(described) or 'none'}")
    say(f"  Units of the terms: {'; '.join(f'{each.name} in {each.unit or 1}' for each in card.inputs)}")


def write_formula(
    formula: FormulaText,
    target: Target,
    online: Online,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    guess: Guesses = None,
    units: Units = None,
    conditions: Conditions = None,
    mapping: MappingFile = None,
) -> None:
    """Write a formula as a model file. The online files give only the names, units and kinds of its tags."""
    from softassay.config.loading import load_mapping
    from softassay.importer.calculated_tags import formulas_of
    from softassay.preparation.names import look_up
    from softassay.sensors.formula_sensors.building import build_model
    from softassay_models import modelfile

    dataset, given_units = read_dataset(online, None, None, load_mapping(mapping), conditions), pairs(units)
    analyte = Variable(target, look_up(target, given_units) or look_up(target, dataset.mapping.assumed_units) or None)
    with saying_new_notes(dataset):
        model = build_model(formula, analyte, _numbers(guess), formulas_of(dataset, given_units, [analyte]))
    write_atomically(out, modelfile.dumps(model))
    say(f"Wrote {out}: {target} = {formula}")
    _say_coefficients(model.card)


def deploy_formula(
    formula: FormulaText,
    target: Target,
    vessel: Annotated[list[str], typer.Option(help="The vessels to run it on.")],
    guess: Guesses = None,
    name: Annotated[str | None, typer.Option(help="The model's name. Default: the analyte's.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Run a formula as an analyte's sensor: live, or in shadow where another sensor is live."""
    from softassay.plant_changes.check import require_fit
    from softassay.sensors.formula_sensors import deploying
    from softassay.sensors.models import queries as models
    from softassay.store.home import Home

    require_fit(Home(folder))
    with opened(folder) as (db, plant):
        sensors = deploying.deploy_formula(db, plant, listed(vessel), target, formula, _numbers(guess), name, who())
        card = models.find(db, sensors[0].model, sensors[0].version).card
    for sensor in sensors:
        say(f"Sensor {sensor.id}: {sensor}, {sensor.mode}.")
    _say_coefficients(card)


def coefficients(folder: HomeOption = HERE) -> None:
    """Show what each running formula has learnt, and whether the assays bear it out."""
    from softassay.sensors import queries as sensors
    from softassay.sensors.formula_sensors.coefficients import learnt_by
    from softassay.sensors.models import queries as models
    from softassay.sensors.models.cache import ModelCache
    from softassay.store.home import Home

    with Home(folder).database.reading() as db:
        running, cache = sensors.list_sensors(db, modes=sensors.RUNNING), ModelCache()
        formulas = {each.id for each in models.list_models(db) if each.card.formula}
        found = [(sensor, learnt_by(db, cache, sensor)) for sensor in running if sensor.model_id in formulas]
    rows = [
        [sensor.vessel, sensor.model, sensor.version, each.name, each.guess, each.value, each.lower, each.upper]
        for sensor, learnt in found
        for each in learnt.coefficients
    ]
    print_table(["vessel", "model", "version", "coefficient", "guess", "value", "lower", "upper"], rows)
    for sensor, learnt in found:
        say(f"{sensor} is {learnt.formula}: {learnt.doubt or f'{learnt.assays} assays bear it out'}.")

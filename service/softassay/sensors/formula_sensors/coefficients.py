"""What a deployed formula has learnt so far."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.common.errors import UserError
from softassay.sensors.formula_sensors.earlier_batches import EarlierBatches
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.queries import DeployedSensor
from softassay.store.paging import FIRST_ROW
from softassay_models.data.ledger import Ledger
from softassay_models.formula_sensor.model import FormulaModel


@dataclass(frozen=True)
class Coefficient:
    """A coefficient with its 90 % interval. All three numbers are None until the assays settle it."""

    name: str
    guess: float | None
    value: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class Learnt:
    """A formula as the assays of its vessel's latest batches leave it."""

    formula: str
    recipe: str | None
    """That of the vessel's latest batch. Each recipe has its own coefficients."""
    coefficients: list[Coefficient]
    term_units: dict[str, str | None]
    """The unit in which each term is calculated, and to which its coefficient therefore refers."""
    assays: int
    """How many it has learnt from."""
    slips: int
    """How many it has left out."""
    doubt: str | None
    """Why the assays do not bear it out. None if they do."""


def learnt_by(db: Connection, models: ModelCache, sensor: DeployedSensor) -> Learnt:
    model = models.get(db, sensor.model_id)
    if not isinstance(model, FormulaModel) or model.card.formula is None:
        raise UserError(f"{sensor} is a trained model; only a formula has coefficients")
    recipe = next((batch.recipe for batch in batches.list_batches(db, sensor.vessel, FIRST_ROW)), None)
    earlier = EarlierBatches(models).before(db, sensor, recipe)
    calibration = model.start_batch(Ledger(earlier=earlier)).knowledge_at(0).calibration
    coefficients = [
        Coefficient(name, guess, *((None,) * 3 if np.isnan(value) else (value, value - reach, value + reach)))
        for (name, guess), (value, reach) in zip(model.guesses.items(), calibration.coefficients(), strict=True)
    ]
    units = {term.name: term.unit for term in model.card.inputs}
    counts = len(calibration.used), len(calibration.slips)
    return Learnt(model.card.formula.text, recipe, coefficients, units, *counts, calibration.doubt(model.analyte))

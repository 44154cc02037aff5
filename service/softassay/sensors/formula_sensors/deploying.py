"""Storing a formula as a model, and deploying it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.formulas.catalog import Formulas
from softassay.sensors import deployment
from softassay.sensors.bindings import Binder
from softassay.sensors.formula_sensors.building import build_model
from softassay.sensors.models import queries as models
from softassay.sensors.queries import DeployedSensor
from softassay_models import modelfile
from softassay_models.data.card import Variable


def deploy_formula(
    db: Connection,
    plant: Plant,
    vessels: Sequence[str],
    analyte: str,
    text: str,
    guesses: Mapping[str, float],
    name: str | None,
    who: str,
) -> list[DeployedSensor]:
    """Store a formula over the first vessel's tags as the name's next version, and run it on all the vessels.

    Each sensor is live unless that would displace another. After a refusal, the caller must roll back.
    """
    if not vessels:
        raise UserError("name at least one vessel")
    analyte = plant.analyte(analyte)
    output = Variable(analyte, plant.analytes[analyte].unit)
    model = build_model(text, output, guesses, Formulas.of_vessel(plant, vessels[0]))
    stored = models.add(db, name or "-".join(analyte.split()), modelfile.dumps(model), who)
    sensors = []
    for vessel in dict.fromkeys(vessels):
        # Units that cannot be checked need no confirmation where they are the very ones that the formula was made with.
        binder = Binder(plant, vessel, stored.card, {})
        same_units = all(
            binder.input(tag).binding.unit == tag.unit for tag in model.raw_tags if binder.input(tag).unchecked
        )
        sensors.append(deployment.deploy(db, plant, vessel, stored, who, confirm_units=same_units))
    return sensors

"""Routes that deploy a formula as a sensor, and show what it has learnt."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, FiniteFloat
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Body, Id, Label
from softassay.auth.permissions import Engineer
from softassay.sensors import queries
from softassay.sensors.formula_sensors.coefficients import Learnt, learnt_by
from softassay.sensors.formula_sensors.deploying import deploy_formula
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.routes.sensors import AnswersDep, Sensor

router = APIRouter(tags=["sensors"])


class NewFormula(Body):
    vessels: list[Label] = Field(description="The formula's names and units are those of the first.")
    analyte: Label
    formula: str = Field(description="Such as `a + b * integral(base) / volume`, where a and b are coefficients.")
    guesses: dict[Label, FiniteFloat] = Field({}, description="A first guess for any of the coefficients.")
    model: Label | None = Field(None, description="The name whose next version it becomes. Default: the analyte's.")


@router.post("/sensors/formula", status_code=201)
async def add_formula(
    new: NewFormula, plant: PlantDep, store: StoreDep, answers: AnswersDep, caller: Engineer
) -> list[Sensor]:
    """Store a formula as a model, and run it on all the vessels or on none. It displaces no live sensor."""

    def work(db: Connection) -> list[Sensor]:
        sensors = deploy_formula(db, plant, new.vessels, new.analyte, new.formula, new.guesses, new.model, caller.name)
        return answers.sensors(db, sensors)

    return await store.change(work)


@router.get("/sensors/{sensor}/coefficients")
async def get_coefficients(sensor: Id, store: StoreDep, models: Annotated[ModelCache, provided(ModelCache)]) -> Learnt:
    """Say what a formula has learnt from the assays, and whether they bear it out."""
    return await store.read(lambda db: learnt_by(db, models, queries.find(db, sensor)))

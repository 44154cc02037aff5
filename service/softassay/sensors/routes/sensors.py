"""Routes that deploy models on vessels, and manage the sensors."""

from collections.abc import Sequence
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import MAX_ID, Body, Id, Label, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.live.wiring import Binding
from softassay.sensors import deployment, modes, performance, queries
from softassay.sensors.models import queries as models
from softassay.sensors.queries import DeployedSensor, Mode
from softassay.sensors.routes.schemas import ModelWarnings
from softassay_models.analysis.card_warnings import card_warnings

router = APIRouter(tags=["sensors"])


class NewSensor(Body):
    model: Label
    version: int | None = Field(None, ge=1, le=MAX_ID, description="The newest, if left out.")
    vessel: Label
    mode: Literal["live", "shadow"] | None = Field(None, description="Live, unless that would displace a live sensor.")
    bindings: dict[Label, Label] = Field(
        {}, description="The plant's name for each input or analyte that it spells otherwise."
    )
    confirm_units: bool = Field(False, description="Confirms that model and plant agree where a unit is unknown.")
    correction: bool = Field(True, description="Whether assays correct its estimates.")


class SensorChange(Body):
    mode: Mode | None = None
    correction: bool | None = None
    reason: Reason | None = None


class Performance(BaseModel):
    analytes: list[performance.AnalytePerformance] = Field(
        description="Error, bias, coverage and drift over the latest assays."
    )
    against_live: list[performance.ShadowComparison] = Field(
        description="For a shadow: both sensors on the same assays."
    )


class Sensor(BaseModel):
    id: int
    vessel: str
    model: str
    version: int
    mode: Mode
    correction: bool
    inputs: dict[str, Binding]
    outputs: dict[str, Binding]
    warnings: ModelWarnings


def _described(db: Connection, deployed: Sequence[DeployedSensor]) -> list[Sensor]:
    """Return sensors as the routes give them, each with the warnings of its model."""
    their_models = models.with_ids(db, {sensor.model_id for sensor in deployed})
    warnings = {model.id: card_warnings(model.card) for model in their_models}
    return [Sensor.model_validate(vars(sensor) | {"warnings": warnings[sensor.model_id]}) for sensor in deployed]


@router.get("/sensors")
async def list_sensors(store: StoreDep, paging: Paging, vessel: Label | None = None) -> Page[Sensor]:
    found = await store.read(lambda db: _described(db, queries.list_sensors(db, vessel=vessel, rows=paging.rows)))
    return paging.page(found)


@router.post("/sensors", status_code=201)
async def deploy(new: NewSensor, plant: PlantDep, store: StoreDep, caller: Engineer) -> Sensor:
    def work(db: Connection) -> Sensor:
        model = models.find(db, new.model, new.version)
        deployed = deployment.deploy(
            db, plant, new.vessel, model, caller.name, new.mode, new.bindings, new.confirm_units, new.correction
        )
        return _described(db, [deployed])[0]

    return await store.change(work)


@router.patch("/sensors/{sensor}")
async def change_sensor(sensor: Id, change: SensorChange, plant: PlantDep, store: StoreDep, caller: Engineer) -> Sensor:
    """Change a sensor. Going live moves any live sensor of the same analyte into shadow, between two frames."""

    def work(db: Connection) -> Sensor:
        found = queries.find(db, sensor)
        if change.mode in queries.RUNNING:
            deployment.check_analytes(plant, found)
        if change.correction is not None:
            found = modes.set_correction(db, found, change.correction, caller.name, change.reason)
        return _described(db, [modes.set_mode(db, found, change.mode or found.mode, caller.name, change.reason)])[0]

    return await store.change(work)


@router.post("/sensors/{sensor}/rollback")
async def roll_back(sensor: Id, store: StoreDep, caller: Engineer, why: Why | None = None) -> list[Sensor]:
    """Make the sensors that this one displaced live again."""
    reason = why.reason if why else None
    return await store.change(
        lambda db: _described(db, modes.roll_back(db, queries.find(db, sensor), caller.name, reason))
    )


@router.get("/sensors/{sensor}/performance")
async def get_performance(sensor: Id, plant: PlantDep, store: StoreDep) -> Performance:
    analytes, against_live = await store.read(lambda db: performance.assess(db, plant, queries.find(db, sensor)))
    return Performance(analytes=analytes, against_live=against_live)

"""Deploying models on vessels."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.context import Ctx, Engineer
from softassay.api.fields import LARGEST_ID, Body, Id, Label, Page, Paging, Reason
from softassay.lab.assays.routes import Why
from softassay.sensors import performance
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.sensors.queries import Binding, Deployed, Mode
from softassay.store import tables

router = APIRouter(tags=["sensors"])


class NewSensor(Body):
    model: Label
    version: int | None = Field(None, ge=1, le=LARGEST_ID, description="The newest, if left out.")
    vessel: Label
    mode: Literal["live", "shadow"] | None = Field(None, description="Live, unless that would displace a live sensor.")
    bindings: dict[Label, Label] = Field(
        {}, description="The plant's name for each input or analyte that it spells otherwise."
    )
    confirm_units: bool = Field(False, description="Where a unit is unknown, model and plant use the same.")
    correction: bool = Field(True, description="Whether assays correct its estimates.")


class Change(Body):
    mode: Mode | None = None
    correction: bool | None = None
    reason: Reason | None = None


class Performance(BaseModel):
    analytes: list[performance.Standing] = Field(description="Error, bias, coverage and drift over the latest assays.")
    against_live: list[performance.Contest] = Field(description="For a shadow: both sensors on the same assays.")


class Sensor(BaseModel):
    id: int
    vessel: str
    model: str
    version: int
    mode: Mode
    correction: bool
    inputs: dict[str, Binding]
    outputs: dict[str, Binding]


def _shown(deployed: Deployed) -> Sensor:
    return Sensor.model_validate(vars(deployed))


@router.get("/sensors")
async def list_sensors(context: Ctx, paging: Paging, vessel: Label | None = None) -> Page[Sensor]:
    where = [] if vessel is None else [tables.vessels.c.name == vessel]
    return paging.page(
        [_shown(each) for each in await context.read(lambda db: sensors.listed(db, *where, **paging.window))]
    )


@router.post("/sensors", status_code=201)
async def deploy(new: NewSensor, context: Ctx, caller: Engineer) -> Sensor:
    def work(db: Connection) -> Deployed:
        model = models.find(db, new.model, new.version)
        return sensors.deploy(
            db, context.plant, new.vessel, model, caller.name, new.mode, new.bindings, new.confirm_units, new.correction
        )

    return _shown(await context.change(work))


@router.patch("/sensors/{sensor}")
async def change_sensor(sensor: Id, change: Change, context: Ctx, caller: Engineer) -> Sensor:
    """Going live moves any live sensor of the same analyte into shadow, between one frame and the next."""

    def work(db: Connection) -> Deployed:
        found = sensors.find(db, sensor)
        if change.correction is not None:
            found = sensors.set_correction(db, found, change.correction, caller.name, change.reason)
        return sensors.set_mode(db, found, change.mode or found.mode, caller.name, change.reason)

    return _shown(await context.change(work))


@router.post("/sensors/{sensor}/rollback")
async def roll_back(sensor: Id, context: Ctx, caller: Engineer, why: Why | None = None) -> list[Sensor]:
    """Make live again the sensors that this one displaced."""
    return [
        _shown(each)
        for each in await context.change(
            lambda db: sensors.roll_back(db, sensors.find(db, sensor), caller.name, why.reason if why else None)
        )
    ]


@router.get("/sensors/{sensor}/performance")
async def get_performance(sensor: Id, context: Ctx) -> Performance:
    standings, contests = await context.read(
        lambda db: performance.standings(db, context.plant, sensors.find(db, sensor))
    )
    return Performance(analytes=standings, against_live=contests)

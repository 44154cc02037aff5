"""Deploying models on vessels."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay import models, sensors
from softassay.api.common import LARGEST_ID, Body, Id, Label, Page, Paging
from softassay.api.context import Ctx, Engineer
from softassay.sensors import Binding, Deployed, Mode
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


class NewMode(Body):
    mode: Mode


class Sensor(BaseModel):
    id: int
    vessel: str
    model: str
    version: int
    mode: Mode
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
            db, context.plant, new.vessel, model, caller.name, new.mode, new.bindings, new.confirm_units
        )

    return _shown(await context.change(work))


@router.patch("/sensors/{sensor}")
async def set_mode(sensor: Id, new: NewMode, context: Ctx, caller: Engineer) -> Sensor:
    """Going live moves any live sensor of the same analyte into shadow, so the same call rolls back."""
    return _shown(
        await context.change(lambda db: sensors.set_mode(db, sensors.find(db, sensor), new.mode, caller.name))
    )

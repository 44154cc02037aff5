"""Routes for single additions."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES
from softassay.api.fields import Body, Id, Label, Number, Reason, Why
from softassay.api.paging import Page
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.clock import vessel_now
from softassay.config.plant import Plant
from softassay.lab.additions import entry, queries
from softassay.lab.batch_lookup import Origin
from softassay.lab.exports import additions_csv
from softassay.lab.units import AnalyteUnits

router = APIRouter(tags=["additions"])


class AdditionFields(Body):
    time: datetime | None = Field(None, description="Now, if this and `time_h` are left out.")
    time_h: Number | None = None
    volume: Number = Field(description="Litres; negative for a withdrawal.")
    broth_volume: Number | None = Field(None, description="Litres before it. Default: as the last addition left it.")
    concentrations: dict[Label, Number] = Field({}, description="Of analytes in what was added, in their plant units.")
    note: Reason | None = None


class NewAddition(AdditionFields):
    confirm_volume: bool = Field(False, description="Confirms an addition that is larger than the broth.")


class Addition(AdditionFields):
    id: int
    units: dict[str, str | None] = Field(description="The unit of each concentration.")
    status: Literal["valid", "void"]
    entered_by: str


def _all_of_batch(db: Connection, plant: Plant, name: str) -> Page[Addition]:
    batch, units = batches.find(db, name), AnalyteUnits(db)

    def response(addition: queries.StoredAddition) -> Addition:
        stored = addition.concentrations
        conversions = {analyte: units.for_display(plant, analyte, unit) for analyte, (_, unit) in stored.items()}
        return Addition(
            id=addition.id,
            time=plant.local_time(addition.time, batch.dated),
            time_h=batch.age_h(addition.time),
            volume=addition.volume,
            broth_volume=addition.broth_volume,
            concentrations={analyte: conversions[analyte](value) for analyte, (value, _) in stored.items()},
            units={analyte: conversion.unit for analyte, conversion in conversions.items()},
            note=addition.note,
            status=addition.status,
            entered_by=addition.entered_by,
        )

    return Page(items=[response(addition) for addition in queries.of_batch(db, batch.id)], next=None)


@router.get("/batches/{batch:path}/additions", response_model=Page[Addition], responses=FILE_RESPONSES)
async def list_additions(
    batch: Label, plant: PlantDep, store: StoreDep, format: Literal["json", "csv"] = "json"
) -> Response | Page[Addition]:
    """List the batch's additions. The CSV is for `softassay predict --additions`."""
    if format == "csv":
        content = await store.read(lambda db: additions_csv(db, plant, batches.find(db, batch)))
        return Response(content, media_type="text/csv")
    return await store.read(lambda db: _all_of_batch(db, plant, batch))


@router.post("/batches/{batch:path}/additions", status_code=201)
async def enter_addition(
    batch: Label, new: NewAddition, plant: PlantDep, store: StoreDep, caller: Operator
) -> Page[Addition]:
    """Enter an addition, and answer with all of the batch's additions."""

    def enter(db: Connection) -> Page[Addition]:
        time, vessel = plant.timestamp(new.time), batches.find(db, batch).vessel
        if time is None and new.time_h is None and vessel:
            time = vessel_now(db, plant, vessel)
        origin = Origin(batch, None, time, new.time_h)
        concentrations = {name: (value, None) for name, value in new.concentrations.items()}
        reported = entry.ReportedAddition(
            origin, new.volume, new.broth_volume, concentrations, new.note, new.confirm_volume
        )
        with entry.AdditionEntry(db, plant, caller.name) as additions:
            additions.enter(reported, typed=True)
        return _all_of_batch(db, plant, batch)

    return await store.change(enter)


@router.post("/batches/{batch:path}/additions/{addition}/void")
async def void_addition(
    batch: Label, addition: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Operator
) -> Page[Addition]:
    await store.change(lambda db: entry.void(db, batches.find(db, batch), addition, caller.name, why.reason))
    return await store.read(lambda db: _all_of_batch(db, plant, batch))

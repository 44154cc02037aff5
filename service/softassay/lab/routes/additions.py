"""Routes for single additions."""

import math
from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES
from softassay.api.fields import Body, Id, Label, Number, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.clock import vessel_now
from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant
from softassay.lab.additions import corrections, entry, queries, volumes
from softassay.lab.additions.queries import Status, StoredAddition
from softassay.lab.batch_lookup import Origin
from softassay.lab.exports import additions_csv
from softassay.lab.units import AnalyteUnits
from softassay.store.database import LAB

router = APIRouter(tags=["additions"])


class NewAddition(Body):
    time: datetime | None = Field(None, description="Now, if this and `time_h` are left out.")
    time_h: Number | None = None
    volume: Number = Field(description="Litres; negative for a withdrawal.")
    broth_volume: Number | None = Field(
        None, description="Litres before it. Default: derived from the additions before it, or from `start_volume`."
    )
    concentrations: dict[Label, Number] = Field({}, description="Of analytes in what was added, in their plant units.")
    note: Reason | None = None
    confirm_volume: bool = Field(False, description="Confirms an addition that is larger than the broth.")

    def reported(self, origin: Origin) -> entry.ReportedAddition:
        concentrations = {name: (value, None) for name, value in self.concentrations.items()}
        return entry.ReportedAddition(
            origin, self.volume, self.broth_volume, concentrations, self.note, self.confirm_volume
        )


class AdditionCorrection(Body):
    """What is left out stays as it is. A null `broth_volume` is derived from then on, and a null `note` is removed."""

    time: datetime | None = None
    time_h: Number | None = None
    volume: Number | None = None
    broth_volume: Number | None = None
    concentrations: dict[Label, Number] | None = Field(None, description="Replaces all of them.")
    note: Reason | None = None
    confirm_volume: bool = False
    reason: Reason

    def applied_to(self, old: StoredAddition, origin: Origin) -> entry.ReportedAddition:
        concentrations = {name: (value, unit) for name, (value, unit) in old.concentrations.items()}
        if self.concentrations is not None:
            concentrations = {name: (value, None) for name, value in self.concentrations.items()}
        return entry.ReportedAddition(
            origin,
            old.volume if self.volume is None else self.volume,
            self.broth_volume if "broth_volume" in self.model_fields_set else old.broth_volume,
            concentrations,
            self.note if "note" in self.model_fields_set else old.note,
            self.confirm_volume,
        )


class Addition(BaseModel):
    id: int
    time: datetime | None
    time_h: float
    volume: float = Field(description="Litres; negative for a withdrawal.")
    broth_volume: float | None = Field(
        description="Litres before it. Null if it was not stated, and cannot be derived or the addition does not count."
    )
    broth_volume_stated: bool
    concentrations: dict[str, float]
    units: dict[str, str | None] = Field(description="The unit of each concentration.")
    note: str | None
    status: Status
    counts: bool = Field(description="It is valid, and lies inside the batch.")
    outside: volumes.Outside | None
    original_id: int | None = Field(description="The first addition that this one corrects or restores.")
    reason: str | None = Field(description="Why it was voided or replaced.")
    entered_by: str


class Additions(Page[Addition]):
    broth_volume: float | None = Field(description="Litres after the last addition, if they are known.")


ALREADY_STORED: dict[int | str, dict[str, Any]] = {200: {"model": Additions, "description": "It was already stored."}}


def _all_of_batch(db: Connection, plant: Plant, batch: StoredBatch) -> Additions:
    units, rows = AnalyteUnits(db), queries.of_batch(db, batch.id)
    counting = volumes.broth_volumes(db, batch, rows)

    def response(addition: StoredAddition) -> Addition:
        stored = addition.concentrations
        conversions = {analyte: units.for_display(plant, analyte, unit) for analyte, (_, unit) in stored.items()}
        derived = {
            "time": plant.local_time(addition.time, batch.dated),
            "time_h": batch.age_h(addition.time),
            "broth_volume": counting.get(addition.id, addition.broth_volume),
            "broth_volume_stated": addition.broth_volume is not None,
            "concentrations": {analyte: conversions[analyte](value) for analyte, (value, _) in stored.items()},
            "units": {analyte: conversion.unit for analyte, conversion in conversions.items()},
            "counts": addition.id in counting,
            "outside": volumes.outside(batch, addition),
        }
        return Addition.model_validate(vars(addition) | derived)

    litres = volumes.broth_after(db, batch, rows).before(math.inf)
    return Additions(items=[response(addition) for addition in rows], next=None, broth_volume=litres)


@router.get("/batches/{batch:path}/additions", response_model=Additions, responses=FILE_RESPONSES)
async def list_additions(
    batch: Label, plant: PlantDep, store: StoreDep, paging: Paging, format: Literal["json", "csv"] = "json"
) -> Response | Additions:
    """List the batch's additions. The CSV is for `softassay predict --additions`."""
    if format == "csv":
        content = await store.read(lambda db: additions_csv(db, plant, batches.find(db, batch)))
        return Response(content, media_type="text/csv")
    whole = await store.read(lambda db: _all_of_batch(db, plant, batches.find(db, batch)))
    return whole.model_copy(update=vars(paging.page(whole.items[paging.rows])))


@router.post("/batches/{batch:path}/additions", status_code=201, responses=ALREADY_STORED)
async def enter_addition(
    batch: Label, new: NewAddition, plant: PlantDep, store: StoreDep, caller: Operator, response: Response
) -> Additions:
    """Enter an addition, and answer with all of the batch's additions."""

    def enter(db: Connection) -> Additions:
        time, found = plant.timestamp(new.time), batches.find(db, batch)
        if time is None and new.time_h is None and found.vessel:
            time = vessel_now(db, plant, found.vessel)
        with entry.AdditionEntry(db, plant, caller.name) as additions:
            if additions.enter(new.reported(Origin(batch, None, time, new.time_h)), typed=True) == "unchanged":
                response.status_code = 200
        return _all_of_batch(db, plant, found)

    return await store.change(enter, only=[LAB])


@router.post("/batches/{batch:path}/additions/{addition}/correct", status_code=201, responses=ALREADY_STORED)
async def correct_addition(
    batch: Label,
    addition: Id,
    new: AdditionCorrection,
    plant: PlantDep,
    store: StoreDep,
    caller: Operator,
    response: Response,
) -> Additions:
    """Replace an addition by a corrected one. The original is kept as `replaced`."""

    def correct(db: Connection) -> Additions:
        found = batches.find(db, batch)
        old = corrections.find(db, found, addition, "valid")
        given = new.applied_to(old, Origin(batch, None, plant.timestamp(new.time), new.time_h))
        if corrections.correct(db, plant, found, old, given, caller.name, new.reason) == "unchanged":
            response.status_code = 200
        return _all_of_batch(db, plant, found)

    return await store.change(correct, only=[LAB])


@router.post("/batches/{batch:path}/additions/{addition}/void")
async def void_addition(
    batch: Label, addition: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Operator
) -> Additions:
    def void(db: Connection) -> Additions:
        found = batches.find(db, batch)
        corrections.void(db, found, corrections.find(db, found, addition, "valid"), caller.name, why.reason)
        return _all_of_batch(db, plant, found)

    return await store.change(void, only=[LAB])


@router.post("/batches/{batch:path}/additions/{addition}/restore", status_code=201)
async def restore_addition(
    batch: Label, addition: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Operator
) -> Additions:
    """Undo a void. A copy replaces the voided addition."""

    def restore(db: Connection) -> Additions:
        found = batches.find(db, batch)
        corrections.restore(db, plant, found, corrections.find(db, found, addition, "void"), caller.name, why.reason)
        return _all_of_batch(db, plant, found)

    return await store.change(restore, only=[LAB])

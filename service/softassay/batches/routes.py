"""Routes that list batches, and start, end, correct, confirm and discard them by hand."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Operator
from softassay.batches import discarding, editing, queries
from softassay.batches.conditions import entry as condition_entry
from softassay.batches.conditions.schemas import GivenConditions
from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant
from softassay.store import conditions
from softassay.store.conditions import StoredCondition

router = APIRouter(tags=["batches"])


class Outage(BaseModel):
    after: datetime | None = Field(description="The last frame before it.")
    until: datetime | None = Field(description="The first frame after it.")


class Discarded(BaseModel):
    name: str = Field(description="The name that the batch had, and gets back when it is restored.")
    reason: str | None


class Batch(BaseModel):
    id: str
    name: str
    vessel: str | None = Field(description="Null for an imported batch.")
    recipe: str | None
    start: datetime | None = Field(description="Inoculation. Null before it, and where a file gave only ages.")
    start_known: bool = Field(description="False while the start is a guess that a person should confirm.")
    end: datetime | None
    duration_h: float | None = Field(description="Null until the batch has ended.")
    open_outages: list[Outage] = Field(description="Outages that may hide a second batch. Confirm or split the batch.")
    conditions: dict[str, float | str] = Field(description="As they stand. Their own route has origins and history.")
    condition_units: dict[str, str]
    discarded: Discarded | None = Field(description="Null unless the batch is discarded.")

    @classmethod
    def read(cls, db: Connection, plant: Plant, batch: StoredBatch) -> "Batch":
        return cls.of(batch, conditions.of_batch(db, batch.id), plant)

    @classmethod
    def of(cls, batch: StoredBatch, rows: Sequence[StoredCondition], plant: Plant) -> "Batch":
        standing, former_name = conditions.standing(rows), batch.discarded_name
        return cls(
            id=batch.id,
            name=batch.name,
            vessel=batch.vessel,
            recipe=batch.recipe,
            start=plant.local_time(batch.started_at, batch.dated),
            start_known=batch.start_known,
            end=plant.local_time(batch.ended_at, batch.dated),
            duration_h=None if batch.ended_at is None or batch.started_at is None else batch.age_h(batch.ended_at),
            open_outages=[
                Outage(after=plant.local_time(after), until=plant.local_time(until))
                for after, until in batch.open_outages
            ],
            conditions={row.name: row.value for row in standing if row.value is not None},
            condition_units={row.name: row.unit for row in standing if row.unit},
            discarded=Discarded(name=former_name, reason=batch.discard_reason) if former_name else None,
        )


class NewBatch(Body):
    name: Label
    vessel: Label
    recipe: Label | None = None
    start: datetime | None = Field(None, description="Now, if left out.")
    end: datetime | None = None
    conditions: GivenConditions = Field(default_factory=dict)


class Correction(Body):
    """What is left out stays as it is."""

    name: Label | None = None
    vessel: Label | None = None
    start: datetime | None = None
    end: datetime | None = Field(None, description="Null reopens the batch.")
    recipe: Label | None = Field(None, description="Null empties it.")
    conditions: GivenConditions = Field(default_factory=dict)
    reason: Reason | None = Field(None, description="Needed to change what is already known.")


class Confirmation(Body):
    reason: Reason | None = None


class Restoration(Why):
    name: Label | None = Field(None, description="If left out, the name that the batch had.")


@router.get("/batches")
async def list_batches(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    vessel: Label | None = None,
    recipe: Label | None = None,
    search: Annotated[Label | None, Query(description="Any part of the name, vessel or recipe, in any case.")] = None,
    discarded: Annotated[bool, Query(description="List the discarded batches instead of the others.")] = False,
) -> Page[Batch]:
    """List batches, newest first."""

    def read(db: Connection) -> list[Batch]:
        found = queries.list_batches(db, vessel, paging.rows, recipe=recipe, search=search, discarded=discarded)
        rows = conditions.of_batches(db, [batch.id for batch in found])
        return [Batch.of(batch, rows[batch.id], plant) for batch in found]

    return paging.page(await store.read(read))


@router.post("/batches", status_code=201)
async def start_batch(new: NewBatch, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    start, end = plant.timestamp(new.start), plant.timestamp(new.end)

    def enter(db: Connection) -> Batch:
        batch = editing.start(db, plant, new.name, new.vessel, caller.name, start, end, new.recipe, new.conditions)
        return Batch.read(db, plant, batch)

    return await store.change(enter)


@router.post("/batches/{batch:path}/end")
async def end_batch(batch: Label, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """End the batch now."""

    def end(db: Connection) -> Batch:
        return Batch.read(db, plant, editing.end_now(db, plant, queries.find(db, batch), caller.name))

    return await store.change(end)


@router.post("/batches/{batch:path}/reopen")
async def reopen_batch(batch: Label, why: Why, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """Take back the batch's end. The frames that came since then are a part of it again."""

    def reopen(db: Connection) -> Batch:
        return Batch.read(db, plant, editing.reopen(db, plant, queries.find(db, batch), caller.name, why.reason))

    return await store.change(reopen)


@router.post("/batches/{batch:path}/discard")
async def discard_batch(batch: Label, why: Why, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """Free the batch's name and vessel. It keeps its data under the name in the answer, and can be restored."""

    def discard(db: Connection) -> Batch:
        return Batch.read(db, plant, discarding.discard(db, queries.find(db, batch), caller.name, why.reason))

    return await store.change(discard)


@router.post("/batches/{batch:path}/restore")
async def restore_batch(batch: Label, how: Restoration, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """Bring back a discarded batch."""

    def restore(db: Connection) -> Batch:
        restored = discarding.restore(db, plant, queries.find(db, batch), how.name, caller.name, how.reason)
        return Batch.read(db, plant, restored)

    return await store.change(restore)


@router.post("/batches/{batch:path}/confirm")
async def confirm_batch(
    batch: Label, plant: PlantDep, store: StoreDep, caller: Operator, body: Confirmation | None = None
) -> Batch:
    """Confirm that it is one batch across its `open_outages`. It can still be split later."""
    reason = body.reason if body else None

    def confirm(db: Connection) -> Batch:
        return Batch.read(db, plant, editing.confirm(db, plant, queries.find(db, batch), caller.name, reason))

    return await store.change(confirm)


@router.get("/batches/{batch:path}")
async def get_batch(batch: Label, plant: PlantDep, store: StoreDep) -> Batch:
    return await store.read(lambda db: Batch.read(db, plant, queries.find(db, batch)))


@router.patch("/batches/{batch:path}")
async def correct_batch(batch: Label, change: Correction, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """Correct the batch. Estimates already made stay as they were shown; later ones follow the correction."""
    values = change.model_dump(include={"name", "vessel", "recipe"}, exclude_unset=True)
    for field, column in (("start", "started_at"), ("end", "ended_at")):
        if field in change.model_fields_set:
            values[column] = plant.timestamp(getattr(change, field))

    def correct(db: Connection) -> Batch:
        found = queries.find(db, batch)
        condition_entry.enter(db, plant, found, change.conditions, caller.name, change.reason)
        return Batch.read(db, plant, editing.edit(db, plant, found, caller.name, change.reason, **values))

    return await store.change(correct)

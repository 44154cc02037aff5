"""Batches: listing, and starting, ending and correcting them by hand."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.context import Context, Ctx, Operator
from softassay.api.fields import Body, Label, Page, Paging, Reason
from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict
from softassay.store import tables

router = APIRouter(tags=["batches"])


class Batch(BaseModel):
    id: str
    name: str
    vessel: str | None = Field(description="Null for an imported batch.")
    recipe: str | None
    start: datetime | None = Field(description="Inoculation. Null before it, and where a file gave only ages.")
    start_known: bool = Field(description="False while the start is a guess that a person should confirm.")
    end: datetime | None
    duration_h: float | None = Field(description="Null until the batch has ended.")


class NewBatch(Body):
    name: Label
    vessel: Label
    recipe: Label | None = None
    start: datetime | None = Field(None, description="Now, if left out.")
    end: datetime | None = None


class Correction(Body):
    start: datetime | None = None
    end: datetime | None = None
    recipe: Label | None = None
    reason: Reason | None = Field(None, description="Needed to change what is already known.")


def _shown(context: Context, batch: StoredBatch) -> Batch:
    return Batch(
        id=batch.id,
        name=batch.name,
        vessel=batch.vessel,
        recipe=batch.recipe,
        start=context.shown(batch.started_at, batch.dated),
        start_known=batch.start_known,
        end=context.shown(batch.ended_at, batch.dated),
        duration_h=None if batch.ended_at is None or batch.started_at is None else batch.age_h(batch.ended_at),
    )


@router.get("/batches")
async def list_batches(context: Ctx, paging: Paging, vessel: Label | None = None) -> Page[Batch]:
    """Newest first."""
    where = [] if vessel is None else [tables.vessels.c.name == vessel]
    found = await context.read(lambda db: batches.listed(db, *where, **paging.window))
    return paging.page([_shown(context, batch) for batch in found])


@router.post("/batches", status_code=201)
async def start_batch(new: NewBatch, context: Ctx, caller: Operator) -> Batch:
    start, end = context.typed(new.start), context.typed(new.end)
    batch = await context.change(
        lambda db: batches.start(db, context.plant, new.name, new.vessel, caller.name, start, end, new.recipe)
    )
    return _shown(context, batch)


@router.post("/batches/{batch:path}/end")
async def end_batch(batch: Label, context: Ctx, caller: Operator) -> Batch:
    """End it now."""

    def end(db: Connection) -> StoredBatch:
        found = batches.find(db, batch)
        if found.ended_at is not None or found.vessel is None:
            raise Conflict(f"batch {found.name} has already ended")
        return batches.edit(
            db, context.plant, found, caller.name, None, ended_at=batches.vessel_now(db, context.plant, found.vessel)
        )

    return _shown(context, await context.change(end))


@router.get("/batches/{batch:path}")
async def get_batch(batch: Label, context: Ctx) -> Batch:
    return _shown(context, await context.read(lambda db: batches.find(db, batch)))


@router.patch("/batches/{batch:path}")
async def correct_batch(batch: Label, change: Correction, context: Ctx, caller: Operator) -> Batch:
    """Estimates already made stay as they were shown; later ones follow the correction."""
    given = {"started_at": context.typed(change.start), "ended_at": context.typed(change.end), "recipe": change.recipe}
    new = {key: value for key, value in given.items() if value is not None}
    edited = await context.change(
        lambda db: batches.edit(db, context.plant, batches.find(db, batch), caller.name, change.reason, **new)
    )
    return _shown(context, edited)

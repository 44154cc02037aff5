"""Routes that leave a batch out of training, and undo that."""

from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Id, Label, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.batches import queries as batches
from softassay.batches.exclusions import entry, queries
from softassay.batches.exclusions.queries import Kind, Status, StoredExclusion
from softassay.config.plant import Plant

router = APIRouter(tags=["batches"])


class NewExclusion(Body):
    batch: Label
    reason: Reason


class Exclusion(BaseModel):
    id: int
    batch: str
    kind: Kind = Field(description="What of the batch is left out.")
    reason: str
    entered: datetime | None
    entered_by: str
    status: Status
    voided: datetime | None
    voided_by: str | None
    void_reason: str | None

    @classmethod
    def of(cls, stored: StoredExclusion, plant: Plant) -> "Exclusion":
        moments = {"entered": plant.local_time(stored.entered_at), "voided": plant.local_time(stored.voided_at)}
        return cls.model_validate(vars(stored) | moments)


@router.get("/exclusions")
async def list_exclusions(
    plant: PlantDep, store: StoreDep, paging: Paging, batch: Label | None = None, status: Status | None = None
) -> Page[Exclusion]:
    """List what is left out of training, oldest first, including exclusions that were voided."""

    def read(db: Connection) -> list[StoredExclusion]:
        batch_id = None if batch is None else batches.find(db, batch).id
        return queries.list_exclusions(db, batch_id, status, paging.rows)

    return paging.page([Exclusion.of(each, plant) for each in await store.read(read)])


@router.post(
    "/exclusions",
    status_code=201,
    responses={200: {"model": Exclusion, "description": "The batch was left out for this reason already."}},
)
async def exclude_batch(
    new: NewExclusion, plant: PlantDep, store: StoreDep, caller: Engineer, response: Response
) -> Exclusion:
    """Leave a batch out of every later training. Models that are already trained do not change."""
    stored, is_new = await store.write(
        lambda db: entry.exclude(db, batches.find(db, new.batch), caller.name, new.reason)
    )
    response.status_code = 201 if is_new else 200
    return Exclusion.of(stored, plant)


@router.post("/exclusions/{exclusion}/void")
async def void_exclusion(exclusion: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Engineer) -> Exclusion:
    """Undo an exclusion. Its batch is trained on again, unless it has another."""
    stored = await store.write(lambda db: entry.void(db, queries.find(db, exclusion), caller.name, why.reason))
    return Exclusion.of(stored, plant)

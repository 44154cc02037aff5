"""Routes that leave an assay, a stretch or a batch out of training, and undo that."""

from datetime import datetime

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Label, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.batches import queries as batches
from softassay.batches.exclusions import entry, queries
from softassay.batches.exclusions.queries import Status, StoredExclusion
from softassay.config.exclusions import StatedExclusion
from softassay.config.plant import Plant
from softassay_models.data.exclusions import Kind

router = APIRouter(tags=["batches"])


class NewExclusion(StatedExclusion):
    """With only a batch and a reason, the whole batch is left out. Ages are hours since inoculation."""

    reason: Reason


class Exclusion(BaseModel):
    id: int
    batch: str
    kind: Kind = Field(description="What of the batch is left out.")
    description: str = Field(description='The same in words, as "DO from 10 to 14 h".')
    tag: str | None
    from_h: float | None = Field(description="Empty for a stretch from the batch's start.")
    to_h: float | None = Field(description="Empty for a stretch to the batch's end.")
    analyte: str | None
    time_h: float | None
    assay: int | None = Field(description="The assay's id. It changes when the assay is corrected or moved.")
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
        by_age = stored.by_age
        ages = {"from_h": by_age.from_h, "to_h": by_age.to_h, "time_h": None}
        if stored.kind == "assay":
            ages = {"from_h": None, "to_h": None, "time_h": by_age.from_h}
        parts = {"description": by_age.description, "assay": stored.assay_id}
        return cls.model_validate(vars(stored) | moments | ages | parts)


@router.get("/exclusions")
async def list_exclusions(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    batch: Label | None = None,
    status: Status | None = None,
    kind: Kind | None = None,
) -> Page[Exclusion]:
    """List what is left out of training, oldest first, including exclusions that were voided."""

    def read(db: Connection) -> list[StoredExclusion]:
        batch_id = None if batch is None else batches.find(db, batch).id
        return queries.list_exclusions(db, batch_id, status, paging.rows, kind)

    return paging.page([Exclusion.of(each, plant) for each in await store.read(read)])


@router.post(
    "/exclusions",
    status_code=201,
    responses={200: {"model": Exclusion, "description": "It was left out for this reason already."}},
)
async def exclude(
    new: NewExclusion, plant: PlantDep, store: StoreDep, caller: Engineer, response: Response
) -> Exclusion:
    """Leave an assay, a stretch or a batch out of every later training. Models that are trained do not change."""
    stored, is_new = await store.write(lambda db: entry.exclude(db, new, caller.name, plant.formulas))
    response.status_code = 201 if is_new else 200
    return Exclusion.of(stored, plant)


@router.post("/exclusions/{exclusion}/void")
async def void_exclusion(exclusion: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Engineer) -> Exclusion:
    """Undo an exclusion. Its data is trained on again, unless another one covers it."""
    stored = await store.write(lambda db: entry.void(db, queries.find(db, exclusion), caller.name, why.reason))
    return Exclusion.of(stored, plant)

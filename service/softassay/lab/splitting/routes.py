"""Routes that split a batch, and merge two."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Label, Why
from softassay.auth.permissions import Operator
from softassay.batches import queries as batches
from softassay.batches.routes import Batch
from softassay.common import times
from softassay.lab.splitting import editing

router = APIRouter(tags=["batches"])


class Splitting(Why):
    end: datetime = Field(description="The end of the first batch.")
    start: datetime = Field(description="The inoculation of the second batch.")
    name: Label | None = Field(None, description="The second batch's name. If left out, as for an id used again.")
    recipe: Label | None = Field(None, description="The second batch's recipe. If left out, that of the first.")


class Split(BaseModel):
    first: Batch
    second: Batch
    moved: dict[str, int] = Field(description="How many assays, additions, samples and notes went to the second.")
    notices: list[str] = Field(description="What a person should check.")


class Merging(Why):
    into: Label = Field(description="The batch directly before this one in its vessel.")


@router.post("/batches/{batch:path}/split", status_code=201)
async def split_batch(batch: Label, how: Splitting, plant: PlantDep, store: StoreDep, caller: Operator) -> Split:
    """Make two batches of one. Estimates already made stay as they were shown; later ones follow the split."""
    end, start = times.from_typed(how.end, plant.timezone), times.from_typed(how.start, plant.timezone)
    point = editing.SplitPoint(end, start, how.name, how.recipe)

    def split(db: Connection) -> Split:
        made = editing.split(db, plant, batches.find(db, batch), point, caller.name, how.reason)
        first, second = Batch.read(db, plant, made.first), Batch.read(db, plant, made.second)
        return Split(first=first, second=second, moved=made.moved, notices=made.notices)

    return await store.change(split)


@router.post("/batches/{batch:path}/merge")
async def merge_batch(batch: Label, how: Merging, plant: PlantDep, store: StoreDep, caller: Operator) -> Batch:
    """Make this batch a part of the one before it. This undoes a split."""

    def merge(db: Connection) -> Batch:
        merged = editing.merge(db, plant, batches.find(db, how.into), batches.find(db, batch), caller.name, how.reason)
        return Batch.read(db, plant, merged)

    return await store.change(merge)

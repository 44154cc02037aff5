"""Routes for logged samples."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label, Number
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Analyst
from softassay.batches import queries as batches
from softassay.batches.clock import vessel_now
from softassay.lab.batch_lookup import BatchLookup, Origin
from softassay.lab.samples import queries

router = APIRouter(tags=["assays"])


class NewSample(Body):
    """A sample. Without `time` or `time_h`, it is drawn now."""

    id: Label
    batch: Label | None = None
    vessel: Label | None = None
    time: datetime | None = None
    time_h: Number | None = None


class Sample(BaseModel):
    id: str
    batch: str
    time: datetime | None
    time_h: float
    results: int
    entered_by: str


@router.get("/samples")
async def list_samples(plant: PlantDep, store: StoreDep, paging: Paging) -> Page[Sample]:
    """List samples, last entered first."""

    def read(db: Connection) -> list[Sample]:
        found = queries.list_samples(db, paging.rows)
        their_batches = batches.by_id(db, {sample.batch_id for sample in found})
        return [
            Sample(
                id=sample.name,
                batch=batch.name,
                time=plant.local_time(sample.sampled_at, batch.dated),
                time_h=batch.age_h(sample.sampled_at),
                results=sample.results,
                entered_by=sample.entered_by,
            )
            for sample in found
            for batch in [their_batches[sample.batch_id]]
        ]

    return paging.page(await store.read(read))


@router.post("/samples", status_code=201)
async def log_sample(new: NewSample, plant: PlantDep, store: StoreDep, caller: Analyst) -> NewSample:
    """Log a sample as it is drawn. A file's rows with this id then belong to its batch and time."""

    def log(db: Connection) -> NewSample:
        time, vessel = plant.timestamp(new.time), new.vessel or (new.batch and batches.find(db, new.batch).vessel)
        if time is None and new.time_h is None and vessel:
            time = vessel_now(db, plant, vessel)
        batch, time = BatchLookup(db, plant).resolve(Origin(new.batch, new.vessel, time, new.time_h))
        queries.log(db, new.id, batch, time, caller.name)
        local_time = plant.local_time(time, batch.dated)
        return NewSample(id=new.id, batch=batch.name, vessel=batch.vessel, time=local_time, time_h=batch.age_h(time))

    return await store.change(log)

"""Routes for logged samples."""

from collections import Counter
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Id, Label, Number, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Analyst
from softassay.batches import queries as batches
from softassay.batches.clock import vessel_now
from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.lab import sample_entry
from softassay.lab.assays import queries as assays
from softassay.lab.batch_lookup import AFTER_HARVEST, Origin
from softassay.lab.samples import queries
from softassay.lab.samples.queries import Status, StoredSample
from softassay.preparation.additions import AFTER_FEED
from softassay.store.database import LAB

router = APIRouter(tags=["assays"])


class Place(Body):
    batch: Label | None = None
    vessel: Label | None = None
    time: datetime | None = None
    time_h: Number | None = None


class NewSample(Place):
    """A sample. Without `time` or `time_h`, it is drawn now."""

    id: Label
    after_feed: bool = Field(False, description="A sample at the time of an addition is otherwise from before it.")


class SampleCorrection(Place):
    """What is left out stays as it is. In another batch or vessel, the sample keeps its clock time."""

    id: Label | None = None
    after_feed: bool | None = None
    reason: Reason


class Sample(BaseModel):
    number: int = Field(description="Names the sample in routes, since an `id` may be used again.")
    id: str
    batch: str
    vessel: str | None
    time: datetime | None
    time_h: float
    after_feed: bool
    status: Status
    void_reason: str | None
    results: int
    entered_by: str


def _responses(db: Connection, plant: Plant, found: list[StoredSample]) -> list[Sample]:
    counts = Counter(each.sample_id for each in assays.current_of_samples(db, [sample.id for sample in found]))
    return [
        Sample(
            number=sample.id,
            id=sample.name,
            batch=sample.batch.name,
            vessel=sample.batch.vessel,
            time=plant.local_time(sample.sampled_at, sample.batch.dated),
            time_h=sample.time_h,
            after_feed=sample.after_feed,
            status=sample.status,
            void_reason=sample.void_reason,
            results=counts[sample.id],
            entered_by=sample.entered_by,
        )
        for sample in found
    ]


def _drawn_now(db: Connection, plant: Plant, new: NewSample) -> int | None:
    """Return the present time in the sample's vessel, or None if the request names no vessel."""
    batch = batches.find(db, new.batch) if new.batch else None
    vessel = new.vessel or (batch.vessel if batch else None)
    if vessel is None:
        return None
    now = vessel_now(db, plant, vessel)
    if batch and now > batch.last + AFTER_HARVEST:
        raise UserError(f"batch {batch.name} ended more than an hour ago; give the time at which the sample was drawn")
    return now


def _corrected_origin(plant: Plant, sample: StoredSample, change: SampleCorrection) -> Origin | None:
    """Complete a correction with what it leaves as it is. Return None if it does not move the sample."""
    time, time_h = plant.timestamp(change.time), change.time_h
    if time is None and time_h is None:
        same_batch = change.batch in (None, sample.batch.name) and change.vessel in (None, sample.batch.vessel)
        if same_batch and change.after_feed in (None, sample.after_feed):
            return None
        drawn = sample.sampled_at - (AFTER_FEED if sample.after_feed else 0)
        time_h = sample.batch.age_h(drawn)
        # With both, the clock time counts, unless the batch has only ages.
        if sample.batch.dated and not (same_batch and sample.by_age):
            time = drawn
    batch = change.batch or (None if change.vessel else sample.batch.name)
    return Origin(batch, change.vessel, time, time_h)


@router.get("/samples")
async def list_samples(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    batch: Label | None = None,
    status: Status | None = None,
    batch_search: Label | None = None,
) -> Page[Sample]:
    """List samples, last entered first, including voided ones. `batch_search` is as `search` in `/batches`."""

    def read(db: Connection) -> list[Sample]:
        batch_id = None if batch is None else batches.find(db, batch).id
        return _responses(db, plant, queries.list_samples(db, batch_id, status, paging.rows, batch_search))

    return paging.page(await store.read(read))


@router.post("/samples", status_code=201)
async def log_sample(new: NewSample, plant: PlantDep, store: StoreDep, caller: Analyst) -> Sample:
    """Log a sample as it is drawn. A file's rows with this id then belong to its batch and time."""

    def log(db: Connection) -> Sample:
        time = plant.timestamp(new.time)
        if time is None and new.time_h is None:
            time = _drawn_now(db, plant, new)
        origin = Origin(new.batch, new.vessel, time, new.time_h)
        return _responses(db, plant, [sample_entry.log(db, plant, new.id, origin, new.after_feed, caller.name)])[0]

    return await store.change(log, only=[LAB])


@router.patch("/samples/{number}")
async def correct_sample(
    number: Id, change: SampleCorrection, plant: PlantDep, store: StoreDep, caller: Analyst
) -> Sample:
    """Move a sample, with its results, to another batch or time, or correct its id."""

    def correct(db: Connection) -> Sample:
        sample = queries.find(db, number)
        origin = _corrected_origin(plant, sample, change)
        after_feed = sample.after_feed if change.after_feed is None else change.after_feed
        moved = sample_entry.move(db, plant, sample, origin, caller.name, change.reason, after_feed, change.id)
        return _responses(db, plant, [moved])[0]

    return await store.change(correct, only=[LAB])


@router.post("/samples/{number}/void")
async def void_sample(number: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Analyst) -> Sample:
    """Void a sample and its results."""

    def void(db: Connection) -> Sample:
        sample_entry.void(db, queries.find(db, number), caller.name, why.reason)
        return _responses(db, plant, [queries.find(db, number)])[0]

    return await store.change(void, only=[LAB])

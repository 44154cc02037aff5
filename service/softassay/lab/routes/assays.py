"""Routes for single lab results."""

import json
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES, Format, cells, download, rows_of_all_pages
from softassay.api.fields import MAX_ID, Body, Id, Label, Number, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.api.transactions import Transactions
from softassay.auth.permissions import Analyst
from softassay.batches import queries as batches
from softassay.common.errors import Conflict, NotFound, UserError
from softassay.config.plant import Plant
from softassay.lab.assays import decisions, entry, queries
from softassay.lab.assays.queries import Status, StoredAssay
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import Outcome
from softassay.lab.exports import assays_csv
from softassay.lab.samples import queries as samples
from softassay.lab.samples.matching import SampleFinder
from softassay.lab.samples.queries import StoredSample
from softassay.preparation.replicates import Replicate
from softassay.store.database import LAB

router = APIRouter(tags=["assays"])


class Value(Body):
    value: Number
    bound: Literal["<", ">"] | None = None
    unit: Label | None = Field(None, description="The analyte's unit in plant.toml, if left out.")


class Correction(Value):
    reason: Reason | None = Field(None, description="Needed unless it chooses the value of undecided replicates.")


class NewAssay(Value):
    """A result, placed by a logged sample, by `batch` with `time_h` or `time`, or by `vessel` with `time`."""

    analyte: Label
    sample: Label | None = Field(None, description="The id of a logged sample.")
    sample_number: int | None = Field(None, ge=1, le=MAX_ID, description="Its `number`, where an id is not enough.")
    batch: Label | None = None
    vessel: Label | None = None
    time: datetime | None = Field(None, description="When the sample was drawn.")
    time_h: Number | None = None
    after_feed: bool = Field(False, description="A sample at the time of an addition is otherwise from before it.")
    reason: Reason | None = Field(None, description="Needed to correct a value, or to enter a voided one again.")


class Assay(BaseModel):
    id: int
    batch: str
    sample: str | None = Field(description="The id of its logged sample.")
    sample_number: int | None
    analyte: str
    time: datetime | None
    time_h: float
    value: float
    unit: str
    bound: Literal["<", ">"] | None
    replicates: list[tuple[float, str | None]]
    status: Status = Field(description="Undecided: its replicates disagree; enter the value to use.")
    upload_id: int | None
    held: bool = Field(description="Implausible: it moves nothing until it is accepted, or the next assay confirms it.")
    accepted: bool
    entered: datetime | None
    entered_by: str
    replaces_id: int | None
    reason: str | None
    void_reason: str | None = Field(description="Why it was voided, or where its sample was moved.")


ALREADY_STORED: dict[int | str, dict[str, Any]] = {200: {"model": Assay, "description": "It was already stored."}}


def _responses(db: Connection, plant: Plant, assays: list[StoredAssay]) -> list[Assay]:
    their_batches = batches.by_id(db, {assay.batch_id for assay in assays})
    their_samples = samples.by_id(db, {assay.sample_id for assay in assays if assay.sample_id})
    responses = []
    for assay in assays:
        batch = their_batches[assay.batch_id]
        derived = {
            "batch": batch.name,
            "sample": their_samples[assay.sample_id].name if assay.sample_id else None,
            "sample_number": assay.sample_id,
            "time": plant.local_time(assay.sampled_at, batch.dated),
            "time_h": batch.age_h(assay.sampled_at),
            "entered": plant.local_time(assay.entered_at),
        }
        responses.append(Assay.model_validate(vars(assay) | derived))
    return responses


def _named_sample(db: Connection, plant: Plant, new: NewAssay) -> StoredSample | None:
    """Return the logged sample that the request names, if it names one. Nothing else in it may contradict that."""
    if new.sample_number:
        sample = samples.find(db, new.sample_number)
    elif new.sample:
        finder = SampleFinder(db, [new.sample])
        match = finder.find(new.sample, new.batch, new.vessel, analytes=[plant.analyte(new.analyte)])
        if not match.candidates:
            raise NotFound(f"no sample {new.sample!r} is logged; log it first")
        if match.sample is None:
            choices = "; ".join(
                f"{each.id} for {each.time_h:.1f} h of batch {each.batch.name}" for each in match.candidates[:5]
            )
            raise Conflict(f"the id {new.sample!r} does not tell which sample is meant; give sample_number: {choices}")
        sample = match.sample
    else:
        return None
    if sample.status == "void":
        raise Conflict(f"sample {sample.name} is void; log it again first")
    if new.time is not None or new.time_h is not None:
        raise UserError("a logged sample has its own time; give either the sample or a time")
    other_batch = new.batch not in (None, sample.batch.label) and batches.find(db, new.batch or "") != sample.batch
    if other_batch or new.vessel not in (None, sample.batch.vessel):
        raise Conflict(f"sample {sample.name} is logged in batch {sample.batch.name}; if that is wrong, move it first")
    if new.after_feed and not sample.after_feed:
        raise Conflict(f"sample {sample.name} is not logged as drawn after a feed; if it was, correct the sample first")
    return sample


async def _read_back(store: Transactions, plant: Plant, assay_id: int) -> Assay:
    """Read an assay after the engine has judged it, so that the answer says whether it is held."""
    return await store.read(lambda db: _responses(db, plant, [queries.find(db, assay_id)])[0])


def _row(assay: Assay) -> list[object]:
    return [json.dumps(cell) if isinstance(cell, list) else cell for cell in cells(assay)]


@router.get("/assays", response_model=Page[Assay], responses=FILE_RESPONSES)
async def list_assays(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    batch: Label | None = None,
    held: bool | None = None,
    status: Status | None = None,
    order: Literal["sampled", "last-entered"] = "sampled",
    batch_search: Label | None = None,
    format: Format = "json",
) -> Response | Page[Assay]:
    """List assays, including those that were corrected or voided. `batch_search` is as `search` in `/batches`."""

    def read(db: Connection, cursor: int | None) -> Page[Assay]:
        wanted = replace(paging, cursor=cursor or 0)
        batch_id = None if batch is None else batches.find(db, batch).id
        found = queries.list_assays(db, batch_id, status, held, wanted.rows, order == "last-entered", batch_search)
        return wanted.page(_responses(db, plant, found))

    first = await store.read(lambda db: read(db, paging.cursor))
    if format == "json":
        return first
    return await download(list(Assay.model_fields), rows_of_all_pages(store, first, read, _row), format)


@router.get("/batches/{batch:path}/assays", response_class=Response, responses=FILE_RESPONSES)
async def export_assays(batch: Label, plant: PlantDep, store: StoreDep, format: Literal["csv"] = "csv") -> Response:
    """Export CSV for `softassay predict --assays`: each assay with the ages at which it took effect and lost it."""
    return Response(await store.read(lambda db: assays_csv(db, plant, batches.find(db, batch))), media_type="text/csv")


@router.post("/assays", status_code=201, responses=ALREADY_STORED)
async def enter_assay(new: NewAssay, plant: PlantDep, store: StoreDep, caller: Analyst, response: Response) -> Assay:
    origin = Origin(new.batch, new.vessel, plant.timestamp(new.time), new.time_h)
    replicates = [Replicate(new.value, new.unit, new.bound)]

    def enter(db: Connection) -> tuple[StoredAssay, Outcome]:
        sample = _named_sample(db, plant, new)
        result = entry.Result(origin, new.analyte, replicates, sample, typed=True, after_feed=new.after_feed)
        with entry.AssayEntry(db, plant, caller.name, new.reason) as assays:
            return assays.enter(result)[1:]

    assay, outcome = await store.change(enter, only=[LAB])
    response.status_code = 200 if outcome == "unchanged" else 201
    return await _read_back(store, plant, assay.id)


@router.post("/assays/{assay}/correct", status_code=201, responses=ALREADY_STORED)
async def correct_assay(
    assay: Id, new: Correction, plant: PlantDep, store: StoreDep, caller: Analyst, response: Response
) -> Assay:
    """Replace a result's value, or enter a voided result again. The same value takes back an acceptance."""

    def correct(db: Connection) -> tuple[StoredAssay, Outcome]:
        old = queries.find(db, assay)
        if old.status == "void" and not new.reason:
            raise entry.ReasonNeeded(f"assay {assay} is void; give a reason to enter it again")
        with entry.AssayEntry(db, plant, caller.name, new.reason) as assays:
            return assays.correct(old, Replicate(new.value, new.unit, new.bound))

    stored, outcome = await store.change(correct, only=[LAB])
    response.status_code = 200 if outcome == "unchanged" else 201
    return await _read_back(store, plant, stored.id)


@router.post("/assays/{assay}/accept")
async def accept_assay(assay: Id, plant: PlantDep, store: StoreDep, caller: Analyst) -> Assay:
    await store.change(lambda db: decisions.accept(db, assay, caller.name), only=[LAB])
    return await _read_back(store, plant, assay)


@router.post("/assays/{assay}/void")
async def void_assay(assay: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Analyst) -> Assay:
    await store.change(lambda db: decisions.void(db, assay, caller.name, why.reason), only=[LAB])
    return await _read_back(store, plant, assay)

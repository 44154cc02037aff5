"""Routes for single lab results."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES
from softassay.api.fields import Body, Id, Label, Number, Reason, Why
from softassay.api.paging import Page, Paging
from softassay.api.transactions import Transactions
from softassay.auth.permissions import Analyst
from softassay.batches import queries as batches
from softassay.config.plant import Plant
from softassay.lab.assays import entry, queries
from softassay.lab.assays.queries import Status, StoredAssay
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import Outcome
from softassay.lab.exports import assays_csv
from softassay.preparation.replicates import Replicate

router = APIRouter(tags=["assays"])


class NewAssay(Body):
    """A result, placed by `batch` with `time_h` or `time`, or by `vessel` with `time`."""

    analyte: Label
    value: Number
    bound: Literal["<", ">"] | None = None
    unit: Label | None = Field(None, description="The analyte's unit in plant.toml, if left out.")
    batch: Label | None = None
    vessel: Label | None = None
    time: datetime | None = Field(None, description="When the sample was drawn.")
    time_h: Number | None = None
    after_feed: bool = Field(False, description="A sample at the time of an addition is otherwise from before it.")
    reason: Reason | None = Field(None, description="Needed to correct a sample's value.")


class Assay(BaseModel):
    id: int
    batch: str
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


def _responses(db: Connection, plant: Plant, assays: list[StoredAssay]) -> list[Assay]:
    their_batches = batches.by_id(db, {assay.batch_id for assay in assays})
    responses = []
    for assay in assays:
        batch = their_batches[assay.batch_id]
        derived = {
            "batch": batch.name,
            "time": plant.local_time(assay.sampled_at, batch.dated),
            "time_h": batch.age_h(assay.sampled_at),
            "entered": plant.local_time(assay.entered_at),
        }
        responses.append(Assay.model_validate(vars(assay) | derived))
    return responses


async def _read_back(store: Transactions, plant: Plant, assay_id: int) -> Assay:
    """Read an assay after the engine has judged it, so that the answer says whether it is held."""
    return await store.read(lambda db: _responses(db, plant, [queries.find(db, assay_id)])[0])


@router.get("/assays")
async def list_assays(
    plant: PlantDep,
    store: StoreDep,
    paging: Paging,
    batch: Label | None = None,
    held: bool | None = None,
    status: Status | None = None,
    order: Literal["sampled", "last-entered"] = "sampled",
) -> Page[Assay]:
    """List assays, including those that were corrected or voided."""

    def read(db: Connection) -> list[Assay]:
        batch_id = None if batch is None else batches.find(db, batch).id
        found = queries.list_assays(db, batch_id, status, held, paging.rows, order == "last-entered")
        return _responses(db, plant, found)

    return paging.page(await store.read(read))


@router.get("/batches/{batch:path}/assays", response_class=Response, responses=FILE_RESPONSES)
async def export_assays(batch: Label, plant: PlantDep, store: StoreDep) -> Response:
    """Export CSV for `softassay predict --assays`: each assay with the ages at which it took effect and lost it."""
    return Response(await store.read(lambda db: assays_csv(db, plant, batches.find(db, batch))), media_type="text/csv")


@router.post("/assays", status_code=201, responses={200: {"model": Assay, "description": "It was already stored."}})
async def enter_assay(new: NewAssay, plant: PlantDep, store: StoreDep, caller: Analyst, response: Response) -> Assay:
    origin = Origin(new.batch, new.vessel, plant.timestamp(new.time), new.time_h)
    if new.after_feed:
        origin = origin.after_feed()
    result = entry.Result(origin, new.analyte, [Replicate(new.value, new.unit, new.bound)])

    def enter(db: Connection) -> tuple[StoredAssay, Outcome]:
        with entry.AssayEntry(db, plant, caller.name, new.reason) as assays:
            return assays.enter(result)[1:]

    assay, outcome = await store.change(enter)
    response.status_code = 200 if outcome == "unchanged" else 201
    return await _read_back(store, plant, assay.id)


@router.post("/assays/{assay}/accept")
async def accept_assay(assay: Id, plant: PlantDep, store: StoreDep, caller: Analyst) -> Assay:
    await store.change(lambda db: entry.accept(db, assay, caller.name))
    return await _read_back(store, plant, assay)


@router.post("/assays/{assay}/void")
async def void_assay(assay: Id, why: Why, plant: PlantDep, store: StoreDep, caller: Analyst) -> Assay:
    await store.change(lambda db: entry.void(db, assay, caller.name, why.reason))
    return await _read_back(store, plant, assay)

"""Lab results, one at a time or as a file."""

import asyncio
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from softassay import assays, batches, times, uploads
from softassay.api.common import Body, Id, Label, Number, Page, Paging, Reason
from softassay.api.context import Analyst, Context, Ctx
from softassay.importer.tidy import read_sheet
from softassay.store import tables

router = APIRouter(tags=["assays"])


class NewAssay(Body):
    """Placed by `batch` with `time_h` or `time`, or by `vessel` with `time`."""

    analyte: Label
    value: Number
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
    status: Literal["valid", "replaced", "void"]
    held: bool = Field(description="Implausible: it moves nothing until it is accepted, or the next assay confirms it.")
    accepted: bool
    entered: datetime | None
    entered_by: str
    replaces_id: int | None
    reason: str | None


class Why(Body):
    reason: Reason


class Uploaded(BaseModel):
    added: int = 0
    corrected: int = 0
    unchanged: int = 0


def _shown(context: Context, row: Row[Any]) -> Assay:
    when = {"time": context.shown(row.sampled_at, row.dated), "time_h": (row.sampled_at - row.started_at) / times.HOUR}
    return Assay.model_validate(row._asdict() | when | {"entered": context.shown(row.entered_at)})


@router.get("/assays")
async def list_assays(
    context: Ctx, paging: Paging, batch: Label | None = None, held: bool | None = None
) -> Page[Assay]:
    """In the order of sampling, with those that were corrected or voided."""

    def read(db: Connection) -> list[Assay]:
        where = [] if batch is None else [tables.assays.c.batch_id == batches.find(db, batch).id]
        where += [] if held is None else [tables.assays.c.held == held]
        return [_shown(context, row) for row in assays.listed(db, *where, **paging.window)]

    return paging.page(await context.read(read))


@router.post("/assays", status_code=201, responses={200: {"model": Assay, "description": "It was already stored."}})
async def enter_assay(new: NewAssay, context: Ctx, caller: Analyst, response: Response) -> Assay:
    place = assays.Place(new.batch, new.vessel, context.typed(new.time), new.time_h)
    result = assays.Result(place.after_feed() if new.after_feed else place, new.analyte, new.value, new.unit)
    assay_id, outcome = await context.change(
        lambda db: assays.enter(db, context.plant, result, caller.name, new.reason)
    )
    response.status_code = 200 if outcome == "unchanged" else 201
    return _shown(context, await context.read(lambda db: assays.find(db, assay_id)))


@router.post("/assays/uploads")
async def upload_assays(
    file: UploadFile, context: Ctx, caller: Analyst, reason: Annotated[Reason | None, Form()] = None
) -> Uploaded:
    """All of the file is stored, or none of it. `reason` lets it correct known samples."""
    content = await file.read()
    sheet = await asyncio.to_thread(read_sheet, file.filename or "the file", content, context.plant.timezone)
    outcomes = await context.change(lambda db: uploads.upload(db, context.plant, sheet, content, caller.name, reason))
    return Uploaded.model_validate(dict(outcomes))


@router.post("/assays/{assay}/accept")
async def accept_assay(assay: Id, context: Ctx, caller: Analyst) -> Assay:
    await context.change(lambda db: assays.accept(db, assay, caller.name))
    return _shown(context, await context.read(lambda db: assays.find(db, assay)))


@router.post("/assays/{assay}/void")
async def void_assay(assay: Id, why: Why, context: Ctx, caller: Analyst) -> Assay:
    await context.change(lambda db: assays.void(db, assay, caller.name, why.reason))
    return _shown(context, await context.read(lambda db: assays.find(db, assay)))

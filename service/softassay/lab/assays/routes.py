"""Lab results, one at a time or as a file."""

import asyncio
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from softassay.api.context import Analyst, Context, Ctx
from softassay.api.fields import Body, Id, Label, Number, Page, Paging, Reason
from softassay.batches import queries as batches
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.config.mapping import Mapping
from softassay.config.plant import from_toml
from softassay.importer.tables import Table, read_tables
from softassay.lab.assays import queries as assays
from softassay.lab.batch_lookup import Place
from softassay.lab.bulk_entry import Entry, Outcome
from softassay.lab.samples import queries as samples
from softassay.lab.uploads import entry as uploads
from softassay.preparation.replicates import Replicate
from softassay.store import tables

router = APIRouter(tags=["assays"])


Status = Literal["valid", "undecided", "replaced", "void"]


class NewAssay(Body):
    """Placed by `batch` with `time_h` or `time`, or by `vessel` with `time`."""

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


class Why(Body):
    reason: Reason


class Uploaded(BaseModel):
    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    stored: bool
    notes: list[str] = Field(description="What was assumed or left out.")
    results: list[uploads.Line]

    @classmethod
    def of(cls, receipt: uploads.Receipt, stored: bool = True) -> "Uploaded":
        return cls(stored=stored, notes=receipt.notes, results=receipt.lines, **receipt.outcomes)


class NewSample(Body):
    """Without `time` or `time_h`, it is drawn now."""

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


def _when(context: Context, row: Row[Any]) -> dict[str, object]:
    return {"time": context.shown(row.sampled_at, row.dated), "time_h": (row.sampled_at - row.started_at) / times.HOUR}


def _shown(context: Context, row: Row[Any]) -> Assay:
    return Assay.model_validate(row._asdict() | _when(context, row) | {"entered": context.shown(row.entered_at)})


@router.get("/assays")
async def list_assays(
    context: Ctx,
    paging: Paging,
    batch: Label | None = None,
    held: bool | None = None,
    status: Status | None = None,
    order: Literal["sampled", "last-entered"] = "sampled",
) -> Page[Assay]:
    """With those that were corrected or voided."""

    def read(db: Connection) -> list[Assay]:
        where = [] if batch is None else [tables.assays.c.batch_id == batches.find(db, batch).id]
        where += [] if held is None else [tables.assays.c.held == held]
        where += [] if status is None else [tables.assays.c.status == status]
        return [
            _shown(context, row) for row in assays.listed(db, *where, **paging.window, last_entered=order != "sampled")
        ]

    return paging.page(await context.read(read))


@router.post("/assays", status_code=201, responses={200: {"model": Assay, "description": "It was already stored."}})
async def enter_assay(new: NewAssay, context: Ctx, caller: Analyst, response: Response) -> Assay:
    place = Place(new.batch, new.vessel, context.typed(new.time), new.time_h)
    result = assays.Result(
        place.after_feed() if new.after_feed else place, new.analyte, [Replicate(new.value, new.unit, new.bound)]
    )

    def enter(db: Connection) -> tuple[Entry, Outcome]:
        with assays.AssayIntake(db, context.plant, caller.name, new.reason) as intake:
            return intake.enter(result)[1:]

    entry, outcome = await context.change(enter)
    response.status_code = 200 if outcome == "unchanged" else 201
    return _shown(context, await context.read(lambda db: assays.find(db, entry["id"])))


async def read_upload(file: UploadFile, context: Context, mapping: str | None) -> tuple[list[Table], Mapping, bytes]:
    content, how = await file.read(), context.plant.mapping(from_toml(Mapping, "mapping", (mapping or "").encode()))
    return await asyncio.to_thread(read_tables, file.filename or "the file", content, how), how, content


@router.post("/assays/uploads")
async def upload_assays(
    file: UploadFile,
    context: Ctx,
    caller: Analyst,
    reason: Annotated[Reason | None, Form(description="Lets the file correct known samples.")] = None,
    mapping: Annotated[str | None, Form(description="TOML that says what the file cannot.")] = None,
    preview: Annotated[bool, Query(description="Store nothing, and show what would become of each result.")] = False,
) -> Uploaded:
    """All of the file is stored, with its original, or none of it."""
    found, how, content = await read_upload(file, context, mapping)

    def enter(db: Connection) -> uploads.Receipt:
        with db.begin_nested() as attempt:
            original = uploads.keep_original(db, file.filename or "", content, caller.name)
            receipt = uploads.enter_assays(db, context.plant, found, how, caller.name, reason, original)
            if preview:
                attempt.rollback()
        return receipt if preview else receipt.check()

    return Uploaded.of(await context.change(enter), stored=not preview)


@router.get("/assays/uploads/{upload}", response_class=Response)
async def download_original(upload: Id, context: Ctx) -> Response:
    """The file as it was uploaded. Its ETag is its SHA-256."""
    row = await context.read(lambda db: db.execute(select(tables.uploads).where(tables.uploads.c.id == upload)).first())
    if row is None:
        raise NotFound(f"there is no upload {upload}")
    headers = {
        "ETag": f'"{row.sha256}"',
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(row.name, safe='')}",
    }
    return Response(row.content, media_type="application/octet-stream", headers=headers)


@router.get("/samples")
async def list_samples(context: Ctx, paging: Paging) -> Page[Sample]:
    """Last entered first."""
    rows = await context.read(lambda db: samples.listed(db, **paging.window))
    return paging.page([Sample.model_validate(row._asdict() | _when(context, row) | {"id": row.name}) for row in rows])


@router.post("/samples", status_code=201)
async def log_sample(new: NewSample, context: Ctx, caller: Analyst) -> NewSample:
    """Log a sample as it is drawn. A file's rows with this id then belong to its batch and time."""

    def log(db: Connection) -> NewSample:
        time, vessel = context.typed(new.time), new.vessel or (new.batch and batches.find(db, new.batch).vessel)
        if time is None and new.time_h is None and vessel:
            time = batches.vessel_now(db, context.plant, vessel)
        batch, time = samples.log(
            db, context.plant, new.id, Place(new.batch, new.vessel, time, new.time_h), caller.name
        )
        return NewSample(
            id=new.id,
            batch=batch.name,
            vessel=batch.vessel,
            time=context.shown(time, batch.dated),
            time_h=batch.age_h(time),
        )

    return await context.change(log)


@router.post("/assays/{assay}/accept")
async def accept_assay(assay: Id, context: Ctx, caller: Analyst) -> Assay:
    await context.change(lambda db: assays.accept(db, assay, caller.name))
    return _shown(context, await context.read(lambda db: assays.find(db, assay)))


@router.post("/assays/{assay}/void")
async def void_assay(assay: Id, why: Why, context: Ctx, caller: Analyst) -> Assay:
    await context.change(lambda db: assays.void(db, assay, caller.name, why.reason))
    return _shown(context, await context.read(lambda db: assays.find(db, assay)))

"""Additions, and a batch's assays and additions as the files that `predict` takes."""

import math
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Response, UploadFile
from pydantic import Field
from sqlalchemy import Connection

from softassay.api.context import Context, Ctx, Operator
from softassay.api.downloads import CSV
from softassay.api.fields import Body, Id, Label, Number, Page, Reason
from softassay.batches import queries as batches
from softassay.common.exports import csv_lines
from softassay.importer.sheets import merged, widened
from softassay.lab.additions import queries as additions
from softassay.lab.assays.routes import Uploaded, Why, read_upload
from softassay.lab.batch_lookup import Place
from softassay.lab.ledgers import ledger_of
from softassay.lab.uploads import entry as uploads
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Entry, Ledger

router = APIRouter(tags=["additions"])

NOT_YET_H = 1e9


class NewAddition(Body):
    time: datetime | None = Field(None, description="Now, if this and `time_h` are left out.")
    time_h: Number | None = None
    volume: Number = Field(description="Litres; negative for a withdrawal.")
    broth_volume: Number | None = Field(None, description="Litres before it. Default: as the last addition left it.")
    concentrations: dict[Label, Number] = Field({}, description="Of analytes in what was added, in their plant units.")
    note: Reason | None = None


class Addition(NewAddition):
    id: int
    status: Literal["valid", "void"]
    entered_by: str


def _listed(db: Connection, context: Context, name: str) -> Page[Addition]:
    batch = batches.find(db, name)
    items = [
        Addition(
            time=context.shown(row.time, batch.dated),
            time_h=batch.age_h(row.time),
            concentrations={analyte: value for analyte, (value, _) in row.concentrations.items()},
            **{key: getattr(row, key) for key in ("id", "status", "entered_by", "volume", "broth_volume", "note")},
        )
        for row in additions.listed(db, batch.id)
    ]
    return Page(items=items, next=None)


def _as_it_went(db: Connection, context: Context, name: str) -> tuple[batches.StoredBatch, Ledger, list[str]]:
    batch, analytes = batches.find(db, name), [Variable(key, each.unit) for key, each in context.plant.analytes.items()]
    ledger = ledger_of(db, batch.id, batch.started_at or 0, analytes, as_it_went=True)
    return batch, ledger, [f"{each.name} [{each.unit}]" for each in analytes]


def _ages(entry: Entry, *ends_h: float) -> list[float | None]:
    ends = (None if end == math.inf else max(end, 0) for end in (entry.withdrawn_h, *ends_h))
    return [entry.time_h, min(max(entry.known_h, 0), NOT_YET_H), *ends]


@router.get("/batches/{batch:path}/additions", response_model=Page[Addition], responses=CSV)
async def list_additions(
    batch: Label, context: Ctx, format: Literal["json", "csv"] = "json"
) -> Response | Page[Addition]:
    """The CSV is for `softassay predict --additions`."""

    def lines(db: Connection) -> str:
        found, ledger, headings = _as_it_went(db, context, batch)
        volumes = {row.id: (row.volume, row.broth_volume) for row in additions.listed(db, found.id)}
        rows = ([found.name, *_ages(each), *volumes[each.key], *each.concentrations] for each in ledger.additions)
        return csv_lines([["batch", "time_h", "known_h", "withdrawn_h", "volume", "broth_volume", *headings], *rows])

    if format == "csv":
        return Response(await context.read(lines), media_type="text/csv")
    return await context.read(lambda db: _listed(db, context, batch))


@router.get("/batches/{batch:path}/assays", response_class=Response, responses=CSV, tags=["assays"])
async def export_assays(batch: Label, context: Ctx) -> Response:
    """CSV for `softassay predict --assays`: each assay with the ages at which it took effect and lost it."""
    found, ledger, headings = await context.read(lambda db: _as_it_went(db, context, batch))
    rows = (
        [
            found.name,
            *_ages(each, each.accepted_h),
            *(each.value if i == each.analyte else None for i in range(len(headings))),
        ]
        for each in ledger.assays
    )
    return Response(
        csv_lines([["batch", "time_h", "known_h", "withdrawn_h", "accepted_h", *headings], *rows]),
        media_type="text/csv",
    )


@router.post("/batches/{batch:path}/additions", status_code=201)
async def enter_addition(batch: Label, new: NewAddition, context: Ctx, caller: Operator) -> Page[Addition]:
    """Answers with all of the batch's additions."""

    def enter(db: Connection) -> Page[Addition]:
        time, vessel = context.typed(new.time), batches.find(db, batch).vessel
        if time is None and new.time_h is None and vessel:
            time = batches.vessel_now(db, context.plant, vessel)
        amounts = {name: (value, None) for name, value in new.concentrations.items()}
        given = additions.Given(Place(batch, None, time, new.time_h), new.volume, new.broth_volume, amounts, new.note)
        with additions.AdditionIntake(db, context.plant, caller.name) as intake:
            intake.enter(given)
        return _listed(db, context, batch)

    return await context.change(enter)


@router.post("/batches/{batch:path}/additions/{addition}/void")
async def void_addition(batch: Label, addition: Id, why: Why, context: Ctx, caller: Operator) -> Page[Addition]:
    await context.change(lambda db: additions.void(db, batches.find(db, batch), addition, caller.name, why.reason))
    return await context.read(lambda db: _listed(db, context, batch))


@router.post("/additions/uploads")
async def upload_additions(file: UploadFile, context: Ctx, caller: Operator) -> Uploaded:
    """All of the file is stored, or none of it."""
    tables, _, _ = await read_upload(file, context, None)
    sheet = merged([widened(table, holding=False) for table in tables], holding=False)
    return Uploaded.of(await context.change(lambda db: uploads.enter_additions(db, context.plant, sheet, caller.name)))

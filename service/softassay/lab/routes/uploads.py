"""Routes for files of assays and of additions."""

import asyncio
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Reason
from softassay.auth.permissions import Analyst, Operator
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.importer.tables import Table, read_tables
from softassay.lab.uploads import entry, queries

router = APIRouter()


class Uploaded(BaseModel):
    added: int = 0
    corrected: int = 0
    unchanged: int = 0
    stored: bool
    notes: list[str] = Field(description="What was assumed or left out.")
    results: list[entry.Line]

    @classmethod
    def of(cls, receipt: entry.Receipt, stored: bool = True) -> "Uploaded":
        return cls(stored=stored, notes=receipt.notes, results=receipt.lines, **receipt.outcomes)


async def _parse(file: UploadFile, content: bytes, mapping: Mapping) -> list[Table]:
    return await asyncio.to_thread(read_tables, file.filename or "the file", content, mapping)


@router.post("/assays/uploads", tags=["assays"])
async def upload_assays(
    file: UploadFile,
    plant: PlantDep,
    store: StoreDep,
    caller: Analyst,
    reason: Annotated[Reason | None, Form(description="Lets the file correct known samples.")] = None,
    mapping: Annotated[str | None, Form(description="TOML that says what the file cannot.")] = None,
    preview: Annotated[bool, Query(description="Store nothing, and show what would become of each result.")] = False,
) -> Uploaded:
    """Store all of a file's results, with the file itself, or none of them."""
    content, full_mapping = await file.read(), plant.mapping(from_toml(Mapping, "mapping", (mapping or "").encode()))
    tables = await _parse(file, content, full_mapping)

    def enter(db: Connection) -> entry.Receipt:
        with db.begin_nested() as attempt:
            upload_id = queries.keep_original(db, file.filename or "", content, caller.name)
            receipt = entry.enter_assays(db, plant, tables, full_mapping, caller.name, reason, upload_id)
            if preview:
                attempt.rollback()
        return receipt if preview else receipt.check()

    return Uploaded.of(await store.change(enter), stored=not preview)


@router.get("/assays/uploads/{upload}", response_class=Response, tags=["assays"])
async def download_original(upload: Id, store: StoreDep) -> Response:
    """Download a file as it was uploaded. Its ETag is its SHA-256."""
    original = await store.read(lambda db: queries.find_original(db, upload))
    headers = {
        "ETag": f'"{original.sha256}"',
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(original.name, safe='')}",
    }
    return Response(original.content, media_type="application/octet-stream", headers=headers)


@router.post("/additions/uploads", tags=["additions"])
async def upload_additions(file: UploadFile, plant: PlantDep, store: StoreDep, caller: Operator) -> Uploaded:
    """Store all of a file's additions, or none of them."""
    tables = await _parse(file, await file.read(), plant.mapping())
    sheet = await asyncio.to_thread(entry.additions_sheet, tables)
    return Uploaded.of(await store.change(lambda db: entry.enter_additions(db, plant, sheet, caller.name)))

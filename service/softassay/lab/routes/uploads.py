"""Routes for files of assays and of additions."""

from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Reason
from softassay.auth.permissions import Analyst, Operator
from softassay.common.errors import Unavailable, UserError
from softassay.common.processes import JobFailed, run_bounded
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.importer.uploads import read_upload, read_upload_as_sheet
from softassay.lab.uploads import entry, queries

T = TypeVar("T")
PARSE_SECONDS, PARSE_BYTES = 60, 2**31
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


async def _parse(read: Callable[[str, bytes, Mapping], T], file: UploadFile, content: bytes, mapping: Mapping) -> T:
    """Read the file in a worker process, where no crash or lack of memory can stop the service."""
    name = file.filename or "the file"
    try:
        return await run_bounded(read, name, content, mapping, seconds=PARSE_SECONDS, memory=PARSE_BYTES)
    except JobFailed as failure:
        raise UserError(
            f"reading {name} was stopped, because {failure}; nothing was stored. "
            "Save the table alone as CSV, or upload it in parts"
        ) from None
    except OSError as error:
        raise Unavailable(f"no process could be started to read {name} ({error}); nothing was stored") from None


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
    tables = await _parse(read_upload, file, content, full_mapping)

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
    sheet = await _parse(read_upload_as_sheet, file, await file.read(), plant.mapping())
    return Uploaded.of(await store.change(lambda db: entry.enter_additions(db, plant, sheet, caller.name)))

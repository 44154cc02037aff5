"""The route that lists and exports the audit trail."""

import json
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES, Format, cells, download, rows_of_all_pages
from softassay.api.fields import Label, OptionalId
from softassay.api.paging import MAX_PAGE_SIZE, Page
from softassay.audit import queries

router = APIRouter(tags=["people"])


class Entry(BaseModel):
    id: int
    time: datetime | None
    who: str
    action: str
    subject: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    reason: str | None


def _row(entry: Entry) -> list[object]:
    return [json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict) else cell for cell in cells(entry)]


@router.get("/audit", response_model=Page[Entry], responses=FILE_RESPONSES)
async def list_audit(
    plant: PlantDep,
    store: StoreDep,
    search: Label | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 1000,
    cursor: OptionalId = None,
    format: Format = "json",
) -> Response | Page[Entry]:
    """List entries, newest first. `search` keeps those whose who, action, subject or reason hold each of its words."""

    def read(db: Connection, before_id: int | None) -> Page[Entry]:
        found = queries.search_entries(db, search, before_id, limit + 1)
        items = [Entry.model_validate(vars(each) | {"time": plant.local_time(each.time)}) for each in found[:limit]]
        return Page(items=items, next=items[-1].id if len(found) > limit else None)

    first = await store.read(lambda db: read(db, cursor))
    if format == "json":
        return first
    return await download(list(Entry.model_fields), rows_of_all_pages(store, first, read, _row), format)

"""The audit trail."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.context import Ctx
from softassay.api.downloads import CSV, Format, Rows, cells, download, follow
from softassay.api.fields import Label, OptionalId, Page
from softassay.audit import queries as audit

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


@router.get("/audit", response_model=Page[Entry], responses=CSV)
async def list_audit(
    context: Ctx,
    search: Label | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    cursor: OptionalId = None,
    format: Format = "json",
) -> Response | Page[Entry]:
    """Newest first. `search` keeps the entries whose who, action, subject or reason hold each of its words."""

    def read(db: Connection, before: int | None) -> Page[Entry]:
        rows = audit.listed(db, search, before, limit + 1)
        items = [Entry.model_validate(row._asdict() | {"time": context.shown(row.time)}) for row in rows[:limit]]
        return Page(items=items, next=items[-1].id if len(rows) > limit else None)

    first = await context.read(lambda db: read(db, cursor))

    def lines() -> Iterator[Rows]:
        yield [list(Entry.model_fields)]
        for items in follow(context, first, read):
            yield (
                [json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict) else cell for cell in cells(item)]
                for item in items
            )

    return first if format == "json" else await download(lines(), format)

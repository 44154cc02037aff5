"""Routes that list and export the audit trail."""

from datetime import date, datetime, time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES, Format, download, rows_of_all_pages
from softassay.api.fields import Label, OptionalId
from softassay.api.paging import MAX_PAGE_SIZE, Page
from softassay.audit import queries, wording
from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.plant import Plant

router = APIRouter(tags=["people"])
COLUMNS = "id", "time", "who", "action", "subject", "old", "new", "reason", "batch_id", "sample_id", "assay_id"


class Entry(BaseModel):
    id: int
    time: datetime | None
    who: str
    action: str
    subject: str
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    reason: str | None
    old_text: list[str] = Field(description="`old` in words, a line for each value.")
    new_text: list[str]
    batch_id: str | None = Field(description="The batch's `id`, which a new name does not change.")
    sample_id: int | None = Field(description="The sample's `number`.")
    assay_id: int | None

    @classmethod
    def of(cls, entry: queries.AuditEntry, plant: Plant) -> "Entry":
        shown = {
            "time": plant.local_time(entry.time),
            "old_text": wording.lines(entry.old, entry.new, plant.timezone),
            "new_text": wording.lines(entry.new, entry.old, plant.timezone),
        }
        return cls.model_validate(vars(entry) | shown)


class Choices(BaseModel):
    who: list[str]
    action: list[str]


def _row(entry: Entry) -> list[object]:
    cells = vars(entry) | {"old": "; ".join(entry.old_text), "new": "; ".join(entry.new_text)}
    return [cells[column] for column in COLUMNS]


async def _filters(
    plant: PlantDep,
    search: Annotated[Label | None, Query(description="Each word must occur, in any letter case.")] = None,
    who: Label | None = None,
    action: Annotated[Label | None, Query(description="The kind of entry, as in `assay corrected`.")] = None,
    since: Annotated[date | None, Query(description="The first day, in the plant's time zone.")] = None,
    until: Annotated[date | None, Query(description="The last day, which is included.")] = None,
    batch_id: Label | None = None,
    sample_id: OptionalId = None,
    assay_id: OptionalId = None,
) -> queries.Filters:
    if since and until and since > until:
        raise UserError(f"the first day, {since}, is after the last day, {until}; swap them")
    # Where a clock change repeats the day's last hour, fold=1 takes its second pass.
    end_of_day = time.max.replace(fold=1)
    return queries.Filters(
        search=search,
        who=who,
        action=action,
        first=times.from_aware(datetime.combine(since, time.min, plant.timezone)) if since else None,
        last=times.from_aware(datetime.combine(until, end_of_day, plant.timezone)) if until else None,
        batch_id=batch_id,
        sample_id=sample_id,
        assay_id=assay_id,
    )


@router.get("/audit", response_model=Page[Entry], responses=FILE_RESPONSES)
async def list_audit(
    plant: PlantDep,
    store: StoreDep,
    filters: Annotated[queries.Filters, Depends(_filters)],
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 1000,
    cursor: OptionalId = None,
    format: Format = "json",
) -> Response | Page[Entry]:
    """List the entries that match every filter, newest first. An id gives the whole history of that thing."""

    def read(db: Connection, before_id: int | None) -> Page[Entry]:
        found = queries.search_entries(db, filters, before_id, limit + 1)
        items = [Entry.of(each, plant) for each in found[:limit]]
        return Page(items=items, next=items[-1].id if len(found) > limit else None)

    first = await store.read(lambda db: read(db, cursor))
    if format == "json":
        return first
    return await download(COLUMNS, rows_of_all_pages(store, first, read, _row), format)


@router.get("/audit/choices")
async def list_choices(store: StoreDep) -> Choices:
    """List the people and the kinds of entry that the trail has."""
    return await store.read(lambda db: Choices(who=queries.distinct(db, "who"), action=queries.distinct(db, "action")))

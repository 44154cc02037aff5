"""Routes for the key figures of many batches, and for the report of one."""

import asyncio
from datetime import date
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Label
from softassay.api.paging import Page, Paging
from softassay.batches import queries as batches
from softassay.batches.routes import Batch
from softassay.reports import listing, queries
from softassay.reports.figures.key_figures import KeyFigures
from softassay.reports.figures.stored import StoredFigures
from softassay.reports.from_store import report_of
from softassay.reports.page import CONTENT_SECURITY_POLICY, render
from softassay.sensors.models.cache import ModelCache
from softassay.store import conditions

router = APIRouter(tags=["batches"])
FiguresDep = Annotated[StoredFigures, provided(StoredFigures)]


class BatchWithFigures(Batch):
    figures: KeyFigures = Field(description="A figure without a value has the reason in its note.")


class FigurePage(Page[BatchWithFigures]):
    total: int = Field(description="How many batches match.")
    recipes: list[str] = Field(description="Those of all batches, whether they match or not.")


@router.get("/key-figures")
async def list_key_figures(
    plant: PlantDep,
    store: StoreDep,
    figures: FiguresDep,
    paging: Paging,
    vessel: Label | None = None,
    recipe: Label | None = None,
    search: Annotated[Label | None, Query(description="Any part of the name, vessel or recipe, in any case.")] = None,
    condition: Annotated[
        list[Label] | None,
        Query(max_length=20, description="Such as strain=K12 or initial_glucose>=10. All must hold."),
    ] = None,
    started_from: Annotated[date | None, Query(description="The first day of inoculation.")] = None,
    started_to: Annotated[date | None, Query(description="The last day of inoculation.")] = None,
    discarded: Annotated[bool, Query(description="List the discarded batches instead of the others.")] = False,
    sort: Annotated[
        Label | None, Query(description=f"One of {', '.join(listing.SORT_KEYS)}. A leading minus reverses it.")
    ] = None,
) -> FigurePage:
    """List batches with their conditions and key figures. Without `sort`, the newest come first."""
    tests = [listing.ConditionTest.parse(text) for text in condition or ()]

    def read(db: Connection) -> FigurePage:
        found = batches.list_batches(db, vessel, recipe=recipe, search=search, discarded=discarded)
        matching = listing.passing(db, listing.started_between(found, plant, started_from, started_to), tests)
        if sort:
            matching = listing.in_order(db, plant, figures, matching, sort)
        shown = matching[paging.rows]
        rows, own = conditions.of_batches(db, [batch.id for batch in shown]), figures.of(db, plant, shown)
        page = paging.page(
            [BatchWithFigures(**vars(Batch.of(each, rows[each.id], plant)), figures=own[each.id]) for each in shown]
        )
        return FigurePage(items=page.items, next=page.next, total=len(matching), recipes=queries.recipes(db))

    return await store.read(read)


@router.get("/batches/{batch:path}/report", response_class=HTMLResponse)
async def get_report(
    batch: Label,
    plant: PlantDep,
    store: StoreDep,
    figures: FiguresDep,
    models: Annotated[ModelCache, provided(ModelCache)],
) -> HTMLResponse:
    """Give the batch's report: one page that needs nothing else, to read, print or file."""
    report = await store.read(lambda db: report_of(db, plant, batches.find(db, batch), figures, models))
    file_name = quote(f"{report.name} report.html", safe="")
    headers = {
        "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f"inline; filename*=UTF-8''{file_name}",
        "Cache-Control": "no-store",
    }
    return HTMLResponse(await asyncio.to_thread(render, report), headers=headers)

"""Routes for a batch's frames, estimates and comparison, as pages of JSON or as one file."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import (
    FILE_RESPONSES,
    Format,
    all_pages,
    cells,
    download,
    download_tables,
)
from softassay.api.fields import Label, OptionalId
from softassay.api.paging import MAX_PAGE_SIZE, Page
from softassay.batches import queries as batches
from softassay.batches.calculated_tags import with_calculated_tags
from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.common.times import HOUR
from softassay.config.plant import Plant
from softassay.sensors.estimates import queries
from softassay.sensors.estimates.comparison import Pair, compare
from softassay.sensors.estimates.inputs import as_model_inputs
from softassay.sensors.estimates.table import estimate_table
from softassay.sensors.performance import Agreement, agreements
from softassay.sensors.routes.schemas import Compared, Frame, FramePage, PastEstimate
from softassay.store.frames import Frames, Layout, filled_spans
from softassay_models.data.estimates import QUALITY_NAMES, Quality

router = APIRouter(tags=["batches"])


@dataclass
class _FrameRequest:
    """A page of frames. Its cursor is the time of the last frame before it."""

    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="Frames in a page.")] = 2000
    cursor: Annotated[int | None, Query(ge=0, le=2**53)] = None
    format: Format = "json"


FramePaging = Annotated[_FrameRequest, Depends()]


class Comparison(BaseModel):
    items: list[Compared]
    summary: list[Agreement]


def _batch_and_fills(db: Connection, name: str) -> tuple[StoredBatch, Callable[[int], bool]]:
    """Return the batch, and a test of whether its frame at some time came from the source's history."""
    batch = batches.find(db, name)
    spans = filled_spans(db, batch.vessel_id, batch.opened_at, batch.last)
    edges = [edge for first, last in spans for edge in (first, last + 1)]
    return batch, lambda time: bisect(edges, time) % 2 == 1


def _interval_and_quality(estimate: queries.StoredEstimate) -> dict[str, Any]:
    return {
        "lower": estimate.lower,
        "upper": estimate.upper,
        "uncorrected": estimate.uncorrected,
        "quality": QUALITY_NAMES[estimate.quality],
        "sensor": estimate.sensor_id,
    }


def _uncertain_tags(layout: Layout, page: Frames) -> list[list[str]]:
    """Return the names of each frame's uncertain tags."""
    names: list[list[str]] = [[] for _ in range(len(page))]
    for row, column in np.argwhere(page.statuses == Quality.UNCERTAIN).tolist():
        names[row].append(layout.names[column])
    return names


def _frame_table(batch: StoredBatch, columns: Layout, layout: Layout, page: Frames) -> pl.DataFrame:
    """Return a page as the rows of a file. It keeps the tags of the first page, even if the vessel's have changed."""
    values = (page if layout == columns else page.in_layout(layout, columns)).values
    return pl.select(
        pl.repeat(batch.name, len(page)).alias("batch"),
        pl.Series("time", page.time) if batch.dated else pl.lit(None, pl.Int64).alias("time"),
        pl.Series("time_h", (page.time - (batch.started_at or 0)) / HOUR),
        *(pl.Series(str(number), tag, nan_to_null=True) for number, tag in enumerate(values.T)),
        pl.Series("uncertain", [";".join(names) for names in _uncertain_tags(layout, page)], pl.String),
        pl.lit(batch.recipe, pl.String).alias("recipe"),
    )


@router.get("/batches/{batch:path}/frames", response_model=FramePage, responses=FILE_RESPONSES)
async def frames(
    batch: Label, plant: PlantDep, store: StoreDep, paging: FramePaging, sensor: OptionalId = None
) -> Response | FramePage:
    """List frames; with `sensor`, in its model's names and units. `softassay predict` takes the CSV."""
    found, is_filled = await store.read(lambda db: _batch_and_fills(db, batch))
    frame_count = paging.limit if paging.format == "json" else MAX_PAGE_SIZE

    def read(db: Connection, cursor: int | None) -> tuple[tuple[Layout, Frames], int | None]:
        stored = batch_frames(db, found, cursor, frame_count + 1)
        if sensor is None:
            stored = with_calculated_tags(db, plant, found, stored)
        else:
            stored = as_model_inputs(db, found, stored, sensor)
        shape = 0, len(stored.layout.tags)
        page = next(stored.pages, Frames(np.empty(0, np.int64), np.empty(shape), np.empty(shape, np.uint8)))
        return (stored.layout, page[:frame_count]), int(page.time[-2]) if len(page) > frame_count else None

    def read_page(db: Connection) -> FramePage:
        (layout, page), next_cursor = read(db, paging.cursor)
        names = layout.names
        items = [
            Frame(
                time=plant.local_time(time, found.dated),
                time_h=found.age_h(time),
                values={name: None if math.isnan(value) else value for name, value in zip(names, values, strict=True)},
                uncertain=uncertain,
                filled=is_filled(time),
            )
            for time, values, uncertain in zip(
                page.time.tolist(), page.values.tolist(), _uncertain_tags(layout, page), strict=True
            )
        ]
        return FramePage(items=items, next=next_cursor, units={tag.name: tag.unit for tag in layout.tags})

    if paging.format == "json":
        return await store.read(read_page)
    first = await store.read(lambda db: read(db, paging.cursor))
    (columns, _), _ = first
    tags = [f"{tag.name} [{tag.unit}]" if tag.unit else tag.name for tag in columns.tags]
    tables = (_frame_table(found, columns, *page) for page in all_pages(store, first, read))
    header = ["batch", "time", "time_h", *tags, "uncertain", "recipe"]
    return await download_tables(header, tables, plant.timezone, paging.format)


@router.get("/batches/{batch:path}/estimates", response_model=Page[PastEstimate], responses=FILE_RESPONSES)
async def estimates(
    batch: Label,
    plant: PlantDep,
    store: StoreDep,
    paging: FramePaging,
    sensor: OptionalId = None,
    analyte: Label | None = None,
) -> Response | Page[PastEstimate]:
    """List one sensor's estimates or, without `sensor`, those that were live."""
    found = await store.read(lambda db: batches.find(db, batch))
    frame_count = paging.limit if paging.format == "json" else MAX_PAGE_SIZE

    def read(db: Connection, cursor: int | None) -> tuple[pl.DataFrame, int | None]:
        rows, next_cursor = queries.page_of_batch(db, found, cursor, frame_count, sensor, analyte)
        return estimate_table(db, plant, found, rows).select(list(PastEstimate.model_fields)), next_cursor

    def read_page(db: Connection) -> Page[PastEstimate]:
        table, next_cursor = read(db, paging.cursor)
        items = [PastEstimate(**row | {"time": plant.local_time(row["time"])}) for row in table.to_dicts()]
        return Page(items=items, next=next_cursor)

    if paging.format == "json":
        return await store.read(read_page)
    first = await store.read(lambda db: read(db, paging.cursor))
    tables = (table.select(pl.lit(found.name).alias("batch"), pl.all()) for table in all_pages(store, first, read))
    return await download_tables(["batch", *PastEstimate.model_fields], tables, plant.timezone, paging.format)


def _compared(plant: Plant, batch: StoredBatch, pair: Pair) -> Compared:
    assay, estimate, sensor = pair.assay, pair.estimate, pair.sensor
    of_estimate: dict[str, Any] = {}
    if estimate and sensor:
        of_estimate = _interval_and_quality(estimate) | {
            "estimate": estimate.value,
            "error": None if estimate.value is None or assay.bound else estimate.value - pair.value,
            "live": estimate.live,
            "model": sensor.model,
            "version": sensor.version,
        }
    return Compared(
        analyte=assay.analyte,
        time=plant.local_time(assay.sampled_at, batch.dated),
        time_h=batch.age_h(assay.sampled_at),
        assay=pair.value,
        unit=pair.unit,
        assay_id=assay.id,
        held=assay.held,
        bound=assay.bound,
        **of_estimate,
    )


@router.get("/batches/{batch:path}/comparison", response_model=Comparison, responses=FILE_RESPONSES)
async def comparison(batch: Label, plant: PlantDep, store: StoreDep, format: Format = "json") -> Response | Comparison:
    """List each assay beside each sensor's estimate at its sampling time."""
    found = await store.read(lambda db: batches.find(db, batch))
    pairs = await store.read(lambda db: compare(db, plant, found))
    items = [_compared(plant, found, pair) for pair in pairs]
    if format == "json":
        return Comparison(items=items, summary=agreements(pairs))
    return await download(["batch", *Compared.model_fields], [[[found.name, *cells(item)] for item in items]], format)

"""Routes for a batch's frames, estimates and comparison, as pages of JSON or as one file."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.downloads import FILE_RESPONSES, Format, cells, download, rows_of_all_pages
from softassay.api.fields import Label, OptionalId
from softassay.api.paging import MAX_PAGE_SIZE, Page
from softassay.batches import queries as batches
from softassay.batches.calculated_tags import with_calculated_tags
from softassay.batches.frames import batch_frames
from softassay.batches.queries import StoredBatch
from softassay.config.plant import Plant
from softassay.lab.units import AnalyteUnits
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries
from softassay.sensors.estimates.comparison import Pair, compare
from softassay.sensors.estimates.inputs import as_model_inputs
from softassay.sensors.performance import Agreement, agreements
from softassay.sensors.routes.schemas import Compared, Frame, FramePage, PastEstimate
from softassay.store.frames import filled_spans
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


@router.get("/batches/{batch:path}/frames", response_model=FramePage, responses=FILE_RESPONSES)
async def frames(
    batch: Label, plant: PlantDep, store: StoreDep, paging: FramePaging, sensor: OptionalId = None
) -> Response | FramePage:
    """List frames; with `sensor`, in its model's names and units. `softassay predict` takes the CSV."""
    found, is_filled = await store.read(lambda db: _batch_and_fills(db, batch))

    def read(db: Connection, cursor: int | None) -> FramePage:
        stored = batch_frames(db, found, cursor, paging.limit + 1)
        if sensor is None:
            stored = with_calculated_tags(db, plant, found, stored)
        else:
            stored = as_model_inputs(db, found, stored, sensor)
        names, rows = stored.layout.names, []
        if page := next(stored.pages, None):
            rows = list(zip(page.time.tolist(), page.values.tolist(), page.statuses.tolist(), strict=True))
        items = [
            Frame(
                time=plant.local_time(time, found.dated),
                time_h=found.age_h(time),
                values={name: None if math.isnan(value) else value for name, value in zip(names, values, strict=True)},
                uncertain=[name for name, status in zip(names, statuses, strict=True) if status == Quality.UNCERTAIN],
                filled=is_filled(time),
            )
            for time, values, statuses in rows[: paging.limit]
        ]
        units = {tag.name: tag.unit for tag in stored.layout.tags}
        return FramePage(items=items, next=rows[-2][0] if len(rows) > paging.limit else None, units=units)

    first = await store.read(lambda db: read(db, paging.cursor))
    if paging.format == "json":
        return first

    def row_of(frame: Frame) -> list[object]:
        values = map(frame.values.get, first.units)
        return [found.name, frame.time, frame.time_h, *values, ";".join(frame.uncertain), found.recipe]

    tags = [f"{name} [{unit}]" if unit else name for name, unit in first.units.items()]
    header = ["batch", "time", "time_h", *tags, "uncertain", "recipe"]
    return await download(header, rows_of_all_pages(store, first, read, row_of), paging.format)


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
    found, is_filled = await store.read(lambda db: _batch_and_fills(db, batch))

    def read(db: Connection, cursor: int | None) -> Page[PastEstimate]:
        stored, next_cursor = queries.page_of_batch(db, found, cursor, paging.limit, sensor, analyte)
        deployed = sensors.on_vessel(db, found.vessel_id)
        units = AnalyteUnits(db)
        conversions = {
            (each.id, name): units.for_display(plant, name, units.of_rates.get(name) or each.unit_of(name))
            for each in deployed
            for name in (*each.analytes, *units.of_rates)
        }
        items = [
            PastEstimate(
                analyte=estimate.analyte,
                time=plant.local_time(estimate.time),
                time_h=found.age_h(estimate.time),
                value=estimate.value,
                unit=conversions[estimate.sensor_id, estimate.analyte].unit,
                reason=estimate.reason,
                filled=is_filled(estimate.time),
                **_interval_and_quality(estimate),
            )
            for estimate in (each.converted(conversions[each.sensor_id, each.analyte]) for each in stored)
        ]
        return Page(items=items, next=next_cursor)

    first = await store.read(lambda db: read(db, paging.cursor))
    if paging.format == "json":
        return first
    pages = rows_of_all_pages(store, first, read, lambda item: [found.name, *cells(item)])
    return await download(["batch", *PastEstimate.model_fields], pages, paging.format)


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

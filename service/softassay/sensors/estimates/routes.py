"""A batch's frames, estimates and comparison, as pages of JSON or as one CSV file."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from softassay.api.context import Context, Ctx
from softassay.api.downloads import CSV, Format, Rows, cells, download, follow
from softassay.api.fields import Estimate, Label, OptionalId, Page, QualityName
from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.sensors.estimates import queries as history
from softassay.sensors.performance import Agreement, agreements
from softassay.store.frames import filled_spans
from softassay_models.data.estimates import QUALITY_NAMES, Quality

router = APIRouter(tags=["batches"])


FILLED = "Made after an outage, from the source's history; it was never written back."


@dataclass
class _Reading:
    limit: Annotated[int, Query(ge=1, le=10_000, description="Frames a page.")] = 2000
    cursor: Annotated[int | None, Query(ge=0, le=2**53)] = None
    format: Format = "json"


Reading = Annotated[_Reading, Depends()]


class Frame(BaseModel):
    time: datetime | None
    time_h: float
    values: dict[str, float | None]
    uncertain: list[str]
    filled: bool = Field(description=FILLED)


class FramePage(Page[Frame]):
    units: dict[str, str | None]


class StoredEstimate(Estimate):
    time: datetime | None
    uncorrected: float | None
    sensor: int
    filled: bool = Field(description=FILLED)


class Compared(BaseModel):
    analyte: str
    time: datetime | None
    time_h: float
    assay: float
    unit: str
    estimate: float | None = Field(
        None, description="As it was shown at the sampling time, before the assay was known."
    )
    lower: float | None = None
    upper: float | None = None
    uncorrected: float | None = None
    error: float | None = Field(None, description="Estimate minus assay.")
    quality: QualityName | None = None
    live: bool | None = None
    sensor: int | None = None
    model: str | None = None
    version: int | None = None
    assay_id: int
    held: bool
    bound: str | None


class Comparison(BaseModel):
    items: list[Compared]
    summary: list[Agreement]


def _with_fills(db: Connection, name: str) -> tuple[StoredBatch, Callable[[int], bool]]:
    batch = batches.find(db, name)
    edges = [
        edge
        for first, last in filled_spans(db, batch.vessel_id, batch.opened_at, batch.last)
        for edge in (first, last + 1)
    ]
    return batch, lambda time: bisect(edges, time) % 2 == 1


@router.get("/batches/{batch:path}/frames", response_model=FramePage, responses=CSV)
async def frames(batch: Label, context: Ctx, reading: Reading, sensor: OptionalId = None) -> Response | FramePage:
    """With `sensor`, in the names and units of its model. `softassay predict` on the CSV gives the stored estimates."""
    found, filled = await context.read(lambda db: _with_fills(db, batch))

    def read(db: Connection, cursor: int | None) -> FramePage:
        stored = history.batch_frames(db, found, cursor, sensor, reading.limit + 1)
        names, part = stored.layout.names, next(stored.pages, None)
        rows = (
            []
            if part is None
            else list(zip(part.time.tolist(), part.values.tolist(), part.statuses.tolist(), strict=True))
        )
        items = [
            Frame(
                time=context.shown(time, found.dated),
                time_h=found.age_h(time),
                values={name: None if math.isnan(value) else value for name, value in zip(names, values, strict=True)},
                uncertain=[name for name, status in zip(names, statuses, strict=True) if status == Quality.UNCERTAIN],
                filled=filled(time),
            )
            for time, values, statuses in rows[: reading.limit]
        ]
        units = {slot.name: slot.unit for slot in stored.layout.slots}
        return FramePage(items=items, next=rows[-2][0] if len(rows) > reading.limit else None, units=units)

    first = await context.read(lambda db: read(db, reading.cursor))

    def lines() -> Iterator[Rows]:
        tags = [f"{name} [{unit}]" if unit else name for name, unit in first.units.items()]
        yield ([["batch", "time", "time_h", *tags, "uncertain", "recipe"]])
        for items in follow(context, first, read):
            yield (
                [
                    found.name,
                    *cells(item)[:2],
                    *map(item.values.get, first.units),
                    ";".join(item.uncertain),
                    found.recipe,
                ]
                for item in items
            )

    return first if reading.format == "json" else await download(lines(), reading.format)


def _numbers(row: Row[Any]) -> dict[str, Any]:
    shown = {name: getattr(row, name) for name in ("lower", "upper", "uncorrected")}
    return shown | {"quality": QUALITY_NAMES[row.quality], "sensor": row.sensor_id}


@router.get("/batches/{batch:path}/estimates", response_model=Page[StoredEstimate], responses=CSV)
async def estimates(
    batch: Label, context: Ctx, reading: Reading, sensor: OptionalId = None, analyte: Label | None = None
) -> Response | Page[StoredEstimate]:
    """Without `sensor`, the estimates that were live."""
    found, filled = await context.read(lambda db: _with_fills(db, batch))

    def read(db: Connection, cursor: int | None) -> Page[StoredEstimate]:
        rows, following = history.batch_estimates(db, found, cursor, reading.limit, sensor, analyte)
        units = history.estimate_units(db, found)
        items = [
            StoredEstimate(
                analyte=row.analyte,
                time=context.shown(row.time),
                time_h=row.age_h,
                value=row.value,
                unit=units[row.sensor_id, row.analyte],
                reason=row.reason,
                filled=filled(row.time),
                **_numbers(row),
            )
            for row in rows
        ]
        return Page(items=items, next=following)

    first = await context.read(lambda db: read(db, reading.cursor))

    def lines() -> Iterator[Rows]:
        yield ([["batch", *StoredEstimate.model_fields]])
        for items in follow(context, first, read):
            yield ([found.name, *cells(item)] for item in items)

    return first if reading.format == "json" else await download(lines(), reading.format)


def _compared(context: Context, batch: StoredBatch, pair: history.Pair) -> Compared:
    assay, made, sensor = pair.assay, pair.estimate, pair.sensor
    beside: dict[str, Any] = {}
    if made and sensor:
        beside = _numbers(made) | {
            "estimate": made.value,
            "live": made.live,
            "model": sensor.model,
            "version": sensor.version,
        }
        beside["error"] = None if made.value is None or assay.bound else made.value - pair.value
    time, time_h = context.shown(assay.sampled_at, batch.dated), batch.age_h(assay.sampled_at)
    return Compared(
        analyte=assay.analyte,
        time=time,
        time_h=time_h,
        assay=pair.value,
        unit=pair.unit,
        assay_id=assay.id,
        held=assay.held,
        bound=assay.bound,
        **beside,
    )


@router.get("/batches/{batch:path}/comparison", response_model=Comparison, responses=CSV)
async def comparison(batch: Label, context: Ctx, format: Format = "json") -> Response | Comparison:
    """Each assay beside each sensor's estimate at its sampling time."""
    found = await context.read(lambda db: batches.find(db, batch))
    pairs = await context.read(lambda db: history.comparison(db, context.plant, found))
    items = [_compared(context, found, pair) for pair in pairs]
    if format != "json":
        return await download(
            [[["batch", *Compared.model_fields], *([found.name, *cells(item)] for item in items)]], format
        )
    return Comparison(items=items, summary=agreements(pairs))

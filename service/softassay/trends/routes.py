"""The route that gives a batch's trends for drawing."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Label
from softassay.batches import queries as batches
from softassay.batches.calculated_tags import calculated_tags
from softassay.config.analytes import Conversion
from softassay.lab.units import AnalyteUnits
from softassay.trends.trend import trend_of
from softassay_models.data.arrays import Floats

router = APIRouter(tags=["batches"])

DIGITS = 6
Series = list[float | None]


class TagTrend(BaseModel):
    unit: str | None
    value: Series


class EstimateTrend(TagTrend):
    lower: Series
    upper: Series
    quality: Series = Field(description="0 good, 1 uncertain, 2 bad")
    is_rate: bool = Field(description="A rate has neither assays nor a forecast.")


class TagFormula(BaseModel):
    formula: str
    problem: str | None = Field(description="Why it has no value at the batch's last frame.")


class Trend(BaseModel):
    time_h: list[float]
    tags: dict[str, TagTrend]
    estimates: dict[str, EstimateTrend] = Field(description="Those that were live.")
    formulas: dict[str, TagFormula] = Field(description="For each of the tags that is calculated.")
    gaps: list[tuple[float, float]] = Field(description="The ages between which there are no frames.")
    filled: list[tuple[float, float]] = Field(description="The ages between which they came from the source's history.")


def _rounded(values: Floats) -> list[float]:
    """Round to six significant digits of the largest value, which halves the size of the answer."""
    largest = np.fmax.reduce(np.abs(values), initial=1e-12)
    rounded: list[float] = values.round(DIGITS - 1 - int(np.log10(largest))).tolist()
    return rounded


def _estimate_trend(parts: dict[str, Floats], conversion: Conversion) -> dict[str, object]:
    numbers = {part: parts[part] * conversion.scale + conversion.offset for part in ("value", "lower", "upper")}
    return {"unit": conversion.unit} | {part: _rounded(values) for part, values in (parts | numbers).items()}


@router.get("/batches/{batch:path}/trend", response_model=Trend)
async def get_trend(
    batch: Label,
    plant: PlantDep,
    store: StoreDep,
    points: Annotated[int, Query(ge=10, le=4000)] = 800,
    from_h: Annotated[float, Query(ge=0, le=1e6)] = 0,
    to_h: Annotated[float | None, Query(ge=0, le=1e6)] = None,
    tags: bool = True,
) -> Response:
    """Give about `points` rows that keep every peak and trough. Each gap holds a row of nulls."""

    def read(db: Connection) -> bytes:
        found = batches.find(db, batch)
        calculated = calculated_tags(db, plant, found) if tags else None
        trend = trend_of(db, found, points, from_h, to_h, calculated)
        units = AnalyteUnits(db)
        body = {
            "time_h": trend.time_h.round(7).tolist(),
            "tags": {
                name: {"unit": unit, "value": _rounded(values)} for name, (unit, values) in trend.tags.items() if tags
            },
            "estimates": {
                name: _estimate_trend(parts, units.for_display(plant, name, unit)) | {"is_rate": name in units.of_rates}
                for name, (unit, parts) in trend.estimates.items()
            },
            "formulas": calculated.described() if calculated else {},
            "gaps": trend.gaps,
            "filled": trend.filled,
        }
        return to_json(body, inf_nan_mode="null")

    return Response(await store.read(read), media_type="application/json")

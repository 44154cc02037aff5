"""Estimates for rows that the caller sends. Nothing is stored."""

import asyncio
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from softassay.api.common import MOST_ROWS, Body, Estimate, Number, OptionalId
from softassay.api.context import Ctx, Viewer
from softassay.errors import NotFound, UserError
from softassay_models.batch import Batch
from softassay_models.estimates import QUALITY_NAMES
from softassay_models.model import Model

router = APIRouter(tags=["models"])

# Fewer rows than this take less time than handing them to a thread.
INLINE_ROWS = 32


class Rows(Body):
    rows: Annotated[list[dict[str, Number | None]], Field(min_length=1, max_length=MOST_ROWS)] = Field(
        description="One batch's whole history, oldest first: `time_h` and each input, null where it has no value.",
        examples=[[{"time_h": 12.5, "ph": 5.0}]],
    )


class Prediction(BaseModel):
    model: str
    version: int
    estimates: list[Estimate]


@router.post("/models/{name}/predict", response_model=Prediction)
async def predict(name: str, body: Rows, context: Ctx, _: Viewer, version: OptionalId = None) -> Response:
    """Without `version`: the newest that is live on a vessel, or else the newest."""
    key = name, version
    found = (await context.versions.get()).get(key) or (await context.versions.get(afresh=True)).get(key)
    if found is None:
        raise NotFound(f"there is no model {name!r}" + (f" of version {version}" if version else ""))
    model = context.models.loaded(found[0]) or await context.read(lambda db: context.models.get(db, found[0]))

    def answer() -> bytes:
        return to_json(
            {"model": name, "version": found[1], "estimates": _estimates(model, body.rows)}, inf_nan_mode="null"
        )

    return Response(
        answer() if len(body.rows) <= INLINE_ROWS else await asyncio.to_thread(answer), media_type="application/json"
    )


def _batch(model: Model, rows: list[dict[str, float | None]]) -> Batch:
    names = ["time_h", *model.card.input_names]
    expected = set(names)
    for index, row in enumerate(rows):
        if row.keys() != expected:
            unknown, missing = sorted(row.keys() - expected), [name for name in names if name not in row]
            wrong = f"has the unknown {', '.join(unknown[:10])}" if unknown else f"lacks {', '.join(missing)}"
            raise UserError(f"rows.{index} {wrong}; each row needs exactly {', '.join(names)}")
    table = np.array([[row[name] for name in names] for row in rows], dtype=float)
    age = table[:, 0]
    if not age[0] >= 0 or not (age[1:] > age[:-1]).all() or age[-1] > 1e6:
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")
    return Batch("", age, table[:, 1:], np.empty(0), np.empty((0, len(model.heads))))


def _estimates(model: Model, rows: list[dict[str, float | None]]) -> list[dict[str, Any]]:
    batch = _batch(model, rows)
    made = model.predict(batch)
    places = ((age, analyte) for age in batch.time_h.tolist() for analyte in model.card.analytes)
    columns = (array.ravel().tolist() for array in (made.value, made.lower, made.upper, made.quality, made.reason))
    return [
        {
            "analyte": analyte.name,
            "time_h": age,
            "value": value,
            "lower": lower,
            "upper": upper,
            "unit": analyte.unit,
            "quality": QUALITY_NAMES[quality],
            "reason": reason,
        }
        for (age, analyte), value, lower, upper, quality, reason in zip(places, *columns, strict=True)
    ]

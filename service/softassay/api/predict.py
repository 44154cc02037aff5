"""Estimates for rows that the caller sends. Nothing is stored."""

import re
from operator import itemgetter
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.types import Receive, Send

from softassay.api.common import MOST_ROWS, Body, Estimate, Number, OptionalId, json_body, parsed
from softassay.api.context import Context, Ctx, Viewer
from softassay.errors import UserError
from softassay.serving import check_ages, estimate_alone
from softassay_models.arrays import Floats
from softassay_models.estimates import QUALITY_NAMES, Estimates
from softassay_models.model import Model

router = APIRouter(tags=["models"])

PATH = re.compile(r"/api/v1/models/([^/]+)/predict")
INLINE_BYTES = 16_000
JSON = (b"content-type", b"application/json")


class Rows(Body):
    rows: Annotated[list[dict[str, Number | None]], Field(min_length=1, max_length=MOST_ROWS)] = Field(
        description="One batch's whole history, oldest first: `time_h` and each input, null where it has no value.",
        examples=[[{"time_h": 12.5, "ph": 5.0}]],
    )


class Prediction(BaseModel):
    model: str
    version: int
    estimates: list[Estimate]


@router.post("/models/{name}/predict", response_model=Prediction, openapi_extra=json_body(Rows))
async def predict(name: str, request: Request, context: Ctx, _: Viewer, version: OptionalId = None) -> Response:
    """Without `version`: the newest that is live on a vessel, or else the newest."""
    return Response(await _answer(context, name, version, await request.body()), media_type="application/json")


async def shortcut(context: Context, name: str, receive: Receive, send: Send) -> None:
    """The same route without the framework's routing, which takes longer than the model does."""
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    answer = await _answer(context, name, None, b"".join([part.get("body", b"") for part in parts]))
    await send(
        {"type": "http.response.start", "status": 200, "headers": [JSON, (b"content-length", b"%d" % len(answer))]}
    )
    await send({"type": "http.response.body", "body": answer})


async def _answer(context: Context, name: str, version: int | None, body: bytes) -> bytes:
    model, version = await context.model(name, version)

    def encoded(table: Floats, made: Estimates) -> bytes:
        shown = {"model": name, "version": version, "estimates": _estimates(model, table, made)}
        return to_json(shown, inf_nan_mode="null")

    if len(body) > INLINE_BYTES:
        return await context.server.compute(lambda: encoded(table := _table(model, body), estimate_alone(model, table)))
    table = _table(model, body)
    return encoded(table, await context.server.estimate(model, table))


def _table(model: Model, body: bytes) -> Floats:
    rows, names = parsed(Rows, body).rows, model.columns
    try:
        table = list(map(itemgetter(*names), rows))
    except KeyError:
        table = []
    if not table or sum(map(len, rows)) != len(names) * len(rows):
        index, row = next((index, row) for index, row in enumerate(rows) if row.keys() != set(names))
        unknown, missing = sorted(row.keys() - names), [name for name in names if name not in row]
        wrong = f"has the unknown {', '.join(unknown[:10])}" if unknown else f"lacks {', '.join(missing)}"
        raise UserError(f"rows.{index} {wrong}; each row needs exactly {', '.join(names)}")
    check_ages([row[0] for row in table])
    return np.array(table, float)


def _estimates(model: Model, table: Floats, made: Estimates) -> list[dict[str, Any]]:
    places = [(age, analyte) for age in table[:, 0].tolist() for analyte in model.card.analytes]
    columns = [array.ravel().tolist() for array in (made.value, made.lower, made.upper, made.quality, made.reason)]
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

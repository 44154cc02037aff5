"""Estimates for rows that the caller sends. Nothing is stored."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from softassay.api.context import Context, Ctx, Viewer
from softassay.api.fields import MAX_ROWS, Body, Estimate, Number, OptionalId, json_body
from softassay.common.errors import UserError
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.model import Model

router = APIRouter(tags=["models"])


_Estimate = msgspec.defstruct("Estimate", Estimate.model_fields, gc=False)


class Rows(Body):
    rows: Annotated[list[dict[str, Number | None]], Field(min_length=1, max_length=MAX_ROWS)] = Field(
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
    return Response(await answer(context, name, version, await request.body()), media_type="application/json")


async def answer(context: Context, name: str, version: int | None, body: bytes) -> bytes:
    model, version = await context.model(name, version)
    return await context.server.answer((name, version), model, _Exchange(name, version, body))


@dataclass
class _Exchange:
    name: str
    version: int
    body: bytes

    def read(self, model: Model) -> Floats:
        return _table(model.columns, self.body)

    def write(self, model: Model, table: Floats, made: Estimates) -> bytes:
        estimates = _estimates(model, table, made)
        return msgspec.json.encode({"model": self.name, "version": self.version, "estimates": estimates})


@lru_cache
def _decoder(columns: tuple[str, ...]) -> Any:
    """Knowing the columns, it reads rows three times as fast as into dictionaries."""
    keys = {f"column_{index}": name for index, name in enumerate(columns)}
    strict: dict[str, Any] = {"forbid_unknown_fields": True, "gc": False}
    row = msgspec.defstruct("Row", [(key, float | None) for key in keys], rename=keys, **strict)
    rows = Annotated[list[row], msgspec.Meta(min_length=1, max_length=MAX_ROWS)]  # type: ignore[valid-type]
    return msgspec.json.Decoder(msgspec.defstruct("Rows", [("rows", rows)], **strict))


def _table(columns: tuple[str, ...], body: bytes) -> Floats:
    try:
        rows = _decoder(columns).decode(body).rows
    except (msgspec.DecodeError, UnicodeError) as error:
        cure = f"send up to {MAX_ROWS} rows, each with a number or null for exactly {', '.join(columns)}"
        raise UserError(f"{error!s:.300}; {cure}") from None
    return np.fromiter(chain.from_iterable(map(msgspec.structs.astuple, rows)), float).reshape(len(rows), -1)


def _estimates(model: Model, table: Floats, made: Estimates) -> list[Any]:
    analytes, rows = model.card.analytes, len(table)
    names, units = [each.name for each in analytes] * rows, [each.unit for each in analytes] * rows
    numbers = [
        array.ravel().tolist() for array in (table[:, 0].repeat(len(analytes)), made.value, made.lower, made.upper)
    ]
    qualities = map(QUALITY_NAMES.__getitem__, made.quality.ravel().tolist())
    return list(map(_Estimate, names, *numbers, units, qualities, made.reason.ravel().tolist()))

"""The request and answer of our own predict route: rows of named numbers in, a list of estimates out."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from pydantic import BaseModel, Field

from softassay.api.fields import MAX_ROWS, Body, Estimate, Number
from softassay.common.errors import UserError
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.model import Model

# The same fields as Estimate, in a form that is much faster to make and encode.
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


@dataclass
class RowExchange:
    """One request to the predict route."""

    name: str
    version: int
    body: bytes

    def read(self, model: Model) -> Floats:
        return _table(model.columns, self.body)

    def write(self, model: Model, table: Floats, estimates: Estimates) -> bytes:
        items = _as_list(model, table, estimates)
        return msgspec.json.encode({"model": self.name, "version": self.version, "estimates": items})


@lru_cache
def _decoder(columns: tuple[str, ...]) -> Any:
    """Make a decoder for rows of exactly these columns. It is three times as fast as decoding into dictionaries."""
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


def _as_list(model: Model, table: Floats, estimates: Estimates) -> list[Any]:
    analytes, rows = model.card.analytes, len(table)
    names, units = [each.name for each in analytes] * rows, [each.unit for each in analytes] * rows
    numbers = [
        array.ravel().tolist()
        for array in (table[:, 0].repeat(len(analytes)), estimates.value, estimates.lower, estimates.upper)
    ]
    qualities = map(QUALITY_NAMES.__getitem__, estimates.quality.ravel().tolist())
    return list(map(_Estimate, names, *numbers, units, qualities, estimates.reason.ravel().tolist()))

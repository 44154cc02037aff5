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
from softassay.inference.conditions import NO_CONDITIONS, RequestConditions, bound_conditions
from softassay.inference.spectra import AXIS, SPECTRA, request_spectra
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.data.spectra import Spectra
from softassay_models.sensor_model import SensorModel

# The same fields as Estimate, in a form that is much faster to make and encode.
_Estimate = msgspec.defstruct("Estimate", Estimate.model_fields, gc=False)


class Rows(Body):
    rows: Annotated[list[dict[str, Number | list[Number | None] | None]], Field(min_length=1, max_length=MAX_ROWS)] = (
        Field(
            description="One batch's whole history, or the rows since `state`, oldest first: `time_h` and each input, "
            "null where it has no value. For a model that takes spectra, a row may have one as `spectra`.",
            examples=[[{"time_h": 12.5, "ph": 5.0}]],
        )
    )
    conditions: dict[str, Number | str | bool | None] | None = Field(
        default=None,
        description="What was known of the batch at inoculation. A number is in the unit on the model's card, unless "
        "its name or a text gives another. Leave out, or give as null, what is not known.",
        examples=[{"strain": "K12", "initial_glucose": 10, "start_volume [mL]": 500}],
    )
    axis: list[Number] | None = Field(None, description="The wavenumber or wavelength of each channel of the spectra.")
    state: str | None = Field(
        default=None,
        description="Empty with a batch's first rows, and then the `state` of the last answer, with only later rows.",
        examples=[""],
    )


class Prediction(BaseModel):
    model: str
    version: int
    estimates: list[Estimate]
    state: str | None = Field(default=None, description="Present if the request had one. Send it with the next rows.")
    unused_conditions: list[str] = Field(
        default_factory=list, description="Present if the request gave conditions that the model does not have."
    )


@dataclass
class RowExchange:
    """One request to the predict route."""

    name: str
    version: int
    body: bytes
    conditions: RequestConditions = NO_CONDITIONS
    spectra: Spectra | None = None
    state: str | None = None
    model_identity: str = ""

    def read(self, model: SensorModel) -> Floats:
        request = _decoded(model.columns, model.calibration is not None, self.body)
        if request.conditions:
            self.conditions = bound_conditions(model.card, request.conditions)
        rows, self.state = request.rows, request.state
        if model.calibration:
            table = np.array([msgspec.structs.astuple(row)[:-1] for row in rows], float)
            self.spectra = request_spectra(request.axis, table[:, 0], [row.spectra for row in rows])
            return table
        return np.fromiter(chain.from_iterable(map(msgspec.structs.astuple, rows)), float).reshape(len(rows), -1)

    def write(self, model: SensorModel, table: Floats, estimates: Estimates, state: str | None = None) -> bytes:
        reply = {"model": self.name, "version": self.version, "estimates": _as_list(model, table, estimates)}
        if state:
            reply["state"] = state
        if self.conditions.unused:
            reply["unused_conditions"] = self.conditions.unused
        return msgspec.json.encode(reply)


@lru_cache
def _decoder(columns: tuple[str, ...], with_spectra: bool) -> Any:
    """Make a decoder for rows of exactly these columns. It is three times as fast as decoding into dictionaries."""
    keys = {f"column_{index}": name for index, name in enumerate(columns)}
    strict: dict[str, Any] = {"forbid_unknown_fields": True, "gc": False}
    of_row: list[Any] = [(key, float | None) for key in keys]
    of_request: list[Any] = [
        ("conditions", dict[str, float | str | bool | None] | None, None),
        ("state", str | None, None),
    ]
    if with_spectra:
        of_row.append((SPECTRA, list[float | None] | None, None))
        of_request.append((AXIS, list[float] | None, None))
    row = msgspec.defstruct("Row", of_row, rename=keys, **strict)
    rows = Annotated[list[row], msgspec.Meta(min_length=1, max_length=MAX_ROWS)]  # type: ignore[valid-type]
    return msgspec.json.Decoder(msgspec.defstruct("Rows", [("rows", rows), *of_request], **strict))


def _decoded(columns: tuple[str, ...], with_spectra: bool, body: bytes) -> Any:
    try:
        return _decoder(columns, with_spectra).decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        cure = f"send up to {MAX_ROWS} rows, each with a number or null for exactly {', '.join(columns)}"
        if with_spectra:
            cure += f", and a list of numbers as {SPECTRA} where it has a spectrum"
        if "$.conditions" in str(error):
            cure = 'give a number or a word for each condition, as in "conditions": {"initial_glucose": 10}'
        if "$.state" in str(error):
            cure = 'give "" with the first rows, and then the state of the last answer'
        raise UserError(f"{error!s:.300}; {cure}") from None


def _as_list(model: SensorModel, table: Floats, estimates: Estimates) -> list[Any]:
    analytes, rows = model.card.analytes, len(table)
    names, units = [each.name for each in analytes] * rows, [each.unit for each in analytes] * rows
    numbers = [
        array.ravel().tolist()
        for array in (table[:, 0].repeat(len(analytes)), estimates.value, estimates.lower, estimates.upper)
    ]
    qualities = map(QUALITY_NAMES.__getitem__, estimates.quality.ravel().tolist())
    return list(map(_Estimate, names, *numbers, units, qualities, estimates.reason.ravel().tolist()))

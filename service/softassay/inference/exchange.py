"""One prediction request and its answer, whatever the protocol."""

from operator import lt
from typing import Protocol

import numpy as np

from softassay.common.errors import UserError
from softassay.formulas.inputs import predict_from_raw
from softassay.inference.conditions import RequestConditions
from softassay.preparation.ranges import ANY_READING, SMALLEST_EXCLUDED
from softassay.preparation.totalisers import BatchTotals
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates
from softassay_models.data.spectra import Spectra
from softassay_models.sensor_model import SensorModel

MAX_AGE_H = 1e6


class Exchange(Protocol):
    """Parses a request's body and encodes its answer. It may be pickled and sent to a worker process."""

    body: bytes
    conditions: RequestConditions
    spectra: Spectra | None
    """These two are set by `read`."""

    def read(self, model: SensorModel) -> Floats:
        """Return one batch's whole history as a table (rows, 1 + raw tags) whose first column is the age."""

    def write(self, model: SensorModel, table: Floats, estimates: Estimates) -> bytes:
        """Encode the estimates (rows, analytes) that were made for the table."""


def checked_table(model: SensorModel, exchange: Exchange) -> tuple[Floats, Bools | None]:
    """Return the request's table with totalisers counted, and which of its readings (rows, raw tags) are uncertain."""
    table = exchange.read(model)
    ages = table[:, 0].tolist()
    if not (ages[0] >= 0 and ages[-1] <= MAX_AGE_H and all(map(lt, ages, ages[1:]))):
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")
    readings = table[:, 1:]
    if np.count_nonzero(np.abs(readings) >= SMALLEST_EXCLUDED):
        readings[ANY_READING.excludes(readings)] = np.nan
    if not any(variable.totaliser for variable in model.raw_tags):
        return table, None
    # Only a row at inoculation shows where a totaliser began. Otherwise it is taken as counted from there.
    totals = BatchTotals.of(model.raw_tags)
    readings[:] = totals.count(readings) if ages[0] == 0 else totals.unwrap(readings)
    return table, totals.with_uncertain(np.zeros(readings.shape, bool))


def answer_alone(model: SensorModel, exchange: Exchange) -> bytes:
    """Answer a request from start to end, without combining it with others."""
    table, uncertain = checked_table(model, exchange)
    no_assays = np.empty((0, len(model.card.analytes)))
    conditions = exchange.conditions.values
    batch = Batch(
        "",
        table[:, 0],
        table[:, 1:],
        np.empty(0),
        no_assays,
        doubtful=uncertain,
        conditions=conditions,
        spectra=exchange.spectra,
    )
    return exchange.write(model, table, predict_from_raw(model, batch))

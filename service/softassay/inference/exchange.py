"""One prediction request and its answer, whatever the protocol."""

from operator import lt
from typing import Protocol

import numpy as np

from softassay.common.errors import UserError
from softassay.preparation.totalisers import BatchTotals
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates
from softassay_models.model import Model

MAX_AGE_H, MAX_VALUE = 1e6, 1e30


class Exchange(Protocol):
    """Parses a request's body and encodes its answer. It may be pickled and sent to a worker process."""

    body: bytes

    def read(self, model: Model) -> Floats:
        """Return one batch's whole history as a table (rows, 1 + inputs) whose first column is the age."""

    def write(self, model: Model, table: Floats, estimates: Estimates) -> bytes:
        """Encode the estimates (rows, analytes) that were made for the table."""


def checked_table(model: Model, exchange: Exchange) -> Floats:
    table = exchange.read(model)
    ages = table[:, 0].tolist()
    if not (ages[0] >= 0 and ages[-1] <= MAX_AGE_H and all(map(lt, ages, ages[1:]))):
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")
    if np.count_nonzero(np.abs(table) > MAX_VALUE):
        raise UserError(f"a number is beyond {MAX_VALUE:g}; give null where there is no value")
    if any(variable.totaliser for variable in model.card.inputs):
        # Only a row at inoculation shows where a totaliser began. Otherwise it is taken as counted from there.
        totals = BatchTotals.of(model.card.inputs)
        table[:, 1:] = totals.count(table[:, 1:]) if ages[0] == 0 else totals.unwrap(table[:, 1:])
    return table


def answer_alone(model: Model, exchange: Exchange) -> bytes:
    """Answer a request from start to end, without combining it with others."""
    table = checked_table(model, exchange)
    batch = Batch("", table[:, 0], table[:, 1:], np.empty(0), np.empty((0, len(model.card.analytes))))
    return exchange.write(model, table, model.predict(batch))

"""One request and its answer."""

from operator import lt
from typing import Protocol

import numpy as np

from softassay.common.errors import UserError
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import Estimates
from softassay_models.model import Model

OLDEST_H, LARGEST = 1e6, 1e30


class Exchange(Protocol):
    """It may be sent to another process."""

    body: bytes

    def read(self, model: Model) -> Floats:
        """One batch's whole history: its age, then the model's inputs."""

    def write(self, model: Model, table: Floats, made: Estimates) -> bytes: ...


def table_of(model: Model, exchange: Exchange) -> Floats:
    table = exchange.read(model)
    ages = table[:, 0].tolist()
    if not (ages[0] >= 0 and ages[-1] <= OLDEST_H and all(map(lt, ages, ages[1:]))):
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")
    if np.count_nonzero(np.abs(table) > LARGEST):
        raise UserError(f"a number is beyond {LARGEST:g}; give null where there is no value")
    return table


def answer_alone(model: Model, exchange: Exchange) -> bytes:
    table = table_of(model, exchange)
    batch = Batch("", table[:, 0], table[:, 1:], np.empty(0), np.empty((0, len(model.heads))))
    return exchange.write(model, table, model.predict(batch))

"""One prediction request and its answer, whatever the protocol."""

from collections.abc import Sequence
from functools import partial
from operator import lt
from typing import Any, Protocol

import numpy as np

from softassay.common.errors import UserError
from softassay.formulas.inputs import advance_from_raw
from softassay.inference.conditions import RequestConditions
from softassay.inference.history import History
from softassay.inference.state import DAMAGED, StateCodec, refused_state
from softassay.preparation.ranges import ANY_READING, SMALLEST_EXCLUDED
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import Estimates
from softassay_models.data.spectra import Spectra
from softassay_models.features.pipeline import chunks
from softassay_models.sensor_model import SensorModel

MAX_AGE_H = 1e6


class Exchange(Protocol):
    """Parses a request's body and encodes its answer. It may be pickled and sent to a worker process."""

    body: bytes
    conditions: RequestConditions
    spectra: Spectra | None
    state: str | None
    """These three are set by `read`. `state` is empty to start a batch, and None if the answer is to carry none."""

    @property
    def model_identity(self) -> str:
        """What tells the model that is asked from every other, on any instance."""

    def read(self, model: SensorModel) -> Floats:
        """Return one batch's rows as a table (rows, 1 + raw tags) whose first column is the age."""

    def write(self, model: SensorModel, table: Floats, estimates: Estimates, state: str | None = None) -> bytes:
        """Encode the estimates (rows, analytes) that were made for the table, and the state after them."""


def _checked_table(model: SensorModel, exchange: Exchange) -> Floats:
    table = exchange.read(model)
    ages = table[:, 0].tolist()
    if not (ages[0] >= 0 and ages[-1] <= MAX_AGE_H and all(map(lt, ages, ages[1:]))):
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")
    readings = table[:, 1:]
    if np.count_nonzero(np.abs(readings) >= SMALLEST_EXCLUDED):
        readings[ANY_READING.excludes(readings)] = np.nan
    return table


class Job:
    """A request that has been read and checked, and is ready for the model."""

    def __init__(self, model: SensorModel, exchange: Exchange) -> None:
        self._model, self._exchange = model, exchange
        self.table = _checked_table(model, exchange)
        conditions = exchange.conditions.values
        self.history = History(model, conditions)
        self._codec = None if exchange.state is None else StateCodec(exchange.model_identity, conditions)
        self.resumed = bool(exchange.state)
        if self._codec and exchange.state:
            self._resume(self._codec.decode(exchange.state))
        self.calibrated = self.history.take_spectra(exchange.spectra, self.table[:, 0])
        try:
            self.uncertain = self.history.take_rows(self.table)
        except Exception as error:
            raise self.failure(error) from error.__cause__

    def _resume(self, saved: Floats) -> None:
        try:
            self.history.load(saved)
        except ValueError:
            raise refused_state("is damaged, or was made by another release") from None
        next_h, last_h = self.table[0, 0], self.history.last_h
        if not 0 <= last_h <= MAX_AGE_H:
            raise refused_state(DAMAGED)
        if next_h <= last_h:
            raise refused_state(f"has rows up to time_h {last_h:.10g} and takes only later ones, not {next_h:.10g}")

    def failure(self, error: Exception) -> Exception:
        """Return what to raise for an error in the calculation. Numbers that no model wrote can cause any error."""
        return refused_state(DAMAGED) if self.resumed else error

    def answer(self, estimates: Estimates) -> bytes:
        state = self._codec.encode(self.history.save()) if self._codec else None
        return self._exchange.write(self._model, self.table, estimates, state)


def estimate(model: SensorModel, jobs: Sequence[Job], rows: slice = slice(None)) -> Estimates:
    """Advance jobs that have equally many rows in one pass, and return their estimates (jobs, rows, analytes)."""

    def stacked(arrays: list[Any]) -> Any:
        # The jobs are for one model, so all of them have such an array or none has.
        return None if arrays[0] is None else np.array([each[rows] for each in arrays])

    tables, histories = stacked([job.table for job in jobs]), [job.history for job in jobs]
    states, calibrated = [history.model_state for history in histories], stacked([job.calibrated for job in jobs])
    advance, uncertain = partial(model.advance, states, calibrated=calibrated), stacked([job.uncertain for job in jobs])
    return advance_from_raw(histories[0].calculation, histories, advance, tables[..., 0], tables[..., 1:], uncertain)


def estimate_alone(model: SensorModel, job: Job) -> Estimates:
    """Return the estimates (rows, analytes) of one job, however long it is."""
    try:
        return Estimates.joined([estimate(model, [job], rows)[0] for rows in chunks(len(job.table))])
    except Exception as error:
        raise job.failure(error) from error.__cause__


def answer_alone(model: SensorModel, exchange: Exchange) -> bytes:
    """Answer a request from start to end, without combining it with others."""
    job = Job(model, exchange)
    return job.answer(estimate_alone(model, job))

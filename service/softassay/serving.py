"""Estimates for rows that a caller sends. Small requests that arrive together share one pass through their model."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import lt
from typing import Any, TypeVar

import numpy as np

from softassay.errors import UserError
from softassay_models.arrays import Floats
from softassay_models.batch import Batch
from softassay_models.estimates import Estimates
from softassay_models.model import Model
from softassay_models.track import Track

# More rows than this would hold up the event loop, so they go to a thread.
INLINE_ROWS = 32
OLDEST_H = 1e6

T = TypeVar("T")
_Waiting = list[tuple[Floats, "asyncio.Future[Estimates]"]]


def check_ages(ages: list[Any]) -> None:
    try:
        rising = ages[0] >= 0 and ages[-1] <= OLDEST_H and all(map(lt, ages, ages[1:]))
    except TypeError:
        rising = False
    if not rising:
        raise UserError("time_h must be hours since inoculation, from 0 up, and rise from row to row")


def estimate_alone(model: Model, table: Floats) -> Estimates:
    """`table` is one batch's whole history: its age, then the model's inputs."""
    return model.predict(Batch("", table[:, 0], table[:, 1:], np.empty(0), np.empty((0, len(model.heads)))))


class Server:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], _Waiting] = {}
        # More threads would only take the interpreter from the engine and from each other.
        self._threads = ThreadPoolExecutor(2, "predict")

    async def compute(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._threads.submit(work))

    async def estimate(self, model: Model, table: Floats) -> Estimates:
        """As `estimate_alone`. A request waits only for the others in the same turn of the event loop."""
        if len(table) > INLINE_ROWS:
            return await self.compute(lambda: estimate_alone(model, table))
        loop, key = asyncio.get_running_loop(), (id(model), len(table))
        if key not in self._waiting:
            self._waiting[key] = []
            loop.call_soon(self._run, model, key)
        answer: asyncio.Future[Estimates] = loop.create_future()
        self._waiting[key].append((table, answer))
        return await answer

    def _run(self, model: Model, key: tuple[int, int]) -> None:
        waiting = [each for each in self._waiting.pop(key) if not each[1].cancelled()]
        try:
            tables = np.array([table for table, _ in waiting])
            made = model.advance([Track(model) for _ in waiting], tables[..., 0], tables[..., 1:])
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for index, (_, answer) in enumerate(waiting):
                answer.set_result(made[index])

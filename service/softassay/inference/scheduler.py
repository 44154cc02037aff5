"""Where each request is computed: small ones together on the event loop, large ones elsewhere."""

import asyncio
import os
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from softassay.common.errors import UserError
from softassay.inference.exchange import Exchange, answer_alone, table_of
from softassay.inference.workers import Worker
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import Estimates
from softassay_models.model import Model

INLINE_BYTES = 12_000
# Each has its next requests at hand, and so does not wait for the event loop.
AT_HAND = 3
MAX_WORKERS = min((os.cpu_count() or 1) - 1, 3)

_Waiting = list[tuple[Floats, "asyncio.Future[Estimates]"]]


class Server:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], _Waiting] = {}
        self._thread = ThreadPoolExecutor(1, "predict")
        self._loads: dict[Worker | None, int] = {None: 0}
        """The requests that each has. None is the thread."""
        self._room = asyncio.Semaphore(AT_HAND)
        self._hiring: asyncio.Task[None] | None = None

    async def answer(self, key: object, model: Model, exchange: Exchange) -> bytes:
        if len(exchange.body) > INLINE_BYTES:
            return await self._elsewhere(key, model, exchange)
        table = table_of(model, exchange)
        return exchange.write(model, table, await self._together(model, table))

    def _together(self, model: Model, table: Floats) -> "asyncio.Future[Estimates]":
        """One pass through the model for the requests of this turn of the event loop."""
        loop, key = asyncio.get_running_loop(), (id(model), len(table))
        if key not in self._waiting:
            self._waiting[key] = []
            loop.call_soon(self._run, model, key)
        answer: asyncio.Future[Estimates] = loop.create_future()
        self._waiting[key].append((table, answer))
        return answer

    def _run(self, model: Model, key: tuple[int, int]) -> None:
        waiting = [each for each in self._waiting.pop(key) if not each[1].cancelled()]
        try:
            tables = np.array([table for table, _ in waiting])
            made = model.advance([model.start_batch() for _ in waiting], tables[..., 0], tables[..., 1:])
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(error)
        else:
            for index, (_, answer) in enumerate(waiting):
                answer.set_result(made[index])

    async def _elsewhere(self, key: object, model: Model, exchange: Exchange) -> bytes:
        """Workers start only once large requests have to wait for each other."""
        if self._room.locked() and len(self._loads) <= MAX_WORKERS and (self._hiring is None or self._hiring.done()):
            self._hiring = asyncio.create_task(self._hire(key, model, exchange))
        async with self._room:
            self._loads[hand := min(self._loads, key=self._loads.__getitem__)] += 1
            try:
                if hand is not None:
                    try:
                        return await hand.answer(key, model, exchange)
                    except BrokenExecutor:
                        self._loads.pop(hand, None)
                return await asyncio.wrap_future(self._thread.submit(answer_alone, model, exchange))
            finally:
                if hand in self._loads:
                    self._loads[hand] -= 1

    async def _hire(self, key: object, model: Model, exchange: Exchange) -> None:
        """It joins after a trial run, so that no caller waits for it to start."""
        with suppress(BrokenExecutor, OSError):
            worker = Worker()
            with suppress(UserError):
                await worker.answer(key, model, exchange)
            self._loads[worker] = 0
            for _ in range(AT_HAND):
                self._room.release()

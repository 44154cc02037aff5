"""Where each prediction is computed: small ones together on the event loop, large ones elsewhere."""

import asyncio
from contextlib import suppress

import numpy as np
from anyio import BrokenWorkerProcess

from softassay.formulas.inputs import calculation_for
from softassay.inference.exchange import Exchange, answer_alone, checked_table
from softassay.inference.served_models import ServedModel
from softassay.inference.workers import answer_in_worker
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates
from softassay_models.data.ledger import Ledger, condition_entries
from softassay_models.sensor_model import SensorModel

# A request up to this size takes less time on the event loop than on its way to a thread.
MAX_INLINE_BYTES = 12_000
_Waiting = list[tuple[Floats, Bools | None, Ledger | None, "asyncio.Future[Estimates]"]]


class Scheduler:
    """Answers prediction requests without holding up the event loop."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], _Waiting] = {}
        """Small requests, by model id and number of rows."""
        self._large_requests = 0

    async def answer(self, served: ServedModel, exchange: Exchange) -> bytes:
        if len(exchange.body) > MAX_INLINE_BYTES or served.model.calibration:
            return await self._answer_large(served, exchange)
        table, uncertain = checked_table(served.model, exchange)
        conditions = exchange.conditions.values
        ledger = Ledger(conditions=condition_entries(conditions)) if conditions else None
        return exchange.write(served.model, table, await self._estimate_together(served, table, uncertain, ledger))

    def _estimate_together(
        self, served: ServedModel, table: Floats, uncertain: Bools | None, ledger: Ledger | None
    ) -> "asyncio.Future[Estimates]":
        """Join the like requests of this turn of the event loop, which then share one pass through the model."""
        loop, group = asyncio.get_running_loop(), (served.key.id, len(table))
        if group not in self._waiting:
            self._waiting[group] = []
            loop.call_soon(self._estimate_group, served.model, group)
        future: asyncio.Future[Estimates] = loop.create_future()
        self._waiting[group].append((table, uncertain, ledger, future))
        return future

    def _estimate_group(self, model: SensorModel, group: tuple[int, int]) -> None:
        waiting = [request for request in self._waiting.pop(group) if not request[-1].cancelled()]
        try:
            tables = np.array([table for table, _, _, _ in waiting])
            # The requests are for one model, so all of them have these flags or none has.
            flags = [uncertain for _, uncertain, _, _ in waiting if uncertain is not None]
            states = [model.start_batch(ledger) for _, _, ledger, _ in waiting]
            age, values, doubts = tables[..., 0], tables[..., 1:], np.array(flags) if flags else None
            if calculation := calculation_for(model.card):
                numbers = np.array([calculation.numbers(state.ledger.standing_conditions) for state in states])
                inputs = calculation.advance(calculation.program.start(len(states)), age, values, doubts, numbers)
                estimates = model.advance(states, age, inputs.values, inputs.uncertain)
                calculation.explain(estimates, inputs.codes)
            else:
                estimates = model.advance(states, age, values, doubts)
        except Exception as error:
            for _, _, _, future in waiting:
                future.set_exception(error)
        else:
            for index, (_, _, _, future) in enumerate(waiting):
                future.set_result(estimates[index])

    async def _answer_large(self, served: ServedModel, exchange: Exchange) -> bytes:
        """Use a thread for a lone request, so that workers start only once large requests overlap."""
        self._large_requests += 1
        try:
            if self._large_requests > 1:
                with suppress(BrokenWorkerProcess, OSError):
                    return await answer_in_worker(served.key.id, served.model, exchange)
            return await asyncio.to_thread(answer_alone, served.model, exchange)
        finally:
            self._large_requests -= 1

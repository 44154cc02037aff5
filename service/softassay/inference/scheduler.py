"""Where each prediction is computed: small ones together on the event loop, large ones elsewhere."""

import asyncio
from contextlib import suppress

from anyio import BrokenWorkerProcess

from softassay.inference.exchange import Exchange, Job, answer_alone, estimate, estimate_alone
from softassay.inference.served_models import ServedModel
from softassay.inference.workers import answer_in_worker
from softassay_models.data.estimates import Estimates
from softassay_models.sensor_model import SensorModel

# A request up to this size takes less time on the event loop than on its way to a thread.
MAX_INLINE_BYTES = 12_000
_Waiting = list[tuple[Job, "asyncio.Future[Estimates]"]]


class Scheduler:
    """Answers prediction requests without holding up the event loop."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], _Waiting] = {}
        """Small requests, by model id and number of rows."""
        self._large_requests = 0

    async def answer(self, served: ServedModel, exchange: Exchange) -> bytes:
        if len(exchange.body) > MAX_INLINE_BYTES or served.model.calibration:
            return await self._answer_large(served, exchange)
        job = Job(served.model, exchange)
        # Scans along the rows choose their method for all batches at once, which a state's numbers must not sway.
        if job.resumed and len(job.table) > 1:
            return job.answer(estimate_alone(served.model, job))
        return job.answer(await self._estimate_together(served, job))

    def _estimate_together(self, served: ServedModel, job: Job) -> "asyncio.Future[Estimates]":
        """Join the like requests of this turn of the event loop, which then share one pass through the model."""
        loop, group = asyncio.get_running_loop(), (served.key.id, len(job.table))
        if group not in self._waiting:
            self._waiting[group] = []
            loop.call_soon(self._estimate_group, served.model, group)
        future: asyncio.Future[Estimates] = loop.create_future()
        self._waiting[group].append((job, future))
        return future

    def _estimate_group(self, model: SensorModel, group: tuple[int, int]) -> None:
        waiting = [(job, future) for job, future in self._waiting.pop(group) if not future.cancelled()]
        try:
            estimates = estimate(model, [job for job, _ in waiting])
        except Exception:
            # A pass that fails leaves the histories usable, so the error can be left to the request that caused it.
            for job, future in waiting:
                try:
                    future.set_result(estimate_alone(model, job))
                except Exception as error:
                    future.set_exception(error)
        else:
            for index, (_, future) in enumerate(waiting):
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

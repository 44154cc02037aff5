"""Processes that take large requests off a busy service, and so let it use the other cores."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from softassay.inference.exchange import Exchange, answer_alone
from softassay_models import modelfile
from softassay_models.model import Model

KEPT_LOADED = 4

_models: dict[object, Model] = {}


def _prepare() -> None:
    """The service alone decides when a worker ends, and it ends with the service however that dies."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1, "blas")
    threading.Thread(target=follow_parent, daemon=True).start()


def _answer(key: object, exchange: Exchange, content: bytes | None = None) -> bytes | None:
    """None if the model has to be sent."""
    if content:
        _models[key] = modelfile.loads(content)
        for old in list(_models)[:-KEPT_LOADED]:
            del _models[old]
    return answer_alone(_models[key], exchange) if key in _models else None


class Worker:
    def __init__(self) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)

    async def answer(self, key: object, model: Model, exchange: Exchange) -> bytes:
        """`key` stands for the model. Raises BrokenExecutor if the process has died."""
        found = await asyncio.wrap_future(self._process.submit(_answer, key, exchange))
        if found is None:
            found = await asyncio.wrap_future(self._process.submit(_answer, key, exchange, modelfile.dumps(model)))
        return found or b""

"""Answering large requests in worker processes, which lets a busy service use the other cores."""

from softassay.common.processes import run_in_worker
from softassay.inference.exchange import Exchange, answer_alone
from softassay_models import modelfile
from softassay_models.sensor_model import SensorModel

KEPT_LOADED = 4
_loaded: dict[int, SensorModel] = {}
"""In a worker: the last few models that it was sent, by id."""


def _answer(model_id: int, exchange: Exchange, model_file: bytes | None = None) -> bytes | None:
    """Run in a worker. Return None if it needs the model's file."""
    if model_file:
        _loaded[model_id] = modelfile.loads(model_file)
        for old in list(_loaded)[:-KEPT_LOADED]:
            del _loaded[old]
    return answer_alone(_loaded[model_id], exchange) if model_id in _loaded else None


async def answer_in_worker(model_id: int, model: SensorModel, exchange: Exchange) -> bytes:
    answer = await run_in_worker(_answer, model_id, exchange)
    return answer or await run_in_worker(_answer, model_id, exchange, modelfile.dumps(model)) or b""

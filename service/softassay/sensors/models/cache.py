"""Models that are loaded into memory."""

from collections import deque
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from softassay.sensors.models.queries import content_of
from softassay_models import modelfile
from softassay_models.sensor_model import SensorModel

KEPT_LOADED = 16


class ModelCache:
    """Keeps one copy of each model in use, so that its vessels advance together, and the last few that were loaded."""

    def __init__(self) -> None:
        self._in_use: WeakValueDictionary[int, SensorModel] = WeakValueDictionary()
        self._last_loaded: deque[SensorModel] = deque(maxlen=KEPT_LOADED)

    def get(self, db: Connection, model_id: int) -> SensorModel:
        if (model := self._in_use.get(model_id)) is None:
            model = self._in_use[model_id] = modelfile.loads(content_of(db, model_id))
            self._last_loaded.append(model)
        return model

    def get_if_loaded(self, model_id: int) -> SensorModel | None:
        return self._in_use.get(model_id)

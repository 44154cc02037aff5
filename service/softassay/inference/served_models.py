"""The model that a request's name and version stand for."""

from typing import NamedTuple

from sqlalchemy import Connection

from softassay.api.transactions import Transactions
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.sensors.models.cache import ModelCache
from softassay.sensors.models.queries import ModelKey
from softassay_models.sensor_model import SensorModel


class ServedModel(NamedTuple):
    key: ModelKey
    model: SensorModel


def _keys_by_request(db: Connection) -> dict[tuple[str, int | None], ModelKey]:
    """Map each name and version to its model.

    A name alone means its newest version that is live for all its analytes on some vessel, or else the newest that is
    live for any, or else the newest.
    """
    live = sensors.list_sensors(db, modes=["live"])
    partly = {sensor.model_id for sensor in live}
    wholly = {sensor.model_id for sensor in live if sensor.live_analytes == sensor.analytes}
    preferred_last = sorted(models.list_keys(db), key=lambda key: (key.id in wholly, key.id in partly, key.version))
    return {(key.name, version): key for key in preferred_last for version in (key.version, None)}


class ServedModels:
    """Finds models from memory, so that predictions are fast and go on through a database outage."""

    def __init__(self, store: Transactions, cache: ModelCache) -> None:
        self._store, self._cache = store, cache
        self._keys = store.cache(_keys_by_request)

    async def find(self, name: str, version: int | None) -> ServedModel:
        wanted = name, version
        key = (await self._keys.get()).get(wanted) or (await self._keys.get(afresh=True)).get(wanted)
        if key is None:
            raise models.no_such_model(name, version)
        model = self._cache.get_if_loaded(key.id) or await self._store.read(lambda db: self._cache.get(db, key.id))
        return ServedModel(key, model)

    async def versions(self, name: str) -> list[int]:
        return sorted(version for known, version in await self._keys.get() if known == name and version)

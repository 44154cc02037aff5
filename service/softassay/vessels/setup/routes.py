"""The route that says which steps remain until a sensor is live."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.sensors import queries as sensors
from softassay.sensors.models import queries as models
from softassay.vessels.setup import queries

router = APIRouter(tags=["vessels"])


class Setup(BaseModel):
    imported: bool = Field(description="A past batch with assays is stored.")
    trained: bool = Field(description="A model is stored.")
    deployed: bool = Field(description="A sensor is live.")
    connected: bool = Field(description="Data has arrived from a live sensor's vessel or, until then, from any.")


@router.get("/setup")
async def get_setup(plant: PlantDep, store: StoreDep) -> Setup:
    def query(db: Connection) -> Setup:
        with_sensor = {sensor.vessel for sensor in sensors.list_sensors(db, modes=["live"])}
        return Setup(
            imported=queries.has_past_batch(db),
            trained=bool(models.list_models(db, slice(0, 1))),
            deployed=bool(with_sensor),
            connected=not queries.vessels_with_frames(db).isdisjoint(with_sensor or plant.vessels),
        )

    return await store.read(query)

"""The route that runs a stored model over a past batch."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Query

from softassay.api.dependencies import PlantDep, StoreDep, provided
from softassay.api.fields import Label, OptionalId
from softassay.batches import queries as batches
from softassay.offline.backtests.results import BacktestResult, result_of
from softassay.offline.backtests.running import Backtest
from softassay.sensors.models.cache import ModelCache

router = APIRouter(tags=["models"])
Models = Annotated[ModelCache, provided(ModelCache)]
LabDelay = Annotated[
    float | None,
    Query(gt=0, le=10_000, description="Correct by the assays, each known this long after its sampling."),
]
# Runs queue here, so that they cannot take the threads that the engine and the other routes need.
_worker = ThreadPoolExecutor(1, "backtest")


@router.get("/backtest")
async def backtest(
    model: Label,
    batch: Label,
    plant: PlantDep,
    store: StoreDep,
    models: Models,
    version: OptionalId = None,
    lab_delay_h: LabDelay = None,
    points: Annotated[int, Query(ge=0, le=5000, description="About how many ages the curves have.")] = 1000,
) -> BacktestResult:
    """Run a model over a batch that has ended, as the batch stands now. Nothing is stored.

    `/export` takes the same options, and gives every frame of many batches.
    """

    def run() -> BacktestResult:
        with store.database.reading() as db:
            chosen = Backtest.of(db, plant, models, model, version, lab_delay_h)
            return result_of(db, chosen, batches.find(db, batch), points)

    return await asyncio.get_running_loop().run_in_executor(_worker, run)

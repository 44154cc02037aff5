"""Routes for liveness, readiness and metrics, and the cure for a clock that has gone back."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from softassay.api.dependencies import PlantDep, RuntimeDep, StoreDep, provided
from softassay.api.fields import Label, Why
from softassay.auth.permissions import Engineer
from softassay.health.metrics import Metrics
from softassay.health.readiness import problems
from softassay.health.setting_aside import set_aside

open_router, metrics_router, router = (APIRouter(tags=["health"]) for _ in range(3))


@open_router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@open_router.get("/readyz", responses={503: {"description": "The engine fails, or frames cannot be stored."}})
async def ready(runtime: RuntimeDep) -> JSONResponse:
    """Say `ready`, `not ready`, or `degraded` where some vessel, sensor or background job fails but the rest works."""
    found = problems(runtime)
    if any(problem.is_vital for problem in found):
        status, code = "not ready", 503
    else:
        status, code = "degraded" if found else "ready", 200
    summaries = [problem.summary for problem in found]
    return JSONResponse({"status": status, "problems": summaries, "lost_frames": runtime.writer.dropped_frames}, code)


@metrics_router.get("/metrics", response_class=Response)
async def get_metrics(metrics: Annotated[Metrics, provided(Metrics)]) -> Response:
    return Response(await metrics.scrape(), media_type=CONTENT_TYPE_LATEST)


class FutureFrames(Why):
    vessel: Label | None = Field(None, description="If left out, all that have readings in the future.")
    after: datetime | None = Field(None, description="Now, if left out. Without an offset, the plant's time.")


class SetAside(BaseModel):
    vessel: str
    frames: int
    batches: list[str] = Field(description="The batches that now hold those frames.")
    entries: int = Field(description="Assays, samples, additions and notes that left the running batch with them.")


@router.post("/frames/set-aside")
async def set_frames_aside(body: FutureFrames, plant: PlantDep, store: StoreDep, caller: Engineer) -> list[SetAside]:
    """Move frames that a wrong clock dated in the future into batches of their own, so that their vessels go on."""
    after = plant.timestamp(body.after)
    moved = await store.change(lambda db: set_aside(db, plant, body.vessel, after, caller.name, body.reason))
    return [SetAside(vessel=name, **vars(each)) for name, each in moved.items()]

"""Routes for liveness, readiness and metrics."""

from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST

from softassay.api.dependencies import RuntimeDep, provided
from softassay.health.metrics import Metrics
from softassay.health.readiness import problems

open_router, metrics_router = APIRouter(tags=["health"]), APIRouter(tags=["health"])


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

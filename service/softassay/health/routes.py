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


@open_router.get("/readyz", responses={503: {"description": "Frames cannot be stored."}})
async def ready(runtime: RuntimeDep) -> JSONResponse:
    found = [problem.summary for problem in problems(runtime)]
    body = {"status": "not ready" if found else "ready", "problems": found}
    return JSONResponse(body | {"lost_frames": runtime.writer.dropped_frames}, 503 if found else 200)


@metrics_router.get("/metrics", response_class=Response)
async def get_metrics(metrics: Annotated[Metrics, provided(Metrics)]) -> Response:
    return Response(await metrics.scrape(), media_type=CONTENT_TYPE_LATEST)

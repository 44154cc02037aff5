"""The application."""

from importlib.metadata import version

from fastapi import APIRouter, Depends
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from softassay.api import (
    additions,
    alarms,
    assays,
    audit,
    batches,
    history,
    inference,
    insight,
    metrics,
    models,
    notes,
    people,
    predict,
    sensors,
    session,
    sources,
    stream,
    trainings,
    trends,
    vessels,
)
from softassay.api.context import Context, Ctx, closed_by_default
from softassay.api.gate import Gate, route_path
from softassay.api.refusals import REFUSED, refusal, unreadable
from softassay.console.pages import add_console
from softassay.store.recent import Recent

# A batch's name may hold slashes, so the routes below a batch come before the batch's own.
FEATURES = (
    *(predict, vessels, stream, history, trends, insight, additions, notes, batches, assays),
    *(models, sensors, trainings, alarms, sources, people, audit),
)


def create_app(context: Context) -> ASGIApp:
    app = FastAPIOffline(
        title="softassay",
        version=version("softassay"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.context, app.state.overview = context, stream.Overview(context)
    app.state.standings = Recent(context.database, metrics.Judge(context.plant).read, first={})
    app.add_exception_handler(400, unreadable)
    for kind in REFUSED:
        app.add_exception_handler(kind, lambda request, error: refusal(error, route_path(request.scope)))

    # The gate checks the token. HTTPBearer only tells the schema about it.
    api = APIRouter(dependencies=[Depends(closed_by_default), Depends(HTTPBearer(auto_error=False))])
    for feature in FEATURES:
        api.include_router(feature.router, prefix="/api/v1")
    for feature in (inference, metrics):
        api.include_router(feature.router)
    app.include_router(api)
    app.include_router(session.router, prefix="/api/v1")
    add_console(app)

    @app.get("/healthz", tags=["health"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/readyz", tags=["health"], responses={503: {"description": "Frames cannot be stored."}})
    async def ready(context: Ctx) -> JSONResponse:
        problems = context.runtime.problems()
        # The route is open, and a database's own words may name hosts and users.
        said = [problem.partition(": ")[0] + " fails" * (": " in problem) for problem in problems]
        state = {"status": "not ready" if problems else "ready", "problems": said}
        return JSONResponse(state | {"lost_frames": context.runtime.writer.dropped_frames}, 503 if problems else 200)

    return Gate(app, context)

"""The application."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from softassay.api import (
    additions,
    alarms,
    assays,
    audit,
    batches,
    history,
    insight,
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
from softassay.api.gate import Gate
from softassay.api.limits import BodyLimit
from softassay.api.refusals import REFUSED, refusal
from softassay.console.pages import add_console

# A batch's name may hold slashes, so the routes below a batch come before the batch's own.
FEATURES = (
    *(predict, vessels, stream, history, trends, insight, additions, notes, batches, assays),
    *(models, sensors, trainings, alarms, sources, people, audit),
)


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="softassay",
        version=version("softassay"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.context, app.state.overview = context, stream.Overview(context)
    app.add_middleware(BodyLimit)
    app.add_middleware(Gate, context=context)
    for kind in REFUSED:
        app.add_exception_handler(kind, lambda _request, error: refusal(error))

    # The gate checks the token. HTTPBearer only tells the schema about it.
    api = APIRouter(dependencies=[Depends(closed_by_default), Depends(HTTPBearer(auto_error=False))])
    for feature in FEATURES:
        api.include_router(feature.router)
    app.include_router(api, prefix="/api/v1")
    app.include_router(session.router, prefix="/api/v1")
    add_console(app)

    @app.get("/healthz", tags=["health"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/readyz", tags=["health"], responses={503: {"description": "Frames cannot be stored."}})
    async def ready(context: Ctx) -> JSONResponse:
        problems = context.runtime.problems()
        return JSONResponse(
            {"status": "not ready" if problems else "ready", "problems": problems}, 503 if problems else 200
        )

    return app

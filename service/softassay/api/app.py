"""The application."""

from importlib.metadata import version

from fastapi import APIRouter, Depends
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from softassay.alarms import routes as alarms
from softassay.api.context import Context, Ctx, closed_by_default
from softassay.api.errors import REFUSED, refusal, unreadable
from softassay.audit import routes as audit
from softassay.auth.authentication import Gate, route_path
from softassay.auth.logins import routes as session
from softassay.auth.users import routes as people
from softassay.batches import routes as batches
from softassay.batches.notes import routes as notes
from softassay.console.pages import add_console
from softassay.health import metrics
from softassay.inference import protocol_routes as inference
from softassay.inference import routes as predict
from softassay.lab.additions import routes as additions
from softassay.lab.assays import routes as assays
from softassay.retraining import routes as trainings
from softassay.sensors import routes as sensors
from softassay.sensors.estimates import forecast_routes as insight
from softassay.sensors.estimates import routes as history
from softassay.sensors.models import routes as models
from softassay.store.cache import TTLCache
from softassay.trends import routes as trends
from softassay.vessels import routes as vessels
from softassay.vessels import source_routes as sources
from softassay.vessels import stream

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
    app.state.standings = TTLCache(context.database, metrics.Judge(context.plant).read, first={})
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

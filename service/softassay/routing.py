"""The routers of all features, in the order in which paths are matched."""

from functools import cache

from fastapi import APIRouter, Depends, FastAPI
from fastapi.security import HTTPBearer

from softassay.alarms import routes as alarms
from softassay.alarms.limits import routes as limits
from softassay.api.app import Application, create_fastapi
from softassay.api.dependencies import Components
from softassay.api.query_parameters import refuse_unknown_parameters
from softassay.audit import routes as audit
from softassay.auth.authentication import Authenticator, credential
from softassay.auth.permissions import closed_by_default
from softassay.auth.routes import session, tokens, users
from softassay.batches import routes as batches
from softassay.batches.exclusions import routes as exclusions
from softassay.batches.notes import routes as notes
from softassay.console.pages import add_console
from softassay.health import routes as health
from softassay.inference import routes as inference
from softassay.lab.profiles import routes as profiles
from softassay.lab.routes import additions, assays, samples, uploads
from softassay.lab.splitting import routes as splitting
from softassay.offline.backtests import routes as backtests
from softassay.offline.exports import routes as exports
from softassay.offline.uploads import routes as batch_uploads
from softassay.plant_changes import routes as plant_changes
from softassay.reports import routes as reports
from softassay.retraining import routes as trainings
from softassay.review import routes as review
from softassay.sensors.routes import bindings, conditions, estimates, forecasts, formulas, models, sensors
from softassay.trends import routes as trends
from softassay.trends import spectra_routes as spectra
from softassay.vessels import routes as vessels
from softassay.vessels import source_routes as sources
from softassay.vessels.setup import routes as setup

PREFIX = "/api/v1"
# A batch's name may hold slashes, so the routes below a batch come before the batch's own.
FEATURES = (
    *(reports, spectra),
    *(vessels, estimates, trends, forecasts, additions, conditions, notes, assays, splitting, batches, samples),
    formulas,
    *(uploads, profiles, models, sensors, trainings, exclusions, alarms, limits, sources, users, tokens, audit, health),
    *(batch_uploads, bindings, setup, review, plant_changes),
    *(exports, backtests),
)


@cache
def routed_app() -> FastAPI:
    """Return the app with every route. It holds nothing of a running service, so one serves a whole process."""
    # The authenticator checks the token. HTTPBearer only makes OpenAPI mention it.
    checks = closed_by_default, HTTPBearer(auto_error=False), refuse_unknown_parameters
    protected = APIRouter(dependencies=[Depends(check) for check in checks])
    for feature in FEATURES:
        protected.include_router(feature.router, prefix=PREFIX)
    for router in (inference.direct_router, inference.protocol_router, health.metrics_router):
        protected.include_router(router)
    public = APIRouter()
    public.include_router(session.router, prefix=PREFIX, dependencies=[Depends(refuse_unknown_parameters)])
    public.include_router(health.open_router)

    app = create_fastapi([protected, public], inference.direct_router)
    add_console(app)
    return app


def create_application(components: Components) -> Application:
    authenticate = components[Authenticator].authenticate
    return Application(routed_app(), inference.direct_router, components, authenticate, credential)

"""The application: its routes, and what each kind of error becomes."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from sqlalchemy.exc import OperationalError

from softassay.api import additions, assays, batches, history, insight, models, predict, sensors, trainings, vessels
from softassay.api.context import Context, Ctx, requires
from softassay.api.limits import BodyLimit
from softassay.errors import Conflict, NotFound, UserError
from softassay.roles import Role
from softassay_models.errors import DataError, ModelFileError

STATUSES = {NotFound: 404, Conflict: 409, UserError: 422, DataError: 422, ModelFileError: 422}
ERRORS_SHOWN = 5


def _refusal(status: int) -> Callable[[Request, Exception], JSONResponse]:
    return lambda _request, error: JSONResponse({"detail": str(error)}, status)


def _invalid(_request: Request, error: RequestValidationError) -> JSONResponse:
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:ERRORS_SHOWN]]
    return JSONResponse({"detail": "; ".join(problems).encode(errors="replace").decode()}, 422)


def _unavailable(_request: Request, error: OperationalError) -> JSONResponse:
    detail = f"the database is not available ({error.orig}); nothing was stored, so try again"
    return JSONResponse({"detail": detail}, 503, {"Retry-After": "5"})


def create_app(context: Context) -> FastAPI:
    app = FastAPIOffline(
        title="softassay", version=version("softassay"), redoc_url=None, swagger_ui_parameters={"validatorUrl": None}
    )
    app.state.context = context
    app.add_middleware(BodyLimit)
    for kind, status in STATUSES.items():
        app.add_exception_handler(kind, _refusal(status))
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(OperationalError)(_unavailable)

    api = APIRouter(prefix="/api/v1", dependencies=[Depends(requires(Role.VIEWER))])
    # A batch's name may hold slashes, so the routes below a batch come before the batch's own.
    for feature in (predict, vessels, history, insight, additions, batches, assays, models, sensors, trainings):
        api.include_router(feature.router)
    app.include_router(api)

    @app.get("/", include_in_schema=False)
    async def front_page() -> RedirectResponse:
        return RedirectResponse("docs")

    @app.get("/healthz", tags=["health"])
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/readyz", tags=["health"], responses={503: {"description": "Frames cannot be stored."}})
    async def ready(context: Ctx) -> JSONResponse:
        problems = context.problems()
        return JSONResponse(
            {"status": "not ready" if problems else "ready", "problems": problems}, 503 if problems else 200
        )

    return app

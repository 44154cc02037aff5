"""Routes for predictions, and the metadata and health routes of the Open Inference Protocol."""

from importlib.metadata import version as installed_version
from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from softassay.api.app import read_body
from softassay.api.dependencies import component
from softassay.api.fields import MAX_ID, json_body
from softassay.auth.permissions import RequireRole
from softassay.auth.roles import Role
from softassay.common.errors import UserError
from softassay.inference.exchange import Exchange
from softassay.inference.rows import Prediction, RowExchange, Rows
from softassay.inference.scheduler import Scheduler
from softassay.inference.served_models import ServedModel, ServedModels
from softassay.inference.tensors import Inference, TensorExchange, model_signature
from softassay.sensors.models.queries import no_such_model

# These routes take only the request, so that the application can run them without FastAPI's parameter parsing.
direct_router = APIRouter(dependencies=[Depends(RequireRole(Role.VIEWER))])
protocol_router = APIRouter(prefix="/v2", tags=["inference protocol"])

NAME, VERSION = (
    {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in ("name", "version")
)
VERSION_QUERY = {"name": "version", "in": "query", "schema": {"type": "integer", "minimum": 1, "maximum": MAX_ID}}
# The protocol has each of a model's routes with and without a version.
MODEL_PATHS = {"/models/{name}": [NAME], "/models/{name}/versions/{version}": [NAME, VERSION]}


def _positive_integer(text: str) -> int | None:
    number = int(text) if text.isascii() and text.isdigit() and len(text) <= len(str(MAX_ID)) else 0
    return number if 1 <= number <= MAX_ID else None


async def _model_in_path(request: Request) -> ServedModel:
    name, given = request.path_params["name"], request.path_params.get("version")
    version = None if given is None else _positive_integer(given)
    if given is not None and version is None:
        raise no_such_model(name, repr(given))
    return await component(request, ServedModels).find(name, version)


async def _answer(request: Request, served: ServedModel, exchange: Exchange) -> Response:
    return Response(await component(request, Scheduler).answer(served, exchange), media_type="application/json")


@direct_router.post(
    "/api/v1/models/{name}/predict",
    tags=["models"],
    response_model=Prediction,
    openapi_extra=json_body(Rows) | {"parameters": [NAME, VERSION_QUERY]},
)
async def predict(request: Request) -> Response:
    """Estimate each row. Without `version`, the model is the newest that is live on a vessel, or else the newest."""
    version = None
    if request.scope["query_string"] and (given := request.query_params.get("version")) is not None:
        version = _positive_integer(given)
        if version is None:
            raise UserError(f"query.version: expected a whole number from 1 to {MAX_ID}")
    served = await component(request, ServedModels).find(request.path_params["name"], version)
    key = served.key
    identity = f"{key.name} {key.version} {key.sha256}"
    exchange = RowExchange(key.name, key.version, await read_body(request), model_identity=identity)
    return await _answer(request, served, exchange)


async def infer(request: Request) -> Response:
    served, body = await _model_in_path(request), await read_body(request)
    declared = dict(request.scope["headers"]).get(b"inference-header-content-length")
    json_length = (declared and _positive_integer(declared.decode("latin-1"))) or len(body)
    return await _answer(request, served, TensorExchange(served.key.name, served.key.version, body, json_length))


async def model_ready(request: Request) -> dict[str, Any]:
    return {"name": (await _model_in_path(request)).key.name, "ready": True}


async def model_metadata(request: Request) -> dict[str, Any]:
    key, model = await _model_in_path(request)
    versions = [str(version) for version in await component(request, ServedModels).versions(key.name)]
    about = {"name": key.name, "versions": versions, "platform": f"softassay_{model.card.method}"}
    return about | model_signature(model)


for path, parameters in MODEL_PATHS.items():
    described = {"parameters": parameters}
    protocol_router.get(path, openapi_extra=described)(model_metadata)
    protocol_router.get(f"{path}/ready", openapi_extra=described)(model_ready)
    direct_router.post(f"/v2{path}/infer", tags=protocol_router.tags, openapi_extra=described | json_body(Inference))(
        infer
    )


@protocol_router.get("")
async def server_metadata() -> dict[str, Any]:
    return {"name": "softassay", "version": installed_version("softassay"), "extensions": []}


@protocol_router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@protocol_router.get("/health/ready")
async def server_ready() -> dict[str, bool]:
    """Always ready: inference stores nothing, so it goes on while the database cannot be reached."""
    return {"ready": True}

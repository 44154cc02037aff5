"""The Open Inference Protocol (KServe v2, REST), with Triton's binary tensors accepted as input."""

import math
from collections.abc import Callable
from importlib.metadata import version as release
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Header, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from softassay.api.common import LARGEST_ID, MOST_ROWS, Label, Number, json_body, parsed
from softassay.api.context import Ctx, Viewer
from softassay.errors import NotFound, UserError
from softassay.serving import check_ages
from softassay_models.arrays import Floats
from softassay_models.estimates import QUALITY_NAMES, Estimates
from softassay_models.model import Model

router = APIRouter(prefix="/v2", tags=["inference protocol"])

TYPES = {"FP64": "<f8", "FP32": "<f4", "INT64": "<i8", "INT32": "<i4"}
PARTS = {"": "value", ".lower": "lower", ".upper": "upper", ".quality": "quality", ".reason": "reason"}
TEXTS = "quality", "reason"


class Parameters(BaseModel):
    binary_data_size: Annotated[int, Field(ge=0)] | None = None


class Tensor(BaseModel):
    name: Label
    shape: Annotated[list[Annotated[int, Field(ge=1, le=MOST_ROWS)]], Field(min_length=1, max_length=2)]
    datatype: Literal["FP64", "FP32", "INT64", "INT32"]
    parameters: Parameters | None = None
    data: list[Number | None] | list[list[Number | None]] = []


class Wanted(BaseModel):
    name: Label


class Inference(BaseModel):
    """One batch's whole history: a tensor for `time_h` and for each input, or one tensor with those as its columns."""

    id: str | None = None
    inputs: Annotated[list[Tensor], Field(min_length=1, max_length=1001)]
    outputs: list[Wanted] | None = None


async def _model(request: Request, context: Ctx) -> tuple[str, Model, int]:
    name, version = request.path_params["name"], request.path_params.get("version")
    if version is not None and not (version.isdecimal() and 0 < int(version[:11]) <= LARGEST_ID):
        raise NotFound(f"there is no model {name!r} of version {version!r}")
    return name, *await context.model(name, version and int(version))


Served = Annotated[tuple[str, Model, int], Depends(_model)]


def _routes(method: str, end: str, **extra: Any) -> Callable[[object], None]:
    """A model's routes come with and without its version."""

    def add(endpoint: Any) -> None:
        for names, path in ((["name"], "/models/{name}"), (["name", "version"], "/models/{name}/versions/{version}")):
            parameters = [
                {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in names
            ]
            router.add_api_route(
                path + end, endpoint, methods=[method], openapi_extra={"parameters": parameters} | extra
            )

    return add


@router.get("")
async def server_metadata() -> dict[str, Any]:
    return {"name": "softassay", "version": release("softassay"), "extensions": []}


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def server_ready() -> dict[str, bool]:
    """Inference stores nothing, so it goes on while the database is away."""
    return {"ready": True}


@_routes("GET", "/ready")
async def model_ready(served: Served) -> dict[str, Any]:
    return {"name": served[0], "ready": True}


def _outputs(model: Model) -> dict[str, tuple[int, str]]:
    return {
        name + end: (index, part) for index, name in enumerate(model.card.analyte_names) for end, part in PARTS.items()
    }


def _described(name: str, part: str, rows: int) -> dict[str, Any]:
    return {"name": name, "datatype": "BYTES" if part in TEXTS else "FP64", "shape": [rows]}


@_routes("GET", "")
async def model_metadata(served: Served, context: Ctx) -> dict[str, Any]:
    name, model, _ = served
    versions = sorted(version for known, version in await context.versions.get() if known == name and version)
    return {
        "name": name,
        "versions": list(map(str, versions)),
        "platform": f"softassay_{model.card.method}",
        "inputs": [_described(column, "value", -1) for column in model.columns],
        "outputs": [_described(output, part, -1) for output, (_, part) in _outputs(model).items()],
    }


def _tensors(request: Inference, binary: memoryview) -> dict[str, Floats]:
    """Each as (rows, columns)."""
    tensors = {}
    for tensor in request.inputs:
        try:
            if (size := (tensor.parameters or Parameters()).binary_data_size) is None:
                values = np.array(tensor.data, float)
            else:
                values, binary = np.frombuffer(binary[:size], TYPES[tensor.datatype]).astype(float), binary[size:]
            tensors[tensor.name] = values.reshape(tensor.shape[0], math.prod(tensor.shape[1:]))
        except ValueError:
            raise UserError(f"the data of {tensor.name} does not fill its shape {tensor.shape}") from None
    return tensors


def _table(model: Model, tensors: dict[str, Floats]) -> Floats:
    names, shapes = model.columns, {tensor.shape for tensor in tensors.values()}
    if len(tensors) == 1 and min(shapes)[1] == len(names):
        (table,) = tensors.values()
    elif tensors.keys() == set(names) and len(shapes) == 1 and min(shapes)[1] == 1:
        table = np.hstack([tensors[name] for name in names])
    else:
        raise UserError(f"give {', '.join(names)}: as tensors of one length, or as the columns of one tensor")
    if (np.abs(table) > 1e30).any():
        raise UserError("a number is infinite or too large; give NaN or null where there is no value")
    check_ages(table[:, 0].tolist())
    return table


def _data(made: Estimates, analyte: int, part: str) -> list[Any]:
    column: list[Any] = getattr(made, part)[:, analyte].tolist()
    return [QUALITY_NAMES[each] for each in column] if part == "quality" else column


@_routes("POST", "/infer", **json_body(Inference))
async def infer(
    served: Served,
    request: Request,
    context: Ctx,
    _: Viewer,
    inference_header_content_length: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    (name, model, version), body, split = served, await request.body(), inference_header_content_length
    asked, outputs = parsed(Inference, body[:split]), _outputs(model)
    wanted = [each.name for each in asked.outputs] if asked.outputs else list(outputs)
    if unknown := set(wanted) - outputs.keys():
        raise UserError(f"there is no output {min(unknown)!r} (outputs: {', '.join(outputs)})")
    table = _table(model, _tensors(asked, memoryview(body)[len(body) if split is None else split :]))
    made = await context.server.estimate(model, table)
    shown = [
        _described(each, outputs[each][1], len(table)) | {"data": _data(made, *outputs[each])}
        for each in dict.fromkeys(wanted)
    ]
    answer = {"model_name": name, "model_version": str(version), "outputs": shown} | (
        {"id": asked.id} if asked.id else {}
    )
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")

"""The Open Inference Protocol (KServe v2, REST), with Triton's binary tensors accepted as input."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version as release
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field, StrictFloat, ValidationError

from softassay.api.context import Context, Ctx, Viewer
from softassay.api.errors import mistakes
from softassay.api.fields import MAX_ROWS, Label, json_body
from softassay.common.errors import NotFound, UserError
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.model import Model

router = APIRouter(prefix="/v2", tags=["inference protocol"])

TYPES = {"FP64": "<f8", "FP32": "<f4", "INT64": "<i8", "INT32": "<i4"}
PARTS = {"": "value", ".lower": "lower", ".upper": "upper", ".quality": "quality", ".reason": "reason"}
SPLIT = b"inference-header-content-length"
TEXTS = "quality", "reason"


class Parameters(BaseModel):
    binary_data_size: Annotated[int, Field(ge=0)] | None = None


class Tensor(BaseModel):
    name: Label
    shape: Annotated[list[Annotated[int, Field(ge=1, le=MAX_ROWS)]], Field(min_length=1, max_length=2)]
    datatype: Literal["FP64", "FP32", "INT64", "INT32"]
    parameters: Parameters | None = None
    data: list[StrictFloat | None] | list[list[StrictFloat | None]] = Field(
        default_factory=list, union_mode="left_to_right"
    )


class Wanted(BaseModel):
    name: Label


class Inference(BaseModel):
    """One batch's whole history: a tensor for `time_h` and for each input, or one tensor with those as its columns."""

    id: str | None = None
    inputs: Annotated[list[Tensor], Field(min_length=1, max_length=1001)]
    outputs: list[Wanted] | None = None


def _whole_number(text: str | bytes) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


async def _served(context: Context, name: str, version: str | None) -> tuple[Model, int]:
    if version is not None and not _whole_number(version):
        raise NotFound(f"there is no model {name!r} of version {version!r}")
    return await context.model(name, int(version) if version else None)


async def _named(request: Request, context: Ctx) -> tuple[str, Model, int]:
    name = request.path_params["name"]
    return name, *await _served(context, name, request.path_params.get("version"))


Served = Annotated[tuple[str, Model, int], Depends(_named)]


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
            if (size := tensor.parameters.binary_data_size if tensor.parameters else None) is None:
                nested = tensor.data and isinstance(tensor.data[0], list)
                values = np.array(tensor.data, float) if nested else np.fromiter(tensor.data, float)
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
    return table


def _data(made: Estimates, analyte: int, part: str) -> list[Any]:
    column: list[Any] = getattr(made, part)[:, analyte].tolist()
    return [QUALITY_NAMES[each] for each in column] if part == "quality" else column


@_routes("POST", "/infer", **json_body(Inference))
async def infer(request: Request, context: Ctx, _: Viewer) -> Response:
    named, split = request.path_params, dict(request.headers.raw).get(SPLIT)
    content = await answer(context, named["name"], named.get("version"), split, await request.body())
    return Response(content, media_type="application/json")


async def answer(context: Context, name: str, version: str | None, split: bytes | None, body: bytes) -> bytes:
    """`split` is the length of the JSON, where binary tensors follow it."""
    model, number = await _served(context, name, version)
    exchange = _Exchange(name, number, body, (split and _whole_number(split)) or len(body))
    return await context.server.answer((name, number), model, exchange)


@dataclass
class _Exchange:
    name: str
    version: int
    body: bytes
    split: int

    def read(self, model: Model) -> Floats:
        try:
            asked = Inference.model_validate_json(self.body[: self.split])
        except ValidationError as error:
            raise UserError(mistakes(error.errors(include_input=False))) from None
        known = _outputs(model)
        if unknown := [each.name for each in asked.outputs or () if each.name not in known]:
            raise UserError(f"there is no output {unknown[0]!r} (outputs: {', '.join(known)})")
        self._id, self._wanted = asked.id, {each.name: known[each.name] for each in asked.outputs or ()} or known
        return _table(model, _tensors(asked, memoryview(self.body)[self.split :]))

    def write(self, model: Model, table: Floats, made: Estimates) -> bytes:
        shown = [_described(key, own[1], len(table)) | {"data": _data(made, *own)} for key, own in self._wanted.items()]
        reply = {"model_name": self.name, "model_version": str(self.version), "outputs": shown}
        return msgspec.json.encode(reply | {"id": self._id} if self._id else reply)

"""Model files."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel

from softassay.api.context import Context, Ctx, Engineer
from softassay.api.fields import Id, Label, Page, Paging
from softassay.sensors.models import queries as models
from softassay_models.data.card import Card

router = APIRouter(tags=["models"])


class StoredModel(BaseModel):
    name: str
    version: int
    sha256: str
    created: datetime | None
    created_by: str
    card: Card


def _shown(context: Context, stored: models.Stored) -> StoredModel:
    return StoredModel.model_validate(vars(stored) | {"created": context.shown(stored.created_at)})


@router.get("/models")
async def list_models(context: Ctx, paging: Paging) -> Page[StoredModel]:
    found = await context.read(lambda db: models.listed(db, **paging.window))
    return paging.page([_shown(context, stored) for stored in found])


@router.post("/models", status_code=201)
async def upload_model(name: Annotated[Label, Form()], file: UploadFile, context: Ctx, caller: Engineer) -> StoredModel:
    """Store a file from `softassay train` as the name's next version. It runs nowhere until it is deployed."""
    content = await file.read()
    return _shown(context, await context.change(lambda db: models.add(db, name, content, caller.name)))


@router.get("/models/{name}/versions/{version}")
async def get_model(name: Label, version: Id, context: Ctx) -> StoredModel:
    return _shown(context, await context.read(lambda db: models.find(db, name, version)))


@router.get("/models/{name}/versions/{version}/file", response_class=Response)
async def download_model(name: Label, version: Id, context: Ctx) -> Response:
    content = await context.read(lambda db: models.content_of(db, models.find(db, name, version).id))
    return Response(content, media_type="application/octet-stream")

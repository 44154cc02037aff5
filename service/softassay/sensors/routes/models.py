"""Routes for model files."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel, Field

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Id, Label
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Engineer
from softassay.config.plant import Plant
from softassay.sensors.models import queries
from softassay.sensors.routes.schemas import ModelWarnings
from softassay_models.analysis.card_warnings import card_warnings
from softassay_models.data.card import Card

router = APIRouter(tags=["models"])


class StoredModel(BaseModel):
    name: str
    version: int
    sha256: str
    created: datetime | None
    created_by: str
    card: Card
    warnings: ModelWarnings
    excluded: list[str] = Field(description="The card's exclusions, in words.")

    @classmethod
    def of(cls, model: queries.ModelVersion, plant: Plant) -> "StoredModel":
        derived = {"created": plant.local_time(model.created_at), "warnings": card_warnings(model.card)}
        return cls.model_validate(vars(model) | derived | {"excluded": list(map(str, model.card.exclusions))})


@router.get("/models")
async def list_models(plant: PlantDep, store: StoreDep, paging: Paging) -> Page[StoredModel]:
    found = await store.read(lambda db: queries.list_models(db, paging.rows))
    return paging.page([StoredModel.of(model, plant) for model in found])


@router.post("/models", status_code=201)
async def upload_model(
    name: Annotated[Label, Form()], file: UploadFile, plant: PlantDep, store: StoreDep, caller: Engineer
) -> StoredModel:
    """Store a file from `softassay train` as the name's next version. The same file again changes nothing."""
    content = await file.read()
    return StoredModel.of(await store.change(lambda db: queries.add(db, name, content, caller.name)), plant)


@router.get("/models/{name}/versions/{version}")
async def get_model(name: Label, version: Id, plant: PlantDep, store: StoreDep) -> StoredModel:
    return StoredModel.of(await store.read(lambda db: queries.find(db, name, version)), plant)


@router.get("/models/{name}/versions/{version}/file", response_class=Response)
async def download_model(name: Label, version: Id, store: StoreDep) -> Response:
    content = await store.read(lambda db: queries.content_of(db, queries.find(db, name, version).id))
    return Response(content, media_type="application/octet-stream")

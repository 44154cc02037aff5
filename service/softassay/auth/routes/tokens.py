"""Routes for API tokens."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field

from softassay.api.dependencies import PlantDep, StoreDep
from softassay.api.fields import Body, Label
from softassay.api.paging import Page, Paging
from softassay.auth import names
from softassay.auth.permissions import Administrator
from softassay.auth.queries import tokens
from softassay.auth.roles import Role

router = APIRouter(tags=["people"])


class TokenRequest(Body):
    name: Label
    role: Role


class Token(TokenRequest):
    created: datetime | None


class NewToken(TokenRequest):
    token: str = Field(description="It cannot be shown again.")


@router.get("/tokens")
async def list_tokens(plant: PlantDep, store: StoreDep, paging: Paging, _: Administrator) -> Page[Token]:
    found = (await store.read(tokens.list_tokens))[paging.rows]
    return paging.page([Token(name=t.name, role=t.role, created=plant.local_time(t.created_at)) for t in found])


@router.post("/tokens", status_code=201)
async def create_token(new: TokenRequest, store: StoreDep, caller: Administrator) -> NewToken:
    token = await store.write(lambda db: tokens.create(db, new.name, new.role, caller.name))
    return NewToken(name=names.token_name(new.name), role=new.role, token=token)


@router.delete("/tokens/{name:path}", status_code=204)
async def revoke_token(name: Label, store: StoreDep, caller: Administrator) -> None:
    await store.write(lambda db: tokens.revoke(db, name, caller.name))

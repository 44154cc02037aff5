"""Users and API tokens."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from softassay.api.context import Administrator, Ctx
from softassay.api.fields import Body, Label, Page, Paging
from softassay.auth.roles import Role
from softassay.auth.tokens import queries as tokens
from softassay.auth.users import queries as users

router = APIRouter(tags=["people"])


class Named(Body):
    name: Label
    role: Role


class User(Named):
    disabled: bool
    has_password: bool


class Change(Body):
    role: Role | None = None
    disabled: bool | None = None


class Invitation(BaseModel):
    link: str = Field(description="Put it after the console's address. It sets a password, once, within three days.")


class Token(Named):
    created: datetime | None


class NewToken(Named):
    token: str = Field(description="It cannot be shown again.")


def _user(row: Row[Any]) -> User:
    return User(name=row.name, role=row.role, disabled=row.disabled, has_password=row.password is not None)


@router.get("/users")
async def list_users(context: Ctx, paging: Paging, _: Administrator) -> Page[User]:
    return paging.page([_user(row) for row in (await context.read(users.listed))[paging.cursor :]])


@router.post("/users", status_code=201)
async def add_user(new: Named, context: Ctx, caller: Administrator) -> Invitation:
    def add(db: Connection) -> str:
        return users.invite(db, users.add(db, new.name, new.role, caller.name), caller.name)

    return Invitation(link=await context.write(add))


@router.patch("/users/{name}")
async def change_user(name: Label, change: Change, context: Ctx, caller: Administrator) -> User:
    return _user(
        await context.write(
            lambda db: users.change(db, users.find(db, name), caller.name, change.role, change.disabled)
        )
    )


@router.post("/users/{name}/link")
async def new_password_link(name: Label, context: Ctx, caller: Administrator) -> Invitation:
    return Invitation(link=await context.write(lambda db: users.invite(db, users.find(db, name), caller.name)))


@router.get("/tokens")
async def list_tokens(context: Ctx, paging: Paging, _: Administrator) -> Page[Token]:
    rows = (await context.read(tokens.listed))[paging.cursor :]
    return paging.page([Token(name=row.name, role=row.role, created=context.shown(row.created_at)) for row in rows])


@router.post("/tokens", status_code=201)
async def create_token(new: Named, context: Ctx, caller: Administrator) -> NewToken:
    token = await context.write(lambda db: tokens.create(db, new.name, new.role, caller.name))
    return NewToken(name=new.name, role=new.role, token=token)


@router.delete("/tokens/{name:path}", status_code=204)
async def revoke_token(name: Label, context: Ctx, caller: Administrator) -> None:
    await context.write(lambda db: tokens.revoke(db, name, caller.name))

"""Signing in and out. These routes are open."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from softassay.api.context import Context, Ctx
from softassay.api.fields import Body, Label
from softassay.audit import queries as audit
from softassay.auth.authentication import COOKIE
from softassay.auth.logins import queries as logins
from softassay.auth.roles import Role
from softassay.auth.users import queries as users
from softassay.common import times
from softassay.common.errors import NotSignedIn

router = APIRouter(tags=["people"])

Password = Annotated[str, Field(min_length=1, max_length=1000)]
# A hash takes 64 MiB, and a crowd of them must not hold up the threads that store frames.
_hashing = ThreadPoolExecutor(1, "passwords")


class SignIn(Body):
    name: Label
    password: Password
    new_password: Password | None = Field(None, description="Replaces the password, and ends all other sign-ins.")


class Link(Body):
    secret: Label
    name: Label | None = Field(None, description="For the first administrator.")
    password: Password | None = None


class Me(BaseModel):
    name: str | None = Field(description="Null for a stranger.")
    role: Role | None
    may: list[Role] = Field(description="The roles whose work it covers.")

    @classmethod
    def of(cls, name: str | None, role: Role | None) -> "Me":
        return cls(name=name, role=role, may=[each for each in Role if role and role.covers(each)])


def _cookie(request: Request) -> dict[str, Any]:
    secure = request.url.scheme == "https"
    return {"path": f"{request.scope['root_path']}/", "secure": secure, "httponly": True, "samesite": "strict"}


async def _hashed(password: str | None) -> str | None:
    return password and await asyncio.wrap_future(_hashing.submit(users.hashed, password))


def _let_in(request: Request, response: Response, user: Row[Any], secret: str, life: int) -> Me:
    response.set_cookie(COOKIE, secret, max_age=life // times.SECOND, **_cookie(request))
    return Me.of(user.name, Role(user.role))


@router.get("/session")
async def who_am_i(request: Request) -> Me:
    caller = request.scope["caller"]
    return Me.of(caller and caller.name, caller and caller.role)


async def _verified(context: Context, given: SignIn, address: str) -> Row[Any]:
    context.throttle.attempt(key := users.key_of(given.name), address)
    user = await context.read(lambda db: users.named(db, given.name))
    if not await asyncio.wrap_future(_hashing.submit(users.verifies, user, given.password)) or user is None:
        # An unknown name may be a password in the wrong box, so it is not kept.
        name = user.name if user else "an unknown name"
        await context.write(lambda db: audit.record(db, f"someone ({address})", "sign-in refused", name))
        raise NotSignedIn("the name or the password is wrong")
    context.throttle.succeeded(key, address)
    return user


@router.post("/session")
async def sign_in(given: SignIn, context: Ctx, request: Request, response: Response) -> Me:
    user = await _verified(context, given, request.client.host if request.client else "")
    new_hash = await _hashed(given.new_password)

    def begin(db: Connection) -> tuple[str, int]:
        if users.find(db, user.name) != user:
            raise NotSignedIn("the user has just been changed; sign in again")
        if new_hash:
            users.set_password(db, user, new_hash)
        return logins.begin(db, user)

    return _let_in(request, response, user, *await context.write(begin))


@router.post("/session/link")
async def follow_link(link: Link, context: Ctx, request: Request, response: Response) -> Me:
    await context.read(lambda db: users.find_link(db, link.secret))
    password_hash = await _hashed(link.password)

    def follow(db: Connection) -> tuple[Row[Any], str, int]:
        user = users.follow_link(db, link.secret, link.name, password_hash)
        return user, *logins.begin(db, user)

    return _let_in(request, response, *await context.write(follow))


@router.delete("/session", status_code=204)
async def sign_out(context: Ctx, request: Request, response: Response) -> None:
    if request.scope["caller"]:
        await context.write(lambda db: logins.end(db, request.cookies.get(COOKIE, "")))
    response.delete_cookie(COOKIE, **_cookie(request))

"""Routes for signing in and out. They are open to strangers."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import StoreDep, provided
from softassay.api.fields import Body, Label
from softassay.api.transactions import Transactions
from softassay.audit import queries as audit
from softassay.auth import names
from softassay.auth.authentication import COOKIE
from softassay.auth.passwords import hash_password, verify_password
from softassay.auth.queries import links, logins, users
from softassay.auth.queries.logins import Login
from softassay.auth.queries.users import StoredUser
from softassay.auth.roles import Role
from softassay.auth.throttle import Throttle
from softassay.common import times
from softassay.common.errors import NotSignedIn

router = APIRouter(tags=["people"])
Password = Annotated[str, Field(min_length=1, max_length=1000)]
ThrottleDep = Annotated[Throttle, provided(Throttle)]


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
    may: list[Role] = Field(description="The roles whose work the caller may do.")

    @classmethod
    def of(cls, name: str | None, role: Role | None) -> "Me":
        return cls(name=name, role=role, may=[each for each in Role if role and role.covers(each)])


def _cookie_attributes(request: Request) -> dict[str, Any]:
    secure = request.url.scheme == "https"
    return {"path": f"{request.scope['root_path']}/", "secure": secure, "httponly": True, "samesite": "strict"}


def _set_cookie(request: Request, response: Response, login: Login) -> Me:
    response.set_cookie(COOKIE, login.secret, max_age=login.lifetime // times.SECOND, **_cookie_attributes(request))
    return Me.of(login.user.name, login.user.role)


async def _verified_user(store: Transactions, throttle: Throttle, given: SignIn, address: str) -> StoredUser:
    throttle.attempt(key := names.key_of(given.name), address)
    user = await store.read(lambda db: users.get(db, given.name))
    stored_hash = user.password_hash if user and not user.disabled else None
    if not await verify_password(stored_hash, given.password) or user is None:
        # An unknown name may be a password typed into the wrong box, so it is not recorded.
        name = user.name if user else "an unknown name"
        await store.write(lambda db: audit.record(db, f"someone ({address})", "sign-in refused", name))
        raise NotSignedIn("the name or the password is wrong")
    throttle.succeeded(key, address)
    return user


@router.get("/session")
async def who_am_i(request: Request) -> Me:
    caller = request.scope["caller"]
    return Me.of(caller.name, caller.role) if caller else Me.of(None, None)


@router.post("/session")
async def sign_in(given: SignIn, store: StoreDep, throttle: ThrottleDep, request: Request, response: Response) -> Me:
    user = await _verified_user(store, throttle, given, request.client.host if request.client else "")
    new_hash = await hash_password(given.new_password) if given.new_password else None

    def begin(db: Connection) -> Login:
        if users.find(db, user.name) != user:
            raise NotSignedIn("the user has just been changed; sign in again")
        if new_hash:
            users.set_password(db, user, new_hash)
        return logins.begin(db, user)

    return _set_cookie(request, response, await store.write(begin))


@router.post("/session/link")
async def follow_link(link: Link, store: StoreDep, request: Request, response: Response) -> Me:
    # The link is checked first, so that a stranger cannot keep the service busy with hashing.
    await store.read(lambda db: links.find(db, link.secret))
    password_hash = await hash_password(link.password) if link.password else None
    login = await store.write(lambda db: logins.begin(db, links.follow(db, link.secret, link.name, password_hash)))
    return _set_cookie(request, response, login)


@router.delete("/session", status_code=204)
async def sign_out(store: StoreDep, request: Request, response: Response) -> None:
    if request.scope["caller"]:
        await store.write(lambda db: logins.end(db, request.cookies.get(COOKIE, "")))
    response.delete_cookie(COOKIE, **_cookie_attributes(request))

"""Routes for users."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.api.dependencies import StoreDep
from softassay.api.fields import Body, Label, Reason
from softassay.api.paging import Page, Paging
from softassay.auth.permissions import Administrator
from softassay.auth.queries import links, users
from softassay.auth.queries.users import StoredUser
from softassay.auth.roles import Role

router = APIRouter(tags=["people"])


class NewUser(Body):
    name: Label
    role: Role


class User(NewUser):
    disabled: bool
    has_password: bool

    @classmethod
    def of(cls, user: StoredUser) -> "User":
        return cls(name=user.name, role=user.role, disabled=user.disabled, has_password=bool(user.password_hash))


class UserChange(Body):
    role: Role | None = None
    disabled: bool | None = None
    reason: Reason | None = None


class Invitation(BaseModel):
    link: str = Field(description="Put it after the console's address. It sets a password, once, within three days.")


@router.get("/users")
async def list_users(store: StoreDep, paging: Paging, _: Administrator) -> Page[User]:
    return paging.page([User.of(user) for user in (await store.read(users.list_users))[paging.rows]])


@router.post("/users", status_code=201)
async def add_user(new: NewUser, store: StoreDep, caller: Administrator) -> Invitation:
    def add(db: Connection) -> str:
        return links.invite(db, users.add(db, new.name, new.role, caller.name), caller.name)

    return Invitation(link=await store.write(add))


@router.patch("/users/{name}")
async def change_user(name: Label, change: UserChange, store: StoreDep, caller: Administrator) -> User:
    def apply(db: Connection) -> StoredUser:
        return users.change(db, users.find(db, name), caller.name, change.role, change.disabled, change.reason)

    return User.of(await store.write(apply))


@router.post("/users/{name}/link")
async def new_password_link(name: Label, store: StoreDep, caller: Administrator) -> Invitation:
    return Invitation(link=await store.write(lambda db: links.invite(db, users.find(db, name), caller.name)))

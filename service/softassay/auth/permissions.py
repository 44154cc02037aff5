"""The role that a route needs, as the type of its `caller` parameter."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from softassay.auth.roles import Caller, Role
from softassay.common.errors import Forbidden


@dataclass(frozen=True)
class RequireRole:
    """A dependency that returns the caller, or refuses one without the role. Unknown callers never get this far."""

    role: Role

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.scope["caller"]
        if not caller.role.covers(self.role):
            raise Forbidden(f"this needs the role {self.role}, and {caller.name} has the role {caller.role}")
        return caller


Operator = Annotated[Caller, Depends(RequireRole(Role.OPERATOR))]
Analyst = Annotated[Caller, Depends(RequireRole(Role.ANALYST))]
Engineer = Annotated[Caller, Depends(RequireRole(Role.ENGINEER))]
Administrator = Annotated[Caller, Depends(RequireRole(Role.ADMINISTRATOR))]


async def closed_by_default(request: Request) -> None:
    """Keep a route for administrators if it changes something and names no role."""
    dependencies = request.scope["route"].dependant.dependencies
    if request.method != "GET" and not any(isinstance(each.call, RequireRole) for each in dependencies):
        await RequireRole(Role.ADMINISTRATOR)(request)

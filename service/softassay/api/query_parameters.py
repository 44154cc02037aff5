"""Refusing query parameters that a route does not have. FastAPI ignores them, so a misspelt filter would match all."""

from fastapi import Request, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from softassay.common.errors import UserError

MAX_NAME_SHOWN = 60


def _known_names(route: APIRoute) -> set[str]:
    """Return the names in the route's signature and dependencies, and those that it describes to OpenAPI itself."""
    declared = {field.alias for field in get_flat_params(route.dependant) if isinstance(field.field_info, params.Query)}
    described = (route.openapi_extra or {}).get("parameters", [])
    return declared | {each["name"] for each in described if each["in"] == "query"}


async def refuse_unknown_parameters(request: Request) -> None:
    if not request.scope["query_string"]:
        return
    known = _known_names(request.scope["route"])
    for name in request.query_params:
        if name not in known:
            takes = f"it takes {', '.join(sorted(known))}" if known else "it takes none"
            raise UserError(f"this route has no query parameter {name[:MAX_NAME_SHOWN]!r}; {takes}")

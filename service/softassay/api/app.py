"""The ASGI application, assembled from the routers that the service hands in."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from softassay.api import idempotency
from softassay.api.body_limits import with_body_limit
from softassay.api.dependencies import Components
from softassay.api.errors import EXPECTED_ERRORS, error_response, unreadable_body_response
from softassay.api.query_parameters import refuse_unknown_parameters
from softassay.api.transactions import Transactions

Headers = dict[bytes, bytes]
Authenticate = Callable[[Scope, str, Headers], Awaitable[Response | None]]
"""Is given each request's scope, path and headers. To turn it away, it raises or returns a response."""
Credential = Callable[[Headers], tuple[str | None, bool]]
"""Returns the caller's token or cookie, and whether it is a token."""


def route_path(scope: Scope) -> str:
    """Return the request's path without the prefix under which a proxy shows the service."""
    path: str = scope["path"].removeprefix(scope["root_path"])
    return path


def _routes_of(router: APIRouter) -> list[APIRoute]:
    return [route for route in router.routes if isinstance(route, APIRoute)]


def _with_idempotency_keys(openapi: Callable[[], dict[str, Any]], direct: APIRouter) -> dict[str, Any]:
    idempotency.describe_key(described := openapi(), storing_nothing=[route.path for route in _routes_of(direct)])
    return described


def create_fastapi(routers: Sequence[APIRouter], direct: APIRouter) -> FastAPI:
    """Return the app of `routers`. `direct` is that part of them which `Application` runs itself."""
    app = FastAPIOffline(
        title="softassay",
        version=version("softassay"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_exception_handler(400, unreadable_body_response)
    for kind in (*EXPECTED_ERRORS, HTTPException):
        app.add_exception_handler(kind, lambda request, error: error_response(error, route_path(request.scope)))
    for router in routers:
        app.include_router(router)
    app.openapi = cache(partial(_with_idempotency_keys, app.openapi, direct))  # type: ignore[method-assign]
    return app


async def read_body(request: Request) -> bytes:
    """Return the body, as `request.body()` does, but without the cost of its asynchronous generator."""
    message = await request.receive()
    parts = [message.get("body", b"")]
    while message.get("more_body"):
        message = await request.receive()
        parts.append(message.get("body", b""))
    return b"".join(parts)


class Application:
    """Authenticates each request before its body is read, limits that body, and hands the request to its route.

    FastAPI's middleware and parameter parsing take longer than a prediction does. So the routes of `direct` are run
    here, and FastAPI only describes them in OpenAPI. Their endpoints and dependencies take nothing but the request.
    """

    def __init__(
        self,
        app: FastAPI,
        direct: APIRouter,
        components: Components,
        authenticate: Authenticate,
        credential: Credential,
    ) -> None:
        self._app, self._components, self._authenticate = app, components, authenticate
        self._credential = credential
        self._direct_routes = _routes_of(direct)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = route_path(scope), dict(scope["headers"])
        scope["components"] = self._components
        receive = with_body_limit(path, int(headers.get(b"content-length", 0)), receive)
        try:
            response = await self._authenticate(scope, path, headers) or await self._run_direct(scope, path, receive)
            if not response and idempotency.HEADER_IN_SCOPE in headers and idempotency.takes_key(scope["method"], path):
                response = await self._run_once(Request(scope, receive), path, headers)
        except EXPECTED_ERRORS as error:
            response = error_response(error, path)
        await (response or self._app)(scope, receive, send)

    async def _run_once(self, request: Request, path: str, headers: Headers) -> Response:
        secret, _ = self._credential(headers)
        assert secret, "only a known caller gets this far"
        body, store = await read_body(request), self._components[Transactions]
        return await idempotency.answer_once(self._app, store, request, path, body, secret)

    async def _run_direct(self, scope: Scope, path: str, receive: Receive) -> Response | None:
        """Answer the request if it is for a direct route."""
        for route in self._direct_routes:
            if (match := route.path_regex.match(path)) and scope["method"] in (route.methods or ()):
                scope["route"], scope["path_params"] = route, match.groupdict()
                request = Request(scope, receive)
                await refuse_unknown_parameters(request)
                for check in route.dependencies:
                    if check.dependency:
                        await check.dependency(request)
                response: Response = await route.endpoint(request)
                return response
        return None

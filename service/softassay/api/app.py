"""The ASGI application, assembled from the routers that the service hands in."""

from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from softassay.api.body_limits import with_body_limit
from softassay.api.dependencies import Components
from softassay.api.errors import EXPECTED_ERRORS, error_response, unreadable_body_response

Headers = dict[bytes, bytes]
Authenticate = Callable[[Scope, str, Headers], Awaitable[Response | None]]
"""Is given each request's scope, path and headers. To turn it away, it raises or returns a response."""


def route_path(scope: Scope) -> str:
    """Return the request's path without the prefix under which a proxy shows the service."""
    path: str = scope["path"].removeprefix(scope["root_path"])
    return path


def create_fastapi(routers: Sequence[APIRouter]) -> FastAPI:
    app = FastAPIOffline(
        title="softassay",
        version=version("softassay"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_exception_handler(400, unreadable_body_response)
    for kind in EXPECTED_ERRORS:
        app.add_exception_handler(kind, lambda request, error: error_response(error, route_path(request.scope)))
    for router in routers:
        app.include_router(router)
    return app


class DirectEndpoint:
    """Runs a route without FastAPI's middleware and parameter parsing, which take longer than a prediction does.

    The route's endpoint and each of its dependencies take the request as their only parameter.
    """

    def __init__(self, route: APIRoute) -> None:
        self._checks = [each.dependency for each in route.dependencies if each.dependency]
        self._endpoint = route.endpoint

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        for check in self._checks:
            await check(request)
        response = await self._endpoint(request)
        await response(scope, receive, send)


class Application:
    """Authenticates each request before its body is read, limits that body, and hands the request to its route.

    The routes of `direct` are run by DirectEndpoint. FastAPI runs all others, and describes both kinds in OpenAPI.
    """

    def __init__(self, app: FastAPI, direct: APIRouter, components: Components, authenticate: Authenticate) -> None:
        self._components, self._authenticate = components, authenticate
        routes = [
            Route(route.path, DirectEndpoint(route), methods=route.methods)
            for route in direct.routes
            if isinstance(route, APIRoute)
        ]
        self._router: ASGIApp = Router(routes, redirect_slashes=False, default=app).app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = route_path(scope), dict(scope["headers"])
        scope["components"] = self._components
        receive = with_body_limit(path, int(headers.get(b"content-length", 0)), receive)
        try:
            handler = await self._authenticate(scope, path, headers) or self._router
            await handler(scope, receive, send)
        except EXPECTED_ERRORS as error:
            if "router" in scope and not isinstance(scope.get("endpoint"), DirectEndpoint):
                raise  # FastAPI answers these itself, unless its response has already begun.
            await error_response(error, path)(scope, receive, send)

"""Parsing large JSON bodies with pydantic's parser, which reads numbers several times as fast as Python's own."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json


class _QuickJsonRequest(Request):
    async def json(self) -> Any:
        body = await self.body()
        try:
            # Programs on Windows often send UTF-16, or a byte order mark.
            return from_json(body.decode(json.detect_encoding(body)))
        except ValueError as error:
            if "recursion limit" in str(error):
                raise RecursionError from error
            raise


class QuickJsonRoute(APIRoute):
    """A route whose body FastAPI describes and validates as usual."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_quickly(request: Request) -> Response:
            return await handle(_QuickJsonRequest(request.scope, request.receive))

        return handle_quickly

"""Refusing a request that is too large before it is in memory."""

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 64 * 2**20


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            if int(Headers(scope=scope).get("content-length", 0)) <= MOST_BYTES:
                message = await receive()
                if (received := received + len(message.get("body", b""))) <= MOST_BYTES:
                    return message
            raise HTTPException(413, f"the request is larger than {MOST_BYTES >> 20} MiB; send it in parts")

        await self.app(scope, counted, send)

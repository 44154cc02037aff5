"""The routes that only compute, without the framework's routing, which takes longer than a model does."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.types import Receive, Send

from softassay.api.context import Context
from softassay.inference import protocol_routes as inference
from softassay.inference import routes as predict

Answer = Callable[[bytes], Awaitable[bytes]]

PREDICT = re.compile(r"/api/v1/models/([^/]+)/predict")
INFER = re.compile(r"/v2/models/([^/]+)(?:/versions/([^/]+))?/infer")
JSON = (b"content-type", b"application/json")


def find(context: Context, path: str, headers: dict[bytes, bytes]) -> Answer | None:
    """For a POST without a query."""
    if match := PREDICT.fullmatch(path):
        return partial(predict.answer, context, match[1], None)
    if match := INFER.fullmatch(path):
        return partial(inference.answer, context, match[1], match[2], headers.get(inference.SPLIT))
    return None


async def take(answer: Answer, receive: Receive, send: Send) -> None:
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    body = await answer(b"".join([part.get("body", b"") for part in parts]))
    await send(
        {"type": "http.response.start", "status": 200, "headers": [JSON, (b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})

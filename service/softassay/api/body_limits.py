"""Refusing a request that is too large before it is in memory."""

from starlette.types import Message, Receive

from softassay.common.errors import TooLarge

MAX_BYTES, USUAL_BYTES = 64 * 2**20, 2**20
# The endings of the paths that take rows or files.
LARGE_BODY_PATHS = "/predict", "/infer", "/readings", "/uploads", "/api/v1/models"


def with_body_limit(path: str, declared_bytes: int, receive: Receive) -> Receive:
    """Wrap `receive` so that it raises TooLarge once the body is known to pass the path's limit."""
    limit = MAX_BYTES if path.endswith(LARGE_BODY_PATHS) else USUAL_BYTES
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared_bytes <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise TooLarge(f"the request is larger than {limit >> 20} MiB; send it in parts")

    return receive_within_limit

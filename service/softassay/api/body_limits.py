"""Refusing a request that is too large before it is in memory."""

from starlette.formparsers import MultiPartParser
from starlette.types import Message, Receive

from softassay.common.errors import TooLarge

MAX_BYTES, USUAL_BYTES = 64 * 2**20, 2**20
LARGE = "/predict", "/infer", "/readings", "/uploads", "/api/v1/models"

# Uploads are read into memory anyway, and on a full disk a temporary file would hide the real cause.
MultiPartParser.spool_max_size = MAX_BYTES


def limited(path: str, declared: int, receive: Receive) -> Receive:
    most, received = MAX_BYTES if path.endswith(LARGE) else USUAL_BYTES, 0

    async def counted() -> Message:
        nonlocal received
        if declared <= most:
            message = await receive()
            if (received := received + len(message.get("body", b""))) <= most:
                return message
        raise TooLarge(f"the request is larger than {most >> 20} MiB; send it in parts")

    return counted

"""The header Idempotency-Key, with which a write can be sent again after its answer was lost.

It follows the IETF draft "The Idempotency-Key HTTP Header Field". The key is stored in the transaction of the write,
so the write happens once whatever crashes and whichever instance is asked. A route makes its answer after that
transaction, so the answer is kept in a second one. A request that stores nothing leaves no record.
"""

import asyncio
import base64
import hashlib
import hmac
import json
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from fastapi import Request, Response
from python_multipart.multipart import parse_options_header
from sqlalchemy import Connection
from starlette.types import ASGIApp, Message

from softassay.api.errors import EXPECTED_ERRORS
from softassay.api.transactions import Transactions, with_first_write
from softassay.common.errors import Conflict, UserError
from softassay.store import keyed_requests
from softassay.store.keyed_requests import StoredRequest

HEADER = "Idempotency-Key"
HEADER_IN_SCOPE = HEADER.lower().encode()
REPLAYED_HEADER = "Idempotent-Replayed"
MAX_KEY_LENGTH = 255
KEY_PATTERN = rf"^[ -~]{{1,{MAX_KEY_LENGTH}}}$"
MAX_ANSWER_BYTES = 2**20
WRITING_METHODS = frozenset({"POST", "PUT", "PATCH", "DELETE"})
PARAMETER: dict[str, Any] = {
    "name": HEADER,
    "in": "header",
    "required": False,
    "schema": {"type": "string", "pattern": KEY_PATTERN},
    "description": "A text of your own, new for each change. For 24 hours, the same request with the same key is not "
    "carried out again, and gets the first answer.",
}
ALREADY_STORED = (
    "this was already stored, so it was not stored again. The first answer is not available; look at the current data"
)


def takes_key(method: str, path: str) -> bool:
    """Signing in and out take none: they can be repeated anyway, and no hash of a password may be kept."""
    return method in WRITING_METHODS and path.startswith("/api/v1/") and not path.startswith("/api/v1/session")


@dataclass(frozen=True)
class KeyedRequest:
    id: str
    fingerprint: str
    cipher: Fernet
    """An answer may hold a new token or link. Its key comes from the caller's secret, which the database lacks."""

    @classmethod
    def of(cls, request: Request, path: str, body: bytes, secret: str) -> "KeyedRequest":
        # The draft puts the key in quotes, and most clients do not.
        key = request.headers[HEADER].removeprefix('"').removesuffix('"')
        if not re.match(KEY_PATTERN, key):
            raise UserError(f"{HEADER} must be 1 to {MAX_KEY_LENGTH} printable ASCII characters, such as a UUID")
        # A client draws a new boundary each time that it sends the same form.
        if boundary := parse_options_header(request.headers.get("content-type"))[1].get(b"boundary"):
            body = body.replace(boundary, b"")
        cipher_key = hmac.digest(secret.encode(), key.encode(), "sha256")
        return cls(
            _hash([request.scope["caller"].name, key]),
            _hash([request.method, path, request.scope["query_string"].decode("latin-1")], body),
            Fernet(base64.urlsafe_b64encode(cipher_key)),
        )

    def record(self, db: Connection) -> None:
        """Store the key with the write, unless a request that was sent at the same time has just done so."""
        if earlier := keyed_requests.find(db, self.id):
            self._refuse_if_different(earlier)
            raise Conflict(ALREADY_STORED)
        keyed_requests.add(db, self.id, self.fingerprint)

    def replay(self, earlier: StoredRequest) -> Response:
        self._refuse_if_different(earlier)
        try:
            head, _, body = zlib.decompress(self.cipher.decrypt(earlier.answer or b"")).partition(b"\n")
        except InvalidToken:
            # No answer was kept, or the caller has signed in anew since.
            raise Conflict(ALREADY_STORED) from None
        status, media_type = json.loads(head)
        return Response(body, status, {REPLAYED_HEADER: "true"}, media_type)

    def seal(self, response: Response) -> bytes:
        head = json.dumps([response.status_code, response.headers.get("content-type")])
        return self.cipher.encrypt(zlib.compress(head.encode() + b"\n" + response.body))

    def _refuse_if_different(self, earlier: StoredRequest) -> None:
        if earlier.fingerprint != self.fingerprint:
            raise UserError(f"this {HEADER} was used for a different request; nothing was stored, so take a new key")


def _hash(texts: list[str], body: bytes = b"") -> str:
    digest = hashlib.sha256(json.dumps(texts).encode())
    digest.update(body)
    return digest.hexdigest()


async def _whole_response(app: ASGIApp, request: Request, body: bytes) -> Response:
    """Run the application on a body that has been read already, and hold its response back."""
    unread: list[Message] = [{"type": "http.request", "body": body}]
    sent: list[Message] = []

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    async def send(message: Message) -> None:
        sent.append(message)

    await app(request.scope, receive, send)
    start, *parts = sent
    response = Response(b"".join(part.get("body", b"") for part in parts), start["status"])
    response.raw_headers = list(start["headers"])
    return response


async def answer_once(
    app: ASGIApp, store: Transactions, request: Request, path: str, body: bytes, secret: str
) -> Response:
    """Carry out a request that has a key, or give the answer that it got before. `secret` is the caller's."""
    keyed = await asyncio.to_thread(KeyedRequest.of, request, path, body, secret)
    if earlier := await store.read(lambda db: keyed_requests.find(db, keyed.id)):
        return await asyncio.to_thread(keyed.replay, earlier)
    with with_first_write(keyed.record, part=keyed.id) as recording:
        response = await _whole_response(app, request, body)
    if recording.committed and response.status_code < 400:
        sealed = await asyncio.to_thread(keyed.seal, response)
        if len(sealed) <= MAX_ANSWER_BYTES:
            # The write is stored, so its caller must hear that even if the database has failed since.
            with suppress(*EXPECTED_ERRORS):
                await store.write(lambda db: keyed_requests.keep_answer(db, keyed.id, sealed), only=[keyed.id])
    return response


def describe_key(openapi: dict[str, Any], storing_nothing: Collection[str]) -> None:
    """Add the header to each operation that takes it. Routes do not declare it, so a write without it costs nothing."""
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            if takes_key(method.upper(), path) and path not in storing_nothing:
                operation.setdefault("parameters", []).append(PARAMETER)

"""The record of which requests with an idempotency key were carried out, and of their answers."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from softassay.common import times
from softassay.store.tables import keyed_requests

KEPT_FOR = 24 * times.HOUR


@dataclass(frozen=True)
class StoredRequest:
    fingerprint: str
    answer: bytes | None
    """None while the answer is being made, or if the service stopped before it was kept."""


def find(db: Connection, request_id: str) -> StoredRequest | None:
    current = keyed_requests.c.id == request_id, keyed_requests.c.created_at > times.now() - KEPT_FOR
    row = db.execute(select(keyed_requests.c.fingerprint, keyed_requests.c.answer).where(*current)).first()
    return StoredRequest(*row) if row else None


def add(db: Connection, request_id: str, fingerprint: str) -> None:
    """Record a request, in place of an expired one with the same id."""
    db.execute(delete(keyed_requests).where(keyed_requests.c.id == request_id))
    db.execute(insert(keyed_requests).values(id=request_id, fingerprint=fingerprint, created_at=times.now()))


def keep_answer(db: Connection, request_id: str, answer: bytes) -> None:
    """Store a request's answer, and delete the requests that have expired."""
    db.execute(update(keyed_requests).where(keyed_requests.c.id == request_id).values(answer=answer))
    db.execute(delete(keyed_requests).where(keyed_requests.c.created_at <= times.now() - KEPT_FOR))

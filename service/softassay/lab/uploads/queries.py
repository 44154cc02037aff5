"""The originals of uploaded files."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection, select

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.store.late_lock import insert_numbered
from softassay.store.tables import uploads


@dataclass(frozen=True)
class Original:
    name: str
    sha256: str
    content: bytes


def keep_original(db: Connection, name: str, content: bytes, who: str) -> int:
    """Store a file unless the same bytes are stored already, and return its id."""
    sha256 = hashlib.sha256(content).hexdigest()
    row = {"name": name, "sha256": sha256, "content": content, "created_at": times.now(), "created_by": who}
    known: int | None = db.scalar(select(uploads.c.id).where(uploads.c.sha256 == sha256))
    return known or insert_numbered(db, uploads, [row])[0]


def find_original(db: Connection, upload_id: int) -> Original:
    query = select(uploads.c.name, uploads.c.sha256, uploads.c.content).where(uploads.c.id == upload_id)
    if row := db.execute(query).first():
        return Original(*row)
    raise NotFound(f"there is no upload {upload_id}")

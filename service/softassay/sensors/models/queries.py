"""Storing and finding model files."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, select

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import NotFound, UserError
from softassay.store.paging import ALL_ROWS, FIRST_ROW, sliced
from softassay.store.tables import models
from softassay_models import modelfile
from softassay_models.data.card import Card


@dataclass(frozen=True)
class ModelVersion:
    """A stored model, without the content of its file."""

    id: int
    name: str
    version: int
    sha256: str
    created_at: int
    created_by: str
    card: Card


class ModelKey(NamedTuple):
    id: int
    name: str
    version: int
    sha256: str


def no_such_model(name: str, version: object) -> NotFound:
    return NotFound(f"there is no model {name!r}" + ("" if version is None else f" of version {version}"))


def _select(db: Connection, *where: ColumnElement[bool], rows: slice = ALL_ROWS) -> list[ModelVersion]:
    query = select(*(column for column in models.c if column.name != "content")).where(*where)
    found = db.execute(sliced(query.order_by(models.c.name, models.c.version.desc()), rows))
    return [replace(ModelVersion(**row._asdict()), card=modelfile.card_from_stored(row.card)) for row in found]


def list_models(db: Connection, rows: slice = ALL_ROWS) -> list[ModelVersion]:
    """Return models ordered by name, newest version first."""
    return _select(db, rows=rows)


def with_ids(db: Connection, ids: Collection[int]) -> list[ModelVersion]:
    """Return the models that have one of these ids, each once."""
    return _select(db, models.c.id.in_(ids))


def list_keys(db: Connection) -> list[ModelKey]:
    return [ModelKey(*row) for row in db.execute(select(*models.c[ModelKey._fields]))]


def get(db: Connection, name: str, version: int | None = None) -> ModelVersion | None:
    """Return that version of a model, or the newest."""
    where = [models.c.name == name, *([models.c.version == version] if version else [])]
    return next(iter(_select(db, *where, rows=FIRST_ROW)), None)


def find(db: Connection, name: str, version: int | None = None) -> ModelVersion:
    if found := get(db, name, version):
        return found
    raise no_such_model(name, version)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UserError(f"{name!r} cannot name a model; use up to 100 letters, digits, dots, dashes and underscores")


def add(db: Connection, name: str, content: bytes, who: str) -> ModelVersion:
    """Store a model file as the name's next version. The same file again changes nothing."""
    check_name(name)
    card, sha256 = modelfile.loads(content).card, hashlib.sha256(content).hexdigest()
    if same := _select(db, models.c.name == name, models.c.sha256 == sha256):
        return same[0]
    version = 1 + (db.scalar(select(func.max(models.c.version)).where(models.c.name == name)) or 0)
    row = {"name": name, "version": version, "sha256": sha256, "card": modelfile.card_to_stored(card)}
    db.execute(insert(models).values(content=content, created_at=times.now(), created_by=who, **row))
    audit.record(db, who, "model stored", f"{name} version {version}", new={"method": card.method, "sha256": sha256})
    return find(db, name, version)


def content_of(db: Connection, model_id: int) -> bytes:
    content: bytes = db.execute(select(models.c.content).where(models.c.id == model_id)).scalar_one()
    return content

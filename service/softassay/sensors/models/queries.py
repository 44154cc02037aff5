"""Stored models: immutable, and numbered within their name."""

import hashlib
import re
from dataclasses import asdict, dataclass, replace
from weakref import WeakValueDictionary

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, func, insert, select

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import NotFound, UserError
from softassay.store.tables import models
from softassay_models import modelfile
from softassay_models.data.card import Card
from softassay_models.model import Model

KEPT_LOADED = 16
_CARD = TypeAdapter(Card)


@dataclass(frozen=True)
class Stored:
    id: int
    name: str
    version: int
    sha256: str
    created_at: int
    created_by: str
    card: Card


def listed(db: Connection, *where: ColumnElement[bool], limit: int | None = None, offset: int = 0) -> list[Stored]:
    """By name, newest version first."""
    query = select(*(column for column in models.c if column.name != "content")).where(*where)
    rows = db.execute(query.order_by(models.c.name, models.c.version.desc()).limit(limit).offset(offset))
    return [replace(Stored(**row._asdict()), card=_CARD.validate_python(row.card)) for row in rows]


def find(db: Connection, name: str, version: int | None = None) -> Stored:
    """That version, or the newest."""
    found = listed(db, models.c.name == name, *([models.c.version == version] if version else []), limit=1)
    if not found:
        raise NotFound(f"there is no model {name!r}" + (f" of version {version}" if version else ""))
    return found[0]


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UserError(f"{name!r} cannot name a model; use up to 100 letters, digits, dots, dashes and underscores")


def add(db: Connection, name: str, content: bytes, who: str) -> Stored:
    """Store a model file as the name's next version. The same file again changes nothing."""
    check_name(name)
    card, sha256 = modelfile.loads(content).card, hashlib.sha256(content).hexdigest()
    if same := listed(db, models.c.name == name, models.c.sha256 == sha256):
        return same[0]
    version = 1 + (db.scalar(select(func.max(models.c.version)).where(models.c.name == name)) or 0)
    row = {"name": name, "version": version, "sha256": sha256, "card": asdict(card), "content": content}
    db.execute(insert(models).values(created_at=times.now(), created_by=who, **row))
    audit.record(db, who, "model stored", f"{name} version {version}", new={"method": card.method, "sha256": sha256})
    return find(db, name, version)


def content_of(db: Connection, model_id: int) -> bytes:
    content: bytes = db.execute(select(models.c.content).where(models.c.id == model_id)).scalar_one()
    return content


class ModelCache:
    """One copy of each model in use, so that its vessels advance together, and of the last few that were asked for."""

    def __init__(self) -> None:
        self._loaded: WeakValueDictionary[int, Model] = WeakValueDictionary()
        self._kept: list[Model] = []

    def get(self, db: Connection, model_id: int) -> Model:
        if (model := self._loaded.get(model_id)) is None:
            model = self._loaded[model_id] = modelfile.loads(content_of(db, model_id))
            self._kept = [model, *self._kept[: KEPT_LOADED - 1]]
        return model

    def loaded(self, model_id: int) -> Model | None:
        return self._loaded.get(model_id)

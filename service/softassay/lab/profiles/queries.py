"""Finding and storing profiles."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from softassay.common import times
from softassay.common.errors import NotFound
from softassay.lab.profiles.settings import Settings
from softassay.store.tables import profiles


@dataclass(frozen=True)
class Profile:
    """The settings for one kind of file, and the headings by which such a file is known."""

    id: int
    name: str
    headings: list[str]
    answers: Settings
    saved_at: int
    saved_by: str


def list_profiles(db: Connection) -> list[Profile]:
    rows = db.execute(select(profiles).order_by(profiles.c.name))
    return [
        Profile(row.id, row.name, row.headings, Settings.model_validate(row.answers), row.saved_at, row.saved_by)
        for row in rows
    ]


def find(db: Connection, profile_id: int) -> Profile:
    for profile in list_profiles(db):
        if profile.id == profile_id:
            return profile
    raise NotFound(f"there is no profile {profile_id}; it may have been removed")


def save(db: Connection, profile_id: int | None, name: str, headings: list[str], answers: Settings, who: str) -> int:
    """Replace a profile or, without an id, add one. Return its id."""
    row = {"name": name, "headings": headings, "answers": answers.as_json(), "saved_at": times.now(), "saved_by": who}
    if profile_id is None:
        return int(db.execute(insert(profiles).values(row).returning(profiles.c.id)).scalar_one())
    db.execute(update(profiles).where(profiles.c.id == profile_id).values(row))
    return profile_id


def remove(db: Connection, profile_id: int) -> None:
    db.execute(delete(profiles).where(profiles.c.id == profile_id))

"""Files of assays and of additions: stored whole, or not at all."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from sqlalchemy import Connection, insert, select

from softassay import additions, assays, times
from softassay.errors import UserError
from softassay.importer.feeds import feeds_of
from softassay.importer.tidy import LINE, Sheet
from softassay.plant import Plant
from softassay.store.tables import uploads

MOST_RESULTS = 20_000
ERRORS_SHOWN = 20

Outcomes = Counter[assays.Outcome]


def _all_or_nothing(steps: Iterable[tuple[int, Callable[[], assays.Outcome]]]) -> Outcomes:
    """Take each line's step, or raise an error that lists every wrong line and so undoes the transaction."""
    outcomes: Outcomes = Counter()
    problems: dict[str, None] = {}
    for line, step in steps:
        try:
            outcomes[step()] += 1
        except UserError as error:
            problems[f"line {line}: {error}"] = None
    if problems:
        more = [f"and {len(problems) - ERRORS_SHOWN} more"] if len(problems) > ERRORS_SHOWN else []
        raise UserError("\n".join([*list(problems)[:ERRORS_SHOWN], *more, "nothing was stored"]))
    return outcomes


def _place(row: dict[str, Any]) -> assays.Place:
    return assays.Place(row["batch"], row["vessel"], row["time"], row["time_h"])


def enter_assays(
    db: Connection, plant: Plant, sheet: Sheet, who: str, reason: str | None = None, upload_id: int | None = None
) -> Outcomes:
    def enter(row: dict[str, Any], name: str) -> assays.Outcome:
        return assays.enter(
            db, plant, assays.Result(_place(row), name, row[name], sheet.units[name]), who, reason, upload_id
        )[1]

    rows = sheet.standing().rows.iter_rows(named=True)
    return _all_or_nothing(
        (row[LINE], partial(enter, row, name)) for row in rows for name in sheet.units if row[name] is not None
    )


def enter_additions(db: Connection, plant: Plant, sheet: Sheet, who: str) -> Outcomes:
    def steps() -> Iterator[tuple[int, Callable[[], assays.Outcome]]]:
        for feed in feeds_of(sheet.standing()):
            given = additions.Given(_place(feed.row), feed.volume, feed.broth_volume, feed.concentrations)
            yield feed.row[LINE], partial(additions.enter, db, plant, given, who)

    if len(sheet.rows) > MOST_RESULTS:
        raise UserError(f"{sheet.name} holds {len(sheet.rows)} additions; an upload takes up to {MOST_RESULTS}")
    return _all_or_nothing(steps())


def upload(db: Connection, plant: Plant, sheet: Sheet, content: bytes, who: str, reason: str | None) -> Outcomes:
    """A lab's file. Its original is kept with its checksum."""
    count = sum(sheet.rows[name].count() for name in sheet.units)
    if not 0 < count <= MOST_RESULTS:
        raise UserError(f"{sheet.name} holds {count} results; an upload takes 1 to {MOST_RESULTS}")
    sha256 = hashlib.sha256(content).hexdigest()
    upload_id = db.scalar(select(uploads.c.id).where(uploads.c.sha256 == sha256))
    if upload_id is None:
        row = {"name": sheet.name, "sha256": sha256, "content": content, "created_at": times.now(), "created_by": who}
        upload_id = db.scalar(insert(uploads).values(row).returning(uploads.c.id))
    return enter_assays(db, plant, sheet, who, reason, upload_id)

"""A lab's file: stored whole, with its original, or not at all."""

import hashlib
from collections import Counter

from sqlalchemy import Connection, insert, select

from softassay import assays, times
from softassay.errors import UserError
from softassay.importer.tidy import LINE, Sheet
from softassay.plant import Plant
from softassay.store.tables import uploads

MOST_RESULTS = 20_000


def results_of(sheet: Sheet) -> list[assays.Result]:
    return [
        assays.Result(
            name, row[name], unit, row["batch"], row["vessel"], row["time"], row["time_h"], f"line {row[LINE]}"
        )
        for row in sheet.rows.iter_rows(named=True)
        for name, unit in sheet.units.items()
        if row[name] is not None
    ]


def upload(
    db: Connection, plant: Plant, sheet: Sheet, content: bytes, who: str, reason: str | None
) -> Counter[assays.Outcome]:
    count = sum(sheet.rows[name].count() for name in sheet.units)
    if not 0 < count <= MOST_RESULTS:
        raise UserError(f"{sheet.name} holds {count} results; an upload takes 1 to {MOST_RESULTS}")
    sha256 = hashlib.sha256(content).hexdigest()
    upload_id = db.scalar(select(uploads.c.id).where(uploads.c.sha256 == sha256))
    if upload_id is None:
        row = {"name": sheet.name, "sha256": sha256, "content": content, "created_at": times.now(), "created_by": who}
        upload_id = db.scalar(insert(uploads).values(row).returning(uploads.c.id))
    return assays.enter_all(db, plant, results_of(sheet), who, reason, upload_id)

"""Carrying exclusions through a split or a merge, so that they keep covering the same data."""

from sqlalchemy import Connection

from softassay.batches.exclusions import entry, queries
from softassay.batches.queries import StoredBatch


def follow_split(db: Connection, first: StoredBatch, second: StoredBatch, who: str) -> list[str]:
    """Give each part the exclusions of its data. Return the notices.

    Both parts of a batch that was left out whole are left out, since the fault may lie in either.
    """
    standing, cause = queries.list_exclusions(db, first.id, "valid"), {"split from": first.name}
    for each in standing:
        begins, ends = (each.sampled_at, each.sampled_at) if each.kind == "assay" else (each.from_time, each.to_time)
        if begins is not None and begins >= second.first:
            entry.record(db, queries.place(db, each.id, second.id, each.scope), who, cause)
        elif ends is None or ends >= second.first:
            rest = each.scope._replace(from_time=None if each.kind == "batch" else second.first)
            entry.record(
                db, queries.add(db, second.id, rest, each.reason, each.entered_at, each.entered_by), who, cause
            )
            if ends is not None:
                queries.place(db, each.id, first.id, each.scope._replace(to_time=second.first - 1))
    if not any(each.kind == "batch" for each in standing):
        return []
    return [f"Both {first.name} and {second.name} are left out of training. Undo that on the one that is sound."]


def follow_merge(db: Connection, first: StoredBatch, second: StoredBatch, who: str) -> None:
    """Give the first batch the exclusions of the second, which is about to become a part of it.

    A stretch that is open towards the other batch is closed, so that it does not spread into that one.
    """
    reasons = {each.reason for each in queries.list_exclusions(db, first.id, "valid", kind="batch")}
    for each in queries.list_exclusions(db, first.id, "valid"):
        if each.kind in ("time", "tag") and each.to_time is None:
            queries.place(db, each.id, first.id, each.scope._replace(to_time=second.first - 1))
    for each in queries.list_exclusions(db, second.id):
        scope = each.scope
        if each.kind in ("time", "tag"):
            scope = scope._replace(from_time=second.first if each.from_time is None else each.from_time)
        if each.kind == "batch" and each.reason in reasons:
            entry.void(db, each, who, f"merged into {first.name}, which is left out for the same reason")
        if (moved := queries.place(db, each.id, first.id, scope)).status == "valid":
            entry.record(db, moved, who, {"merged with": second.name})

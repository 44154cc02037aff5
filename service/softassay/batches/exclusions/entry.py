"""Leaving a batch out of training, undoing that, and carrying it through a split or a merge."""

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches.exclusions import queries
from softassay.batches.exclusions.queries import StoredExclusion
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError


def _record(db: Connection, batch: StoredBatch, who: str, reason: str, cause: audit.Values = None) -> None:
    audit.record(db, who, "batch left out of training", f"batch {batch.name}", None, cause, reason, batch_id=batch.id)


def exclude(db: Connection, batch: StoredBatch, who: str, reason: str) -> tuple[StoredExclusion, bool]:
    """Leave the batch out of every later training. Return the exclusion, and whether it is a new one.

    A batch can be left out for several reasons. The same reason again changes nothing.
    """
    if not (reason := reason.strip()):
        raise UserError(f"give a reason for leaving batch {batch.name} out of training")
    for standing in queries.list_exclusions(db, batch.id, "valid"):
        if standing.reason == reason:
            return standing, False
    _record(db, batch, who, reason)
    return queries.add(db, batch.id, "batch", reason, times.now(), who), True


def void(db: Connection, exclusion: StoredExclusion, who: str, reason: str) -> StoredExclusion:
    """Undo an exclusion. Undoing it again changes nothing."""
    if not (reason := reason.strip()):
        raise UserError(f"give a reason for training on batch {exclusion.batch} again")
    if exclusion.status == "valid":
        queries.mark_void(db, exclusion.id, who, reason)
        old = {"left out of training": exclusion.reason}
        audit.record(
            db, who, "exclusion voided", f"batch {exclusion.batch}", old, reason=reason, batch_id=exclusion.batch_id
        )
    return queries.find(db, exclusion.id)


def reasons_by_batch(db: Connection) -> dict[str, str]:
    """Return why batches are left out of training, by their ids."""
    reasons: dict[str, list[str]] = {}
    for exclusion in queries.list_exclusions(db, status="valid"):
        reasons.setdefault(exclusion.batch_id, []).append(exclusion.reason)
    return {batch_id: "; ".join(dict.fromkeys(own)) for batch_id, own in reasons.items()}


def follow_split(db: Connection, first: StoredBatch, second: StoredBatch, who: str) -> list[str]:
    """Leave out both parts of a batch that was left out, since the fault may lie in either. Return the notices."""
    standing = queries.list_exclusions(db, first.id, "valid")
    for each in standing:
        queries.add(db, second.id, each.kind, each.reason, each.entered_at, each.entered_by)
        _record(db, second, who, each.reason, {"split from": first.name})
    if not standing:
        return []
    return [f"Both {first.name} and {second.name} are left out of training. Undo that on the one that is sound."]


def follow_merge(db: Connection, first: StoredBatch, second: StoredBatch, who: str) -> None:
    """Give the first batch the exclusions of the second, which is about to become a part of it."""
    known = {each.reason for each in queries.list_exclusions(db, first.id, "valid")}
    for each in queries.list_exclusions(db, second.id, "valid"):
        if each.reason in known:
            void(db, each, who, f"merged into {first.name}, which is left out for the same reason")
        else:
            _record(db, first, who, each.reason, {"merged with": second.name})
    queries.move(db, second.id, first.id)

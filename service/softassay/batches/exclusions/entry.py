"""Leaving an assay, a stretch or a batch out of training, and undoing that."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.exclusions import queries
from softassay.batches.exclusions.queries import Scope, StoredExclusion
from softassay.batches.frames import without_probes
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.exclusions import StatedExclusion
from softassay.preparation.exclusions import NEAR_H, BatchContents, matched
from softassay.preparation.names import find_name
from softassay.store.frames import last_layout, read_frames
from softassay_models.data.exclusions import Exclusion

# The statuses of an assay that is its sample's present result.
STANDING = "valid", "undecided"


def exclude(
    db: Connection, stated: StatedExclusion, who: str, calculated_tags: Collection[str] = ()
) -> tuple[StoredExclusion, bool]:
    """Leave something out of every later training. Return the exclusion, and whether it is a new one.

    One thing can be left out for several reasons. The same reason again changes nothing.
    """
    batch = batches.find(db, stated.batch)
    if stated.kind != "batch" and batch.started_at is None:
        raise UserError(f"batch {batch.name} has not been inoculated, so it has no ages; enter its start first")
    placed = _placed(db, batch, matched(stated, _contents(db, batch, calculated_tags)))
    assert placed is not None, "a matched assay is stored"
    batch_id, scope = placed
    for standing in queries.list_exclusions(db, batch_id, "valid"):
        if (standing.scope, standing.reason) == (scope, stated.reason):
            return standing, False
    return record(db, queries.add(db, batch_id, scope, stated.reason, times.now(), who), who), True


def enter_from_file(db: Connection, exclusions: Sequence[Exclusion], who: str) -> tuple[int, list[str]]:
    """Store a mapping's exclusions. Return how many are new, and notes. A file never brings back what was undone."""
    added, notes = 0, []
    for exclusion in exclusions:
        batch = batches.find(db, exclusion.batch)
        if (placed := _placed(db, batch, exclusion)) is None:
            notes.append(f"this exclusion is not stored, because its assay is not: {exclusion}")
            continue
        batch_id, scope = placed
        known = queries.list_exclusions(db, batch_id)
        same = [each for each in known if (each.scope, each.reason) == (scope, exclusion.reason)]
        if not same:
            record(db, queries.add(db, batch_id, scope, exclusion.reason, times.now(), who), who)
            added += 1
        elif all(each.status == "void" for each in same):
            notes.append(f"this exclusion was undone by {same[-1].voided_by}, and is not stored again: {exclusion}")
    return added, notes


def void(db: Connection, exclusion: StoredExclusion, who: str, reason: str) -> StoredExclusion:
    """Undo an exclusion. Undoing it again changes nothing."""
    if not (reason := reason.strip()):
        raise UserError(f"give a reason for undoing the exclusion from batch {exclusion.batch}")
    if exclusion.status == "valid":
        queries.mark_void(db, exclusion.id, who, reason)
        old = {"left out of training": exclusion.by_age.description, "because": exclusion.reason}
        _audit(db, exclusion, who, "exclusion voided", old, None, reason)
    return queries.find(db, exclusion.id)


def record(db: Connection, exclusion: StoredExclusion, who: str, cause: audit.Values = None) -> StoredExclusion:
    """Audit that a batch has got an exclusion, and return that."""
    if exclusion.kind == "batch":
        _audit(db, exclusion, who, "batch left out of training", None, cause, exclusion.reason)
    else:
        new = {"left out": exclusion.by_age.description, **(cause or {})}
        _audit(db, exclusion, who, "data left out of training", None, new, exclusion.reason)
    return exclusion


def reasons_by_batch(db: Connection) -> dict[str, str]:
    """Return why whole batches are left out of training, by their ids."""
    reasons: dict[str, list[str]] = {}
    for exclusion in queries.list_exclusions(db, status="valid", kind="batch"):
        reasons.setdefault(exclusion.batch_id, []).append(exclusion.reason)
    return {batch_id: "; ".join(dict.fromkeys(own)) for batch_id, own in reasons.items()}


def _audit(
    db: Connection, about: StoredExclusion, who: str, action: str, old: audit.Values, new: audit.Values, reason: str
) -> None:
    subject = f"batch {about.batch}"
    audit.record(db, who, action, subject, old, new, reason, batch_id=about.batch_id, assay_id=about.assay_id)


def _contents(db: Connection, batch: StoredBatch, calculated_tags: Collection[str]) -> BatchContents:
    layout = last_layout(db, batch.vessel_id, batch.last)
    assay_ages_h: dict[str, list[float]] = {}
    for assay in queries.assay_places(db, batch.id):
        if assay.status in STANDING:
            assay_ages_h.setdefault(assay.analyte, []).append(batch.age_h(assay.sampled_at))

    def has_frames(stretch: Exclusion) -> bool:
        first, last = _time(batch, stretch.from_h), _time(batch, stretch.to_h)
        first = batch.first if first is None else max(first, batch.first)
        last = batch.last if last is None else min(last, batch.last)
        return any(True for _ in read_frames(db, batch.vessel_id, layout, first, last, page=1))

    return BatchContents(batch.name, [*without_probes(layout).names, *calculated_tags], assay_ages_h, has_frames)


def _time(batch: StoredBatch, age_h: float | None) -> int | None:
    return None if age_h is None else batch.first + round(age_h * times.HOUR)


def _placed(db: Connection, batch: StoredBatch, exclusion: Exclusion) -> tuple[str, Scope] | None:
    """Return the id of the exclusion's batch and its scope, or None for an assay that is not stored.

    A file's assay may since have been corrected, or moved to another batch.
    """
    first, last = _time(batch, exclusion.from_h), _time(batch, exclusion.to_h)
    if exclusion.kind != "assay" or first is None or exclusion.name is None:
        return batch.id, Scope(exclusion.kind, exclusion.name, first, last)
    places = queries.assay_places(db, batch.id)
    analyte = find_name(exclusion.name, {each.analyte for each in places})
    near = [each for each in places if each.analyte == analyte and abs(each.sampled_at - first) <= NEAR_H * times.HOUR]
    if not near:
        return None
    nearest = min(near, key=lambda each: (abs(each.sampled_at - first), each.status not in STANDING))
    assay_id, batch_id = queries.present_assay(db, nearest.id)
    return batch_id, Scope("assay", assay_id=assay_id)

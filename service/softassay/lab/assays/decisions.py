"""Voiding and accepting assays. A voided assay stays on record."""

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common.errors import Conflict
from softassay.lab.assays import queries
from softassay.lab.assays.queries import CURRENT, StoredAssay
from softassay.store import events


def subject(assay: StoredAssay, batch: StoredBatch) -> str:
    return f"{assay.analyte} at {batch.age_h(assay.sampled_at):.2f} h of batch {batch.name}"


def for_audit(assay: StoredAssay) -> dict[str, object]:
    return {"value": f"{assay.bound or ''}{assay.value:.12g} {assay.unit}", "status": assay.status}


def _find_current(db: Connection, assay_id: int) -> tuple[StoredAssay, StoredBatch]:
    assay = queries.find(db, assay_id)
    if assay.status not in CURRENT:
        raise Conflict(f"assay {assay_id} is already {assay.status}")
    return assay, batches.by_id(db, [assay.batch_id])[assay.batch_id]


def void(db: Connection, assay_id: int, who: str, reason: str) -> None:
    assay, batch = _find_current(db, assay_id)
    queries.withdraw(db, [assay_id], "void", reason)
    events.record(db, batch.vessel_id, "void", assay_id, who)
    _audit(db, assay, batch, who, "assay voided", "void", reason)


def accept(db: Connection, assay_id: int, who: str) -> None:
    """Vouch for an assay, so that sensors use it however implausible they find it."""
    assay, batch = _find_current(db, assay_id)
    if not assay.accepted:
        queries.mark_accepted(db, assay_id)
        events.record(db, batch.vessel_id, "accept", assay_id, who)
        _audit(db, assay, batch, who, "assay accepted", "accepted", None)


def _audit(
    db: Connection, assay: StoredAssay, batch: StoredBatch, who: str, action: str, status: str, reason: str | None
) -> None:
    old = for_audit(assay)
    new = old | {"status": status}
    audit.record(db, who, action, subject(assay, batch), old, new, reason, batch_id=batch.id, assay_id=assay.id)

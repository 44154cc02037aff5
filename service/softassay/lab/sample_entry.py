"""Logging, moving and voiding samples. A sample takes its results with it."""

from dataclasses import replace

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.lab.assays import decisions
from softassay.lab.assays import queries as assays
from softassay.lab.assays.history import BY_SAMPLE
from softassay.lab.assays.queries import StoredAssay
from softassay.lab.batch_lookup import SAME_SAMPLE, BatchLookup, Origin
from softassay.lab.bulk_entry import is_by_age
from softassay.lab.samples import queries
from softassay.lab.samples.queries import StoredSample
from softassay.store import events

# Within this time, an id that is logged again in the same batch is more likely a slip than another tube.
MIN_TIME_TO_REUSE_ID = times.HOUR


def log(db: Connection, plant: Plant, name: str, origin: Origin, after_feed: bool, who: str) -> StoredSample:
    """Record where and when a sample was drawn. The same sample again changes nothing."""
    batch, time = BatchLookup(db, plant).resolve(origin.after_feed() if after_feed else origin)
    sample = StoredSample(
        name=name.strip(),
        batch=batch,
        sampled_at=time,
        by_age=is_by_age(origin, batch),
        after_feed=after_feed,
        entered_at=times.now(),
        entered_by=who,
    )
    for known in queries.named(db, [name]):
        if _drawn_within(known, sample, SAME_SAMPLE):
            return known
    _check_id(db, sample)
    sample = replace(sample, id=queries.add(db, sample))
    assays.tie_to_sample(db, sample, SAME_SAMPLE)
    _audit(db, who, "sample logged", None, sample, {}, None)
    return sample


def move(
    db: Connection,
    plant: Plant,
    sample: StoredSample,
    origin: Origin | None,
    who: str,
    reason: str,
    after_feed: bool = False,
    name: str | None = None,
) -> StoredSample:
    """Correct where and when a sample was drawn, or its id. Without an origin it stays where it is."""
    _refuse_void(sample)
    moved = replace(sample, name=(name or sample.name).strip())
    if origin is not None:
        batch, time = BatchLookup(db, plant).resolve(origin.after_feed() if after_feed else origin)
        moved = replace(moved, batch=batch, sampled_at=time, by_age=is_by_age(origin, batch), after_feed=after_feed)
    if moved == sample:
        return sample
    _check_id(db, moved)
    queries.save(db, moved)
    has_moved = (moved.batch.id, moved.sampled_at) != (sample.batch.id, sample.sampled_at)
    results = assays.current_of_samples(db, [sample.id]) if has_moved else []
    if results:
        _move_results(db, results, sample, moved, who, reason)
    assays.tie_to_sample(db, moved, SAME_SAMPLE)
    _audit(db, who, "sample corrected", sample, moved, {"results moved": len(results)} if results else {}, reason)
    return moved


def void(db: Connection, sample: StoredSample, who: str, reason: str) -> None:
    """Void a sample and its results. Its id can then be logged again."""
    _refuse_void(sample)
    for result in assays.current_of_samples(db, [sample.id]):
        decisions.void(db, result.id, who, reason)
    queries.save(db, replace(sample, status="void", void_reason=reason))
    _audit(db, who, "sample voided", sample, sample, {"status": "void"}, reason)


def _move_results(
    db: Connection, results: list[StoredAssay], old: StoredSample, new: StoredSample, who: str, reason: str
) -> None:
    """Replace each result by a copy at the new place. The old rows stay, since past estimates were made with them."""
    analytes = {each.analyte for each in results}
    for other in assays.list_assays(db, new.batch.id):
        in_the_way = other.sample_id is None and abs(other.sampled_at - new.sampled_at) < SAME_SAMPLE
        if in_the_way and other.status in assays.CURRENT and other.analyte in analytes:
            raise Conflict(f"there is already a result for {decisions.subject(other, new.batch)}; void one of the two")
    copies = [
        replace(
            each,
            batch_id=new.batch.id,
            sampled_at=new.sampled_at,
            by_age=new.by_age,
            stated=BY_SAMPLE,
            held=False,
            # A person vouched for it against the estimates of its old batch.
            accepted=each.accepted and new.batch.id == old.batch.id,
            entered_at=times.now(),
            entered_by=who,
            replaces_id=each.id,
            reason=reason,
        )
        for each in results
    ]
    note = f"the sample was moved to {new.time_h:.1f} h of batch {new.batch.name}: {reason}"
    assays.withdraw(db, [each.id for each in results], "replaced", note)
    copy_ids = assays.add_all(db, copies)
    # An imported batch has no engine to tell.
    if old.batch.vessel:
        events.record_many(db, "void", [(old.batch.vessel_id, each.id) for each in results], who)
    if new.batch.vessel:
        events.record_many(db, "assay", [(new.batch.vessel_id, key) for key in copy_ids], who)


def _drawn_within(one: StoredSample, other: StoredSample, span: int) -> bool:
    return one.batch.id == other.batch.id and abs(one.sampled_at - other.sampled_at) < span


def _check_id(db: Connection, sample: StoredSample) -> None:
    if not sample.name:
        raise UserError("the sample id is empty; type it as it is written on the tube")
    for known in queries.named(db, [sample.name]):
        if known.id != sample.id and _drawn_within(known, sample, MIN_TIME_TO_REUSE_ID):
            raise Conflict(
                f"a sample {known.name!r} is already logged at {known.time_h:.1f} h of batch {known.batch.name}; "
                "correct that one, or give this one another id"
            )


def _refuse_void(sample: StoredSample) -> None:
    if sample.status == "void":
        raise Conflict(f"sample {sample.name} is already void; log it again if it should count")


def _audit(
    db: Connection,
    who: str,
    action: str,
    old: StoredSample | None,
    new: StoredSample,
    effects: dict[str, object],
    reason: str | None,
) -> None:
    audit.record(
        db,
        who,
        action,
        f"sample {(old or new).name}",
        _for_audit(old) if old else None,
        _for_audit(new) | effects,
        reason,
        batch_id=new.batch.id,
        other_batch_id=old.batch.id if old and old.batch.id != new.batch.id else None,
        sample_id=new.id,
    )


def _for_audit(sample: StoredSample) -> dict[str, object]:
    values: dict[str, object] = {"id": sample.name, "batch": sample.batch.name, "time_h": round(sample.time_h, 4)}
    return values | ({"after_feed": True} if sample.after_feed else {})

"""Following a backlog's batch signals, and fitting what they show to the batches on both sides of its gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from softassay.live.framing import Frame
from softassay.live.lifecycle import ID, MIN_TURNAROUND, USUAL_TURNAROUND, Lifecycle, LiveBatch
from softassay.store.frames import Gap
from softassay.store.outages import Outage

BatchChange = tuple[LiveBatch | None, LiveBatch]


@dataclass(frozen=True)
class Surroundings:
    """What the store knows around a gap."""

    gap: Gap
    gaps_left: Sequence[tuple[int, int]]
    """What remains of it after the backlog."""
    following: Sequence[LiveBatch]
    """The batches that were opened after the backlog's first frame."""
    end_is_a_guess: bool
    """Whether the signals ended the batch before, rather than a person."""
    has_last_word: bool
    """Whether no frame after the gap names a batch."""


def batch_changes(lifecycle: Lifecycle, frames: Sequence[Frame], around: Surroundings) -> list[BatchChange]:
    """Return what the frames change about the vessel's batches, as pairs of old and new.

    `lifecycle` stands at the batch that was opened last before the frames.
    """
    previous, last, gap, following = lifecycle.batch, frames[-1].time, around.gap, around.following
    if previous and around.end_is_a_guess and previous.ended_at is not None and previous.ended_at >= gap.after:
        lifecycle.batch = replace(previous, ended_at=None)
    seen = {lifecycle.batch.id: lifecycle.batch} if lifecycle.batch else {}
    gap_starts = {until: after for after, until in around.gaps_left}
    for frame in frames:
        lifecycle.observe(frame.time, frame.signals, gap_since=gap_starts.get(frame.time))
    seen |= {new.id: new for _, new in lifecycle.changes}

    changes: list[BatchChange] = []
    next_opening = following[0].opened_at if following else None
    if previous:
        now = seen.pop(previous.id)
        if not previous.over_at(gap.until) and not around.has_last_word:
            # The frames on both sides have this batch's id. Only a person can split it between them.
            ran_on = now.ended_at is None and all(ID in frame.signals for frame in frames)
            outages = _narrowed(previous.outages, around) if ran_on else previous.outages
            return [(previous, replace(now, ended_at=previous.ended_at, outages=outages))]
        if now.ended_at is None and previous.ended_at is not None:
            now = replace(now, ended_at=max(previous.ended_at, last))
        changes.append((previous, _ended_before(now, next_opening)))
    unmatched = list(following)
    for batch in seen.values():
        if unmatched and _is_same_run(batch, unmatched[0], last):
            changes.append((stored := unmatched.pop(0), _merged(stored, batch)))
        elif not unmatched or batch.opened_at < unmatched[0].opened_at:
            if batch.ended_at is None and not around.has_last_word:
                batch = replace(batch, ended_at=last)
            changes.append((None, _ended_before(batch, unmatched[0].opened_at if unmatched else None)))
    return changes


def _narrowed(outages: tuple[Outage, ...], around: Surroundings) -> tuple[Outage, ...]:
    """Return a batch's unconfirmed outages, where the backlog has shown that it ran on through part of one."""
    if (filled := Outage(around.gap.after, around.gap.until)) not in outages:
        return outages
    left = [Outage(after, until) for after, until in around.gaps_left if until - after >= USUAL_TURNAROUND]
    return tuple(sorted({*outages, *left} - {filled}))


def _ended_before(batch: LiveBatch, time: int | None) -> LiveBatch:
    if time is None or batch.ended_at is None or batch.ended_at < time:
        return batch
    return replace(batch, ended_at=time - 1)


def _is_same_run(seen: LiveBatch, stored: LiveBatch, last_frame: int) -> bool:
    """Say whether a batch that the backlog shows is one that the store has from later frames, or from a person."""
    if seen.ended_at is not None and seen.ended_at < stored.opened_at:
        return False
    if stored.label is None:
        return stored.opened_at <= last_frame
    if seen.started_at is None or stored.started_at is None:
        return stored.has_label(seen.label)
    return stored.has_label(seen.label) and abs(seen.started_at - stored.started_at) < MIN_TURNAROUND


def _merged(stored: LiveBatch, seen: LiveBatch) -> LiveBatch:
    if seen.started_at is not None and (stored.started_at is None or not stored.start_known):
        stored = replace(stored, started_at=seen.started_at, start_known=seen.start_known)
    return replace(stored, opened_at=min(stored.opened_at, seen.opened_at), recipe=stored.recipe or seen.recipe)

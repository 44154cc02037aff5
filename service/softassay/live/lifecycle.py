"""Which batch a vessel is in, from its signals and from what people entered."""

import uuid
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import NamedTuple

from softassay.common import times
from softassay.common.batch_names import name_key, tidy_name
from softassay.config.vessels import BatchNodes
from softassay.live.framing import Signal
from softassay.live.held_values import NEVER
from softassay.store.outages import Outage, inside

ID, RECIPE, AGE, INOCULATED, HARVESTED = "batch", "recipe", "time_h", "inoculated", "harvested"
MAX_BATCH_H = 100_000
# After an outage of this length, an age tag that has started again is believed to show a new batch.
MIN_TURNAROUND = times.HOUR
# Harvest, cleaning, sterilisation and inoculation do not usually fit in less. Only a longer outage raises a question.
USUAL_TURNAROUND = 4 * times.HOUR
# How far an age tag may differ from the batch's age, and still show that it is the same batch.
AGE_TOLERANCE = times.HOUR


@dataclass(frozen=True)
class LiveBatch:
    """A batch as the engine knows it. The fields are those of the stored batch."""

    id: str
    name: str
    """In a batch that the signals opened, only a proposal: the store numbers a name that is taken."""
    label: str | None
    recipe: str | None
    opened_at: int
    started_at: int | None = None
    ended_at: int | None = None
    start_known: bool = True
    outages: tuple[Outage, ...] = ()
    reopened_at: int | None = None
    recipe_emptied_at: int | None = None

    @property
    def open_outages(self) -> list[Outage]:
        """The outages after which this may be another batch, oldest first."""
        return inside(self.outages, self.started_at, self.ended_at)

    def has_label(self, label: str | None) -> bool:
        """Say whether this is its id in the control system, in any spelling."""
        if label is None or self.label is None or label == self.label:
            return label == self.label
        return name_key(label) == name_key(self.label)

    def running_at(self, time: int) -> bool:
        return self.started_at is not None and self.started_at <= time and not self.over_at(time)

    def over_at(self, time: int) -> bool:
        return self.ended_at is not None and self.ended_at < time


class Inoculation(NamedTuple):
    time: int
    is_known: bool
    """False where the time is a guess."""


def _text(signal: Signal) -> str:
    """Return the id that a signal shows. It is empty if the id is taken down."""
    return tidy_name(str(signal.value or ""))


def _is_newer(signal: Signal, overruled_at: int | None) -> bool:
    """Say whether a signal has changed since a person overruled it, if one has."""
    return overruled_at is None or signal.since > overruled_at


class Lifecycle:
    """Follows one vessel's batch signals from frame to frame.

    `batch` is the vessel's latest batch, running or not. `changes` collects what the signals did to batches, as pairs
    of old and new.
    """

    def __init__(self, vessel: str, nodes: BatchNodes, pushed: bool, zone: tzinfo) -> None:
        self.vessel, self.nodes, self.pushed, self.zone = vessel, nodes, pushed, zone
        self.batch: LiveBatch | None = None
        self.upcoming: list[LiveBatch] = []
        """Batches that were entered by hand, for times that the vessel's frames have not reached."""
        self.discarded: LiveBatch | None = None
        """The last batch that a person discarded. The signals that still show it open no other."""
        self.free_since = NEVER
        """When the batch before `batch` ended."""
        self.released: int | str | None = None
        """The last frame at which an ended batch's id was taken down. Database format 0001 has that batch's id."""
        self.changes: list[tuple[LiveBatch | None, LiveBatch]] = []
        self._saw_not_inoculated = False

    @property
    def newest(self) -> LiveBatch | None:
        """The batch that is running, whether or not the frames have reached it. Without one, it is `batch`."""
        return next((each for each in reversed(self.upcoming) if each.ended_at is None), self.batch)

    def observe(self, time: int, signals: dict[str, Signal], gap_since: int | None = None) -> None:
        """Take in one frame's signals. `gap_since` is the last frame before an outage that ends with this one."""
        self._saw_not_inoculated &= gap_since is None
        if gap_since is not None and time - gap_since >= MIN_TURNAROUND:
            self._look_for_missed_end(gap_since, signals)
            self._note_outage(Outage(gap_since, time))
        while self.upcoming and self.upcoming[0].opened_at <= time:
            self._make_current(self.upcoming.pop(0))
        if self.batch and self.batch.ended_at is None:
            self._look_for_end(self.batch, time, signals)
        if self.batch is None or self.batch.over_at(time):
            self._look_for_batch(time, signals)
        if (batch := self.batch) and batch.ended_at is None:
            if batch.started_at is None and (start := self._inoculation(signals)):
                opened_at = min(batch.opened_at, start.time)
                batch = replace(batch, started_at=start.time, start_known=start.is_known, opened_at=opened_at)
            recipe = signals.get(RECIPE)
            if batch.recipe is None and recipe and recipe.value and _is_newer(recipe, batch.recipe_emptied_at):
                batch = replace(batch, recipe=str(recipe.value))
            if batch.outages and self._age_agrees(batch, signals):
                batch = replace(batch, outages=())
            self._update(batch)
        # Only a change that we saw happen can be trusted: a server that restarts stamps old values anew.
        self._saw_not_inoculated = (seen := signals.get(INOCULATED)) is not None and not seen.value

    def _update(self, batch: LiveBatch) -> None:
        if batch is not self.batch:
            self.changes.append((self.batch, batch))
            self.batch = batch

    def _make_current(self, batch: LiveBatch) -> None:
        if self.batch:
            if self.batch.ended_at is None:
                self._end(self.batch, batch.opened_at)
            self.free_since = self.batch.ended_at or NEVER
        self.batch = batch

    def _end(self, batch: LiveBatch, before: int) -> None:
        self._update(replace(batch, ended_at=max(before - 1, batch.started_at or batch.opened_at)))

    def _look_for_missed_end(self, gap_since: int, signals: dict[str, Signal]) -> None:
        """If the age tag dates an inoculation inside the outage, another batch is running, whatever its id."""
        batch, start = self.batch, self._inoculation(signals, gap_since)
        if (
            batch
            and batch.started_at is not None
            and batch.ended_at is None
            and AGE in signals
            and start
            and start.is_known
        ):
            self._end(batch, gap_since + 1)

    def _note_outage(self, outage: Outage) -> None:
        """Note an outage in which the signals could have shown a whole turnaround without our seeing it."""
        batch = self.batch
        if batch is None or not batch.running_at(outage.until) or outage.until - outage.after < USUAL_TURNAROUND:
            return
        # Where people enter all batches by hand, an outage hides nothing about them.
        if batch.label or self.nodes.inoculated or self.nodes.harvested or self.nodes.age:
            self._update(replace(batch, outages=(*batch.outages, outage)))

    def _age_agrees(self, batch: LiveBatch, signals: dict[str, Signal]) -> bool:
        """Say whether the age tag has counted on through all of the batch's outages, so that it is one batch."""
        age = signals.get(AGE)
        if age is None or isinstance(age.value, str) or batch.started_at is None:
            return False
        difference = age.since - age.value * times.HOUR - batch.started_at
        return age.since > batch.outages[-1].after and abs(difference) <= AGE_TOLERANCE

    def _look_for_end(self, batch: LiveBatch, time: int, signals: dict[str, Signal]) -> None:
        label, harvested = signals.get(ID), signals.get(HARVESTED)
        is_harvested = harvested and harvested.value and _is_newer(harvested, batch.reopened_at)
        if batch.started_at is not None and harvested and is_harvested and harvested.since > batch.started_at:
            self._end(batch, harvested.since)
        elif label and batch.label is None:
            if _text(label):
                self._update(replace(batch, label=_text(label)))
        elif label and not batch.has_label(_text(label)):
            has_settled = self.pushed or time - label.since >= self.nodes.settle
            if has_settled and _is_newer(label, batch.reopened_at):
                self._end(batch, label.since)

    def _look_for_batch(self, time: int, signals: dict[str, Signal]) -> None:
        free_since = NEVER if self.batch is None or self.batch.ended_at is None else self.batch.ended_at
        last = self._shown_last()
        shown_until = NEVER if last is None or last.ended_at is None else last.ended_at
        if (label := signals.get(ID)) is None:
            if self.nodes.id is None and (start := self._inoculation(signals, shown_until)):
                self._open(f"{self.vessel}-{times.to_datetime(start.time, self.zone):%Y%m%d-%H%M}", None, start.time)
        elif not (text := _text(label)):
            if last:
                self.released = time
        elif not self._is_entered_ahead(text) and (
            last is None
            or not last.has_label(text)
            or self._was_released(last)
            or self._inoculation(signals, shown_until)
        ):
            self._open(text, text, min(time, max(label.since, free_since + 1)))

    def _shown_last(self) -> LiveBatch | None:
        """Return the batch that the signals showed last. They open another only by showing something new."""
        batch, discarded = self.batch, self.discarded
        if discarded is None or batch is None:
            return batch or discarded
        # One that was entered by hand and never met an id has not taken over from the batch before it.
        has_taken_over = discarded.label is not None or batch.label is None
        return discarded if has_taken_over and (discarded.ended_at or NEVER) > (batch.ended_at or NEVER) else batch

    def _is_entered_ahead(self, label: str) -> bool:
        """Say whether a person has already entered the next batch under this id, for a time that is yet to come."""
        return bool(self.upcoming) and name_key(self.upcoming[0].label or self.upcoming[0].name) == name_key(label)

    def _was_released(self, batch: LiveBatch) -> bool:
        """Say whether the batch's id was taken down. A time stays true when a person splits or merges the batch."""
        if isinstance(self.released, int):
            return self.released > batch.opened_at
        return self.released == batch.id

    def _open(self, name: str, label: str | None, at: int) -> None:
        batch = LiveBatch(uuid.uuid4().hex, name, label, None, at)
        self._make_current(batch)
        self.changes.append((None, batch))

    def _inoculation(self, signals: dict[str, Signal], free_since: int | None = None) -> Inoculation | None:
        """Return the inoculation that the signals show, unless it lies before `free_since` and so is an old one."""
        inoculated, age = signals.get(INOCULATED), signals.get(AGE)
        if self.nodes.inoculated and not (inoculated and inoculated.value):
            return None
        counting = age and isinstance(age.value, float) and age.value < MAX_BATCH_H
        if inoculated and self._saw_not_inoculated:
            start = Inoculation(inoculated.since, True)
        elif age and counting and (float(age.value) > 0 or (self.pushed and age.value == 0)):
            start = Inoculation(age.since - round(float(age.value) * times.HOUR), True)
        elif inoculated:
            start = Inoculation(inoculated.since, bool(age and age.value == 0))
        else:
            return None
        return start if start.time > (self.free_since if free_since is None else free_since) else None

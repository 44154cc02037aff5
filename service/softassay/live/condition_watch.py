"""Taking a batch's conditions from its recipe and from its vessel's signals."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from softassay.common.times import HOUR
from softassay.config.mapping import key_of
from softassay.config.plant import Plant
from softassay.live.condition_signals import PREFIX, name_and_unit_of
from softassay.live.framing import Frame, Signal
from softassay.live.lifecycle import ID, LiveBatch
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.stored_conditions import default_rows, has_value, new_row, recipe_defaults
from softassay.store.conditions import StoredCondition

# A node that changes more often than this is a running measurement, whose values at inoculation are the ones wanted.
MAX_VALUES_FROM_SOURCE = 5

ConditionRows = Mapping[str, Sequence[StoredCondition]]
"""All rows of some batches, oldest first, by batch id."""


@dataclass(eq=False)
class ConditionWatch:
    """Knows the conditions of one vessel's present and coming batches, and adds those that the plant gives.

    A signal's value is taken at inoculation, or whenever it first has one. A recipe system may write a little late, so
    a change is followed for `within` after inoculation. A later one is most likely meant for the next batch.
    """

    who: str = ""
    pushed: bool = False
    within: int = 0
    defaults: Mapping[str, Sequence[ConditionRecord]] = field(default_factory=dict)
    """By recipe."""
    rows: ConditionRows = field(default_factory=dict)
    """It is replaced and never changed, so that a rebuild can tell whether it is out of date."""
    _last_seen: object = None

    @classmethod
    def of(cls, plant: Plant, vessel: str) -> "ConditionWatch":
        config = plant.vessels[vessel]
        defaults = {recipe: recipe_defaults(plant, recipe) for recipe in plant.recipes}
        return cls(f"{config.source} (source)", plant.source_of(vessel).is_pushed, config.conditions_within, defaults)

    def know(self, rows: ConditionRows) -> None:
        """Go on from the stored rows."""
        self.rows, self._last_seen = rows, None

    def forget(self, batch_id: str) -> None:
        self.rows = {key: rows for key, rows in self.rows.items() if key != batch_id}

    def take_defaults(self, changes: Iterable[tuple[LiveBatch | None, LiveBatch]]) -> list[StoredCondition]:
        """Return the new rows of the batches that these changes give a recipe."""
        new = []
        for old, batch in changes:
            if batch.recipe in self.defaults and batch.recipe and not (old and old.recipe):
                new += self._keep(default_rows(self.defaults[batch.recipe], batch.id, batch.recipe, self.who))
        return new

    def take_signals(self, batch: LiveBatch, frame: Frame, free_since: int) -> list[StoredCondition]:
        """Return the new rows that a frame of a running batch gives. The batch before it ended at `free_since`."""
        # A node that is not written again may well be right, but what was pushed for the last batch is for that alone.
        shown = {
            channel: signal
            for channel, signal in frame.signals.items()
            if channel.startswith(PREFIX) and (signal.since > free_since or not self.pushed)
        }
        if not shown:
            return []
        seen = batch.id, [(channel, signal.value) for channel, signal in shown.items()]
        if seen == self._last_seen:
            return []
        # The next batch's id has to stand for a while before it ends this one, and its conditions may come with it.
        if batch.label and (label := frame.signals.get(ID)) and label.value != batch.label:
            return []
        self._last_seen = seen
        # After plant.toml has changed a unit, the old channel is still held beside the new one.
        newest = {}
        for channel, signal in sorted(shown.items(), key=lambda item: item[1].since):
            name, unit = name_and_unit_of(channel)
            newest[name] = ConditionRecord(name, signal.value, None if isinstance(signal.value, str) else unit), signal
        return self._keep(
            [
                new_row(record, batch.id, "source", self.who, _reason(batch, signal, free_since))
                for record, signal in newest.values()
                if self._is_news(batch, record, signal, frame.time)
            ]
        )

    def _is_news(self, batch: LiveBatch, record: ConditionRecord, signal: Signal, time: int) -> bool:
        key, closes_at = key_of(record.name), (batch.started_at or 0) + self.within
        taken = [row for row in self.rows.get(batch.id, ()) if row.origin == "source" and row.key == key]
        if not taken:
            return True
        # A backlog is older than the frames after it, whose value may already be the correction of this one.
        is_outdated = time < (taken[-1].first_frame or 0) <= closes_at
        is_followed = signal.since <= closes_at and len(taken) < MAX_VALUES_FROM_SOURCE
        return is_followed and not is_outdated and not has_value(taken[-1], record)

    def _keep(self, new: list[StoredCondition]) -> list[StoredCondition]:
        for row in new:
            self.rows = {**self.rows, row.batch_id: [*self.rows.get(row.batch_id, ()), row]}
        return new


def _reason(batch: LiveBatch, signal: Signal, free_since: int) -> str:
    if signal.since <= free_since:
        return "not written since the batch before; check that it holds for this one"
    if (age_h := (signal.since - (batch.started_at or 0)) / HOUR) >= 0.01:
        return f"given {age_h:.2f} h after inoculation"
    return "given at inoculation"

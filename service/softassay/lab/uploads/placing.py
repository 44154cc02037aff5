"""Where each row of a lab file belongs: by the analyst's answer, by its logged sample, or as the file says."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.batch_names import name_key, usable_name
from softassay.common.errors import NotFound, UserError
from softassay.config.plant import Plant
from softassay.importer.questions import Choice, without_advice
from softassay.importer.samples import unknown_sample
from softassay.lab import sample_entry
from softassay.lab.batch_lookup import AFTER_HARVEST, BatchLookup, Origin
from softassay.lab.samples import queries as samples
from softassay.lab.samples.matching import SampleFinder, SampleMatch
from softassay.lab.samples.queries import StoredSample, sample_key
from softassay.lab.uploads.answers import Answers, SampleAnswer
from softassay.lab.uploads.columns import Row
from softassay.preparation.names import find_name

MAX_CHOICES = 5


@dataclass(frozen=True)
class Placed:
    origin: Origin
    sample: StoredSample | None = None


@dataclass(frozen=True)
class Skipped:
    by_rule: bool
    """Whether it is left out because it is not logged, rather than by an answer about this sample."""


@dataclass(frozen=True)
class Unplaced:
    cause: str
    choices: list[Choice] = field(default_factory=list)
    is_unknown: bool = False
    """Whether it has an id that is not logged, and no place of its own."""
    error: UserError | None = None
    """What a program is told, if that is more than the cause."""


Placement = Placed | Skipped | Unplaced


def key_of_sample(row: Row, plant: Plant) -> str:
    """The key that rows share if one answer places them. Ids are used again, so the day and batch are part of it."""
    day = plant.local_time(row["written_time"]) if row["sample"] else None
    parts = sample_key(row["sample"] or ""), row["named_batch"], row["vessel"], day and day.date().isoformat()
    return "|".join(part or "" for part in (*parts, None if row["sample"] else row["sheet"]))


class Placer:
    """Places the rows of one file. An answer may log or move a sample, so it works in a writing transaction."""

    def __init__(
        self, db: Connection, plant: Plant, finder: SampleFinder, answers: Answers, who: str, upload_id: int | None
    ) -> None:
        self._db, self._plant, self._finder, self._answers = db, plant, finder, answers
        self._who, self._upload_id = who, upload_id
        self._lookup = BatchLookup(db, plant)
        self.placed_by_time = False
        """Whether any row got its batch from its time alone."""

    def place(self, key: str, rows: Sequence[Row]) -> list[Placement]:
        """The placement of each of the rows, which share one key."""
        answer = self._answers.samples.get(key, SampleAnswer())
        if answer.skip:
            return [Skipped(by_rule=False)] * len(rows)
        try:
            if sample := self._answered_sample(answer, rows[0]):
                return [Placed(sample.origin, sample)] * len(rows)
        except UserError as error:
            return [Unplaced(str(error))] * len(rows)
        analytes = {row["analyte"] for row in rows}
        by_line: dict[object, Placement] = {}
        for row in rows:
            if row["row"] not in by_line:
                by_line[row["row"]] = self._place_row(key, row, answer, analytes)
        return [by_line[row["row"]] for row in rows]

    def _answered_sample(self, answer: SampleAnswer, row: Row) -> StoredSample | None:
        """The logged sample that the answer chooses, moves or logs."""
        if answer.number is not None:
            sample = samples.find(self._db, answer.number)
            if sample.status != "valid":
                raise UserError(f"sample {sample.name} has been voided")
            if not answer.move:
                return sample
            origin = self._moved_origin(row, sample)
            reason = "a lab file says that it is from there"
            return sample_entry.move(self._db, self._plant, sample, origin, self._who, reason)
        if row["sample"] and (answer.time is not None or answer.time_h is not None):
            # It is logged, so that it can be moved later, and so that other analysers' files find it.
            origin = Origin(answer.batch or row["batch"], None, self._plant.timestamp(answer.time), answer.time_h)
            return sample_entry.log(self._db, self._plant, row["sample"], origin, after_feed=False, who=self._who)
        return None

    def _moved_origin(self, row: Row, sample: StoredSample) -> Origin:
        """The batch or vessel that the row names. The sample keeps its time, unless the row tells when it was drawn."""
        batch = row["named_batch"] if self._is_batch(row["named_batch"]) else None
        vessel = None if batch else find_name(row["vessel"] or "", self._plant.vessels)
        if row["time"] is not None or (batch and row["time_h"] is not None):
            return Origin(batch, vessel, row["time"], row["time_h"])
        return Origin(batch, vessel, sample.sampled_at if sample.batch.dated else None, sample.time_h)

    def _place_row(self, key: str, row: Row, answer: SampleAnswer, analytes: set[str]) -> Placement:
        match = SampleMatch()
        if row["sample"] and not answer.batch:
            named = row["named_batch"] or row["sheet"], row["vessel"], row["written_time"]
            match = self._finder.find(row["sample"], *named, analytes, self._upload_id)
        if match.sample and match.conflict:
            return self._conflict(key, row, match.sample, match.conflict)
        if match.sample:
            return Placed(match.sample.origin, match.sample)
        origin = self._own_origin(row, answer)
        found = self._checked(key, row, origin)
        if isinstance(found, Placed):
            return found
        if match.candidates:
            cause = f"the id {row['sample']} is logged, but it is not clear which sample it means here"
            return Unplaced(cause, [self._choosing(key, each) for each in match.candidates[:MAX_CHOICES]])
        if row["sample"] and not answer.batch:
            return Skipped(by_rule=True) if self._answers.settings.skip_unlogged else replace(found, is_unknown=True)
        return found

    def _own_origin(self, row: Row, answer: SampleAnswer) -> Origin:
        """The place that the file gives, with the batch of the answer if there is one."""
        if answer.batch:
            return Origin(answer.batch, None, row["time"], row["time_h"])
        batch = row["batch"] or (row["sheet"] if self._is_batch(row["sheet"]) else None)
        vessel = row["vessel"] and find_name(row["vessel"], self._plant.vessels)
        if not row["analyser"]:  # An analyser's field for the vessel is free text, such as "3L Bioreactor".
            vessel = vessel or row["vessel"]
        by_time = self._answers.settings.batch_by_time and not (batch or vessel)
        if by_time and len(running := self._running_at(row["time"])) == 1:
            batch, self.placed_by_time = running[0].name, True
        return Origin(batch, vessel, row["time"], row["time_h"])

    def _checked(self, key: str, row: Row, origin: Origin) -> Placed | Unplaced:
        """A row without an id whose time does not fit its batch counts as placed. That error is shown on its line."""
        if origin.time is None and origin.time_h is None:
            error = unknown_sample(row["sample"])
            if (written := self._plant.local_time(row["written_time"])) is None:
                return Unplaced(without_advice(error), error=error)
            cause = "it is not logged, and the file's time may be that of measuring"
            as_written = {key: {"batch": row["named_batch"], "time": written.isoformat()}}
            choices = [Choice(f"Batch {row['named_batch']} at this time", {"samples": as_written})]
            return Unplaced(cause, choices if self._is_batch(row["named_batch"]) else [], error=error)
        if not origin.batch and not origin.vessel:
            cause = "the file names no batch or vessel for it"
            return Unplaced(cause, self._batch_choices(key, origin.time))
        try:
            self._lookup.resolve(origin)
        except UserError as error:
            if row["sample"] or isinstance(error, NotFound):
                return Unplaced(str(error), self._batch_choices(key, origin.time))
        return Placed(origin)

    def _conflict(self, key: str, row: Row, sample: StoredSample, named: str) -> Unplaced:
        cause = f"the file names {named} for {row['sample']}, which is logged in {self._describe(sample)}"
        choices = [
            Choice(f"The log is right: {sample.batch.name}", {"samples": {key: {"number": sample.id}}}),
            Choice(f"The file is right: move it to {named}", {"samples": {key: {"number": sample.id, "move": True}}}),
        ]
        if row["batch"] and (row["time"] is not None or row["time_h"] is not None):
            choices.append(Choice("It is another sample with this id", {"samples": {key: {"batch": row["batch"]}}}))
        return Unplaced(cause, choices, error=UserError(f"{cause}; correct the file, or move the sample"))

    def _choosing(self, key: str, sample: StoredSample) -> Choice:
        return Choice(f"The one in {self._describe(sample)}", {"samples": {key: {"number": sample.id}}})

    def _describe(self, sample: StoredSample) -> str:
        drawn = f" ({times.show(sample.sampled_at, self._plant.timezone)})" if sample.batch.dated else ""
        return f"batch {sample.batch.name} at {sample.time_h:.1f} h{drawn}"

    def _batch_choices(self, key: str, time: int | None) -> list[Choice]:
        running = self._running_at(time)[:MAX_CHOICES]
        return [Choice(f"Batch {each.name}", {"samples": {key: {"batch": each.name}}}) for each in running]

    def _running_at(self, time: int | None) -> list[StoredBatch]:
        if time is None:
            return []
        started = (each for each in self._batches if each.dated and each.started_at is not None)
        return [each for each in started if (each.started_at or 0) <= time <= each.last + AFTER_HARVEST]

    def _is_batch(self, name: str | None) -> bool:
        return name is not None and name_key(usable_name(name)) in self._batch_names

    @cached_property
    def _batches(self) -> list[StoredBatch]:
        return batches.list_batches(self._db)

    @cached_property
    def _batch_names(self) -> set[str]:
        return {name_key(each.name) for each in self._batches}

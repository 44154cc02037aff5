"""Finding the logged sample that an id means. Labs use ids such as "1" again, so an id alone may not tell."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.lab.samples import queries
from softassay.lab.samples.queries import StoredSample, sample_key
from softassay.store.vessels import list_vessels

# An analyser's clock may be behind the plant's, most often because it has missed the change to summer time.
ANALYSER_CLOCK_SLACK = 2 * times.HOUR
# Samples with one id that were drawn within this time may all be waiting at the analyser.
SAME_SHIFT = 12 * times.HOUR
# A result that is measured this long after the harvest is more likely of another sample with the same id.
LONG_AFTER_HARVEST = 14 * 24 * times.HOUR


@dataclass(frozen=True)
class SampleMatch:
    """The sample that an id means. With candidates but no sample, a person has to choose."""

    sample: StoredSample | None = None
    candidates: list[StoredSample] = field(default_factory=list)
    """Every sample with this id, last drawn first."""
    conflict: str | None = None
    """The batch or vessel that was named with the id, as in "batch B2", if the sample is logged in another."""


class SampleFinder:
    """Matches the ids of one file or request, whatever their case and spaces. Voided samples do not count."""

    def __init__(self, db: Connection, names: Collection[str]) -> None:
        self._db = db
        self._by_key: dict[str, list[StoredSample]] = defaultdict(list)
        self._analytes: dict[int, set[str]] = defaultdict(set)
        self._uploads: dict[int, set[int | None]] = defaultdict(set)
        for sample in sorted(queries.named(db, names), key=lambda each: -each.sampled_at):
            self._by_key[sample_key(sample.name)].append(sample)
        for sample_id, analyte, upload_id in queries.results_by_name(db, names):
            self._analytes[sample_id].add(analyte)
            self._uploads[sample_id].add(upload_id)

    def is_logged(self, name: str) -> bool:
        return sample_key(name) in self._by_key

    def find(
        self,
        name: str,
        batch: str | None = None,
        vessel: str | None = None,
        time: int | None = None,
        analytes: Collection[str] = (),
        upload_id: int | None = None,
    ) -> SampleMatch:
        """Match an id by what came with it. `time` is when the sample was drawn or measured.

        A `batch` or `vessel` that is not the name of one is free text, and is ignored.
        """
        candidates = self._by_key.get(sample_key(name), [])
        if not candidates:
            return SampleMatch()
        left, conflict = candidates, None
        for kind, text in (("batch", batch), ("vessel", vessel)):
            if text and sample_key(text) in self._known_names[kind]:
                there = [each for each in left if sample_key(text) in _names_of(each.batch)[kind]]
                if not there:
                    conflict = conflict or f"{kind} {text}"
                left = there or left
        if time is not None:
            left = _drawn_last_before(left, time)
        if stored_before := [each for each in left if upload_id and upload_id in self._uploads[each.id]]:
            left = stored_before
        else:
            batch_is_named = batch is not None and all(sample_key(batch) == sample_key(e.batch.name) for e in left)
            if not batch_is_named:
                left = [each for each in left if not self._is_past(each, left, time, analytes)]
            if len(left) > 1:
                left = [each for each in left if not self._has_results(each, analytes)]
        if len(left) != 1:
            return SampleMatch(candidates=candidates)
        return SampleMatch(left[0], candidates, conflict)

    def _has_results(self, sample: StoredSample, analytes: Collection[str]) -> bool:
        """Say whether the sample has had a result of one of the analytes, or of any if none is given."""
        known = self._analytes[sample.id]
        return bool(known.intersection(analytes) if analytes else known)

    def _is_past(
        self, sample: StoredSample, namesakes: list[StoredSample], time: int | None, analytes: Collection[str]
    ) -> bool:
        """Say whether the lab has left the sample's batch behind, so that its id alone no longer means it."""
        end = sample.batch.last
        if any(other.sampled_at > end and other.batch != sample.batch for other in namesakes):
            return True
        if time is not None and sample.batch.dated and time - end > LONG_AFTER_HARVEST:
            return True
        until = times.FOREVER if time is None else time
        another_has_begun = any(end < (other.started_at or 0) <= until for other in self._batches)
        return another_has_begun and self._has_results(sample, analytes)

    @cached_property
    def _batches(self) -> list[StoredBatch]:
        return batches.list_batches(self._db)

    @cached_property
    def _known_names(self) -> dict[str, set[str]]:
        known: dict[str, set[str]] = {
            "batch": set(),
            "vessel": {sample_key(each.name) for each in list_vessels(self._db)},
        }
        for batch in self._batches:
            known["batch"] |= _names_of(batch)["batch"]
        return known


def _names_of(batch: StoredBatch) -> dict[str, set[str]]:
    """Return the keys of the names by which a file may give the batch, and its vessel."""
    names = {"batch": (batch.name, batch.label), "vessel": (batch.vessel,)}
    return {kind: {sample_key(name) for name in given if name} for kind, given in names.items()}


def _drawn_last_before(samples: list[StoredSample], time: int) -> list[StoredSample]:
    """Return the samples that a result with this timestamp can be of. `samples` has the last drawn first."""
    earlier = [each for each in samples if each.sampled_at <= time + ANALYSER_CLOCK_SLACK]
    return [each for each in earlier if earlier[0].sampled_at - each.sampled_at < SAME_SHIFT]

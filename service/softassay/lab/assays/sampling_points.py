"""Deciding which sample a result belongs to, when it is placed by a batch and an age or a time."""

import math
from dataclasses import dataclass

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common import times
from softassay.common.errors import UserError
from softassay.lab.assays.queries import CURRENT, StoredAssay
from softassay.lab.batch_lookup import SAME_SAMPLE, Origin
from softassay.lab.bulk_entry import Timeline, is_by_age
from softassay.lab.samples import queries as samples
from softassay.lab.samples.queries import StoredSample
from softassay.preparation.additions import AFTER_FEED


@dataclass(frozen=True)
class SamplingPoint:
    """The time in a batch at which a sample was drawn, and that sample if it is logged."""

    time: int
    by_age: bool
    sample_id: int | None = None

    @classmethod
    def of(cls, record: StoredSample | StoredAssay) -> "SamplingPoint":
        sample_id = record.id if isinstance(record, StoredSample) else record.sample_id
        return cls(record.sampled_at, record.by_age, sample_id)


class SamplingPoints:
    """The logged samples of one batch, and the times that have results."""

    def __init__(self, db: Connection, batch: StoredBatch, results: Timeline[StoredAssay]) -> None:
        self._batch, self._results = batch, results
        self._samples = Timeline(sorted(samples.list_samples(db, batch.id, "valid"), key=lambda each: each.time))

    def at(self, time: int) -> SamplingPoint | None:
        """Return the logged sample of this very moment. Of several tubes that were drawn together, none is meant."""
        logged = self._samples.at(time)
        if len(logged) == 1:
            return SamplingPoint.of(logged[0])
        return SamplingPoint(logged[0].time, logged[0].by_age) if logged else None

    def shown_as(self, origin: Origin, time: int, after_feed: bool, typed: bool) -> SamplingPoint | None:
        """Return the sample whose age or time, rounded as the console shows it, is that of `origin`.

        A typed result may also mean a sample that is not logged, but has results. A file's rows may not, since an
        analyser in the line can give a row a minute.
        """
        if any(each.status in CURRENT for each in self._results.at(time)):
            return None
        first, last = _times_shown_as(origin, self._batch, time)
        near: list[StoredSample | StoredAssay] = []
        near += [each for each in self._samples.between(first, last) if each.after_feed == after_feed]
        if typed and not after_feed:
            near += [
                each
                for each in self._results.between(first, last)
                if each.status in CURRENT and not each.sample_id and abs(each.time - time - AFTER_FEED) >= SAME_SAMPLE
            ]
        if not near:
            return None
        moments = sorted({each.time for each in near})
        if moments[-1] - moments[0] >= SAME_SAMPLE:
            ages = " and ".join(f"{self._batch.age_h(each):.3f} h" for each in (moments[0], moments[-1]))
            raise UserError(f"batch {self._batch.name} has samples at {ages}; name the sample, or give its exact age")
        return self.at(moments[0]) or SamplingPoint.of(near[0])


def _times_shown_as(origin: Origin, batch: StoredBatch, time: int) -> tuple[int, int]:
    """Return the first and last time that round to the origin. Clock times are cut off at the minute."""
    if origin.time_h is not None and is_by_age(origin, batch):
        for decimals in (1, 2, 3):
            if math.isclose(round(origin.time_h, decimals), origin.time_h, rel_tol=0, abs_tol=1e-9):
                half_a_digit = times.HOUR // (2 * 10**decimals)
                return time - half_a_digit, time + half_a_digit
    elif origin.time is not None and origin.time % times.MINUTE == 0:
        return time, time + times.MINUTE - 1
    return time, time

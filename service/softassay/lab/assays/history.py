"""What a batch's samples have had as results, so that a file that comes again brings only what is new in it."""

from collections import defaultdict

from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.lab.assays import queries
from softassay.lab.assays.queries import CURRENT, StoredAssay
from softassay.lab.assays.sampling_points import SamplingPoint, SamplingPoints
from softassay.lab.batch_lookup import Origin
from softassay.lab.bulk_entry import is_by_age
from softassay.lab.samples.queries import sample_key

# What is stated of a result that came with no age or time, but only with its logged sample.
BY_SAMPLE = "sample"


def stated(origin: Origin, batch: StoredBatch, sample_id: str | None) -> str:
    """Return the age or time, and any id, that were given for a result. Unlike its sampling time, they never change.

    Two samples that are analysed in one minute have the same time, so only their ids tell their rows apart.
    """
    of_sample = f" of {sample_key(sample_id)}" if sample_id else ""
    if origin.time_h is not None and is_by_age(origin, batch):
        return f"{origin.time_h:.4f} h{of_sample}"
    return BY_SAMPLE if origin.time is None else f"{origin.time} ms{of_sample}"


class History:
    """Finds a batch's stored results by what a correction of the inoculation or of a sample leaves unchanged."""

    def __init__(self, db: Connection, batch: StoredBatch, results: list[StoredAssay]) -> None:
        self._by_stated: dict[str, list[StoredAssay]] = defaultdict(list)
        self._by_sample: dict[int | None, list[StoredAssay]] = defaultdict(list)
        self._by_upload: dict[tuple[int | None, float], list[StoredAssay]] = defaultdict(list)
        for each in results:
            if each.stated is None and each.upload_id:
                # Database format 0001 did not keep what was stated, so only the very same file is recognised.
                self._by_upload[each.upload_id, each.value].append(each)
            elif each.stated and each.stated != BY_SAMPLE:
                self._by_stated[each.stated].append(each)
        for each in queries.of_samples_in(db, batch.id):
            self._by_sample[each.sample_id].append(each)

    def point_stated_as(self, text: str, points: SamplingPoints) -> SamplingPoint | None:
        """Return the sample that a file gave with this age or time before, unless it was moved or voided since."""
        for each in self._by_stated.get(text, ()):
            point = SamplingPoint.of(each)
            if each.upload_id and (each.status in CURRENT or point == points.at(each.time)):
                return point
        return None

    def of_sample(self, new: StoredAssay) -> list[StoredAssay]:
        """Return the results of the same logged sample, including those from before it was moved."""
        return self._by_sample.get(new.sample_id, [])

    def of_row(self, new: StoredAssay, names_sample: bool) -> list[StoredAssay]:
        """Return the results that the same row of a file may have given before."""
        found = [*self._by_stated.get(new.stated or "", ()), *self._by_upload.get((new.upload_id, new.value), ())]
        # Another tube may have been drawn at the same time, and have the same value.
        return [each for each in found if not names_sample or each.sample_id in (None, new.sample_id)]

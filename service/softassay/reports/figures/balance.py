"""The mass balance of a batch from its inoculation to one age."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from softassay.common.errors import UserError
from softassay.common.units import converted
from softassay.preparation.names import look_up
from softassay.preparation.volumes import start_volume
from softassay.reports.figures.facts import NEAR, Added, AnalyteFacts, BatchFacts, Measurement, Unknown
from softassay_models.data.conditions import FEED_PREFIX, INITIAL_PREFIX
from softassay_models.data.ledger import INSTANT_H

# An assay within this share of the batch's length stands for the inoculation.
AT_START = 0.01
# The share of the time for which a flow may have no value. Its last value is held meanwhile.
MAX_UNKNOWN_FEED = 0.02
# The share of the volume that evaporation, samples and base may account for. More shows a stream that is not recorded.
MAX_UNEXPLAINED_VOLUME = 0.2
# A vessel that has been fed this many times its start volume most likely has an outflow.
MAX_FED_VOLUMES = 3
# A substrate that rises by this share of its highest assay has been fed.
MAX_UNEXPLAINED_RISE = 0.2


@dataclass(frozen=True)
class Balance:
    """Amounts are in an analyte's unit times litres. What cannot be known raises `Unknown`."""

    facts: BatchFacts
    until_h: float

    @cached_property
    def additions(self) -> list[Added]:
        """Those that were made by then. A sample at the time of an addition is from before it."""
        return [each for each in self.facts.additions if each.time_h < self.until_h - INSTANT_H]

    @cached_property
    def fed(self) -> float:
        """The litres of feed that a tag has counted."""
        course, until_h = self.facts.course, self.until_h
        if course.feed_problem:
            raise Unknown(course.feed_problem)
        if course.feed_tag is None:
            return 0.0
        unknown_h = course.feed_unknown_h + max(min(until_h, self.facts.length_h) - course.last_h, 0)
        if course.feed_is_total:
            unknown_h += max(min(until_h, course.last_h) - course.feed_seen_h, 0)
        else:
            unknown_h += sum(max(min(end, until_h) - start, 0) for start, end in self.facts.gaps)
        # A sample that is drawn soon after the end is one of the harvest.
        if until_h > (1 + NEAR) * self.facts.length_h:
            unknown_h += until_h - self.facts.length_h
        if unknown_h > MAX_UNKNOWN_FEED * until_h:
            raise Unknown(f"the tag {course.feed_tag} has no value for {unknown_h:.1f} h")
        return course.fed_by(until_h)

    def _inflow(self, age_h: float, addition_count: int | None = None) -> float:
        """Return the litres that had gone in by an age, less those that were withdrawn."""
        additions = self.facts.additions
        if addition_count is None:
            addition_count = sum(each.time_h < age_h - INSTANT_H for each in additions)
        return self.facts.course.fed_by(age_h) + sum(each.volume for each in additions[:addition_count])

    @cached_property
    def _tag_volumes(self) -> list[tuple[float, float]]:
        """The volume tag's first and last point by then, if they are near enough to stand for the two ends."""
        points = self.facts.course.points
        points = points[(points[:, 1] > 0) & (points[:, 0] <= self.until_h + INSTANT_H)]
        if not len(points) or max(points[0, 0], self.until_h - points[-1, 0]) > NEAR * self.until_h:
            return []
        return [(age_h, litres) for age_h, litres, _ in points[[0, -1]].tolist()]

    @cached_property
    def _volume_offsets(self) -> list[float]:
        """Each known volume less the inflow by then, in the order of time. They differ by what is not recorded."""
        if self._tag_volumes:
            return [litres - self._inflow(age_h) for age_h, litres in self._tag_volumes]
        at_start = start_volume(self.facts.conditions)
        stated = [
            each.broth_volume - self._inflow(each.time_h, count)
            for count, each in enumerate(self.additions)
            if each.broth_volume is not None
        ]
        return stated if at_start is None else [at_start, *stated]

    @cached_property
    def volumes(self) -> tuple[float, float]:
        """The litres of broth at the inoculation and at `until_h`. Where nothing changes it, any volume will do."""
        # Without a volume tag, the volume can be known only if the feed is.
        was_fed = not self._tag_volumes and self.fed > 0
        if not (offsets := self._volume_offsets):
            if was_fed or self.additions:
                raise Unknown("the broth's volume is not known; enter the condition start_volume")
            return 1.0, 1.0
        start, end = offsets[0], offsets[-1] + self._inflow(self.until_h)
        if min(start, end) <= 0:
            raise Unknown("the broth's volume does not fit the additions and the feed; check them")
        return start, end

    @property
    def volume_note(self) -> str:
        if self._tag_volumes:
            origin = f"the tag {self.facts.course.volume_tag}"
        elif self._volume_offsets:
            origin = "the stated volume, feed and additions"
        else:
            return "the volume is taken as constant"
        return f"the volume went from {self.volumes[0]:.4g} to {self.volumes[1]:.4g} L, by {origin}"

    @property
    def _unexplained_litres(self) -> float:
        return self._volume_offsets[-1] - self._volume_offsets[0] if self._volume_offsets else 0.0

    def check_outflow(self) -> None:
        """Refuse a batch from which broth, and so product, has left unrecorded."""
        if not (offsets := self._volume_offsets):
            return
        if -self._unexplained_litres > MAX_UNEXPLAINED_VOLUME * (offsets[0] + max(self._inflow(self.until_h), 0)):
            raise Unknown(f"{-self._unexplained_litres:.3g} L left the vessel that no withdrawal records")
        if len(offsets) == 1 and self._inflow(self.until_h) > MAX_FED_VOLUMES * offsets[0]:
            raise Unknown("far more was fed than the start volume, and no outflow or volume is recorded")

    def _in_unit(self, analyte: AnalyteFacts, value: float, unit: str | None) -> float:
        try:
            return converted(value, unit, analyte.unit, analyte.molar_mass)
        except UserError as error:
            raise Unknown(f"{analyte.name}: {error}") from None

    def _condition(self, prefix: str, analyte: AnalyteFacts) -> float | None:
        record = look_up(prefix + analyte.name, {each.name: each for each in self.facts.conditions})
        if record is None or isinstance(record.value, str):
            return None
        return self._in_unit(analyte, record.value, record.unit)

    def initial(self, analyte: AnalyteFacts) -> float | None:
        """Return the concentration at the inoculation: the condition, or else an assay from then."""
        if (stated := self._condition(INITIAL_PREFIX, analyte)) is not None:
            return stated
        before_h = min([AT_START * self.until_h, *(each.time_h for each in self.additions)]) + INSTANT_H
        early = [each for each in analyte.assays if abs(each.time_h) <= before_h and each.bound != ">"]
        return amount_of(early[0]) if early else None

    def _added(self, analyte: AnalyteFacts, addition: Added) -> float:
        given = look_up(analyte.name, addition.concentrations)
        return addition.volume * self._in_unit(analyte, *given) if given and addition.volume > 0 else 0.0

    def gain(self, analyte: AnalyteFacts, initial: float, final: float) -> float:
        """Return what is in the vessel or was withdrawn, less what was there at first or came with additions."""
        start, end = self.volumes
        between = [each for each in analyte.assays if 0 < each.time_h < self.until_h]
        ages = [0, *(each.time_h for each in between), self.until_h]
        values = [initial, *map(amount_of, between), final]
        withdrawn = sum(max(-each.volume, 0) * float(np.interp(each.time_h, ages, values)) for each in self.additions)
        return final * end + withdrawn - initial * start - sum(self._added(analyte, each) for each in self.additions)

    def amount_fed(self, substrate: AnalyteFacts) -> float:
        """Return how much came with the feed. Where no tag shows a feed, nothing else may speak of one."""
        strength = self._condition(FEED_PREFIX, substrate)
        if self.fed:
            if strength is None:
                raise Unknown(f"the feed's strength is not known; enter the condition {FEED_PREFIX}{substrate.name}")
            return self.fed * strength
        if not len(self.facts.course.points):
            raise Unknown("there are no readings that show whether the batch was fed")
        if strength and not self.facts.course.feed_tag and not any(self._added(substrate, a) for a in self.additions):
            raise Unknown("the conditions speak of a feed, but no tag or addition shows it")
        if self._unexplained_litres > MAX_UNEXPLAINED_VOLUME * self.volumes[0]:
            raise Unknown(f"the volume rose by {self._unexplained_litres:.3g} L that no feed or addition explains")
        assays = [each for each in substrate.assays if each.time_h <= self.until_h]
        highest = max((each.value for each in assays), default=0)
        for earlier, later in pairwise(assays):
            was_added = any(earlier.time_h - INSTANT_H <= each.time_h < later.time_h for each in self.additions)
            if later.value - earlier.value > MAX_UNEXPLAINED_RISE * highest and not was_added:
                raise Unknown(f"{substrate.name} rose by {later.time_h:.1f} h, but no feed or addition is recorded")
        return 0.0


def amount_of(measurement: Measurement) -> float:
    """Return the value for a balance, in which a result below the analyser's range counts as none."""
    return 0.0 if measurement.bound == "<" else measurement.value

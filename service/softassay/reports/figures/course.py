"""The broth's volume and the fed volume over a batch's age, gathered from its frames page by page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from softassay.config.analytes import Conversion
from softassay.preparation.names import look_up
from softassay.store.frames import LayoutTag
from softassay_models.data.arrays import Floats, forward_fill
from softassay_models.data.card import Variable
from softassay_models.features.roles import Role, roles_of

MAX_POINTS = 512
# A tag in one of these units measures no feed, even if it is called glucose.
NO_FEED_UNITS = ("g/L", "mol/L", "K", "pH")


def _scale(unit: str | None, target: str) -> float | None:
    """Return the factor into `target`, or None if the unit is missing or does not fit."""
    conversion = Conversion.between(unit, target) if unit else None
    return conversion.scale if conversion else None


@dataclass(frozen=True)
class ChosenTag:
    column: int
    name: str
    kind: str
    scale: float
    """Into litres, or into litres per hour for a flow."""


@dataclass(frozen=True)
class BalanceTags:
    """The tags of a layout that show the broth's volume and the feed."""

    volume: ChosenTag | None
    feed: ChosenTag | None
    feed_columns: list[int]
    """Every tag that may be a feed."""
    feed_problem: str
    """Why none of them can be used."""

    @classmethod
    def of(cls, tags: Sequence[LayoutTag], stated_roles: Mapping[str, str]) -> "BalanceTags":
        variables = [Variable(tag.name, tag.unit, role=look_up(tag.name, stated_roles)) for tag in tags]
        volumes, feeds, feed_columns = [], [], []
        for column, (tag, role) in enumerate(zip(tags, roles_of(variables), strict=True)):
            if role is Role.VOLUME and tag.kind != "total":
                # A weight may include the vessel's own, so it counts only if the user says so, at 1 kg/L.
                by_weight = _scale(tag.unit, "kg") if variables[column].role else None
                if scale := _scale(tag.unit, "L") or by_weight:
                    volumes.append(ChosenTag(column, tag.name, tag.kind, scale))
            elif role is Role.FEED and not any(_scale(tag.unit, unit) for unit in NO_FEED_UNITS):
                feed_columns.append(column)
                if scale := _scale(tag.unit, "L" if tag.kind == "total" else "L/h"):
                    feeds.append(ChosenTag(column, tag.name, tag.kind, scale))
        names = ", ".join(tags[column].name for column in feed_columns)
        problem = ""
        if len(feeds) > 1:
            problem = f"several tags may be the feed ({names}); give just one of them the role feed"
        elif feed_columns and not feeds:
            problem = f"the feed ({names}) is neither a flow nor a totaliser in a unit of volume"
        volume = volumes[0] if len(volumes) == 1 else None
        return cls(volume, feeds[0] if len(feeds) == 1 else None, feed_columns, problem)


@dataclass(frozen=True)
class Course:
    """What the frames so far show of volume and feed. Its size does not grow with the number of frames."""

    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """(points, 3): an age, the litres of broth or NaN, and the litres fed. The first and the last frame are kept."""
    volume_tag: str | None = None
    feed_tag: str | None = None
    feed_problem: str = ""
    """Set once a feed has run that cannot be counted in litres."""
    feed_is_total: bool = False
    last_feed: float = math.nan
    """The feed tag's last value."""
    feed_unknown_h: float = 0.0
    """For how long the feed is not known: while a flow had no value, or before a totaliser's first one."""
    feed_seen_h: float = 0.0
    """The age of the feed tag's last value."""

    @property
    def last_h(self) -> float:
        return float(self.points[-1, 0]) if len(self.points) else 0.0

    def fed_by(self, age_h: float) -> float:
        """Return the litres that the feed tag has counted by an age."""
        return float(np.interp(age_h, self.points[:, 0], self.points[:, 2])) if len(self.points) else 0.0

    def extended(self, time_h: Floats, values: Floats, tags: BalanceTags) -> "Course":
        """Return the course with further frames, whose `values` are (frames, tags)."""
        steps_h = np.diff(time_h, prepend=self.last_h)
        if tags.feed:
            course, increments = self._with_feed(tags.feed, time_h, steps_h, values[:, tags.feed.column])
        else:
            problem = tags.feed_problem if (values[:, tags.feed_columns] > 0).any() else self.feed_problem
            course = replace(self, feed_problem=problem, feed_unknown_h=self.feed_unknown_h + float(steps_h.sum()))
            increments = np.zeros(len(time_h))
        volume = values[:, tags.volume.column] * tags.volume.scale if tags.volume else np.full(len(time_h), np.nan)
        new = np.column_stack([time_h, volume, self.fed_by(self.last_h) + increments.cumsum()])
        volume_tag = tags.volume.name if tags.volume else self.volume_tag
        return replace(course, points=_thinned(np.vstack([self.points, new])), volume_tag=volume_tag)

    def _with_feed(self, tag: ChosenTag, time_h: Floats, steps_h: Floats, readings: Floats) -> "tuple[Course, Floats]":
        """Return the course with the feed's new state, and the litres fed in the step before each frame."""
        is_total, known = tag.kind == "total", ~np.isnan(readings)
        before = self.last_feed if (tag.name, is_total) == (self.feed_tag, self.feed_is_total) else math.nan
        held = forward_fill(readings[None, :, None] * tag.scale, known[None, :, None], np.array([[before]])).ravel()
        previous = np.append(before, held[:-1])
        if is_total:
            increments, is_unknown = held - previous, np.isnan(previous)
        else:
            # A rate's frame holds its mean over the step before it. Any other value holds until the next one.
            increments = np.maximum(held if tag.kind == "rate" else previous, 0) * steps_h
            is_unknown = ~known | np.isnan(previous)
        course = replace(
            self,
            feed_tag=tag.name,
            feed_is_total=is_total,
            last_feed=float(held[-1]),
            feed_unknown_h=self.feed_unknown_h + float(steps_h[is_unknown].sum()),
            feed_seen_h=float(time_h[known].max(initial=self.feed_seen_h)),
        )
        return course, np.nan_to_num(increments)


def _thinned(points: Floats) -> Floats:
    """Keep the first point and the last of each stretch. Stretches only ever double, so paging changes nothing."""
    if len(points) <= MAX_POINTS:
        return points
    stretch = np.ceil(points[:, 0] / 2 ** np.ceil(np.log2(points[-1, 0] / MAX_POINTS)))
    is_kept = np.append(stretch[:-1] != stretch[1:], True)
    is_kept[0] = True
    return points.compress(is_kept, axis=0)

"""Tying declared rates to a model's analytes, and to the tags that show the broth's volume and feeds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.common.units import conversion
from softassay.config import rates as config
from softassay.config.rates import Measure
from softassay.preparation.conditions import VOLUME_UNIT
from softassay.preparation.names import find_name, look_up
from softassay_models.data.card import Variable
from softassay_models.data.conditions import FEED_PREFIX, START_VOLUME, Condition
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.features.roles import Role, roles_of
from softassay_models.model import Model
from softassay_models.rates.broth import Broth, Feed
from softassay_models.rates.rate import Rate
from softassay_models.sensor_model import SensorModel

# A kilogram of broth or feed counts as a litre.
AMOUNTS, FLOWS = ("L", "kg"), ("L/h", "kg/h")


def _litres(unit: str | None, targets: Sequence[str]) -> float | None:
    for target in targets if unit else ():
        with suppress(UserError):
            return conversion(unit or "", target)[0]
    return None


def _tags_in_role(tags: Sequence[Variable], role: Role, units: Sequence[str]) -> list[Variable]:
    """Return the tags that were given a role or, if there are none, the one whose name and unit suggest it."""
    found = [tag for tag, own in zip(tags, roles_of(tags), strict=True) if own is role]
    if any(tag.role for tag in found):
        return found
    found = [tag for tag in found if _litres(tag.unit, units)] or [tag for tag in found if not tag.unit]
    if len(found) > 1:
        names = ", ".join(tag.name for tag in found)
        raise UserError(f'several tags may show the {role} ({names}); give role = "{role}" to what does')
    return found


class BrothTags(NamedTuple):
    """The tags that show a broth's feeds and its volume."""

    feeds: list[Variable]
    volumes: list[Variable]
    """There is at most one."""

    @classmethod
    def among(cls, tags: Sequence[Variable]) -> "BrothTags":
        volumes = _tags_in_role(tags, Role.VOLUME, AMOUNTS)
        if len(volumes) > 1:
            raise UserError(f"{volumes[0].name} and {volumes[1].name} both have the role volume; leave it to one")
        return cls(_tags_in_role(tags, Role.FEED, AMOUNTS + FLOWS), volumes)

    def broth(self, rate: config.Rate) -> Broth:
        """Return the broth as a rate sees it. Its columns are the feeds, and then the volume."""
        names = [tag.name for tag in self.feeds]
        holder = find_name(rate.feed, names) if rate.feed else None
        if rate.feed and holder is None:
            raise UserError(f'{rate.feed} is not known as a feed here; give that tag role = "feed"')
        if len(names) > 1 and not holder and rate.kind in ("uptake", "yield"):
            raise UserError(f"there are several feeds ({', '.join(names)}); name the substrate's in the rate's feed")
        feeds = tuple(
            Feed(
                column, _litres(tag.unit, AMOUNTS + FLOWS), bool(_litres(tag.unit, AMOUNTS)), holder in (None, tag.name)
            )
            for column, tag in enumerate(self.feeds)
        )
        if not self.volumes:
            return Broth(feeds=feeds)
        return Broth(len(feeds), _litres(self.volumes[0].unit, AMOUNTS), feeds)


@dataclass(frozen=True)
class BoundRates:
    """The rates that one model gives."""

    rates: dict[str, Rate | str]
    """By name: the rate in the model's terms, or why it cannot be computed."""
    tags: list[str]
    """The tags that they read, in the order of their columns."""
    conditions: list[Condition]
    """The conditions that they read, in the model's names and units."""

    @classmethod
    def of(
        cls,
        declared: Mapping[str, config.Rate],
        model: SensorModel,
        analytes: Sequence[Variable],
        tags: Sequence[Variable],
        molar_masses: Mapping[str, float],
    ) -> "BoundRates":
        """Bind the rates of the model's `analytes`, which have the declarations' names and the model's units."""
        names = [analyte.name for analyte in analytes]
        rates: dict[str, Rate | str] = {}
        read: list[Variable] = []
        for name, rate in declared.items():
            if find_name(rate.of, names):
                try:
                    if not isinstance(model, Model):
                        raise UserError("a rate takes a trained model, and this sensor is a formula")
                    broth_tags = BrothTags.among(tags)
                    rates[name] = _bound(rate, analytes, broth_tags.broth(rate), molar_masses)
                    read = [*broth_tags.feeds, *broth_tags.volumes]
                except UserError as error:
                    rates[name] = str(error)
        own = zip(model.card.analyte_names, analytes, strict=True)
        in_feed = [Condition(FEED_PREFIX + name, analyte.unit) for name, analyte in own]
        return cls(rates, [tag.name for tag in read], [Condition(START_VOLUME, VOLUME_UNIT), *in_feed])

    @property
    def computable(self) -> list[Rate]:
        return [rate for rate in self.rates.values() if isinstance(rate, Rate)]

    def completed(self, computed: Estimates) -> Estimates:
        """Return estimates (rows, rates) of all the rates, given those of the computable ones."""
        is_computable = [isinstance(rate, Rate) for rate in self.rates.values()]
        if all(is_computable):
            return computed
        estimates = Estimates.blank((len(computed.value), len(self.rates)))
        estimates[:, is_computable] = computed
        for column, reason in enumerate(self.rates.values()):
            if isinstance(reason, str):
                estimates.lower_quality((slice(None), column), Quality.BAD, reason)
        return estimates


def _bound(rate: config.Rate, analytes: Sequence[Variable], broth: Broth, molar_masses: Mapping[str, float]) -> Rate:
    names, other = [analyte.name for analyte in analytes], rate.per or rate.of
    if find_name(other, names) is None:
        raise UserError(f"the model that estimates {rate.of} does not estimate {other}; train one on both")
    of, per = (names.index(find_name(name, names) or name) for name in (rate.of, other))
    base: Literal["time", "presence", "uptake"] = "presence" if rate.per or rate.kind == "growth" else "time"
    return Rate(
        analyte=of,
        base="uptake" if rate.kind == "yield" else base,
        per=None if base == "time" else per,
        is_uptake=rate.kind == "uptake",
        window_h=None if rate.window is None else rate.window / HOUR,
        scale=rate.scale(*(Measure(analytes[i].unit, look_up(names[i], molar_masses)) for i in (of, per))),
        broth=broth,
        names=(rate.of, other),
    )

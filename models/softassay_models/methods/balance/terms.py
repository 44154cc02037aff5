"""The terms of a mass balance, as far as they follow from the signals and the conditions without any assay."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.conditions import FEED_PREFIX, INITIAL_PREFIX, START_VOLUME, Condition
from softassay_models.features.roles import Role
from softassay_models.features.signal_choice import Signal

AGE_SIGNAL = 0
# The places of the constants that follow the conditions in `ConditionColumns.numbers`.
ZERO, ONE = -2, -1
# The litres in one unit of a feed's signal, by its tag's unit. A rate has been integrated over hours.
LITRES = {"l": 1.0, "kg": 1.0, "ml": 1e-3, "g": 1e-3, "m3": 1e3, "ul": 1e-6}
PER_HOUR = {"": 1.0, "h": 1.0, "min": 60.0, "s": 3600.0, "d": 1 / 24}
# Without a unit, the feed is in litres or in millilitres, whichever makes it a believable share of the start volume.
BELIEVABLE_FEED = (0.02, 4.0)
# Where the feed's volume is not known at all, these shares of the start volume are tried.
FEED_SHARES = (0.0, 0.4, 1.2)
# A condition may change the yields on this many signals. Such a term has this share of its signal's prior.
SIGNALS_PER_CONDITION, CONDITION_SHARE, MAX_CONDITION_TERMS = 8, 0.5, 60


class TermValues(NamedTuple):
    """The terms at some rows. Amounts are per litre of the broth at the start."""

    signals: Floats
    """(rows, terms): what the yields are multiplied by."""
    initial: Floats
    """(rows, analytes): the initial value; 0 where it is no condition."""
    fed: Floats
    """(rows, analytes): the concentration in the feed, times the feed's signal."""
    dilution: Floats
    """(rows, volume models): how many times the broth has been diluted."""
    feed: Floats
    """(rows, 1): the feed's signal; 0 if there is none."""


@dataclass(frozen=True)
class Terms:
    """Makes the terms from the signals' features and from the conditions that are numbers."""

    signals: Ints
    factors: Ints
    divisors: Ints
    """Each is (terms + 1,). A term is one signal, times one condition, divided by another. The last is the feed."""
    initial: Ints
    feed_strength: Ints
    """Both are (analytes,): the analyte's conditions."""
    volume_models: Floats
    """(2, volume models): the dilution is 1, plus the first row times the feed, plus the second times the volume's."""
    feed_gains: Floats
    """(volume models,): the feed's volume as a share of the start volume, for each unit of its signal."""

    def values(self, features: Floats, numbers: Floats) -> TermValues:
        """Return the terms for features (rows, signals + 1) and conditions (rows, numbers + 2)."""
        terms = features.take(self.signals, axis=1) * numbers.take(self.factors, axis=1)
        terms /= numbers.take(self.divisors, axis=1)
        feed = terms[:, -1:]
        dilution = 1 + feed * self.volume_models[0] + features[:, -1:] * self.volume_models[1]
        fed = numbers.take(self.feed_strength, axis=1) * feed
        return TermValues(terms[:, :-1], numbers.take(self.initial, axis=1), fed, np.maximum(dilution, 0.1), feed)


class Term(NamedTuple):
    """One term as training sees it."""

    name: str
    prior: float
    signal: int
    factor: int = ONE
    is_derived: bool = False
    """Whether the other members take it too. The history features already hold the integral of each tag."""


def _litres_per_unit(feed: Signal, share_of_start: float) -> float | None:
    """Return the litres in one unit of the feed's signal, given its usual total divided by the start volume."""
    amount, _, time = (feed.unit or "").lower().replace("µ", "u").partition("/")
    candidates = [LITRES[amount] * PER_HOUR[time]] if amount in LITRES and time in PER_HOUR else [1.0, 1e-3]
    low, high = BELIEVABLE_FEED
    return next((each for each in candidates if low < each * share_of_start < high), None)


def _condition_terms(signals: Sequence[Signal], conditions: Sequence[Condition], feed: int | None) -> list[Term]:
    """Return the likeliest terms through which a condition that varied changes a yield or a rate."""
    terms = []
    for index, condition in enumerate(conditions):
        if condition.low == condition.high or condition.name == START_VOLUME:
            continue
        if condition.name.startswith(FEED_PREFIX) and feed is not None:
            shares = {feed: 1.0}
        elif condition.name.startswith(INITIAL_PREFIX):
            shares = {AGE_SIGNAL: CONDITION_SHARE}
        else:  # Such as a strain or an inducer. The signals are in order of their priors.
            shares = dict.fromkeys(range(min(len(signals), SIGNALS_PER_CONDITION)), CONDITION_SHARE)
        for signal, share in shares.items():
            name, prior = f"{condition.name} times {signals[signal].name}", signals[signal].prior * share
            terms.append(Term(name, prior, signal, index, is_derived=len(shares) == 1 or signal == AGE_SIGNAL))
    return sorted(terms, key=lambda term: -term.prior)[:MAX_CONDITION_TERMS]


def choose_terms(
    signals: Sequence[Signal],
    conditions: Sequence[Condition],
    analytes: Sequence[str],
    totals: Floats,
    feed: int | None,
    has_volume: bool,
) -> tuple[list[Term], Terms]:
    """Return the terms that a balance may use. `conditions` are the numbers, and `totals` the signals' usual ends."""
    place = {condition.name: index for index, condition in enumerate(conditions)}
    start_volume = next(
        ((each.low + each.high) / 2 for each in conditions if each.name == START_VOLUME and each.low and each.high),
        None,
    )
    terms = [
        Term(signal.name, signal.prior, index, is_derived=len(signal.tags) > 1) for index, signal in enumerate(signals)
    ]
    terms = [*terms, *_condition_terms(signals, conditions, feed)]
    terms = [term for term in terms if term.prior and totals[term.signal]]

    gains = [0.0]
    if feed is not None:
        total = totals[feed] / (start_volume or 1)
        litres = _litres_per_unit(signals[feed], total) if start_volume else None
        gains = [litres] if litres else [share / total for share in FEED_SHARES]
    # Each model of the volume: the feed's gain, and the weights of the feed and of the volume tag in the dilution.
    models = [(gain, gain, 0.0) for gain in gains]
    if has_volume:
        models = [models[0], *((gain, 0.0, 1.0) for gain in gains[-1:])]
    columns = [*terms, Term("", 0, AGE_SIGNAL, ZERO) if feed is None else Term("", 0, feed)]
    per_volume = place[START_VOLUME] if start_volume else ONE
    return terms, Terms(
        signals=np.array([term.signal for term in columns]),
        factors=np.array([term.factor for term in columns]),
        divisors=np.array([per_volume if signals[term.signal].is_amount else ONE for term in columns]),
        initial=np.array([place.get(INITIAL_PREFIX + name, ZERO) for name in analytes]),
        feed_strength=np.array([place.get(FEED_PREFIX + name, ZERO) for name in analytes]),
        volume_models=np.array(models).T[1:].copy(),
        feed_gains=np.array(models).T[0].copy(),
    )


def feed_candidates(signals: Sequence[Signal], conditions: Sequence[Condition], totals: Floats) -> list[int | None]:
    """Return the signals that may be the feed, or [None] if there is none.

    They are those whose tag has that role. If no tag has, but the conditions speak of a feed, any count or rate may be.
    """
    rising = [index for index, signal in enumerate(signals) if signal.tags and totals[index] > 0]
    named: list[int | None] = [index for index in rising if signals[index].role is Role.FEED]
    if named or not any(each.name.startswith(FEED_PREFIX) or each.name == START_VOLUME for each in conditions):
        return named or [None]
    return [None, *(index for index in rising if signals[index].role is None and not signals[index].offset)]

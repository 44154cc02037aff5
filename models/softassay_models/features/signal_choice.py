"""Proposes the cumulative signals of a process, from its tags' roles and from how they behaved in past batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.card import Variable
from softassay_models.features.continuous import ever_rising
from softassay_models.features.roles import Role, is_per_volume, roles_of
from softassay_models.features.screening import Screen
from softassay_models.features.signals import STEPS, BrothVolume, CumulativeSignals

MAX_SIGNALS = 60
# How likely a signal is to belong in a balance, before any assay is seen.
OXYGEN_UPTAKE_PRIOR, KNOWN_PRIOR, RATE_PRIOR, LEVEL_PRIOR = 3.0, 1.0, 0.5, 0.1
ACTIVITY_ROLES = (Role.FEED, Role.BASE, Role.OFF_GAS, Role.DISSOLVED_OXYGEN)
# A tag gives no signal of its own if it varies by less than this share of its size.
STEADY_SHARE = 0.02
# A tag is a rate if it has been below this share of its highest value. Otherwise it is a level.
RATE_SHARE = 0.35
# Oxygen transfer grows with these powers of the stirring and the air flow (Van 't Riet, 1979).
TRANSFER_POWERS = {Role.STIRRER_SPEED: 2.0, Role.STIRRER_POWER: 0.5, Role.AIR: 0.5}
# A withdrawal takes at least this share of the broth, and this many times the volume's usual change in a step.
LEAST_WITHDRAWAL, WITHDRAWAL_FACTOR = 0.01, 6.0


@dataclass(frozen=True)
class Signal:
    """One cumulative signal. `CumulativeSignals` gives the meaning of its terms, which are by tag here."""

    name: str
    prior: float
    counts: Mapping[int, float] = field(default_factory=dict)
    slopes: Mapping[int, float] = field(default_factory=dict)
    powers: Mapping[int, float] = field(default_factory=dict)
    offset: float = 0.0
    role: Role | None = None
    """The role of its tag, if it has only one."""
    is_amount: bool = False
    """Whether it is an amount for the whole vessel, as what a pump delivers is."""
    unit: str | None = None
    """The unit of its tag, if it has only one."""

    @property
    def tags(self) -> set[int]:
        return {*self.counts, *self.slopes, *self.powers}


class _Tags:
    """What past batches show of each tag."""

    def __init__(self, batches: Sequence[Batch], inputs: Sequence[Variable], screen: Screen) -> None:
        sample = np.vstack([batch.values[evenly(len(batch.values), 200)] for batch in batches])
        sample = np.where(np.isnan(sample), screen.curves.mean.mean(axis=0), sample)
        self.inputs, self.roles = inputs, roles_of(inputs)
        self.low, self.high = np.quantile(sample, [0.02, 0.98], axis=0)
        self.start, self.mean = np.median(screen.curves.mean[:5], axis=0), sample.mean(axis=0)
        self.varies = self.high - self.low > STEADY_SHARE * np.abs(self.high)
        rises_from_zero = ever_rising(batches) & (np.abs(self.start) < 0.05 * self.high)
        self.counts = rises_from_zero | np.array([bool(variable.totaliser) for variable in inputs])

    def first(self, role: Role) -> int | None:
        return self.roles.index(role) if role in self.roles else None

    def saturation(self, oxygen: int) -> float:
        """Return what a dissolved oxygen probe reads without cells: 100 if it is in per cent, or else its highest."""
        high = float(self.high[oxygen])
        return max(high, 100.0) if high > 20 else high

    def own_signal(self, tag: int) -> Signal:
        """Return a totaliser's count, a rate's integral, or the integral of a level's departure from its start."""
        name, unit, role = self.inputs[tag].name, self.inputs[tag].unit, self.roles[tag]
        known, pumped = role in ACTIVITY_ROLES, role in (Role.FEED, Role.BASE)
        whole_vessel = not is_per_volume(self.inputs[tag])
        if self.counts[tag]:
            return Signal(name, KNOWN_PRIOR, counts={tag: 1}, role=role, is_amount=whole_vessel, unit=unit)
        if role is Role.DISSOLVED_OXYGEN:
            return Signal(name, KNOWN_PRIOR, slopes={tag: -1}, offset=self.saturation(tag))
        if pumped or self.low[tag] < RATE_SHARE * self.high[tag]:
            prior = KNOWN_PRIOR if known else RATE_PRIOR
            return Signal(name, prior, slopes={tag: 1}, role=role, is_amount=pumped and whole_vessel, unit=unit)
        prior = KNOWN_PRIOR if known else LEVEL_PRIOR
        return Signal(name, prior, slopes={tag: 1}, offset=-float(self.start[tag]))

    def combined_signals(self) -> list[Signal]:
        """Return the signals that take several tags: the oxygen taken up, the gas given off, and the heat removed."""
        signals = []
        powers = {tag: power for role, power in TRANSFER_POWERS.items() if (tag := self.first(role)) is not None}
        powers = {tag: power for tag, power in powers.items() if self.varies[tag] and self.high[tag] > 0}
        if (oxygen := self.first(Role.DISSOLVED_OXYGEN)) is not None and powers:
            offset = self.saturation(oxygen)
            signals.append(Signal("oxygen uptake", OXYGEN_UPTAKE_PRIOR, {}, {oxygen: -1}, powers, offset))
        if (air := self.first(Role.AIR)) in powers:
            for tag in (tag for tag, role in enumerate(self.roles) if role is Role.OFF_GAS and not self.counts[tag]):
                own = self.own_signal(tag)
                signals.append(Signal(f"{own.name} times air", KNOWN_PRIOR, {}, own.slopes, {air: 1}, own.offset))
        broth, jacket = self.first(Role.TEMPERATURE), self.first(Role.JACKET_TEMPERATURE)
        if broth is not None and jacket is not None:
            offset = float(self.start[jacket] - self.start[broth])
            signals.append(Signal("heat", RATE_PRIOR, slopes={broth: 1, jacket: -1}, offset=offset))
        return signals


def _broth_volume(batches: Sequence[Batch], tag: int, column: int, low: float) -> BrothVolume:
    step_h = usual_length_h(batches) / STEPS
    changes = []
    for batch in batches:
        volume = batch.values[np.unique(batch.time_h // step_h, return_index=True)[1], tag]
        changes.append(np.abs(np.diff(np.log(volume[volume > 0]))))
    usual_change = float(np.median(np.concatenate([[0.0], *changes])))
    return BrothVolume(column, step_h, max(LEAST_WITHDRAWAL, WITHDRAWAL_FACTOR * usual_change), low / 4)


def propose_signals(
    batches: Sequence[Batch], inputs: Sequence[Variable], screen: Screen, use_age: bool
) -> tuple[list[Signal], CumulativeSignals]:
    """Return the signals that a mass balance may choose from, and the stage that adds them up. Age is the first."""
    tags = _Tags(batches, inputs, screen)
    own = [tags.own_signal(tag) for tag, role in enumerate(tags.roles) if tags.varies[tag] or role is Role.FEED]
    signals = sorted([*own, *tags.combined_signals()], key=lambda signal: -signal.prior)[: MAX_SIGNALS - 1]
    signals.insert(0, Signal("age", KNOWN_PRIOR * use_age, offset=1.0))
    volumes = [tag for tag, role in enumerate(tags.roles) if role is Role.VOLUME and tags.low[tag] > 0]
    used = sorted({*volumes[:1], *(tag for signal in signals for tag in signal.tags)})

    def matrix(terms: Sequence[Mapping[int, float]]) -> Floats:
        return np.array([[each.get(tag, 0.0) for each in terms] for tag in used]).reshape(len(used), len(terms))

    stage = CumulativeSignals(
        tags=np.array(used, np.intp),
        counts=matrix([signal.counts for signal in signals]),
        slopes=matrix([signal.slopes for signal in signals]),
        powers=matrix([signal.powers for signal in signals]),
        offsets=np.array([signal.offset for signal in signals]),
        sizes=np.where(tags.high[used] > 0, tags.high[used], 1.0),
        volume=_broth_volume(batches, volumes[0], used.index(volumes[0]), tags.low[volumes[0]]) if volumes else None,
    )
    return signals, stage

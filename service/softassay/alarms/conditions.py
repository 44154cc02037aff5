"""Finding what is abnormal now."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from softassay.alarms.alarm import Key, Kind
from softassay.alarms.limits.limit import InForce, Limits, in_force
from softassay.common import times
from softassay.common.units import converted, linear
from softassay.config.plant import Plant
from softassay.live.status import CurrentEstimate, PlantStatus, VesselStatus
from softassay_models.uncertainty.residuals import Z90

# Without a limit of its own, an interval is too wide at this many times what the model's validation error would give.
USUAL_WIDTHS = 3
# The dead band of an interval's width, as a share of its limit.
WIDTH_DEAD_BAND = 0.1


class Finding(NamedTuple):
    """A condition that is not normal."""

    key: Key
    message: str
    now: int = 0
    delay: int = 0
    """How long the condition must last before it is an alarm, on the clock of `now`."""
    is_certain: bool = True
    """False in a dead band and without data. No alarm is raised then, and an open one stays."""
    after_new_limit: str | None = None
    """What an open alarm says if its limit changes while the condition is not certain."""
    batch_name: str | None = None


def findings(plant: Plant, status: PlantStatus, limits: Limits, clock: int) -> Iterator[Finding]:
    """Check the vessels that this process runs. Lost sources are timed by `clock`, and estimates by their frames."""
    by_source: dict[str, dict[str, VesselStatus]] = defaultdict(dict)
    for name, config in plant.vessels.items():
        if config.source in status.owned:
            by_source[config.source][name] = status.vessels[name]
    for source, vessels in by_source.items():
        yield from _check_links(plant, source, vessels, clock)
        for name, vessel in vessels.items():
            batch_id = batch.id if (batch := vessel.current_batch) else None
            for estimate in vessel.estimates():
                key = Key("quality", source, name, estimate.analyte, batch_id)
                yield from _check_estimate(plant, key, estimate, limits, vessel.time or 0)


def _check_links(plant: Plant, source: str, vessels: dict[str, VesselStatus], clock: int) -> Iterator[Finding]:
    """A server gets one alarm, however many vessels it has. Pushes and faults are each vessel's own."""
    is_pushed, delay, server_problem = plant.sources[source].is_pushed, plant.alarms.source_delay, None
    for name, vessel in vessels.items():
        problem, batch = vessel.link_problem, vessel.current_batch
        if not problem or (is_pushed and not batch):
            continue
        if is_pushed or vessel.fault:
            # The problem of a silent push vessel has the time in it already.
            since = _since(plant, vessel.time) if vessel.fault else ""
            key = Key("source", source, name, batch_id=batch.id if batch else None)
            yield Finding(key, f"No data from {name}{since}: {problem}", clock, delay)
        else:
            server_problem = problem.removeprefix(f"source {source}: ")
    if server_problem:
        since = _since(plant, max(vessel.time or 0 for vessel in vessels.values()))
        yield Finding(Key("source", source), f"No data from {source}{since}: {server_problem}", clock, delay)


def _since(plant: Plant, last_frame: int | None) -> str:
    return f" since {times.show(last_frame, plant.timezone)}" if last_frame else ""


def _check_estimate(plant: Plant, key: Key, estimate: CurrentEstimate, limits: Limits, now: int) -> Iterator[Finding]:
    bounds = in_force(limits, key.vessel or "", estimate.analyte)
    # A rate has no value early in each batch, and its analyte has its own alarm. So only limits make it needed.
    is_rate = any(rate.name == estimate.analyte for rate in estimate.sensor.rates)
    if estimate.value is None and (not is_rate or any(_is_old_enough(estimate, each) for each in bounds.values())):
        message = f"{key.vessel} has no estimate of {key.analyte}: {estimate.reason}"
        yield Finding(key, message, now, plant.alarms.quality_delay, is_certain=estimate.time_h is not None)
    sides: tuple[tuple[Kind, InForce | None], ...] = ("high", bounds.get("high")), ("low", bounds.get("low"))
    for kind, bound in sides:
        if bound and _is_old_enough(estimate, bound):
            yield from _check_value(plant, key._replace(kind=kind), estimate, bound, now)
    if (widest := bounds.get("widest")) is None or _is_old_enough(estimate, widest):
        yield from _check_width(plant, key._replace(kind="sample"), estimate, widest, now)


def _is_old_enough(estimate: CurrentEstimate, bound: InForce) -> bool:
    return estimate.time_h is None or estimate.time_h >= bound.row.from_h


def _molar_mass(plant: Plant, estimate: CurrentEstimate) -> float | None:
    return analyte.molar_mass if (analyte := plant.analytes.get(estimate.analyte)) else None


def _check_value(plant: Plant, key: Key, estimate: CurrentEstimate, bound: InForce, now: int) -> Iterator[Finding]:
    row, is_passed = bound.row, False
    if estimate.value is not None:
        unit = estimate.sensor.analytes[estimate.analyte]
        value = converted(estimate.value, unit, row.unit, _molar_mass(plant, estimate))
        excess = value - bound.value if key.kind == "high" else bound.value - value
        if excess <= -row.dead_band:
            return
        is_passed = excess > 0
    subject, side = f"{key.vessel} {key.analyte}", "above" if key.kind == "high" else "below"
    allowed = f"{bound.value:g} {row.unit}"
    changed = f"{subject} was {side} its {key.kind} limit, which is now {allowed}"
    yield Finding(key, f"{subject} is {side} {allowed}", now, round(row.delay_s * times.SECOND), is_passed, changed)


def _check_width(
    plant: Plant, key: Key, estimate: CurrentEstimate, bound: InForce | None, now: int
) -> Iterator[Finding]:
    unit = estimate.sensor.analytes[estimate.analyte]
    if bound:
        widest = bound.value * linear(bound.row.unit, unit, _molar_mass(plant, estimate))[0]
        delay = round(bound.row.delay_s * times.SECOND)
    elif error := estimate.sensor.validation_errors.get(estimate.analyte):
        widest, delay = USUAL_WIDTHS * 2 * Z90 * error, plant.alarms.quality_delay
    else:
        return
    is_passed = False
    if estimate.lower is not None and estimate.upper is not None:
        width = estimate.upper - estimate.lower
        if width <= (1 - WIDTH_DEAD_BAND) * widest:
            return
        is_passed = width > widest
    shown = plant.for_display(estimate.analyte, unit)
    subject = f"The interval of {key.vessel} {key.analyte}"
    allowed = f"{widest * shown.scale:.3g} {shown.unit or ''}".rstrip()
    changed = f"{subject} was wider than its limit, which is now {allowed}"
    yield Finding(key, f"{subject} is wider than {allowed}", now, delay, is_passed, changed)

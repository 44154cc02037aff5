"""Finding what is abnormal now."""

from collections.abc import Iterator
from typing import NamedTuple

from softassay.alarms.alarm import Key, Kind
from softassay.alarms.limits.queries import EVERY_VESSEL, Limit, Limits
from softassay.common import times
from softassay.common.units import converted, linear
from softassay.config.plant import Plant
from softassay.live.status import CurrentEstimate, PlantStatus
from softassay_models.uncertainty.residuals import Z90

# Without a limit of its own, an interval is too wide at this many times what the model's validation error would give.
USUAL_WIDTHS = 3
# The dead band of an interval's width, as a share of its limit.
WIDTH_DEAD_BAND = 0.1
KINDS_THAT_NEED_A_VALUE: tuple[Kind, ...] = "high", "low", "sample"


class Finding(NamedTuple):
    """A condition that is not normal."""

    key: Key
    message: str | None = None
    """None where nothing can be told, in a dead band or without data. The alarm then stays as it is."""
    now: int = 0
    delay: int = 0
    """How long the condition must last before it is an alarm, on the clock of `now`."""


def findings(plant: Plant, status: PlantStatus, limits: Limits, clock: int) -> Iterator[Finding]:
    """Check the vessels that this process runs. Lost sources are timed by `clock`, and estimates by their frames."""
    for name, config in plant.vessels.items():
        if (source := config.source) not in status.owned:
            continue
        vessel, is_pushed = status.vessels[name], plant.sources[source].is_pushed
        if (problem := vessel.link_problem) and (not is_pushed or vessel.current_batch):
            # A server gets one alarm, however many vessels it has. Pushes and faults are each vessel's own.
            key = Key("source", source, name if is_pushed or vessel.fault else None)
            message = f"No data from {key.vessel or source}: {problem.removeprefix(f'source {source}: ')}"
            yield Finding(key, message, clock, plant.alarms.source_delay)
        for estimate in vessel.estimates():
            limit = limits.get((name, estimate.analyte)) or limits.get((EVERY_VESSEL, estimate.analyte))
            key = Key("quality", source, name, estimate.analyte)
            yield from _check_estimate(plant, key, estimate, limit, vessel.time or 0)


def _check_estimate(
    plant: Plant, key: Key, estimate: CurrentEstimate, limit: Limit | None, now: int
) -> Iterator[Finding]:
    delay = plant.alarms.quality_delay
    if estimate.value is None or estimate.lower is None or estimate.upper is None:
        message = f"{key.vessel} has no estimate of {key.analyte}: {estimate.reason}"
        yield Finding(key, None if estimate.time_h is None else message, now, delay)
        yield from (Finding(key._replace(kind=kind)) for kind in KINDS_THAT_NEED_A_VALUE)
        return
    unit, widest = estimate.sensor.analytes[estimate.analyte], _usual_width_limit(estimate)
    if limit:
        if (estimate.time_h or 0) < limit.from_h:
            return
        molar_mass = analyte.molar_mass if (analyte := plant.analytes.get(estimate.analyte)) else None
        value, delay = converted(estimate.value, unit, limit.unit, molar_mass), round(limit.delay_s * times.SECOND)
        sides: tuple[tuple[Kind, float | None, int], ...] = ("high", limit.high, 1), ("low", limit.low, -1)
        for kind, bound, sign in sides:
            if bound is not None and (excess := sign * (value - bound)) > -limit.dead_band:
                message = f"{key.vessel} {key.analyte} is {'above' if sign > 0 else 'below'} {bound:g} {limit.unit}"
                yield Finding(key._replace(kind=kind), message if excess > 0 else None, now, delay)
        if limit.widest is not None:
            widest = limit.widest * linear(limit.unit, unit, molar_mass)[0]
    width = estimate.upper - estimate.lower
    if widest and width > (1 - WIDTH_DEAD_BAND) * widest:
        shown = plant.for_display(estimate.analyte, unit)
        allowed = f"{widest * shown.scale:.3g} {shown.unit or ''}".rstrip()
        message = f"The interval of {key.vessel} {key.analyte} is wider than {allowed}"
        yield Finding(key._replace(kind="sample"), message if width > widest else None, now, delay)


def _usual_width_limit(estimate: CurrentEstimate) -> float | None:
    error = estimate.sensor.validation_errors.get(estimate.analyte)
    return None if error is None else USUAL_WIDTHS * 2 * Z90 * error

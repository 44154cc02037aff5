"""What is abnormal now."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from softassay.alarms.limits.queries import EVERY_VESSEL, Limit, Limits
from softassay.alarms.queries import Key, Kind
from softassay.common import times
from softassay.common.units import converted, linear
from softassay.config.plant import Plant, PushSource
from softassay.live.status import CurrentEstimate, PlantStatus, VesselStatus
from softassay_models.uncertainty.residuals import Z90

# Without a limit of its own, an interval is too wide at this many times what the model's validation error would give.
USUAL_WIDTHS = 3
# The dead band of an interval's width, as a share of its limit.
WIDTH_BAND = 0.1
OF_ESTIMATES: tuple[Kind, ...] = "high", "low", "sample"


class Finding(NamedTuple):
    key: Key
    message: str | None = None
    """None where nothing can be told, in a dead band or without data: the alarm then stays as it is."""
    now: int = 0
    delay: int = 0
    """How long it must last, on the clock of `now`."""


def findings(
    plant: Plant, board: PlantStatus, sources: Collection[str], limits: Limits, clock: int
) -> Iterator[Finding]:
    """Whatever has no finding is normal. Lost sources are timed by `clock`, and estimates by their frames."""
    for name, vessel in plant.vessels.items():
        if (source := vessel.source) not in sources:
            continue
        posting, pushed = board[name], isinstance(plant.sources[source], PushSource)
        if (problem := posting.link_problem) and (not pushed or posting.current):
            # One alarm for a server, however many vessels it has. Pushes come for each vessel by itself.
            key, lost = Key("source", source, name if pushed else None), f"No data from {name if pushed else source}"
            yield Finding(
                key, f"{lost}: {problem.removeprefix(f'source {source}: ')}", clock, plant.alarms.source_delay
            )
        for shown in posting.estimates():
            limit = limits.get((name, shown.analyte)) or limits.get((EVERY_VESSEL, shown.analyte))
            yield from _of_estimate(plant, Key("quality", source, name, shown.analyte), posting, shown, limit)


def _of_estimate(
    plant: Plant, key: Key, posting: VesselStatus, shown: CurrentEstimate, limit: Limit | None
) -> Iterator[Finding]:
    now, delay = posting.time or 0, plant.alarms.quality_delay
    if shown.value is None or shown.lower is None or shown.upper is None:
        message = f"{key.vessel} has no estimate of {key.analyte}: {shown.reason}"
        yield Finding(key, None if shown.time_h is None else message, now, delay)
        yield from (Finding(key._replace(kind=kind)) for kind in OF_ESTIMATES)
        return
    unit, width, widest = shown.sensor.analytes[shown.analyte], shown.upper - shown.lower, _usual_limit(shown)
    if limit:
        if (shown.time_h or 0) < limit.from_h:
            return
        value, delay = converted(shown.value, unit, limit.unit), round(limit.delay_s * times.SECOND)
        sides: tuple[tuple[Kind, float | None, int], ...] = ("high", limit.high, 1), ("low", limit.low, -1)
        for kind, bound, sign in sides:
            if bound is not None and (excess := sign * (value - bound)) > -limit.dead_band:
                message = f"{key.vessel} {key.analyte} is {'above' if sign > 0 else 'below'} {bound:g} {limit.unit}"
                yield Finding(key._replace(kind=kind), message if excess > 0 else None, now, delay)
        if limit.widest is not None:
            widest = limit.widest * linear(limit.unit, unit)[0]
    if widest and width > (1 - WIDTH_BAND) * widest:
        message = f"The interval of {key.vessel} {key.analyte} is wider than {widest:.3g} {unit or ''}".rstrip()
        yield Finding(key._replace(kind="sample"), message if width > widest else None, now, delay)


def _usual_limit(shown: CurrentEstimate) -> float | None:
    error = shown.sensor.errors.get(shown.analyte)
    return error and USUAL_WIDTHS * 2 * Z90 * error

"""The present time on a vessel's clock."""

from sqlalchemy import Connection

from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.plant import Plant
from softassay.store.vessels import find_vessel

# How far a person's watch may be ahead of the plant's clock.
CLOCK_SLACK = 5 * times.MINUTE


def last_frame(db: Connection, vessel: str | None) -> int | None:
    """Return the time of the vessel's last frame. An imported batch has no vessel, and so none."""
    return None if vessel is None else find_vessel(db, vessel).last_frame


def vessel_now(db: Connection, plant: Plant, vessel: str) -> int:
    """Return our own time or, where the source's clock is trusted, the time of the vessel's last frame."""
    is_trusted = vessel in plant.vessels and plant.source_of(vessel).trust_clock
    if is_trusted and (newest := last_frame(db, vessel)) is not None:
        return newest
    return times.now()


def refuse_future(plant: Plant, vessel: str | None, time: int) -> None:
    if vessel in plant.vessels and not plant.source_of(vessel).trust_clock and time > times.now() + CLOCK_SLACK:
        raise UserError(f"{times.show(time, plant.timezone)} is in the future; check the date and the time zone")

"""Setting aside frames that lie in the future, so that a vessel can go on from the present."""

from dataclasses import asdict

from sqlalchemy import Connection

from softassay.audit import queries as audit
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.live.clock_watch import TOLERANCE
from softassay.live.queries import journal, loading, setting_aside
from softassay.live.queries.setting_aside import Moved
from softassay.live.rebuild import stored_framer
from softassay.live.state import encode_memory
from softassay.store import events
from softassay.store.frames import Layout


def set_aside(
    db: Connection, plant: Plant, vessel: str | None, after: int | None, who: str, reason: str
) -> dict[str, Moved]:
    """Set aside the frames after a time, or after now, of this vessel or of all that have readings in the future.

    Our clock says nothing about a source whose own clock is trusted, so its vessel and the time must both be given.
    """
    now = times.now()
    if vessel is not None and plant.sources[plant.vessel(vessel).source].trust_clock:
        if after is None:
            raise UserError(f"the source of {vessel} has its own clock, so say with `after` which frames to set aside")
        names, present = [vessel], after
    else:
        if after is not None and after > now:
            raise UserError("`after` is in the future; give an earlier time, or leave it out")
        names = [name for name in plant.vessels if vessel in (None, name) and not plant.source_of(name).trust_clock]
        present = now + TOLERANCE
    if not (ahead := [name for name in names if (loading.newest_time(db, name) or 0) > present]):
        until = times.show(present, plant.timezone)
        raise Conflict(f"{vessel or 'the plant'} has no readings after {until}, so nothing was set aside")
    return {name: _set_aside(db, plant, name, now if after is None else after, present, who, reason) for name in ahead}


def _set_aside(db: Connection, plant: Plant, name: str, after: int, present: int, who: str, reason: str) -> Moved:
    saved, moved = loading.saved_vessel(db, name), Moved(0, [], 0)
    journal.remove_later(db, saved.id, present)
    if saved.last_frame is not None and saved.last_frame > after:
        moved = setting_aside.move_frames(db, saved.id, after, saved.last_frame)
        # The totalisers keep their counts, since the plant did count on. No other value is known any more.
        framer = stored_framer(plant, name, saved)
        framer.end_held_values()
        for record in framer.carried.values():
            record.forget_after(after)
            record.note(after + 1)
        memory = encode_memory(framer, Layout.of(plant.vessels[name]), None)
        setting_aside.save_last_frame(db, saved.id, setting_aside.last_frame_by(db, saved.id, after), memory)
    events.record(db, saved.id, "set aside", name, who, after=after)
    details = asdict(moved) | {"after": times.show(after, plant.timezone)}
    audit.record(db, who, "frames set aside", name, new=details, reason=reason)
    return moved

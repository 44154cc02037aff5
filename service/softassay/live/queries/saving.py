"""Storing what the engine did."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from softassay.common import times
from softassay.live.queries.batch_changes import save_batch_change
from softassay.live.state import Advance, SensorEstimates
from softassay.store import conditions
from softassay.store.duties import HOUSEKEEPING
from softassay.store.frames import FrameSpectra, Layout, insert_frames
from softassay.store.inserting import insert_columns
from softassay.store.spectra import add_spectra
from softassay.store.tables import (
    assays,
    checkpoints,
    duties,
    estimates,
    events,
    fills,
    gaps,
    journal,
    sensors,
    tiles,
    vessels,
)


def save_advances(db: Connection, advances: Sequence[Advance]) -> None:
    """Store frames with all that came with them or was made of them, and clear their journal entries."""
    if not advances:
        return
    for step in advances:
        for old, new in step.batch_changes:
            save_batch_change(db, step.vessel.id, old, new)
        conditions.add(db, step.conditions)
        save_spectra(db, step.vessel.id, step.vessel.layout, step.spectra)
        if step.held:
            save_held(db, *step.held)
        if step.events:
            waiting = (
                events.c.vessel_id == step.vessel.id,
                events.c.id <= step.events[-1],
                events.c.first_frame.is_(None),
            )
            db.execute(update(events).where(*waiting).values(first_frame=int(step.frames.time[0])))
    saved = {point.sensor_id: point._asdict() for step in advances for point in step.checkpoints}
    if saved:
        db.execute(delete(checkpoints).where(checkpoints.c.sensor_id.in_(saved)))
    insert_frames(db, [(step.vessel.id, step.vessel.layout, step.frames) for step in advances])
    insert_estimates(db, [made for step in advances for made in step.estimated])
    for table, rows in (
        (gaps, [{"vessel_id": step.vessel.id, "after": a, "until": b} for step in advances for a, b in step.gaps]),
        (fills, [{"vessel_id": step.vessel.id, "first": a, "last": b} for step in advances for a, b in step.fills]),
        (checkpoints, list(saved.values())),
    ):
        if rows:
            db.execute(insert(table), rows)
    newest = {step.vessel.id: step for step in advances}
    db.execute(
        update(vessels).where(vessels.c.id == bindparam("key")),
        [{"key": key, "last_frame": int(step.frames.time[-1]), "memory": step.memory} for key, step in newest.items()],
    )
    if framed := [entry for step in advances for entry in step.journal]:
        db.execute(delete(journal).where(journal.c.id == bindparam("key")), [{"key": entry} for entry in framed])


def save_spectra(db: Connection, vessel_id: int, layout: Layout, spectra: FrameSpectra) -> None:
    for probe, column in layout.probes.items() if spectra else ():
        add_spectra(db, vessel_id, probe, (spectrum for (own, _), spectrum in spectra.items() if own == column))


def save_held(db: Connection, batch_id: str, held: frozenset[int]) -> None:
    """Mark these assays of a batch as held, and no others."""
    own = (assays.c.batch_id == batch_id) & (assays.c.status == "valid") & ~assays.c.accepted
    db.execute(update(assays).where(own).values(held=assays.c.id.in_(held)))


def discard_derived(db: Connection, vessel_id: int, after: int) -> None:
    """Delete the checkpoints and tiles that were made from the vessel's frames after a time, as those have changed."""
    on_vessel = select(sensors.c.id).where(sensors.c.vessel_id == vessel_id)
    db.execute(delete(checkpoints).where(checkpoints.c.sensor_id.in_(on_vessel)))
    db.execute(delete(tiles).where(tiles.c.vessel_id == vessel_id, tiles.c.last > after))


def probe(db: Connection) -> None:
    """Write something harmless, to find out whether writing works."""
    db.execute(update(duties).where(duties.c.name == HOUSEKEEPING).values(probed_at=times.now()))


def insert_estimates(db: Connection, estimated: Sequence[SensorEstimates]) -> None:
    """Store a row for each frame and analyte."""
    if not estimated:
        return
    analyte_counts = np.repeat(
        [len(made.sensor.analytes) for made in estimated], [len(made.time) for made in estimated]
    )
    names: list[str] = []
    live: list[bool] = []
    for made in estimated:
        names += list(made.sensor.analytes) * len(made.time)
        live += [name in made.sensor.live_analytes for name in made.sensor.analytes] * len(made.time)
    columns = {
        "sensor_id": np.repeat(
            [made.sensor.id for made in estimated], [made.estimates.value.size for made in estimated]
        ),
        "time": np.concatenate([made.time for made in estimated]).repeat(analyte_counts),
        "age_h": np.concatenate([made.age_h for made in estimated]).repeat(analyte_counts),
        "analyte": np.array(names, object),
        "live": np.array(live),
    }
    for name in vars(estimated[0].estimates):
        columns[name] = np.concatenate([getattr(made.estimates, name).ravel() for made in estimated])
    insert_columns(db, estimates, columns)

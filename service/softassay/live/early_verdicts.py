"""Which assays the live sensors will hold, found out before the next frame comes.

An analyst should hear at once that a result is held, even where frames are minutes apart or the source is silent.
A sensor judges an assay by the frames up to its sampling time, but only while it estimates a later frame. So a copy of
the sensor is given the last frame again, one step later. Its estimates are thrown away.
"""

from dataclasses import replace
from datetime import UTC

from sqlalchemy import Connection

from softassay.live.calibrating import frames_with_spectra
from softassay.live.estimating import Job, estimate
from softassay.live.rebuild import Rebuilt
from softassay.live.sensor import probe_columns
from softassay.live.starting_runs import start_run
from softassay.live.state import VesselState


def held_with_next_frame(db: Connection, vessel: VesselState, rebuilt: Rebuilt) -> tuple[str, frozenset[int]] | None:
    """Return the running batch's id and the ids of its assays that are held, or None if no sensor can tell."""
    live = [run for run in rebuilt.runs if run.sensor.live]
    if (batch := rebuilt.batch) is None or not any(run.state and run.state.ledger.assays for run in live):
        return None
    held: set[int] = set()
    for run in live:
        if run.state is None or run.time is None:
            return None
        ledger, binding = rebuilt.ledgers[batch.id, run.sensor.id], rebuilt.condition_bindings.get(run.sensor.id)
        copy = start_run(run.sensor, batch.id, vessel.layout, ledger, rebuilt.conditions[batch.id], binding)
        copy.restore(run.time, run.take_checkpoint())
        for last in frames_with_spectra(db, vessel.id, vessel.layout, run.time, run.time, probe_columns([copy])):
            estimate([Job(copy, batch, replace(last, time=last.time + vessel.framer.step), UTC)])
        if copy.state is None or copy.fault:
            return None
        held |= copy.held_assays
    return batch.id, frozenset(held)

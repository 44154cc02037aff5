"""A run's earlier checkpoints, kept in memory, so that a lab result replays only the hours since its sample."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from softassay.common.times import HOUR
from softassay_models.data.ledger import Ledger
from softassay_models.sensor_model import SensorModel

# The stretch between two waypoints is at most this many times as long as the time since its end. So their number grows
# with the logarithm of a batch's length.
SPACING_FACTOR = 2


@dataclass(frozen=True)
class Waypoint:
    """A checkpoint, with the ledger that the run had then."""

    time: int
    state: bytes
    ledger: Ledger

    def holds_for(self, ledger: Ledger, model: SensorModel, started_at: int) -> bool:
        """Return whether a run with `ledger` gives the same estimates from here as from the batch's start.

        A run keeps the estimate at each sampling time that it knows of, and that of its last frame if it has a ledger.
        Spectra show additions, so a model with spectra also has to see each addition again.
        """
        age_h = (self.time - started_at) / HOUR
        new_samples_h = np.setdiff1d(ledger.sampled_h, self.ledger.sampled_h)
        changed = set(ledger.additions) ^ set(self.ledger.additions) if model.calibration else set()
        return (
            list(ledger.conditions) == list(self.ledger.conditions)
            and bool((new_samples_h > age_h + (0 if self.ledger.corrects else model.gap_h)).all())
            and all(addition.time_h > age_h for addition in changed)
        )


def extended(waypoints: tuple[Waypoint, ...], newest: Waypoint) -> tuple[Waypoint, ...]:
    """Return the waypoints with a newer one, and without those that lie closer together than they need to."""
    kept: list[Waypoint] = []
    for waypoint, following in pairwise([*(each for each in waypoints if each.time < newest.time), newest]):
        if not kept or following.time - kept[-1].time > SPACING_FACTOR * (newest.time - following.time):
            kept.append(waypoint)
    return *kept, newest

"""A simulated lab: it samples at irregular times, measures with error, and reports late."""

import math
from dataclasses import dataclass

import numpy as np

from softassay.common.errors import UserError
from softassay.simulator.equations import Array
from softassay.simulator.pensim import Run

JITTER = 0.25  # of the interval, either way
DELAY_H = (1.0, 4.0)


@dataclass(frozen=True, eq=False)
class Samples:
    """The n lab samples of one batch."""

    time_h: Array  # (n,), when each was drawn: rising, and each the time of one of the run's rows
    reported_h: Array  # (n,), when its result became known
    values: Array  # (n, 3), in the order of ANALYTES


def sample(run: Run, *, seed: int, every_h: float = 12, noise: float = 0.02) -> Samples:
    """Sample a batch about every `every_h` hours. `noise` is the relative standard deviation of an assay."""
    if seed < 0:
        raise UserError(f"The seed {seed} is negative. Use a whole number from 0 up.")
    if not 1 / 60 <= every_h < math.inf:
        raise UserError(f"The lab cannot sample every {every_h:g} hours. Give an interval of a minute or more.")
    if not 0 <= noise < math.inf:
        raise UserError(f"The lab's noise cannot be {noise:g}. Give a share of the value, such as 0.02.")
    rng = np.random.default_rng(seed)
    planned = np.arange(math.floor(run.time_h[-1] / every_h) + 1) * every_h
    drawn = planned + every_h * rng.uniform(-JITTER, JITTER, len(planned))
    # Each sample moves to the nearest row, and a row is sampled at most once.
    fractional_rows = np.interp(drawn, run.time_h, np.arange(len(run.time_h)))
    rows = np.unique(np.rint(fractional_rows).astype(int))
    time_h, truth = run.time_h[rows], run.truth[rows]
    values = np.maximum(truth * (1 + noise * rng.standard_normal(truth.shape)), 0.0)
    return Samples(time_h, time_h + rng.uniform(*DELAY_H, len(rows)), values)

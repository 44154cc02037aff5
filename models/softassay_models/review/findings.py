"""A finding of a review, and the stretches of age that most findings are about."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from softassay_models.data.arrays import Bools, Ints

Kind = Literal[
    "copy",
    "duplicate",
    "suspect",
    "dead",
    "impossible",
    "constant",
    "drift",
    "gap",
    "spectrum",
    "axis",
    "uncovered",
    "residual",
    "unusable",
]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something in the data that a person should look at."""

    kind: Kind
    text: str
    batch: str | None = None
    """None if it is about all batches."""
    tags: tuple[str, ...] = ()
    analytes: tuple[str, ...] = ()
    from_h: float | None = None
    to_h: float | None = None
    """Both ages are None if it is about the whole batch, and equal if it is about one sample."""


def runs(flags: Bools) -> Ints:
    """Return (runs, 2): the first and the last index of each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return np.column_stack([edges[::2], edges[1::2] - 1])


def hours(age_h: float) -> str:
    """Return an age as in "12.5 h"."""
    return f"{round(age_h, 2):g} h"


def between(from_h: float, to_h: float) -> str:
    """Return a stretch of ages as in "from 12.5 h to 30 h"."""
    return f"at {hours(from_h)}" if from_h == to_h else f"from {hours(from_h)} to {hours(to_h)}"

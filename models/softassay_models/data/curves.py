"""The mean and spread of past batches at each age."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints

POINTS = 201


def nearest_point(position: Floats) -> Ints:
    """Round positions on the grid to the indices of its points."""
    return (position + 0.5).astype(np.intp)


def _bridged(grid: Floats, curves: Floats, holes: Bools) -> Floats:
    """Return `curves` (batches, POINTS) with each one's holes filled in the shape of the curves that have none there.

    A curve keeps the distance from their mean that it has beside the hole. At age 0 that distance is taken to be zero.
    """
    filled = curves.copy()
    for row in np.flatnonzero(holes.any(axis=1)):
        hole = holes[row]
        if len(others := curves[~holes[:, hole].any(axis=1)]):
            mean = others.mean(axis=0)
            distance, known = np.where(hole, 0, curves[row] - mean), ~hole | (grid == 0)
            filled[row] = mean + np.interp(grid, grid[known], distance[known])
    return filled


@dataclass(frozen=True)
class AgeCurves:
    """Mean and standard deviation over batches, (POINTS, columns), at ages evenly spaced from 0 to `end_h`."""

    end_h: float
    mean: Floats
    sd: Floats

    @classmethod
    def fit(cls, series: Sequence[tuple[Floats, Floats]], excluded: Sequence[Bools | None] = ()) -> "AgeCurves":
        """Learn from each batch's ages (n,) and values (n, columns). Every column needs a value in some batch.

        `excluded` may mark, for each batch, the values (n, columns) that are missing because a person excluded them.
        """
        end_h = max(max(float(ages[-1]) for ages, _ in series if len(ages)), 1e-6)
        grid = np.linspace(0, end_h, POINTS)
        mean, sd = np.empty((2, POINTS, series[0][1].shape[1]))
        for column in range(mean.shape[1]):
            known = {
                number: (ages[ok], values[ok, column])
                for number, (ages, values) in enumerate(series)
                if (ok := ~np.isnan(values[:, column])).any()
            }
            curves = np.array([np.interp(grid, ages, values) for ages, values in known.values()])
            # A batch does not count long after its end, unless no batch lasted longer.
            ends = np.array([ages[-1] for ages, _ in known.values()])
            holes = np.zeros(curves.shape, bool)
            for row, number in enumerate(known):
                if excluded and (cells := excluded[number]) is not None:
                    ages = series[number][0]
                    holes[row] = np.interp(grid, ages, cells[:, column]) > 0
                    ends[row] = ages[cells[:, column]].max(initial=ends[row])
            curves = _bridged(grid, curves, holes)
            weights = np.minimum(grid, ends.max()) <= ends[:, None] + 0.05 * end_h
            mean[:, column] = np.average(curves, axis=0, weights=weights)
            sd[:, column] = np.sqrt(np.average((curves - mean[:, column]) ** 2, axis=0, weights=weights))
        return cls(end_h, mean, sd)

    def levelled(self) -> "AgeCurves":
        """Return curves that are the same at every age, with the mean and spread over all ages."""
        sd = np.sqrt(self.mean.var(axis=0) + np.mean(self.sd**2, axis=0))
        return AgeCurves(self.end_h, np.tile(self.mean.mean(axis=0), (POINTS, 1)), np.tile(sd, (POINTS, 1)))

    @cached_property
    def grid(self) -> Floats:
        """The ages (POINTS,) of the curves' points."""
        return np.linspace(0, self.end_h, POINTS)

    @cached_property
    def highest(self) -> float:
        """The largest size of the mean. It is above 0, so that it can divide."""
        return float(np.abs(self.mean).max()) or 1.0

    @cached_property
    def _steps(self) -> Floats:
        return np.diff(self.mean, axis=0, append=self.mean[-1:])

    def position(self, age_h: Floats) -> Floats:
        """Return where on the grid the ages lie, from 0 to POINTS - 1."""
        position: Floats = np.minimum(age_h * ((POINTS - 1) / self.end_h), POINTS - 1.0)
        return position

    def nearest(self, age_h: Floats) -> Ints:
        """Return the index of the grid point that is nearest to each age."""
        return nearest_point(self.position(age_h))

    def at(self, age_h: Floats) -> Floats:
        """Interpolate the mean (..., columns) at ages (...,) of 0 or more. Beyond `end_h` it stays constant."""
        return self.at_position(self.position(age_h))

    def at_position(self, position: Floats) -> Floats:
        share, whole = np.modf(position)
        below = whole.astype(np.intp)
        mean: Floats = self.mean.take(below, 0) + share[..., None] * self._steps.take(below, 0)
        return mean

"""A mass balance's output, in the form that the regressions and the lab correction take."""

from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats


class Balanced(NamedTuple):
    """What a mass balance gives at some rows."""

    features: Floats
    """(rows, columns): each analyte's concentration, and then the terms that the other members also take."""
    columns: Floats
    """(rows, analytes, 4): the balance's value at inoculation, the part of the concentration that the yields have
    formed or consumed, how many times the broth has been diluted, and the feed's signal."""

    @classmethod
    def absent(cls, rows: int, analytes: int) -> "Balanced":
        """Return what stands in where a model has no mass balance."""
        columns = np.zeros((rows, analytes, 4))
        columns[..., 2] = 1
        return cls(np.empty((rows, 0)), columns)

    @property
    def dilution(self) -> Floats:
        return self.columns[..., 2]

    @property
    def feed(self) -> Floats:
        return self.columns[:, 0, 3]

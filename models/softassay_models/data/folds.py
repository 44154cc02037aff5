"""Validation folds: whole batches, or contiguous blocks where there is one long run."""

import numpy as np
from numpy.typing import ArrayLike

from softassay_models.data.arrays import Ints, evenly

MAX_FOLDS = 10
BLOCKS = 5


def assign_folds(groups: ArrayLike | None, rows: int, most: int = MAX_FOLDS) -> Ints:
    """Each row's fold, numbered from 0. Rows of one group share a fold."""
    if groups is not None:
        names, index = np.unique(np.asarray(groups), return_inverse=True)
        if index.shape != (rows,):
            raise ValueError(f"groups must hold one label for each of the {rows} rows")
        if len(names) > 1:
            return index % most
    return np.arange(rows) * min(BLOCKS, rows) // rows


def thin_rows(folds: Ints, most: int) -> Ints:
    """At most `most` rows, in order, spread evenly over the folds."""
    return np.sort(np.argsort(folds, kind="stable")[evenly(len(folds), most)])


def rows_by_fold(folds: Ints) -> list[Ints]:
    """The rows of each fold."""
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

"""Validation folds: whole batches or groups of batches, or contiguous blocks where there is one long run."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from softassay_models.data.arrays import Ints, evenly
from softassay_models.data.batch import Batch
from softassay_models.data.conditions import GROUP

MAX_FOLDS = 10
BLOCKS = 5


def group_numbers(batches: Sequence[Batch]) -> Ints:
    """Return a number (batches,) for each batch, counted from 0. Batches with one number are left out together.

    Batches share a number if they share the condition `group`; a batch without it has a number of its own. If all are
    in one group, leaving it out would leave nothing to train on, so then every batch has a number of its own.
    """
    labels = [
        (GROUP, batch.conditions[GROUP]) if GROUP in batch.conditions else index for index, batch in enumerate(batches)
    ]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    if len(numbers) == 1:
        return np.arange(len(batches))
    return np.array([numbers[label] for label in labels], np.intp)


def assign_folds(groups: ArrayLike | None, rows: int, limit: int = MAX_FOLDS) -> Ints:
    """Return each row's fold, numbered from 0, with at most `limit` folds. Rows of one group share a fold.

    Without groups, or with only one, the folds are contiguous blocks of rows.
    """
    if groups is not None:
        names, index = np.unique(np.asarray(groups), return_inverse=True)
        if index.shape != (rows,):
            raise ValueError(f"groups must hold one label for each of the {rows} rows")
        if len(names) > 1:
            return index % limit
    return np.arange(rows) * min(BLOCKS, rows) // rows


def thin_rows(folds: Ints, limit: int) -> Ints:
    """Return the indices of at most `limit` rows, in order, spread evenly over the folds."""
    return np.sort(np.argsort(folds, kind="stable")[evenly(len(folds), limit)])


def rows_by_fold(folds: Ints) -> list[Ints]:
    """Return the row indices of each fold."""
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]

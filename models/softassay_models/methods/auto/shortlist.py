"""Chooses among very many features, so that the work of the smooth member and the trees stops growing with the tags."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats

# That is all the history features of 70 tags.
MAX_FEATURES = 280
AGE_DEGREE = 3


def shortlisted(Z: Floats, candidates: Bools, targets: Sequence[Floats], relative_age: Floats) -> Bools:
    """Return the MAX_FEATURES candidates among the standardised columns of Z that best follow one of the targets.

    Nearly every integral rises with age. So the correlations are of what a polynomial in age leaves unexplained.
    """
    if np.count_nonzero(candidates) <= MAX_FEATURES:
        return candidates
    columns = np.flatnonzero(candidates)
    basis = np.linalg.qr(np.vander(relative_age, AGE_DEGREE + 1))[0]
    features, rests = (each - basis @ (basis.T @ each) for each in (Z[:, columns], np.column_stack(targets)))
    strength = np.abs(rests.T @ features) / (np.linalg.norm(features, axis=0) + 1e-6)
    best_rank = np.argsort(np.argsort(-strength, kind="stable")).min(axis=0)
    kept = np.zeros(len(candidates), bool)
    kept[columns[np.argsort(best_rank, kind="stable")[:MAX_FEATURES]]] = True
    return kept

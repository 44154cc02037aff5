"""The two simplest fits: the age curve, and partial least squares (PLS) on the latest values."""

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.curves import AgeCurves
from softassay_models.data.folds import assign_folds, rows_by_fold
from softassay_models.methods.analyte_model import Predictor
from softassay_models.methods.table import MethodFit, TrainingTable
from softassay_models.solvers.pls import tuned_pls


def age_curve(table: TrainingTable, rows: Ints) -> AgeCurves:
    """Return the age curve of some of a table's rows."""
    age_h, y = table.age_h[rows], table.y[rows]
    curve = AgeCurves.fit([(age_h[own], y[own, None]) for own in rows_by_fold(table.batch[rows])])
    return curve.levelled() if table.samples.pipeline.continuous else curve


def left_out_age_curve(table: TrainingTable) -> Floats:
    """Return the age curve's value (rows,) at each assay, made without the assay's fold."""
    folds, values = assign_folds(table.group, len(table.group)), np.empty(len(table.group))
    for rows in rows_by_fold(folds):
        values[rows] = age_curve(table, np.flatnonzero(folds != folds[rows[0]])).at(table.age_h[rows])[:, 0]
    return values


def fit_age_curve(table: TrainingTable, seed: int) -> MethodFit[Predictor]:
    return MethodFit(None, left_out_age_curve(table)[:, None], {})


def fit_pls(table: TrainingTable, seed: int) -> MethodFit[Predictor]:
    X, y, groups = table.data
    predictor, left_out, components = tuned_pls(X, y, assign_folds(groups, len(y)))
    return MethodFit(predictor, left_out[:, None], {"components": components})

"""What an engineer would do with scikit-learn on batch age and the latest tag values."""

import numpy as np
import polars as pl
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from softassay_models.analysis.evaluation import split
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import last_at

GAINS = (0.3, 0.6, 1.0)


def rows(batch, analyte):
    """Inputs, assays and ages. A tag without a value keeps its last one, or takes its first."""
    known = ~np.isnan(batch.assays[:, analyte])
    filled = pl.DataFrame(batch.values, nan_to_null=True).fill_null(strategy="forward").fill_null(strategy="backward")
    latest = filled.to_numpy()[batch.frame_at(batch.assay_time_h[known])]
    return np.column_stack([batch.assay_time_h[known], latest]), batch.assays[known, analyte], batch.assay_time_h[known]


def fit_peers(batches, analyte):
    tables = [rows(batch, analyte) for batch in batches]
    X, y = np.vstack([table[0] for table in tables]), np.concatenate([table[1] for table in tables])
    groups = np.concatenate([np.full(len(table[1]), index) for index, table in enumerate(tables)])

    def tuned(regressor, grid):
        return GridSearchCV(regressor, grid, cv=GroupKFold(4), scoring="neg_mean_squared_error").fit(
            X, y, groups=groups
        )

    svr = TransformedTargetRegressor(make_pipeline(StandardScaler(), SVR(epsilon=0.03)), transformer=StandardScaler())
    gammas = [width / X.shape[1] for width in (0.03, 0.2, 1)]
    return {
        "pls": tuned(PLSRegression(), {"n_components": [1, 2, 3, 5, 7]}),
        "svr": tuned(svr, {"regressor__svr__C": [1, 10, 100], "regressor__svr__gamma": gammas}),
        "extra trees": ExtraTreesRegressor(100, random_state=0).fit(X, y),
        "boosting": HistGradientBoostingRegressor(min_samples_leaf=5, random_state=0).fit(X, y),
    }


def bias_updated(made, y, known, gain):
    biases = [0.0]
    for residual in y - made:
        biases.append(biases[-1] + gain * (residual - biases[-1]))
    return np.maximum(made + np.array(biases)[known + 1], 0)


def carried_on(made, y, ages, known):
    """The last known assay, carried on by its slope."""
    slopes = np.r_[0, np.diff(y) / np.diff(ages)]
    return np.where(known < 0, made, np.maximum(y[known] + slopes[known] * (ages - ages[known]), 0))


def best_peers(batches, analyte, lab_delay_h):
    """The lowest RMSE alone and with the lab, picked in hindsight."""
    alone, with_lab = {}, {}
    for past, tests in split(batches):
        peers = fit_peers(past, analyte)
        for X, y, ages in (rows(batch, analyte) for batch in tests):
            known = last_at(ages + lab_delay_h, ages)
            for name, peer in peers.items():
                made = np.maximum(peer.predict(X), 0)
                alone.setdefault(name, []).extend(made - y)
                with_lab.setdefault((name, "slope"), []).extend(carried_on(made, y, ages, known) - y)
                for gain in GAINS:
                    with_lab.setdefault((name, gain), []).extend(bias_updated(made, y, known, gain) - y)
    return tuple(min(rmse(np.array(errors)) for errors in found.values()) for found in (alone, with_lab))

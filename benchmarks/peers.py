"""What a capable engineer would do with scikit-learn: four regressors, each on four sets of inputs.

The inputs are batch age and the latest tag values, with or without each tag's running integral, and with or without the
batch's conditions.
"""

from collections import defaultdict
from itertools import product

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
from softassay_models.features.conditions import ConditionColumns, describe_conditions

GAINS = (0.3, 0.6, 1.0)
COMPONENTS = (1, 2, 3, 5, 7)
INNER_FOLDS = 4
NO_CONDITIONS = ConditionColumns()


def rows(batch, analyte, integrals, conditions):
    """Return the inputs, values and ages of a batch's assays. A missing reading is the tag's last, or its first."""
    known = ~np.isnan(batch.assays[:, analyte])
    ages = batch.assay_time_h[known]
    filled = pl.DataFrame(batch.values, nan_to_null=True).fill_null(strategy="forward").fill_null(strategy="backward")
    tags = filled.fill_null(0).to_numpy()
    if integrals:
        steps_h = np.diff(batch.time_h, prepend=batch.time_h[0])
        tags = np.hstack([tags, np.cumsum(tags * steps_h[:, None], axis=0)])
    latest = tags[np.maximum(batch.frame_at(ages), 0)]
    condition_columns = np.tile(conditions.encode(batch.conditions), (len(ages), 1))
    return np.column_stack([ages, latest, condition_columns]), batch.assays[known, analyte], ages


def fit_peers(batches, analyte, integrals=False, conditions=NO_CONDITIONS):
    """Return the four regressors by name, fitted on one set of inputs."""
    tables = [rows(batch, analyte, integrals, conditions) for batch in batches]
    X, y = np.vstack([table[0] for table in tables]), np.concatenate([table[1] for table in tables])
    groups = np.concatenate([np.full(len(table[1]), index) for index, table in enumerate(tables)])

    def tuned(regressor, grid):
        folds = GroupKFold(min(INNER_FOLDS, len(np.unique(groups))))
        return GridSearchCV(regressor, grid, cv=folds, scoring="neg_mean_squared_error").fit(X, y, groups=groups)

    svr = TransformedTargetRegressor(make_pipeline(StandardScaler(), SVR(epsilon=0.03)), transformer=StandardScaler())
    gammas = [width / X.shape[1] for width in (0.03, 0.2, 1)]
    return {
        "pls": tuned(PLSRegression(), {"n_components": [count for count in COMPONENTS if count <= X.shape[1]]}),
        "svr": tuned(svr, {"regressor__svr__C": [1, 10, 100], "regressor__svr__gamma": gammas}),
        "extra trees": ExtraTreesRegressor(100, random_state=0).fit(X, y),
        "boosting": HistGradientBoostingRegressor(min_samples_leaf=5, random_state=0).fit(X, y),
    }


def bias_updated(made, y, known, gain):
    """The industry's filtered bias update. `known` is the index of the last assay known at each age, or -1."""
    biases = [0.0]
    for residual in y - made:
        biases.append(biases[-1] + gain * (residual - biases[-1]))
    return np.maximum(made + np.array(biases)[known + 1], 0)


def carried_on(made, y, ages, known):
    """The last known assay, carried on by its slope."""
    slopes = np.r_[0, np.diff(y) / np.diff(ages)]
    return np.where(known < 0, made, np.maximum(y[known] + slopes[known] * (ages - ages[known]), 0))


def left_out_estimates(batches, analyte):
    """Yield a peer's name, and its estimates of one left-out batch with that batch's assays and their ages."""
    has_conditions = any(batch.conditions for batch in batches)
    for past, tests in split(batches):
        known = [batch.conditions for batch in past]
        choices = {"": NO_CONDITIONS}
        if has_conditions:
            choices["+conditions"] = ConditionColumns.fit(describe_conditions(known, {}), known)
        for integrals, (suffix, conditions) in product((False, True), choices.items()):
            inputs = ("integrals" if integrals else "latest") + suffix
            peers = fit_peers(past, analyte, integrals, conditions)
            for X, y, ages in (rows(batch, analyte, integrals, conditions) for batch in tests):
                if len(y):
                    for name, peer in peers.items():
                        yield f"{name} on {inputs}", np.maximum(peer.predict(X), 0), y, ages


def peer_errors(batches, analyte, lab_delay_h):
    """Return each peer's RMSE alone, by name, and with the lab, by name and kind of update."""
    alone, with_lab = defaultdict(list), defaultdict(list)
    for name, made, y, ages in left_out_estimates(batches, analyte):
        known = last_at(ages + lab_delay_h, ages)
        alone[name].extend(made - y)
        with_lab[name, "slope"].extend(carried_on(made, y, ages, known) - y)
        for gain in GAINS:
            with_lab[name, gain].extend(bias_updated(made, y, known, gain) - y)
    return tuple({key: rmse(np.array(errors)) for key, errors in found.items()} for found in (alone, with_lab))


def best_peers(batches, analyte, lab_delay_h):
    """Return the lowest RMSE alone and with the lab, picked in hindsight."""
    return tuple(min(found.values()) for found in peer_errors(batches, analyte, lab_delay_h))

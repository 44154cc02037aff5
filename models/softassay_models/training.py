"""From past batches to a model."""

from collections.abc import Sequence

import numpy as np

from softassay_models.arrays import rmse
from softassay_models.batch import Batch
from softassay_models.card import DEFAULT_METHOD, Card, Validation, Variable
from softassay_models.errors import DataError
from softassay_models.intervals import Spread
from softassay_models.methods import METHODS, Table
from softassay_models.model import Head, Model
from softassay_models.pipeline import Pipeline
from softassay_models.screening import Screen

FEWEST_ASSAYS = 6


def label(pipeline: Pipeline, batches: Sequence[Batch]) -> Table:
    """Pair each assay with the last frame at or before it. One with no recent frame teaches nothing and is left out."""
    features, targets, index = [], [], []
    for number, batch in enumerate(batches):
        frames = batch.frame_at(batch.assay_time_h)
        usable = (frames >= 0) & (batch.assay_time_h - batch.time_h[frames] <= pipeline.screen.gap_h)
        features.append(pipeline.features(batch, frames[usable]))
        targets.append(batch.assays[usable])
        index.append(np.full(usable.sum(), number))
    return Table(pipeline.history, np.concatenate(features), np.concatenate(targets), np.concatenate(index))


def train(
    batches: Sequence[Batch],
    inputs: Sequence[Variable],
    analytes: Sequence[Variable],
    method: str = DEFAULT_METHOD,
    seed: int = 0,
) -> Model:
    """Fit `method`. `inputs` and `analytes` describe the columns of the batches' values and assays."""
    if method not in METHODS:
        raise DataError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    batches = [batch for batch in batches if len(batch.time_h)]
    if not batches or not inputs:
        raise DataError("there are no online readings to train on")
    seen = np.any([np.isfinite(batch.values).any(axis=0) for batch in batches], axis=0)
    if not seen.all():
        raise DataError(f"{inputs[seen.argmin()].name} has no value in any training batch; leave it out of the inputs")
    pipeline = Pipeline(Screen.fit(batches), METHODS[method].history(batches))
    table = label(pipeline, batches)
    for index, analyte in enumerate(analytes):
        if (count := len(table.rows(index))) < FEWEST_ASSAYS:
            raise DataError(
                f"{analyte.name} has {count} assays within the online data, and a model needs at least "
                f"{FEWEST_ASSAYS}; add batches, or check that both files name the batches alike"
            )
    heads, validation = [], {}
    for index, fit in enumerate(METHODS[method].fit(table, seed)):
        rows = table.rows(index)
        y = table.targets[rows, index]
        # An analyser's noise around zero does not make a concentration signed.
        signed = bool(y.min() < -0.05 * np.abs(y).max())
        value = np.maximum(y - fit.left_out, -np.inf if signed else 0)
        heads.append(Head(fit.predictor, Spread.fit(value, y - value, table.batch[rows]), signed))
        validation[analytes[index].name] = Validation(len(y), rmse(y - value), fit.settings)
    names = tuple(batch.name for batch in batches)
    recipes = tuple(sorted({batch.recipe for batch in batches if batch.recipe}))
    card = Card(method, tuple(inputs), tuple(analytes), names, recipes, validation, seed)
    return Model(card, pipeline, tuple(heads))

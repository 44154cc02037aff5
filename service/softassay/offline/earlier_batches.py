"""What a formula carries from each batch in some files into the later ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from softassay.common.times import HOUR
from softassay.importer.datasets import Dataset
from softassay_models.data.batch import Batch
from softassay_models.data.ledger import EarlierBatch
from softassay_models.formula_sensor.model import EARLIER_BATCHES, FormulaModel
from softassay_models.sensor_model import SensorModel


def earlier_batches(
    model: SensorModel, dataset: Dataset, batches: Sequence[Batch], lab_delay_h: float
) -> dict[str, list[EarlierBatch]]:
    """Return, by batch, the earlier ones of its vessel and recipe. A trained model takes none.

    If all batches have timestamps, these give the order, and say which results were known when. Otherwise the batches
    are taken to have run in the order given, each after the last result of the one before.
    """
    if not isinstance(model, FormulaModel):
        return {}
    start_h = (pl.col("time") / HOUR - pl.col("time_h")).drop_nulls().first()
    found = dataset.online.rows.group_by("batch").agg(pl.col("vessel").drop_nulls().first(), start_h)
    vessels, starts_h = ({row[0]: row[column] for row in found.rows()} for column in (1, 2))
    is_dated = None not in starts_h.values()
    taught: dict[tuple[str | None, str | None], list[tuple[str, EarlierBatch]]] = {}
    earlier = {}
    for batch in sorted(batches, key=lambda batch: starts_h[batch.name]) if is_dated else batches:
        series = taught.setdefault((vessels[batch.name], batch.recipe), [])
        earlier[batch.name] = [
            replace(each, lead_h=starts_h[batch.name] - starts_h[name]) if is_dated else each
            for name, each in series[-EARLIER_BATCHES:]
        ]
        if len(batch.assay_time_h):
            state = model.start_batch(batch.ledger(lab_delay_h))
            model.advance_selected(state, batch.time_h, batch.values, None, wanted=np.empty(0, np.intp))
            series.append((batch.name, state.as_earlier()))
    return earlier

"""A model's estimates for the rows of a file."""

import numpy as np
import polars as pl

from softassay.exports import as_text
from softassay.importer.datasets import Dataset
from softassay.importer.tidy import Sheet
from softassay_models.batch import Batch
from softassay_models.estimates import QUALITY_NAMES
from softassay_models.model import Model


def predict_table(model: Model, dataset: Dataset, wanted: Sheet) -> pl.DataFrame:
    """A row for each of `wanted`'s rows and each analyte, in `wanted`'s order."""
    analytes = model.card.analyte_names
    batches = {batch.name: batch for batch in dataset.batches(model.card.inputs)}
    unseen = Batch("", np.empty(0), np.empty((0, len(model.card.inputs))), np.empty(0), np.empty((0, len(analytes))))
    parts = []
    for (name,), rows in wanted.rows.select("batch", "time_h").with_row_index().group_by("batch"):
        made = model.predict(batches.get(name, unseen), rows["time_h"].to_numpy())
        columns = {
            "index": rows["index"].to_numpy().repeat(len(analytes)),
            "batch": as_text(name),
            "time_h": rows["time_h"].to_numpy().repeat(len(analytes)),
            "analyte": [as_text(analyte) for analyte in analytes] * len(rows),
            **{key: getattr(made, key).ravel() for key in ("value", "lower", "upper")},
            "quality": pl.Series(QUALITY_NAMES).gather(made.quality.ravel()),
            "reason": [as_text(reason) or None for reason in made.reason.ravel().tolist()],
        }
        parts.append(pl.DataFrame(columns, schema_overrides={"reason": pl.String}, nan_to_null=True))
    return pl.concat(parts).sort("index", maintain_order=True).drop("index")

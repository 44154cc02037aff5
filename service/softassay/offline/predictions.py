"""What a model says about the batches of some files, as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from softassay.common.errors import UserError
from softassay.common.exports import text_columns_guarded
from softassay.formulas.inputs import predict_from_raw, with_calculated_inputs
from softassay.importer.datasets import Dataset
from softassay.importer.sheets import Sheet
from softassay.offline.earlier_batches import earlier_batches
from softassay.offline.rates import FileRates
from softassay_models.analysis.influence import contributions
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.estimates import QUALITY_NAMES, Estimates
from softassay_models.data.ledger import EarlierBatch
from softassay_models.data.raw_inputs import all_conditions
from softassay_models.model import Model
from softassay_models.sensor_model import SensorModel


def estimate_rows(batch: str, time_h: Floats, analytes: Sequence[str], estimates: Estimates) -> pl.DataFrame:
    """Estimates (ages, analytes) as the table that `predict` prints, with a row for each age and analyte."""
    columns = {
        "batch": batch,
        "time_h": time_h.repeat(len(analytes)),
        "analyte": pl.Series(analytes).gather(np.tile(np.arange(len(analytes)), len(time_h))),
        **{key: getattr(estimates, key).ravel() for key in ("value", "lower", "upper")},
        "quality": pl.Series(QUALITY_NAMES).gather(estimates.quality.ravel()),
        "reason": [reason or None for reason in estimates.reason.ravel().tolist()],
    }
    return pl.DataFrame(columns, schema_overrides={"reason": pl.String}, nan_to_null=True)


@dataclass(frozen=True)
class Predictions:
    """A model with the batches that it is applied to."""

    model: SensorModel
    batches: dict[str, Batch]
    """With the model's inputs as their columns, calculated with the conditions as they stand."""
    raw_batches: dict[str, Batch]
    """With its raw tags as their columns."""
    lab_delay_h: float
    rates: FileRates | None = None
    earlier: Mapping[str, Sequence[EarlierBatch]] = field(default_factory=dict)
    """By batch, what a formula learns from those before it."""

    @classmethod
    def of(cls, model: SensorModel, dataset: Dataset, lab_delay_h: float) -> "Predictions":
        """Prepare the dataset's batches as the model's card asks."""
        card, conditions = model.card, all_conditions(model.card)
        raw = dataset.batches(model.raw_tags, card.analytes, with_history=True, conditions=conditions)
        found = [with_calculated_inputs(batch, card.inputs, conditions) for batch in raw]
        earlier = earlier_batches(model, dataset, found, lab_delay_h)
        batches, raw_batches = ({batch.name: batch for batch in each} for each in (found, raw))
        return cls(model, batches, raw_batches, lab_delay_h, FileRates.of(model, dataset), earlier)

    def estimates(self, wanted: Sheet) -> pl.DataFrame:
        """A row for each of `wanted`'s rows and each analyte or rate, in `wanted`'s order."""
        card = self.model.card
        analytes = [*card.analyte_names, *(self.rates.bound.rates if self.rates else ())]
        unknown_batch = Batch(
            "", np.empty(0), np.empty((0, len(self.model.raw_tags))), np.empty(0), np.empty((0, len(card.analytes)))
        )
        parts = []
        for (name,), rows in wanted.rows.select("batch", "time_h").with_row_index().group_by("batch"):
            batch, ages = self.raw_batches.get(name, unknown_batch), rows["time_h"].to_numpy()
            ledger = replace(batch.ledger(self.lab_delay_h), earlier=self.earlier.get(name, ()))
            estimates = predict_from_raw(self.model, batch, ages, ledger)
            if self.rates:
                estimates = self.rates.beside(estimates, self.batches.get(name, batch), ledger, ages)
            part = estimate_rows(name, ages, analytes, estimates)
            parts.append(part.with_columns(index=rows["index"].to_numpy().repeat(len(analytes))))
        return text_columns_guarded(pl.concat(parts).sort("index", maintain_order=True).drop("index"))

    def explanations(self, time_h: float) -> Iterator[list[object]]:
        """CSV rows with each tag's contribution at each batch's last row by that age, largest first."""
        if not isinstance(self.model, Model):
            raise UserError("a formula has no usual course of its tags to compare with; explain takes a trained model")
        if not self.model.card.inputs:
            raise UserError("the model uses only spectra; evaluate --report shows the bands that it rests on")
        yield ["batch", "time_h", "analyte", "tag", "contribution"]
        for batch in self.batches.values():
            if frames := int(batch.frame_at(np.array([time_h]))[0]) + 1:
                known = batch.ledger().conditions_at(float(batch.time_h[frames - 1]))
                so_far = replace(batch, time_h=batch.time_h[:frames], values=batch.values[:frames], conditions=known)
                effects = contributions(self.model, so_far)
                for analyte, own in zip(self.model.card.analyte_names, effects[:, 0].T.tolist(), strict=True):
                    for size, tag in sorted(
                        zip(own, self.model.card.input_names, strict=True), key=lambda each: -abs(each[0])
                    ):
                        yield [batch.name, float(batch.time_h[frames - 1]), analyte, tag, size]

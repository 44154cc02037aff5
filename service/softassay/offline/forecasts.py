"""The forecasts for the batches of some files, as rows for CSV."""

from collections.abc import Iterator, Mapping
from math import inf

from softassay.offline.predictions import Predictions
from softassay.preparation.names import require_name
from softassay_models.analysis.forecasts import forecast_batch
from softassay_models.data.estimates import QUALITY_NAMES
from softassay_models.uncertainty.bands import ForecastBand


def _forecasts(predictions: Predictions) -> Iterator[tuple[str, str, ForecastBand]]:
    """Yield the names of a batch and of an analyte, with the forecast from the batch's last row."""
    for batch in predictions.batches.values():
        bands = forecast_batch(predictions.model, batch, batch.ledger(predictions.lab_delay_h))
        for analyte, band in zip(predictions.model.card.analyte_names, bands, strict=True):
            yield batch.name, analyte, band


def _quality_cells(band: ForecastBand, until_h: float | None) -> tuple[str, str]:
    quality, reason = band.quality(inf if until_h is None else until_h)
    return QUALITY_NAMES[quality], reason


def forecast_rows(predictions: Predictions) -> Iterator[list[object]]:
    """Yield a header, and a row for each point of each forecast. A bad forecast has one row, without numbers."""
    yield ["batch", "analyte", "time_h", "value", "lower", "upper", "quality", "reason"]
    for batch, analyte, band in _forecasts(predictions):
        points = list(zip(*(column.tolist() for column in band.columns().values()), strict=True))
        for time_h, *numbers in points or [(None, None, None, None)]:
            yield [batch, analyte, time_h, *numbers, *_quality_cells(band, time_h)]


def arrival_rows(predictions: Predictions, targets: Mapping[str, float]) -> Iterator[list[object]]:
    """Yield a header, and the ages at which each batch reaches each target, with the forecast's quality by then."""
    names = predictions.model.card.analyte_names
    wanted = {require_name(name, names, "the model's analytes"): value for name, value in targets.items()}
    yield ["batch", "analyte", "target", "earliest_h", "expected_h", "latest_h", "quality", "reason"]
    for batch, analyte, band in _forecasts(predictions):
        if analyte in wanted:
            earliest_h, expected_h, latest_h = band.reaches(wanted[analyte])
            yield [batch, analyte, wanted[analyte], earliest_h, expected_h, latest_h, *_quality_cells(band, expected_h)]

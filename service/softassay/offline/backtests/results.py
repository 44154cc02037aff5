"""What a model says of one past batch: its curves, and its estimates beside the assays."""

import math
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from softassay.batches.queries import StoredBatch
from softassay.common.errors import UserError
from softassay.lab.assays import queries as assays
from softassay.lab.units import AnalyteUnits
from softassay.offline.backtests.running import Backtest, BatchRun
from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import QUALITY_NAMES, Estimates


class BacktestPair(BaseModel):
    """A valid assay, and the estimate for its sampling time, made without that assay."""

    assay_id: int
    time_h: float
    assay: float
    estimate: float | None
    lower: float | None
    upper: float | None
    error: float | None = Field(description="Estimate minus assay. Null for a bound, a held assay or a bad estimate.")
    quality: str
    reason: str | None


class BacktestAnalyte(BaseModel):
    analyte: str
    unit: str | None
    scored: int = Field(description="How many of the pairs have an error.")
    rmse: float | None
    coverage: float | None = Field(description="The share of the scored assays that lie inside their interval.")
    pairs: list[BacktestPair]
    value: list[float | None] = Field(description="At the batch's `time_h`, as are the next three.")
    lower: list[float | None]
    upper: list[float | None]
    quality: list[int] = Field(description="0 is good, 1 uncertain and 2 bad.")


class BacktestResult(BaseModel):
    batch: str
    computed: Literal["afterwards"] = Field("afterwards", description="These estimates were never shown live.")
    model: str
    version: int
    lab_delay_h: float | None = Field(description="Null if no assay corrected the estimates.")
    trained_on: bool = Field(description="The model was trained on this batch, so its error here is too small.")
    problem: str | None = Field(None, description="Why the model cannot run on this batch.")
    time_h: list[float] = []
    analytes: list[BacktestAnalyte] = []


def result_of(db: Connection, backtest: Backtest, batch: StoredBatch, points: int = 0) -> BacktestResult:
    """Run the model over the batch. Its curves have about `points` ages, and a few more at each sample and addition."""
    result = BacktestResult(
        batch=batch.name,
        model=backtest.stored.name,
        version=backtest.stored.version,
        lab_delay_h=backtest.lab_delay_h,
        trained_on=backtest.trained_on(db, batch),
    )
    try:
        run = backtest.load(db, batch)
    except UserError as error:
        return result.model_copy(update={"problem": str(error)})
    valid, units = assays.list_assays(db, batch.id, "valid"), AnalyteUnits(db)
    curve_h, sampled_h = _curve_ages(run, points), np.array([batch.age_h(each.sampled_at) for each in valid])
    ages = np.union1d(curve_h, sampled_h)
    estimates = run.estimates(ages)
    curves, at_samples = estimates[np.searchsorted(ages, curve_h)], estimates[np.searchsorted(ages, sampled_h)]
    analytes = []
    for column, (name, conversion) in enumerate(zip(run.analytes, run.conversions, strict=True)):
        pairs = [
            _pair(assay, batch, units.require(name, assay.unit, conversion.unit)(assay.value), at_samples, row, column)
            for row, assay in enumerate(valid)
            if assay.analyte == name
        ]
        analytes.append(_analyte(name, conversion.unit, pairs, curves[:, column]))
    return result.model_copy(update={"time_h": curve_h.tolist(), "analytes": analytes})


def _curve_ages(run: BatchRun, points: int) -> Floats:
    """Return the ages of evenly spread frames, and of those on both sides of each step that the ledger causes."""
    batch = run.batch
    if not points:
        return np.empty(0)
    steps_h = [each.time_h for each in batch.additions]
    if run.lab_delay_h is not None:
        steps_h += (batch.assay_time_h + run.lab_delay_h).tolist()
    at_steps, last = batch.frame_at(np.array(steps_h)), len(batch.time_h) - 1
    even = np.linspace(0, last, points).round().astype(int)
    frames = np.concatenate([even, at_steps - 1, at_steps, at_steps + 1])
    ages: Floats = batch.time_h[np.unique(frames.clip(0, last))]
    return ages


def _numbers(values: Floats) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _pair(
    assay: assays.StoredAssay, batch: StoredBatch, value: float, found: Estimates, row: int, column: int
) -> BacktestPair:
    at = row, column
    estimate, lower, upper = _numbers(np.array([found.value[at], found.lower[at], found.upper[at]]))
    return BacktestPair(
        assay_id=assay.id,
        time_h=batch.age_h(assay.sampled_at),
        assay=value,
        estimate=estimate,
        lower=lower,
        upper=upper,
        error=None if estimate is None or assay.bound or assay.held else estimate - value,
        quality=QUALITY_NAMES[found.quality[at]],
        reason=found.reason[at] or None,
    )


def _analyte(name: str, unit: str | None, pairs: list[BacktestPair], curve: Estimates) -> BacktestAnalyte:
    scored = [(each.error, each.lower, each.assay, each.upper) for each in pairs if each.error is not None]
    error, lower, assay, upper = np.array(scored, float).reshape(-1, 4).T
    return BacktestAnalyte(
        analyte=name,
        unit=unit,
        scored=len(scored),
        rmse=math.sqrt(np.mean(error**2)) if scored else None,
        coverage=float(np.mean((lower <= assay) & (assay <= upper))) if scored else None,
        pairs=pairs,
        value=_numbers(curve.value),
        lower=_numbers(curve.lower),
        upper=_numbers(curve.upper),
        quality=curve.quality.tolist(),
    )

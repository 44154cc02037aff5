"""How sensors perform against assays: running error, drift, and a shadow against the live sensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy
from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.config.plant import Plant
from softassay.lab.units import AnalyteUnits
from softassay.sensors.estimates import queries as estimates
from softassay.sensors.estimates.comparison import Pair, compare
from softassay.sensors.models import queries as models
from softassay.sensors.queries import DeployedSensor, on_vessel
from softassay.sensors.succession import live_by_analyte
from softassay_models.data.arrays import Floats, rmse
from softassay_models.uncertainty.residuals import COVERAGE

# A sensor is judged on its last assays, taken from its vessel's last batches, once there are enough of them.
RECENT_ASSAYS, RECENT_BATCHES, MIN_ASSAYS = 30, 30, 6
# A sensor drifts if its error is this many times that in training, or its coverage is this unlikely to be chance.
DRIFT_FACTOR, DRIFT_P_VALUE = 2.5, 0.01
VERDICT_P_VALUE = 0.1

PairsByOutput = dict[tuple[str, int], list[Pair]]
"""By analyte and sensor id."""


@dataclass(frozen=True)
class Agreement:
    """How closely one sensor's estimates of one analyte matched some assays."""

    analyte: str
    sensor: int
    assays: int
    rmse: float
    bias: float
    coverage: float
    uncorrected_rmse: float
    unit: str


@dataclass(frozen=True)
class AnalytePerformance:
    """One analyte of one sensor, over its latest assays."""

    agreement: Agreement
    expected_rmse: float | None
    """The uncorrected error on the batches that were left out in training. None for a formula."""
    drift: str | None


@dataclass(frozen=True)
class ShadowComparison:
    """A shadow and a live sensor on the assays that judged both."""

    shadow: Agreement
    live: Agreement
    verdict: Literal["better", "worse", "too close to tell", "too few assays"]


def _errors(pairs: Sequence[Pair], column: str = "value") -> Floats:
    return np.array([getattr(pair.estimate, column) - pair.value for pair in pairs])


def _agreement(analyte: str, sensor: int, pairs: Sequence[Pair]) -> Agreement:
    errors, covered = _errors(pairs), (_errors(pairs, "lower") <= 0) & (_errors(pairs, "upper") >= 0)
    bias, coverage = float(errors.mean()), float(covered.mean())
    uncorrected_rmse = rmse(_errors(pairs, "uncorrected"))
    return Agreement(analyte, sensor, len(pairs), rmse(errors), bias, coverage, uncorrected_rmse, pairs[0].unit)


def _scorable(pairs: Sequence[Pair]) -> PairsByOutput:
    """Group the pairs that can judge a sensor. A held assay may be a typing error, and a bound is no value."""
    groups: PairsByOutput = {}
    for pair in pairs:
        if pair.estimate and pair.estimate.value is not None and not (pair.assay.held or pair.assay.bound):
            groups.setdefault((pair.assay.analyte, pair.estimate.sensor_id), []).append(pair)
    return groups


def agreements(pairs: Sequence[Pair]) -> list[Agreement]:
    return [_agreement(*key, group) for key, group in sorted(_scorable(pairs).items())]


def _recent_pairs(db: Connection, plant: Plant, sensor: DeployedSensor) -> PairsByOutput:
    """Return the pairs of the vessel's latest batches since the sensor began, oldest first."""
    if (began := estimates.first_time(db, sensor.id)) is None:
        return {}
    recent = batches.lasting_until(db, sensor.vessel_id, began, slice(RECENT_BATCHES))
    return _scorable([pair for batch in reversed(recent) for pair in compare(db, plant, batch)])


def _drift_notice(agreement: Agreement, expected_rmse: float | None) -> str | None:
    count = agreement.assays
    if count < MIN_ASSAYS:
        return None
    if expected_rmse is not None and agreement.uncorrected_rmse > DRIFT_FACTOR * expected_rmse:
        symptom = f"its uncorrected error is {agreement.uncorrected_rmse:.3g}, against {expected_rmse:.3g} in training"
    elif scipy.special.bdtr(round(agreement.coverage * count), count, COVERAGE) < DRIFT_P_VALUE:
        symptom = f"its 90 % interval held only {agreement.coverage:.0%} of them"
    else:
        return None
    return f"over the last {count} assays of {agreement.analyte}, {symptom}; check the probes, or retrain"


def assess(
    db: Connection, plant: Plant, sensor: DeployedSensor
) -> tuple[list[AnalytePerformance], list[ShadowComparison]]:
    """Judge each of a sensor's analytes and, where it runs in shadow, compare it with the analyte's live sensor."""
    recent, card = _recent_pairs(db, plant, sensor), models.find(db, sensor.model, sensor.version).card
    live = {} if sensor.retired else live_by_analyte(on_vessel(db, sensor.vessel_id))
    analytes, comparisons, units = [], [], AnalyteUnits(db)
    for name, binding in sensor.outputs.items():
        if not (pairs := recent.get((binding.name, sensor.id))):
            continue
        agreement = _agreement(binding.name, sensor.id, pairs[-RECENT_ASSAYS:])
        scale = units.require(binding.name, binding.model_unit, agreement.unit).scale
        expected_rmse = card.validation[name].rmse * scale if name in card.validation else None
        analytes.append(AnalytePerformance(agreement, expected_rmse, _drift_notice(agreement, expected_rmse)))
        if (rival := live.get(binding.name)) and rival.id != sensor.id:
            rival_pairs = {pair.assay.id: pair for pair in recent.get((binding.name, rival.id), [])}
            if shared := [pair for pair in pairs if pair.assay.id in rival_pairs]:
                theirs = [rival_pairs[pair.assay.id] for pair in shared]
                comparisons.append(_compare_with_live(binding.name, sensor.id, shared, rival.id, theirs))
    return analytes, comparisons


def _compare_with_live(
    analyte: str, shadow: int, shadow_pairs: Sequence[Pair], live: int, live_pairs: Sequence[Pair]
) -> ShadowComparison:
    """Give a verdict by a two-sided paired t-test on the absolute errors."""
    both = _agreement(analyte, shadow, shadow_pairs), _agreement(analyte, live, live_pairs)
    if len(shadow_pairs) < MIN_ASSAYS:
        return ShadowComparison(*both, "too few assays")
    gains = np.abs(_errors(live_pairs)) - np.abs(_errors(shadow_pairs))
    t = gains.mean() / (gains.std(ddof=1) / np.sqrt(len(gains)) or np.inf)
    if 2 * scipy.special.stdtr(len(gains) - 1, -abs(t)) > VERDICT_P_VALUE:
        return ShadowComparison(*both, "too close to tell")
    return ShadowComparison(*both, "better" if t > 0 else "worse")

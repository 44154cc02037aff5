"""How sensors fare against assays: running error, drift, and shadow against live."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr, stdtr
from sqlalchemy import Connection, func, select

from softassay.batches import queries as batches
from softassay.common.units import linear
from softassay.config.plant import Plant
from softassay.sensors import queries as sensors
from softassay.sensors.estimates import queries as history
from softassay.sensors.estimates.queries import Pair
from softassay.sensors.models import queries as models
from softassay.sensors.queries import Deployed
from softassay.store import tables
from softassay_models.data.arrays import Floats, rmse
from softassay_models.uncertainty.residuals import COVERAGE

WINDOW, FEWEST, BATCHES = 30, 6, 30
DRIFT_FACTOR, DRIFT_CHANCE, VERDICT_CHANCE = 2.5, 0.01, 0.1


@dataclass(frozen=True)
class Agreement:
    analyte: str
    sensor: int
    assays: int
    rmse: float
    bias: float
    coverage: float
    uncorrected_rmse: float


@dataclass(frozen=True)
class Standing:
    """One analyte of one sensor, over its latest assays."""

    agreement: Agreement
    expected_rmse: float
    """Uncorrected, on batches left out in training."""
    drift: str | None


@dataclass(frozen=True)
class Contest:
    """A shadow and a live sensor on the assays that judged both."""

    shadow: Agreement
    live: Agreement
    verdict: Literal["better", "worse", "too close to tell", "too few assays"]


def _judged(pair: Pair) -> bool:
    """A held assay may be a typing error and a bound is no value, so neither judges anything."""
    return pair.estimate is not None and pair.estimate.value is not None and not (pair.assay.held or pair.assay.bound)


def _errors(pairs: Sequence[Pair], column: str = "value") -> Floats:
    return np.array([getattr(pair.estimate, column) - pair.value for pair in pairs])


def _agreement(analyte: str, sensor: int, pairs: Sequence[Pair]) -> Agreement:
    errors, covered = _errors(pairs), (_errors(pairs, "lower") <= 0) & (_errors(pairs, "upper") >= 0)
    uncorrected = rmse(_errors(pairs, "uncorrected"))
    return Agreement(
        analyte, sensor, len(pairs), rmse(errors), float(errors.mean()), float(covered.mean()), uncorrected
    )


def _grouped(pairs: Sequence[Pair]) -> dict[tuple[str, int], list[Pair]]:
    groups: dict[tuple[str, int], list[Pair]] = {}
    for pair in filter(_judged, pairs):
        assert pair.sensor is not None
        groups.setdefault((pair.assay.analyte, pair.sensor.id), []).append(pair)
    return groups


def agreements(pairs: Sequence[Pair]) -> list[Agreement]:
    return [_agreement(*key, group) for key, group in sorted(_grouped(pairs).items())]


def _recent(db: Connection, plant: Plant, sensor: Deployed) -> dict[tuple[str, int], list[Pair]]:
    """The pairs of the vessel's latest batches since the sensor began, oldest first."""
    first = select(func.min(tables.estimates.c.time)).where(tables.estimates.c.sensor_id == sensor.id).scalar_subquery()
    since = func.coalesce(tables.batches.c.ended_at, batches.FOREVER) >= first
    found = batches.listed(db, tables.batches.c.vessel_id == sensor.vessel_id, since, limit=BATCHES)
    return _grouped([pair for batch in reversed(found) for pair in history.comparison(db, plant, batch)])


def _drift(agreement: Agreement, expected: float) -> str | None:
    count = agreement.assays
    if count >= FEWEST and agreement.uncorrected_rmse > DRIFT_FACTOR * expected:
        symptom = f"its uncorrected error is {agreement.uncorrected_rmse:.3g}, against {expected:.3g} in training"
    elif count >= FEWEST and bdtr(round(agreement.coverage * count), count, COVERAGE) < DRIFT_CHANCE:
        symptom = f"its 90 % interval held only {agreement.coverage:.0%} of them"
    else:
        return None
    return f"over the last {count} assays of {agreement.analyte}, {symptom}; check the probes, or retrain"


def standings(db: Connection, plant: Plant, sensor: Deployed) -> tuple[list[Standing], list[Contest]]:
    """Contests are there only for a sensor in shadow."""
    recent, card = _recent(db, plant, sensor), models.find(db, sensor.model, sensor.version).card
    rivals = sensors.rivals(db, sensor) if sensor.mode == "shadow" else []
    found, contests = [], []
    for name, binding in sensor.outputs.items():
        if own := recent.get((binding.name, sensor.id)):
            agreement = _agreement(binding.name, sensor.id, own[-WINDOW:])
            expected = card.validation[name].rmse * linear(binding.model_unit, binding.unit)[0]
            found.append(Standing(agreement, expected, _drift(agreement, expected)))
            for rival in rivals:
                theirs = {pair.assay.id: pair for pair in recent.get((binding.name, rival.id), [])}
                if shared := [pair for pair in own if pair.assay.id in theirs]:
                    contests.append(
                        _contest(binding.name, sensor.id, shared, rival.id, [theirs[pair.assay.id] for pair in shared])
                    )
    return found, contests


def _contest(analyte: str, shadow: int, own: Sequence[Pair], live: int, theirs: Sequence[Pair]) -> Contest:
    """A paired t-test on absolute errors."""
    both = _agreement(analyte, shadow, own), _agreement(analyte, live, theirs)
    if len(own) < FEWEST:
        return Contest(*both, "too few assays")
    gains = np.abs(_errors(theirs)) - np.abs(_errors(own))
    t = gains.mean() / (gains.std(ddof=1) / np.sqrt(len(gains)) or np.inf)
    if 2 * stdtr(len(gains) - 1, -abs(t)) > VERDICT_CHANCE:
        return Contest(*both, "too close to tell")
    return Contest(*both, "better" if t > 0 else "worse")

"""Learns how far an analyte's estimate should follow the spectra, from the errors of both on left-out batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints, rmse
from softassay_models.data.batch import Batch, last_at
from softassay_models.data.curves import AgeCurves
from softassay_models.spectral.calibrating import PAIRING_SHARE, Calibrated
from softassay_models.spectral.calibration import ESTIMATES, FAULT, TIME
from softassay_models.spectral.faults import Fault
from softassay_models.spectral.fusion import (
    OLD_SPACINGS,
    SUM_COUNT,
    Averages,
    Fusion,
    averaged,
    error_signs,
    kept_and_trusted,
    local_share,
)
from softassay_models.spectral.member_fitting import MIN_SPECTRA
from softassay_models.uncertainty.residuals import AGE, VALUE

# The times to average offsets over that are tried, as multiples of the time between two spectra.
SMOOTHING_SPACINGS = np.array([1e-3, 0.5, 1, 2, 4, 8])
# Averaging delays the answer to a change, so the shortest time is taken whose squared error is this near the least.
SMOOTHING_TOLERANCE = 1.03
SHARES = np.linspace(0, 1, 41)
# The tags' error is taken to be the same everywhere, or at least this share of its mean.
EVEN_ERROR, LEAST_ERROR_SHARE = np.array([1.0, 0, 0]), 0.1
# No spectrum is old before this share of a batch's length.
OLD_SHARE = 0.01
# What is assumed where no batch has spectra: the time to average over, and the limits of a spectrum's age.
ASSUMED_SMOOTHING_H, ASSUMED_LIMITS_H = 0.1, (0.5, 4.0)


class AnalyteFusion(NamedTuple):
    """One analyte's part of a `Fusion`."""

    share: float
    offset_variance: float
    explained_variance: float
    error: float
    smoothing_h: float
    fade_h: float
    tag_error_weights: Floats = EVEN_ERROR


def joined(parts: Sequence[AnalyteFusion], limits_h: Floats, has_tags: bool) -> Fusion:
    by_name = {name: np.array([getattr(part, name) for part in parts]) for name in AnalyteFusion._fields}
    return Fusion(**by_name, limits_h=limits_h, has_tags=has_tags)


def spacing_of(batches: Sequence[Batch]) -> float | None:
    """Return the usual time between two spectra, if any batch has two."""
    times = [batch.spectra.time_h for batch in batches if batch.spectra and len(batch.spectra.time_h) > 1]
    return float(np.median([np.ptp(each) / (len(each) - 1) for each in times])) or None if times else None


def age_limits(batches: Sequence[Batch], length_h: float) -> Floats:
    """Return `Fusion.limits_h`."""
    if (spacing_h := spacing_of(batches)) is None:
        return np.array(ASSUMED_LIMITS_H)
    return np.array([OLD_SHARE * length_h, max(OLD_SPACINGS * spacing_h, ASSUMED_LIMITS_H[1], OLD_SHARE * length_h)])


def _fade_h(errors: Floats, age_h: Floats, batch: Ints, length_h: float) -> float:
    """Return the time over which the tags' errors lose their correlation."""
    same = np.diff(batch) == 0
    first, second = errors[:-1][same], errors[1:][same]
    correlation = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-300)
    lag_h = np.diff(age_h)[same].mean() if same.any() else 0
    return float(np.clip(-lag_h / np.log(np.clip(correlation, 0.01, 0.99)), 0.02 * length_h, length_h))


def _tag_error_weights(errors: Floats, signs: Floats) -> Floats:
    """Return `Fusion.tag_error_weights` for one analyte."""
    from scipy.optimize import nnls

    sizes = np.abs(errors)
    weights: Floats = nnls(signs, sizes)[0] + (LEAST_ERROR_SHARE * sizes.mean() or 1.0) * EVEN_ERROR
    return weights / rmse(signs @ weights)


def _averages_at_samples(
    batch: Batch, spectra: Floats, analyte: int, samples: Floats, curve: AgeCurves, error: float, smoothing_h: Floats
) -> Floats:
    """Return (samples, 3, smoothings): the offset, its added variance and its age. `samples` holds their covariates."""
    found = np.full((len(samples), 3, len(smoothing_h)), np.nan)
    spectra = spectra[spectra[:, FAULT] < Fault.SATURATED]
    if not len(spectra):
        return found
    time_h, age_h = spectra[:, TIME], samples[:, AGE]
    estimates, added = np.split(spectra[:, ESTIMATES:], 2, axis=1)
    # Validation has the tags' estimates at the samples only. In between, they keep their distance from the age curve.
    by_tags = curve.at(time_h)[:, 0] + np.interp(time_h, age_h, samples[:, VALUE] - curve.at(age_h)[:, 0])
    offsets = batch.without_additions(estimates, time_h)[:, analyte] - by_tags
    count = len(smoothing_h)
    averages = averaged(
        np.zeros((1, SUM_COUNT * count)),
        np.diff(time_h, prepend=time_h[0])[None],
        offsets[None, :, None],
        added[None, :, analyte, None],
        np.ones((1, len(time_h)), bool),
        np.full(count, error),
        smoothing_h,
    )
    last = last_at(time_h, age_h)
    rows = last >= 0
    found[rows, 0], found[rows, 1] = averages.offset[0, last[rows]], averages.added_variance[0, last[rows]]
    found[rows, 2] = (age_h - time_h[last])[rows, None]
    return found


def fit_fusion(
    calibrated: Calibrated,
    batches: Sequence[Batch],
    analyte: int,
    covariates: Floats,
    y: Floats,
    batch: Ints,
    curve: AgeCurves,
    length_h: float,
) -> tuple[AnalyteFusion, Bools]:
    """Fit one analyte's fusion, and apply it to the covariates (samples, columns) of the tags' left-out estimates.

    `y` and `batch` are the samples' assays and the places of their batches. Also returns the samples that it was
    validated on. Where too few have a spectrum, the errors of tags and spectra are taken to be independent.
    """
    has_tags = batches[0].values.shape[1] > 0
    errors = y - covariates[:, VALUE]
    fade_h = _fade_h(errors, covariates[:, AGE], batch, length_h)
    error = float(min(member.errors[analyte] for member in calibrated.calibration.members))
    if np.isinf(error):
        return AnalyteFusion(0, 1, 0, 1, 1, fade_h), np.ones(len(y), bool)
    smoothing_h = SMOOTHING_SPACINGS * (spacing_h := spacing_of(batches) or ASSUMED_SMOOTHING_H)
    found = np.empty((len(y), 3, len(smoothing_h)))
    for number in np.unique(batch).tolist():
        own, spectra = batch == number, calibrated.left_out[number]
        found[own] = _averages_at_samples(batches[number], spectra, analyte, covariates[own], curve, error, smoothing_h)
    offsets, added, since_h = found.swapaxes(0, 1)
    fresh = since_h[:, 0] <= max(PAIRING_SHARE * length_h, spacing_h)
    if np.count_nonzero(fresh) < MIN_SPECTRA:
        by_tags = float(np.mean(errors**2))
        share = by_tags / (by_tags + error)
        assumed = AnalyteFusion(share, by_tags + error, share * by_tags, error, ASSUMED_SMOOTHING_H, fade_h)
        return assumed, np.ones(len(y), bool)
    variances = np.mean(offsets[fresh] ** 2, axis=0) + 1e-9 * error
    kept, trust = kept_and_trusted(since_h, fade_h, variances, added)
    faded = (offsets * kept * (trust if has_tags else 1))[fresh]
    signs = error_signs(covariates)
    weights = _tag_error_weights(errors, signs) if has_tags else EVEN_ERROR
    local = local_share(SHARES, (signs[fresh] @ weights)[:, None] ** 2)
    # (smoothings, shares): the squared error that is left.
    left = np.mean((errors[fresh, None, None] - faded[:, :, None] * local[:, None]) ** 2, axis=0)
    best = int(np.argmax(left.min(axis=1) <= SMOOTHING_TOLERANCE * left.min()))
    share, explained = float(SHARES[np.argmin(left[best])]), float(left[best, 0] - left[best].min())
    fusion = AnalyteFusion(share, float(variances[best]), explained, error, smoothing_h[best], fade_h, weights)
    averages = Averages(*np.nan_to_num([offsets[:, best, None], added[:, best, None]]))
    joined([fusion], np.zeros(2), has_tags).apply(covariates[:, None], averages, since_h[:, best])
    return fusion, fresh

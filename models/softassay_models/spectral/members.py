"""The members of a calibration. Each is a pretreatment with a linear regression for every analyte."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.spectral.pretreatment import Pretreatment

# The regression is tried at these distances from its true place, as shares of its length.
SHIFT_SHARES = np.r_[-16:0, 1:17] * 0.0035
# A member that depends on the probe's gain loses weight once it is further from those that do not than this many
# times what their errors explain.
GAIN_MARGIN = 2.0


@dataclass(frozen=True)
class Member:
    """estimate = (treated spectrum - centre) @ slopes + intercepts."""

    pretreatment: Pretreatment
    centre: Floats
    slopes: Floats
    """(bins, analytes)"""
    intercepts: Floats
    errors: Floats
    """(analytes,): the mean squared error on left-out batches. It is infinite where the member has no say."""
    scale: Floats
    basis: Floats
    """(bins, components): orthonormal directions in which the training spectra varied, once multiplied by `scale`."""

    @cached_property
    def _on_unexplained(self) -> Floats:
        """(bins, analytes, shifts): the shifted slopes, applied to the part of a spectrum that `basis` leaves."""
        bins = len(self.centre)
        scaled = self.slopes / self.scale[:, None]
        padded = np.pad(scaled, ((bins, bins), (0, 0)))
        steps = np.sign(SHIFT_SHARES) * np.ceil(np.abs(SHIFT_SHARES) * bins)
        shifted = np.stack([padded[bins + step : 2 * bins + step] for step in steps.astype(int).tolist()], axis=2)
        flat = shifted.reshape(bins, -1)
        return (self.scale[:, None] * (flat - self.basis @ (self.basis.T @ flat))).reshape(shifted.shape)

    def read(self, bins: Floats) -> tuple[Floats, Floats]:
        """Return the estimates (spectra, analytes), and the variance that anything new in each spectrum adds to them.

        What the new part does to the estimate cannot be told from the analyte. But it would do about as much if its
        bands lay a little to one side, and that can be measured.
        """
        departure = self.pretreatment(bins) - self.centre
        effects = np.tensordot(departure, self._on_unexplained, 1)
        return departure @ self.slopes + self.intercepts, np.mean(effects**2, axis=2)


def _weights(errors: Floats, variances: Floats) -> Floats:
    """Return the weights (members, ...) from the errors in validation and the squared errors expected now.

    Members err together, so the better ones get more than the inverse of their variance. One without a say gets 0.
    """
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num((variances.min(axis=0) / variances) ** 2 * errors.min(axis=0) / errors)
    shares: Floats = weights / (weights.sum(axis=0) + 1e-300)
    return shares


def usual_weights(members: Sequence[Member]) -> Floats:
    """Return the members' weights (members, analytes) for a spectrum that is like those in training."""
    errors = np.array([member.errors for member in members])
    return _weights(errors, errors)


def _gain_variances(estimates: Floats, errors: Floats, variances: Floats, normalised: Bools) -> Floats:
    """Return the variance that another gain adds to each member, judged by its distance from those with SNV.

    These judge only as far as the spectrum is familiar to them.
    """
    weights = _weights(errors[normalised], variances[normalised])
    without_gain = np.sum(weights * estimates[normalised], axis=0)
    with np.errstate(invalid="ignore"):
        familiar = np.nansum(weights * errors[normalised] / variances[normalised], axis=0)
        # The assays' noise is in every member's error, and does not make two members differ.
        allowed = GAIN_MARGIN**2 * (variances[normalised].min(axis=0) - errors.min(axis=0))
    beyond: Floats = np.fmax((estimates - without_gain) ** 2 - allowed, 0) * familiar**2
    return beyond * ~normalised[:, None, None]


def combined(members: Sequence[Member], bins: Floats) -> tuple[Floats, Floats]:
    """Return the members' weighted mean (spectra, analytes), and a variance that grows as a spectrum is less known."""
    estimates, unexplained = map(np.array, zip(*(member.read(bins) for member in members), strict=True))
    errors = np.array([member.errors for member in members])[:, None]
    variances = errors + unexplained
    normalised = np.array([member.pretreatment.normalised for member in members])
    variances += _gain_variances(estimates, errors, variances, normalised)
    weights = _weights(errors, variances)
    mean = np.sum(weights * estimates, axis=0)
    return mean, np.sum(weights * (unexplained + (estimates - mean) ** 2), axis=0) / 2

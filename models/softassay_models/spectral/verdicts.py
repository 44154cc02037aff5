"""Lowers the quality of estimates by what is wrong with their spectra."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.wording import Wording
from softassay_models.spectral.calibration import FAULT, Calibration, is_unusual
from softassay_models.spectral.fusion import Fused


def mark_spectra(estimates: Estimates, age: Floats, fused: Fused, wordings: Sequence[Wording]) -> None:
    """Lower the quality of `estimates` (vessels, frames, analytes) where the spectrum is missing, old or faulty."""
    calibrated, none_yet = fused.calibrated, np.isnan(fused.newest_h)
    unsound = (calibrated[..., FAULT] > 0) | is_unusual(calibrated)
    if np.count_nonzero(none_yet):
        estimates.lower_quality(none_yet, Quality.UNCERTAIN, "there is no spectrum of this batch yet")
    if np.count_nonzero(unsound := unsound & ~none_yet & ~fused.old):
        rows, frames = np.unique(calibrated[unsound], axis=0, return_inverse=True)
        reasons = np.array(Calibration.faults(rows), object)[frames.ravel()]
        estimates.lower_quality(unsound, Quality.UNCERTAIN, reasons[:, None])
    for vessel in np.flatnonzero(fused.old.any(axis=1)).tolist():
        old, moment = fused.old[vessel], wordings[vessel].moment
        moments = map(moment, fused.newest_h[vessel, old].tolist(), age[vessel, old].tolist())
        reasons = np.array([f"there has been no new spectrum since {each}" for each in moments], object)
        estimates.lower_quality((vessel, old), Quality.UNCERTAIN, reasons[:, None])
    if np.count_nonzero(fused.blind):
        estimates.lower_quality(fused.blind, Quality.BAD, "the model has no tags to go on from")


def mark_unconfirmed(estimates: Estimates, last_assay_h: Floats | float) -> None:
    """Make the estimates of a model that has seen no batch uncertain, until an assay of their own has come."""
    if np.count_nonzero(unconfirmed := np.broadcast_to(np.isinf(last_assay_h), estimates.value.shape)):
        reason = "the model was calibrated on standards alone, and no assay of this batch has confirmed it yet"
        estimates.lower_quality(unconfirmed, Quality.UNCERTAIN, reason)

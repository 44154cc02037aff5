"""What failed tags cost an estimate, both while they are lost and afterwards."""

from collections.abc import Sequence

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.features.pipeline import ProcessedFrames
from softassay_models.features.screening import Screen, ScreenedFrames

# An estimate is bad once the lost tags add this share of the variance that the loss of all tags would add.
# One failed probe must not stop a sensor, and training has measured its cost, so it takes SINGLE_TAG_SHARE.
BLIND_SHARE, SINGLE_TAG_SHARE = 0.75, 0.95
# An estimate is uncertain once the damage to its windows may move it by this share of its interval's half-width.
DAMAGE_SHARE = 0.25


class TagLosses:
    """Weighs failed tags by how much each analyte's estimate depends on them.

    Training measures the error that the loss of one tag adds, while the others stand in for it. Divided by the standard
    deviation of that stand-in, it is the estimate's sensitivity to the tag. So two probes that measure the same thing
    each cost little, and cost much when both are lost.
    """

    def __init__(self, screen: Screen, loss_sd: Floats, names: Sequence[str]) -> None:
        """`loss_sd` is (tags, analytes): the standard deviation of the error that the loss of each tag adds."""
        self._names = names
        self._squared_sensitivity = loss_sd**2 * screen.precision.diagonal()[:, None]
        self._total_variance = np.linalg.inv(screen.precision).diagonal() @ self._squared_sensitivity
        self._damage_weights = np.sqrt(self._squared_sensitivity) / DAMAGE_SHARE

    def added_variance(self, screened: ScreenedFrames) -> Floats:
        """Return the variance (vessels, frames, analytes) that the tags which are lost now add to the estimates."""
        return screened.imputed_variance @ self._squared_sensitivity

    def mark_blind(self, screened: ScreenedFrames, added_variance: Floats, estimates: Estimates) -> None:
        """Make the estimates bad that have lost most of what their inputs tell."""
        lost = np.count_nonzero(screened.missing | screened.frozen, axis=2, keepdims=True)
        limit = np.where(lost > 1, BLIND_SHARE, SINGLE_TAG_SHARE) * self._total_variance
        if (blind := (lost == len(self._names)) | (added_variance > limit)).any():
            estimates.lower_quality(blind, Quality.BAD, "the inputs that the estimate depends on have failed")

    def mark_damaged(self, processed: ProcessedFrames, half_width: Floats, estimates: Estimates) -> None:
        """Make the estimates uncertain that earlier failures may still move by much of their `half_width`.

        The reason names the tag that weighs most. While that tag is flagged, its own reason is enough.
        """
        if processed.damage is None:
            return
        damaged: Bools = processed.damage @ self._damage_weights > half_width
        if not np.count_nonzero(damaged):
            return
        for analyte, weights in enumerate(self._damage_weights.T):
            worst = np.argmax(processed.damage * weights, axis=2)  # (vessels, frames)
            still_flagged = np.take_along_axis(processed.screened.flagged, worst[..., None], axis=2)[..., 0]
            unexplained = damaged[..., analyte] & ~still_flagged
            for tag in np.unique(worst[unexplained]).tolist():
                reason = f"{self._names[tag]} was missing or out of range earlier, which still affects the estimate"
                estimates[..., analyte].lower_quality(unexplained & (worst == tag), Quality.UNCERTAIN, reason)

"""What failed tags cost an estimate, both while they are lost and afterwards."""

import numpy as np

from softassay_models.data.arrays import Bools, Floats, has_any
from softassay_models.features.screening import Screen, ScreenedFrames

# An estimate is bad once the lost tags add this share of the variance that the loss of all tags would add.
# One failed probe must not stop a sensor, and training has measured its cost, so it takes SINGLE_TAG_SHARE.
BLIND_SHARE, SINGLE_TAG_SHARE = 0.75, 0.95
# An estimate is uncertain once an unusual value, or the damage to its windows, may move it by this share of its
# interval's half-width, or of the model's usual one.
DAMAGE_SHARE = 0.25


class TagLosses:
    """Weighs failed tags by how much each analyte's estimate depends on them.

    Training measures the error that the loss of one tag adds, while the others stand in for it. Divided by the standard
    deviation of that stand-in, it is the estimate's sensitivity to the tag. So two probes that measure the same thing
    each cost little, and cost much when both are lost.
    """

    def __init__(self, screen: Screen, loss_sd: Floats, usual_half_width: Floats) -> None:
        """`loss_sd` is (tags, analytes): the standard deviation of the error that the loss of each tag adds."""
        self._usual_half_width = usual_half_width
        self._squared_sensitivity = loss_sd**2 * screen.precision.diagonal()[:, None]
        self._total_variance = np.linalg.inv(screen.precision).diagonal() @ self._squared_sensitivity
        self._damage_weights = np.sqrt(self._squared_sensitivity) / DAMAGE_SHARE

    def added_variance(self, screened: ScreenedFrames) -> Floats:
        """Return the variance (vessels, frames, analytes) that the tags which are lost now add to the estimates."""
        return screened.imputed_variance @ self._squared_sensitivity

    def blind(self, screened: ScreenedFrames, added_variance: Floats) -> Bools:
        """Return which estimates (vessels, frames, analytes) have lost most of what their inputs tell."""
        lost = np.count_nonzero(screened.missing | screened.frozen, axis=2, keepdims=True)
        limit = np.where(lost > 1, BLIND_SHARE, SINGLE_TAG_SHARE) * self._total_variance
        nothing_left = (lost > 0) & ~screened.usable.any(axis=2, keepdims=True)
        blind: Bools = nothing_left | (added_variance > limit)
        return blind

    def matters(self, excess: Floats, half_width: Floats) -> Bools:
        """Return (vessels, frames, tags, analytes): where a tag's `excess` may move an estimate by much."""
        limit = np.maximum(half_width, self._usual_half_width)
        return np.abs(excess)[..., None] * self._damage_weights > limit[:, :, None]

    def damaging(self, damage: Floats | None) -> Bools | None:
        """Find the estimates that earlier failures may still move by much of the model's usual half-width.

        An estimate's own interval does not count here, because the damage may be what has widened it.
        Returns (vessels, frames, tags, analytes), true for the tag that weighs most; or None if there are none.
        """
        if damage is None:
            return None
        damaged = damage @ self._damage_weights > self._usual_half_width
        if not has_any(damaged):
            return None
        worst = np.argmax(damage[..., None] * self._damage_weights, axis=2, keepdims=True)
        damaging: Bools = damaged[:, :, None] & (worst == np.arange(damage.shape[2])[:, None])
        return damaging

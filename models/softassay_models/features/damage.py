"""Keeps account of what missing and wrong readings have left in a batch's windows, after the tags have recovered."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, decaying_sum, has_any
from softassay_models.features.screening import Screen, ScreenedFrames

# An error in a tag's integral counts as if it were spread over this share of a batch. Training measures the losses of
# tags that have been lost for that long, on average.
LASTING_SHARE = 1 / 3
# Averages and lags feel an error more strongly, and forget it over about this share of a batch.
FADING_SHARE = 1 / 30
BLOCKS = 3


@dataclass(frozen=True)
class Damage:
    """The stage that estimates, for each tag, the error that its windows hold, in the tag's unit.

    It adds up three integrals. The first is of the standard deviation of imputed values. The second is of how far
    values were outside the range of past batches; it has a sign, so that the ripple of a pulsed pump cancels. The third
    is like the second, but it fades. The first two count only for a model that has integrals itself.
    """

    screen: Screen
    has_integrals: bool

    @property
    def state_size(self) -> int:
        return BLOCKS * len(self.screen.flat_h)

    def advance(self, state: Floats, elapsed_h: Floats, screened: ScreenedFrames) -> Floats | None:
        """Return the damage (vessels, frames, tags), or None if there is none. Updates `state`, which starts at 0."""
        flagged = has_any(screened.flagged)
        if not flagged and not np.count_nonzero(state):
            return None
        imputed, lasting, fading = state.reshape(len(state), BLOCKS, -1).swapaxes(0, 1)
        # A frame stands for no more than `gap_h`; a longer time is reported as a gap.
        step = np.minimum(elapsed_h, self.screen.gap_h)[..., None] / self.screen.curves.end_h
        dose = screened.excess * step
        recent = decaying_sum(step / FADING_SHARE, dose / FADING_SHARE, fading)
        fading[:] = recent[:, -1]
        if not self.has_integrals:
            return np.abs(recent)
        imputed_sum, lasting_sum = imputed[:, None], lasting[:, None]
        if flagged:
            imputed_sum = imputed_sum + np.cumsum(np.sqrt(screened.imputed_variance) * step, axis=1) / LASTING_SHARE
            lasting_sum = lasting_sum + np.cumsum(dose, axis=1) / LASTING_SHARE
            imputed[:], lasting[:] = imputed_sum[:, -1], lasting_sum[:, -1]
        damage: Floats = imputed_sum + np.abs(lasting_sum + recent)
        return damage

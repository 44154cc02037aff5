import numpy as np
import pytest

from softassay_models.features.signals import BrothVolume

AGE = np.arange(0, 6, 0.25)
FED_AND_HALVED = (10 + AGE) * np.where(AGE < 4, 1, 0.5)


def followed(litres, frames_per_call):
    """The share that was never withdrawn and the dilution, (frames, 2), with steps of an hour."""
    follower, state = BrothVolume(0, 1.0, 0.05, 0.1), np.full((1, BrothVolume.STATE_SIZE), np.nan)
    streams = AGE[None], np.r_[np.nan, AGE[:-1]][None], litres[None, :, None]
    parts = zip(*(np.split(each, len(AGE) // frames_per_call, axis=1) for each in streams), strict=True)
    return np.concatenate([np.concatenate(follower.advance(state, *part), axis=2)[0] for part in parts])


@pytest.mark.parametrize("frames_per_call", [1, len(AGE)])
@pytest.mark.parametrize("factor", [0.3, 2])
@pytest.mark.parametrize("frame", [8, 9, 11])
def test_a_glitch_of_one_frame_leaves_no_trace_and_a_withdrawal_does(frame, factor, frames_per_call):
    litres = FED_AND_HALVED.copy()
    litres[frame] *= factor
    clean, spoilt = followed(FED_AND_HALVED, len(AGE)), followed(litres, frames_per_call)
    np.testing.assert_allclose(np.delete(spoilt, frame, axis=0), np.delete(clean, frame, axis=0), atol=1e-12)
    assert spoilt[-1, 0] == pytest.approx(7 / 13)

from dataclasses import replace

import numpy as np

from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality
from softassay_models.training import train
from support import ANALYTES, INPUTS, pensim_batches

FEED = [variable.name for variable in INPUTS].index("feed")


def joined_at(batch, frame):
    """The batch from a frame on, with its feed added up from there."""
    values = batch.values[frame:]
    fed = np.cumsum(values[:, FEED]) - values[0, FEED]
    return replace(batch, time_h=batch.time_h[frame:], values=np.column_stack([values, fed]))


def test_a_model_without_history_is_uncertain_if_a_totaliser_missed_a_part_of_its_count():
    *past, unseen = pensim_batches(9)
    inputs = [*INPUTS, Variable("fed", "L", totaliser=True)]
    model = train([joined_at(batch, 0) for batch in past], inputs, ANALYTES, "kta-lssvr")

    late = model.predict(joined_at(unseen, 70))
    assert (late.quality == Quality.UNCERTAIN).all()
    assert "history is incomplete" in late.reason[-1, 0]
    # The feed starts at about 45 h, so nothing is missed before that, nor by rows that bring their count along.
    whole = joined_at(unseen, 0)
    for batch in (joined_at(unseen, 20), replace(whole, time_h=whole.time_h[70:], values=whole.values[70:])):
        assert (model.predict(batch).quality == Quality.GOOD).mean() > 0.9

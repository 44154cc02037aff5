"""Stored frames as a model takes them."""

from collections.abc import Sequence

import numpy as np

from softassay.preparation.inputs import InputColumns
from softassay.preparation.totalisers import BatchTotals
from softassay.store.frames import Frames, Layout
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Quality


def totals_to_count(inputs: Sequence[Variable], columns: Ints, layout: Layout) -> BatchTotals:
    """The counting that is left to do: of a model's totalisers whose tags, at `columns`, are stored as levels."""
    return BatchTotals.of(inputs, counted=np.flatnonzero(np.isin(columns, layout.totals)).tolist())


def model_inputs(frames: Frames, layout: Layout, inputs: Sequence[Variable]) -> tuple[Floats, Bools]:
    """The values and the doubtful values, both (frames, inputs), of a whole batch whose frames are zeroed.

    `inputs` have the names of the layout's tags, in any spelling.
    """
    columns = InputColumns.of({tag.name: tag.unit for tag in layout.slots}, inputs, "the stored frames")
    values = totals_to_count(inputs, columns.columns, layout).count(columns.take(frames.values))
    return values, frames.statuses[:, columns.columns] == Quality.UNCERTAIN

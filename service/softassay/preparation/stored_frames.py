"""Stored frames as a model takes them."""

from collections.abc import Sequence

import numpy as np

from softassay.preparation.inputs import InputColumns
from softassay.preparation.totalisers import BatchTotals, zeroed
from softassay.store.frames import Frames, Layout
from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.card import Variable


def counted_from(frames: Frames, origins: Floats, layout: Layout) -> Frames:
    """The frames with the layout's totalisers counted from `origins`, in which any NaN is filled in."""
    return Frames(frames.time, zeroed(frames.values, layout.totals, origins), frames.statuses)


def totals_to_count(inputs: Sequence[Variable], columns: Ints, layout: Layout) -> BatchTotals:
    """The counting that is left to do: of a model's totalisers whose tags, at `columns`, are stored as levels."""
    return BatchTotals.of(inputs, counted=np.flatnonzero(np.isin(columns, layout.totals)).tolist())


def model_inputs(frames: Frames, layout: Layout, inputs: Sequence[Variable]) -> Floats:
    """The values (frames, inputs) of a whole batch, from frames whose totalisers are zeroed.

    `inputs` have the names of the layout's tags, in any spelling.
    """
    columns = InputColumns.of({tag.name: tag.unit for tag in layout.tags}, inputs, "the stored frames")
    return totals_to_count(inputs, columns.columns, layout).count(columns.take(frames.values))

"""A fitted mass balance of all of a model's analytes."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints
from softassay_models.data.balanced import Balanced
from softassay_models.methods.balance.terms import Terms, TermValues


@dataclass(frozen=True)
class MassBalance:
    """Each analyte's concentration as the weighted mean, over a few models of the volume, of

        (constant + initial value + what was fed + Σ yield · signal) / dilution

    What was consumed of a substrate is a further signal for the other analytes. It stops when the substrate runs out.
    """

    terms: Terms
    coefficients: Floats
    """(3, volume models, analytes): of the constant, the initial value and what was fed. They include the weights."""
    yields: Floats
    """(terms, volume models * analytes)"""
    substrate_yields: Floats
    """(analytes, volume models * analytes): the yields on what was consumed of each analyte."""
    shares: Floats
    """(volume models, analytes): the weights."""
    floors: Floats
    shown: Ints
    """The terms that the other members take."""

    def apply(self, values: TermValues) -> Balanced:
        """Return the balance at some rows."""
        constant, of_initial, of_fed = self.coefficients
        diluted = 1 / values.dilution[..., None]  # (rows, volume models, 1)
        start = constant + values.initial[:, None] * of_initial
        put_in = ((start + values.fed[:, None] * of_fed) * diluted).sum(axis=1)
        converted = ((values.signals @ self.yields).reshape(len(diluted), *constant.shape) * diluted).sum(axis=1)
        dilution = values.dilution @ self.shares
        if self.substrate_yields.size:
            formed = self.consumed(values, put_in + converted, dilution) @ self.substrate_yields
            converted += (formed.reshape(len(diluted), *constant.shape) * diluted).sum(axis=1)
        value = np.maximum(put_in + converted, self.floors)
        features = np.concatenate([value, values.signals.take(self.shown, axis=1)], axis=1)
        columns = np.empty((*value.shape, 4))
        columns[..., 0], columns[..., 1] = start.sum(axis=1), value - put_in
        columns[..., 2], columns[..., 3] = dilution, values.feed
        return Balanced(features, columns)

    def consumed(self, values: TermValues, concentration: Floats, dilution: Floats) -> Floats:
        """Return the amount (rows, analytes) that was put in and is no longer there."""
        put_in = values.initial + values.fed * (self.terms.feed_gains @ self.shares)
        return put_in - np.maximum(concentration, self.floors) * dilution

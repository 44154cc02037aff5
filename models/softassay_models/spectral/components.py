"""Principal components of spectra, and how far a spectrum lies from those that they came from."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.spectral.pretreatment import Pretreatment

# The distances use at most this many components, and one for every four spectra.
DISTANCE_COMPONENTS = 10


def principal_components(centred: Floats, count: int) -> Floats:
    """Return up to `count` orthonormal directions (columns, components) of centred rows, the largest first."""
    wide = centred.shape[0] < centred.shape[1]
    sizes, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    kept = np.flatnonzero(sizes > 1e-12 * sizes[-1])[::-1][:count]
    components: Floats = centred.T @ vectors[:, kept] / np.sqrt(sizes[kept]) if wide else vectors[:, kept]
    return components


@dataclass(frozen=True)
class Distances:
    """Measures a spectrum's residual (the root of Q) and its leverage (the root of Hotelling's T²)."""

    pretreatment: Pretreatment
    centre: Floats
    components: Floats
    spreads: Floats
    """(components,): the standard deviation of the training spectra along each."""

    @classmethod
    def fit(cls, pretreatment: Pretreatment, bins: Floats) -> "Distances":
        treated = pretreatment(bins)
        centre = treated.mean(axis=0)
        components = principal_components(treated - centre, min(DISTANCE_COMPONENTS, len(bins) // 4))
        return cls(pretreatment, centre, components, ((treated - centre) @ components).std(axis=0))

    def __call__(self, bins: Floats) -> Floats:
        """Return (spectra, 2): the residual and the leverage of binned spectra."""
        departure = self.pretreatment(bins) - self.centre
        scores = departure @ self.components
        parts = departure - scores @ self.components.T, scores / self.spreads
        return np.column_stack([np.linalg.norm(part, axis=1) for part in parts])

"""The members of `auto` as one predictor."""

from dataclasses import dataclass, replace

import numpy as np

from softassay_models.data.arrays import Floats, has_any
from softassay_models.methods.auto.forest import Forest
from softassay_models.methods.auto.smooth import SmoothRegression

# A blend without a mass balance has only the first three.
MEMBERS = ("smooth", "kinetic", "forest", "departure", "balance")
SMOOTH, KINETIC, FOREST, DEPARTURE, BALANCE = range(len(MEMBERS))
# The members that cannot be trusted beyond the oldest training assay fade over this share of its age.
FADE_SHARE = 0.1


@dataclass(frozen=True)
class BalanceLink:
    """How a blend uses the mass balance of its own analyte."""

    column: int
    """Its place among the balance's features."""
    slope: float
    """The kinetic member's weight on it."""
    extent: Floats | None
    """Its lowest and highest value in training. Trees cannot go beyond those, so the rest is added to the forest."""
    oldest_h: float
    """The age of the oldest training assay. Beyond it, the smooth and kinetic members give way to the departure one."""


@dataclass(frozen=True)
class Blend:
    """The predictor of `auto`: a trimmed, weighted mean of members that err in different ways.

    Its input X holds the conditions, the history features, and then the features that `RateFeatures` adds. The mass
    balance's features come beside it.
    """

    centre: Floats
    scale: Floats
    limits: Floats
    """(2, features): how far the standardised conditions, history features and balance features may go."""
    target_mean: float
    target_sd: float
    """The smooth and kinetic members give (y - target_mean) / target_sd."""
    smooth: SmoothRegression
    rate_weights: Floats
    rate_bias: float
    forest: Forest
    """Its first group of trees gives y, and its second gives y's departure from the balance."""
    square_root: bool
    """Whether the first group gives the square root of y."""
    floor: float
    ceiling: float
    weights: Floats
    """(members,)"""
    rank_weights: Floats | None = None
    """(members,): further weights, for the members in order of size. Both kinds together have a sum of 1."""
    balance: BalanceLink | None = None

    def members(self, X: Floats, balance: Floats, age_h: Floats) -> Floats:
        """Return each member's estimate (rows, members). None is far beyond both training and the balance."""
        width = len(self.centre) - balance.shape[1]
        history, rates = X[:, :width], X[:, width : width + len(self.rate_weights)]
        if balance.shape[1]:
            history = np.concatenate([history, balance], axis=1)
        Z = np.minimum(np.maximum((history - self.centre) * self.scale, self.limits[0]), self.limits[1])
        estimates = np.empty((len(X), len(self.weights)))
        estimates[:, SMOOTH] = self.target_mean + self.target_sd * self.smooth.predict(Z)
        estimates[:, KINETIC] = self.target_mean + self.target_sd * (rates @ self.rate_weights + self.rate_bias)
        forests = self.forest.predict(Z)
        estimates[:, FOREST] = forests[:, 0] ** 2 if self.square_root else forests[:, 0]
        if self.balance is None:
            return estimates.clip(self.floor, self.ceiling)
        own = estimates[:, BALANCE] = balance[:, self.balance.column]
        estimates[:, KINETIC] += self.balance.slope * own
        estimates[:, DEPARTURE] = own + forests[:, 1]
        if has_any(age_h > self.balance.oldest_h):
            kept = np.exp(-np.maximum(age_h / self.balance.oldest_h - 1, 0) / FADE_SHARE)[:, None]
            learnt = [SMOOTH, KINETIC]
            estimates[:, learnt] = kept * estimates[:, learnt] + (1 - kept) * estimates[:, DEPARTURE, None]
        if (extent := self.balance.extent) is not None:
            estimates[:, FOREST] += own - np.minimum(np.maximum(own, extent[0]), extent[1])
        return np.minimum(
            np.maximum(estimates, np.minimum(own, self.floor)[:, None]), np.maximum(own, self.ceiling)[:, None]
        )

    def combine(self, members: Floats) -> Floats:
        """Return the estimate (rows,) from the members' estimates."""
        if self.rank_weights is None:
            return members @ self.weights
        return members @ self.weights + np.sort(members, axis=1) @ self.rank_weights

    def moved_towards(self, shares: Floats) -> "Blend":
        """Return the blend whose estimate is moved towards each member by a share (members,) of their difference."""
        rest = 1 - shares.sum()
        rank_weights = None if self.rank_weights is None else self.rank_weights * rest
        return replace(self, weights=self.weights * rest + shares, rank_weights=rank_weights)

    @property
    def mean_weights(self) -> dict[str, float | str]:
        """Each member's weight by name, if its rank is as often one as another."""
        weights = self.weights + (1 - self.weights.sum()) / len(self.weights)
        return dict(zip(MEMBERS, weights.tolist(), strict=False))

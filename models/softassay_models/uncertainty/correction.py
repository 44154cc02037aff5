"""Conditioning a batch's error on its assays, and holding back those that are hard to believe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.ledger import Assay
from softassay_models.uncertainty.residuals import VALUE, ResidualProcess

REMEMBERED = 16
# The belief that a batch errs as much as past ones counts as this many assays.
USUAL_ASSAYS = 4
# An assay is held from this many standard deviations off, or from fewer if it is also off by a large factor.
FAR_SD, SLIP_SD, SLIP_FACTOR = 10.0, 4.0, 6.0
LEAST_ERRORS = 3.0


@dataclass(frozen=True)
class Observation:
    """An assay, the view of the estimate at its sampling time, and the mass balance then."""

    assay: Assay
    covariates: tuple[float, ...]
    kept: float
    added: float
    accepted: bool

    @property
    def residual(self) -> float:
        return (self.assay.value - self.added) / self.kept - self.covariates[VALUE]


@dataclass(frozen=True)
class Posterior:
    """What follows from some assays, taken in the order of sampling and so whatever their order of arrival."""

    process: ResidualProcess
    used: tuple[Observation, ...] = ()
    held: tuple[Observation, ...] = ()
    last: Observation | None = None

    @cached_property
    def _solved(self) -> tuple[Floats, Floats, Floats]:
        covariates = np.array([each.covariates for each in self.used])
        inverse = np.linalg.inv(
            self.process.covariance(covariates, covariates) + np.diag(self.process.noise(covariates))
        )
        return covariates, inverse, inverse @ [each.residual for each in self.used]

    def error(self, covariates: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of an assay's residual at each view."""
        prior = self.process.variance(covariates)
        if not self.used:
            return np.zeros(len(covariates)), prior
        known, inverse, weights = self._solved
        k = self.process.covariance(covariates, known)
        return k @ weights, prior - np.vecdot(k @ inverse, k)

    @cached_property
    def sd_inflation(self) -> float:
        """The factor on standard deviations: a batch whose assays keep surprising is less well known."""
        if not self.used:
            return 1.0
        surprise = float(self._solved[2] @ [each.residual for each in self.used])
        return float(np.sqrt(max(1, (USUAL_ASSAYS + surprise) / (USUAL_ASSAYS + len(self.used)))))

    def _miss(self, new: Observation) -> tuple[float, float]:
        """How far off `new` is, and the standard deviation of that."""
        mean, variance = self.error(np.array([new.covariates]))
        return new.residual - float(mean[0]), float(np.sqrt(variance[0])) * self.sd_inflation

    def _believes(self, new: Observation) -> bool:
        miss, sd = self._miss(new)
        # Near zero any factor is large and any interval narrow, so a miss that is small outright is never held.
        if new.accepted or abs(miss) < LEAST_ERRORS * self.process.error:
            return True
        small, large = sorted((abs(new.assay.value), abs(new.assay.value - new.kept * miss)))
        if large > SLIP_FACTOR * small:
            return abs(miss) < SLIP_SD * sd
        # A batch's first assay contradicts nothing of its own: batches do start unlike all before them.
        return not self.used or abs(miss) < FAR_SD * sd

    def _using(self, new: Observation) -> "Posterior":
        held = tuple(each for each in self.held if each is not new)
        return Posterior(self.process, (*self.used[1 - REMEMBERED :], new), held, new)

    def after(self, new: Observation) -> "Posterior":
        """A held assay is confirmed if the next one is off the same way, by at least half as much."""
        if self.held and (doubted := self.held[-1]) is self.last and self._miss(new)[0] / self._miss(doubted)[0] > 0.5:
            return self._using(doubted)._using(new)
        return self._using(new) if self._believes(new) else Posterior(self.process, self.used, (*self.held, new), new)


class PosteriorCache:
    """Beliefs for one analyte in one batch. A list of evidence mostly extends the one before, whose steps are kept."""

    def __init__(self, process: ResidualProcess) -> None:
        self._steps = [Posterior(process)]

    def belief(self, evidence: Sequence[Observation]) -> Posterior:
        shared = 0
        while shared < min(len(evidence), len(self._steps) - 1) and self._steps[shared + 1].last == evidence[shared]:
            shared += 1
        del self._steps[shared + 1 :]
        for new in evidence[shared:]:
            self._steps.append(self._steps[-1].after(new))
        return self._steps[-1]

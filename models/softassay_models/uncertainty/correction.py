"""Lab correction: conditioning a batch's residual process on its assays, and holding back implausible assays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.ledger import Assay
from softassay_models.uncertainty.residuals import VALUE, ResidualProcess

# Only the latest assays are used.
MAX_USED_ASSAYS = 16
# The prior assumption that a batch errs as much as past batches has the weight of this many assays.
PRIOR_ASSAYS = 4
# An assay is held if it is FAR_SD standard deviations off. If it is also off by SLIP_FACTOR, as after a slip of the
# decimal point, SLIP_SD are enough.
FAR_SD, SLIP_SD, SLIP_FACTOR = 10.0, 4.0, 6.0
# An assay is never held if it is off by less than this many times the model's validation RMSE.
MIN_HELD_RMSES = 3.0
# A held assay is confirmed if the next one is off in the same direction, by more than this share of its innovation.
CONFIRMING_SHARE = 0.5


@dataclass(frozen=True)
class Observation:
    """An assay, with the covariates of the estimate and the mass balance at its sampling time."""

    assay: Assay
    covariates: tuple[float, ...]
    dilution: float
    added: float
    accepted: bool
    """Whether a person has confirmed the assay."""

    @property
    def residual(self) -> float:
        """The assay without the effect of additions, minus the uncorrected estimate."""
        return (self.assay.value - self.added) / self.dilution - self.covariates[VALUE]


@dataclass(frozen=True)
class Posterior:
    """The residual process of one analyte in one batch, conditioned on assays.

    Assays are taken in the order of sampling, so the order in which the results arrive does not matter. With r the used
    assays' residuals, K their covariance including noise, and k their covariance with a new estimate, the new residual
    has

        mean = kᵀ K⁻¹ r        variance = prior variance - kᵀ K⁻¹ k

    This is Gaussian process regression (Rasmussen and Williams, 2006).
    """

    process: ResidualProcess
    used: tuple[Observation, ...] = ()
    held: tuple[Observation, ...] = ()
    """The assays that are implausible and wait for review."""
    last: Observation | None = None
    """The latest assay, whether used or held."""

    @cached_property
    def _solved(self) -> tuple[Floats, Floats, Floats]:
        """The used assays' covariates (assays, columns), K⁻¹ (assays, assays) and K⁻¹ r (assays,)."""
        covariates = np.array([each.covariates for each in self.used])
        K = self.process.covariance(covariates, covariates) + np.diag(self.process.noise(covariates))
        inverse = np.linalg.inv(K)
        return covariates, inverse, inverse @ [each.residual for each in self.used]

    def predict_residual(self, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance (rows,) of an assay's residual at covariates (rows, columns)."""
        prior = self.process.variance(covariates)
        if not self.used:
            return np.zeros(len(covariates)), prior
        used_covariates, inverse, weights = self._solved
        k = self.process.covariance(covariates, used_covariates)
        return k @ weights, prior - np.vecdot(k @ inverse, k)

    @cached_property
    def sd_inflation(self) -> float:
        """The factor on standard deviations, above 1 for a batch whose assays are further off than expected.

        For n assays it is √((PRIOR_ASSAYS + rᵀ K⁻¹ r) / (PRIOR_ASSAYS + n)), and at least 1.
        """
        if not self.used:
            return 1.0
        chi_squared = float(self._solved[2] @ [each.residual for each in self.used])
        return float(np.sqrt(max(1, (PRIOR_ASSAYS + chi_squared) / (PRIOR_ASSAYS + len(self.used)))))

    def _innovation(self, new: Observation) -> tuple[float, float]:
        """Return how far `new` is from the corrected estimate, and the standard deviation of that difference."""
        mean, variance = self.predict_residual(np.array([new.covariates]))
        return new.residual - float(mean[0]), float(np.sqrt(variance[0])) * self.sd_inflation

    def _is_plausible(self, new: Observation) -> bool:
        innovation, sd = self._innovation(new)
        # Near zero every factor is large and every interval narrow, so an assay that is off by little is never held.
        if new.accepted or abs(innovation) < MIN_HELD_RMSES * self.process.error:
            return True
        small, large = sorted((abs(new.assay.value), abs(new.assay.value - new.dilution * innovation)))
        if large > SLIP_FACTOR * small:
            return abs(innovation) < SLIP_SD * sd
        # A batch's first assay contradicts no earlier one, and a batch can start unlike all batches before it.
        return not self.used or abs(innovation) < FAR_SD * sd

    def _with_used(self, new: Observation) -> "Posterior":
        held = tuple(each for each in self.held if each is not new)
        return Posterior(self.process, (*self.used[1 - MAX_USED_ASSAYS :], new), held, new)

    def updated(self, new: Observation) -> "Posterior":
        """Return the posterior after one more assay, which is used, or held, or confirms the held one before it."""
        if self.held and self.held[-1] is self.last:
            suspect = self.held[-1]
            if self._innovation(new)[0] / self._innovation(suspect)[0] > CONFIRMING_SHARE:
                return self._with_used(suspect)._with_used(new)
        if self._is_plausible(new):
            return self._with_used(new)
        return Posterior(self.process, self.used, (*self.held, new), new)


class PosteriorCache:
    """Computes the posteriors of one analyte in one batch, and keeps the one after each assay.

    A new list of assays mostly extends the list before it, so only the new steps are computed.
    """

    def __init__(self, process: ResidualProcess) -> None:
        self._posteriors = [Posterior(process)]

    def posterior(self, observations: Sequence[Observation]) -> Posterior:
        """Return the posterior after all `observations`, which are in the order of sampling."""
        shared = 0
        for posterior, observation in zip(self._posteriors[1:], observations, strict=False):
            if posterior.last != observation:
                break
            shared += 1
        del self._posteriors[shared + 1 :]
        for new in observations[shared:]:
            self._posteriors.append(self._posteriors[-1].updated(new))
        return self._posteriors[-1]

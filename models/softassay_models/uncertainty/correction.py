"""Lab correction: conditioning a batch's residual process on its assays, and holding back implausible assays."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.ledger import Assay
from softassay_models.uncertainty.forecast import Forecaster
from softassay_models.uncertainty.plausibility import FAR_SD, SLIP_FACTOR, Comparison
from softassay_models.uncertainty.residuals import AGE, VALUE, Leash, ResidualProcess
from softassay_models.uncertainty.routine_additions import Overlaps

# Only the latest assays are used.
MAX_USED_ASSAYS = 16
# The prior assumption that a batch errs as much as past batches has the weight of this many assays.
PRIOR_ASSAYS = 4
# A batch is unlike the training batches while its assays differ from the uncorrected estimate by this factor.
UNLIKE_FACTOR = 2.0
# A batch whose standard deviations are inflated by up to this factor still errs as the training batches did.
USUAL_INFLATION = 2.0
# However far a batch is off, its assays keep this share of their noise variance.
LEAST_NOISE_SHARE = 0.01


@dataclass(frozen=True)
class Observation:
    """An assay, with the covariates of the estimate and the mass balance at its sampling time."""

    assay: Assay
    covariates: tuple[float, ...]
    dilution: float
    added: float
    accepted: bool
    """Whether a person has confirmed the assay."""
    overlaps: Overlaps
    """What the model may have learnt of the additions before the sample."""
    settlement: float = field(default=0.0, compare=False)
    """The error in counting those additions, as the assays up to this one have shown it."""

    @cached_property
    def uncorrected(self) -> float:
        """The uncorrected estimate, before the mass balance."""
        return self.covariates[VALUE] - float(self.overlaps.learnt(np.array([self.assay.time_h]))[0])

    @property
    def residual(self) -> float:
        """The assay without the effect of additions, minus the uncorrected estimate."""
        return (self.assay.value - self.added) / self.dilution - self.uncorrected - self.settlement


@dataclass(frozen=True)
class Held:
    """An assay that is not used and waits for review."""

    observation: Observation
    reason: str
    confirmable: bool = False
    """Whether the next assay can release it."""


@dataclass(frozen=True)
class Posterior:
    """The residual process of one analyte in one batch, conditioned on assays.

    Assays are taken in the order of sampling, so the order in which the results arrive does not matter. With r the used
    assays' residuals less their prior mean, K their covariance including noise, and k their covariance with a new
    estimate, the new residual has

        mean = prior mean + kᵀ K⁻¹ r        variance = prior variance - kᵀ K⁻¹ k

    This is Gaussian process regression (Rasmussen and Williams, 2006).
    """

    process: ResidualProcess
    past: Forecaster
    """Holds the assays of past batches."""
    used: tuple[Observation, ...] = ()
    held: tuple[Held, ...] = ()
    last: Observation | None = None
    """The latest assay, whether used or held."""
    doubt: str = ""
    """Why the latest used assay is doubtful; empty if it is not."""
    on_trial: bool = False
    """Whether the one used assay is implausible, and will be held unless the next one confirms it."""

    @property
    def reasons(self) -> list[str]:
        """Why the assays make the estimate uncertain."""
        reasons = [each.reason for each in self.held]
        return [*reasons, self.doubt] if self.doubt else reasons

    @property
    def last_used_h(self) -> float:
        """The sampling time of the latest used assay; -1 if there is none."""
        return self.used[-1].assay.time_h if self.used else -1.0

    @property
    def settlement(self) -> float:
        """The error in counting the additions, as the used assays have shown it."""
        return self.used[-1].settlement if self.used else 0.0

    @cached_property
    def _assays(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The used assays' covariates (assays, columns), their r, their covariance without noise, and their noise."""
        process, covariates = self.process, np.array([each.covariates for each in self.used])
        residuals = [each.residual for each in self.used] - process.mean(covariates)
        return covariates, residuals, process.covariance(covariates, covariates), np.diag(process.noise(covariates))

    @cached_property
    def _restraint(self) -> float:
        """1 for a batch that errs as those in training did, and towards 0 for one that errs much more.

        Such a batch has really gone another way. So less of its residuals is put down to noise, and less of its
        correction is lost. A process without a leash makes no such difference.
        """
        return min(USUAL_INFLATION / self.sd_inflation, 1) ** 2 if self.process.leash else 1.0

    @cached_property
    def _inverse(self) -> Floats:
        _, _, covariance, noise = self._assays
        return np.linalg.inv(covariance + max(self._restraint, LEAST_NOISE_SHARE) * noise)

    @cached_property
    def _leash(self) -> Leash | None:
        leash = self.process.leash
        return leash and replace(leash, lost=leash.lost * self._restraint)

    def predict_residual(self, covariates: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance (rows,) of an assay's residual at covariates (rows, columns)."""
        prior = self.process.variance(covariates)
        if not self.used:
            return np.zeros(len(covariates)), prior
        used_covariates, residuals, _, _ = self._assays
        k = self.process.covariance(covariates, used_covariates)
        weights = k @ self._inverse
        mean: Floats = weights @ residuals
        if self._leash:
            mean = self._leash.applied(mean, np.abs(residuals).max(), covariates[:, AGE] - self.last_used_h)
        # No assay explains another one's noise. Only rounding, with huge covariates, could take the variance below it.
        variance = np.maximum(prior - np.vecdot(weights, k), self.process.noise(covariates))
        return self.process.mean(covariates) + mean, variance

    @cached_property
    def at_last_assay(self) -> tuple[float, Floats]:
        """The corrected estimate at the latest used assay, before the additions are applied, and its covariates."""
        covariates = self._assays[0][-1]
        return float(covariates[VALUE] + self.predict_residual(covariates[None])[0][0] + self.settlement), covariates

    @cached_property
    def sd_inflation(self) -> float:
        """The factor on standard deviations, above 1 for a batch whose assays are further off than expected.

        For n assays it is √((PRIOR_ASSAYS + rᵀ K⁻¹ r) / (PRIOR_ASSAYS + n)), and at least 1.
        """
        if not self.used:
            return 1.0
        _, residuals, covariance, noise = self._assays
        chi_squared = float(residuals @ np.linalg.solve(covariance + noise, residuals))
        return float(np.sqrt(max(1, (PRIOR_ASSAYS + chi_squared) / (PRIOR_ASSAYS + len(self.used)))))

    def _settled(self, new: Observation) -> Observation:
        """Return `new` with as much of its surprise put down to the counting of additions as their slack allows."""
        if not new.overlaps:
            return new
        new = replace(new, settlement=self.settlement)
        innovation = new.residual - self.predict_residual(np.array([new.covariates]))[0][0]
        below, above = new.overlaps.slack(np.array([new.assay.time_h]), self.last_used_h)[:, 0]
        return replace(new, settlement=new.settlement + float(np.clip(innovation, below, above)))

    def _compare(self, new: Observation) -> Comparison:
        mean, variance = self.predict_residual(np.array([new.covariates]))
        expected = (new.uncorrected + self._settled(new).settlement + float(mean[0])) * new.dilution + new.added
        sd = float(np.sqrt(variance[0])) * self.sd_inflation * new.dilution
        previous = self.used[-1].assay.value if self.used else 0.0
        return Comparison(new.assay.value, new.assay.time_h, expected, sd, previous, self.process.error, self.past)

    def _doubt_about(self, new: Observation, comparison: Comparison) -> str:
        """Return why `new` is doubtful although it is used, or nothing."""
        if new.accepted:
            return ""
        name = f"the assay at {new.assay.time_h:.1f} h"
        if comparison.is_doubtful:
            return f"{name} is far from the estimate, and no later assay has confirmed it yet"
        # Confirmation cannot tell a crash from a dilution that is forgotten every time. A person can.
        if not any(each.accepted for each in self.used):
            alone = Posterior(self.process, self.past)._compare(new)
            if alone.differs_by(UNLIKE_FACTOR) and abs(alone.difference) > FAR_SD * alone.sd:
                return f"{name} shows that the batch is unlike those in training"
        return ""

    def _with_used(self, new: Observation, comparison: Comparison) -> "Posterior":
        used = (*self.used[1 - MAX_USED_ASSAYS :], self._settled(new))
        held = tuple(each for each in self.held if each.observation is not new)
        return Posterior(self.process, self.past, used, held, new, self._doubt_about(new, comparison))

    def _with_held(self, new: Observation, finding: str, confirmable: bool = False) -> "Posterior":
        held = Held(new, f"the assay at {new.assay.time_h:.1f} h {finding}", confirmable)
        return replace(self, held=(*self.held, held), last=new)

    def _with_implausible(self, new: Observation) -> "Posterior":
        return self._with_held(new, "is implausible and held; accept or void it", confirmable=True)

    def _after_trial(self, new: Observation) -> "Posterior":
        """Return the posterior in which the assay on trial is held, if `new` contradicts it, and otherwise this one."""
        without = Posterior(self.process, self.past, held=self.held)
        if abs(without._compare(new).difference) < abs(self._compare(new).difference):
            return without._with_implausible(self.used[0])
        return self

    def _is_runaway(self, comparison: Comparison) -> bool:
        """Return whether an assay goes further the way that the doubtful assay before it has gone."""
        if not self.doubt or len(self.used) < 2 or comparison.is_decimal_slip:
            return False
        return (self.used[-1].assay.value - self.used[-2].assay.value) * comparison.difference > 0

    def updated(self, new: Observation) -> "Posterior":
        """Return the posterior after one more assay, which is used, or held, or confirms the held one before it."""
        comparison = self._compare(new)
        if comparison.is_impossible:
            return self._with_held(new, "is impossible and not used; correct or void it")
        if comparison.is_far_outside and not new.accepted:
            return self._with_held(new, "is implausible, far outside all past batches, and held; accept or void it")
        if self.on_trial and (judged := self._after_trial(new)) is not self:
            return judged.updated(new)
        if self.held and self.held[-1].confirmable and self.held[-1].observation is self.last:
            suspect = self.held[-1].observation
            earlier = self._compare(suspect)
            if comparison.is_off_like(earlier):
                if comparison.repeats_slip_of(earlier) and not new.accepted:
                    return self._with_implausible(new)
                confirmed = self._with_used(suspect, earlier)
                return confirmed._with_used(new, confirmed._compare(new))
        if new.accepted or not comparison.is_implausible or self._is_runaway(comparison):
            return self._with_used(new, comparison)
        # A batch can be started unlike all batches before it, and no tag shows that yet.
        if comparison.is_at_start and not self.used and not self.held and not comparison.differs_by(SLIP_FACTOR):
            return replace(self._with_used(new, comparison), on_trial=True)
        return self._with_implausible(new)


class PosteriorCache:
    """Computes the posteriors of one analyte in one batch, and keeps the one after each assay.

    A new list of assays mostly extends the list before it, so only the new steps are computed.
    """

    def __init__(self, process: ResidualProcess, past: Forecaster) -> None:
        self._posteriors = [Posterior(process, past)]

    def posterior(self, observations: Sequence[Observation], since_h: float) -> Posterior:
        """Return the posterior after `observations`, which replace all that were sampled from `since_h` on.

        They are in the order of sampling.
        """
        chain = self._posteriors
        kept = bisect_left(chain, since_h, lo=1, key=lambda each: each.last.assay.time_h if each.last else -np.inf)
        shared = 0
        for posterior, observation in zip(chain[kept:], observations, strict=False):
            if posterior.last != observation:
                break
            shared += 1
        del chain[kept + shared :]
        for new in observations[shared:]:
            chain.append(chain[-1].updated(new))
        return chain[-1]

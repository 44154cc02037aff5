"""Sparse Bayesian regression by the sequential algorithm of Tipping and Faul (2003).

Each weight has its own prior precision α. Starting from no basis function, each step adds, re-estimates or deletes
the one that raises the marginal likelihood most. Only Gram matrices are used, so a step's cost does not depend on the
number of rows.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from softassay_models.data.arrays import Floats, Ints

MIN_GAIN = 0.01
MAX_STEPS = 3000
MAX_VECTORS = 150
STEPS_PER_REFRESH = 12
# The lowest noise variance, as a share of the target's mean square. It keeps the posterior well conditioned on data
# without noise.
MIN_NOISE = 1e-7
# A function that the chosen ones span to within this share adds only rounding error.
MIN_NOVELTY = 1e-9


@dataclass(frozen=True)
class WeightPosterior:
    """The normal posterior of the weights of the basis functions that are in use."""

    active: Ints
    """The indices of those functions among the candidates."""
    alpha: Floats
    """The prior precision of each weight."""
    mean: Floats
    covariance: Floats
    noise: float
    """The variance of the noise."""
    log_evidence: float


class _SequentialFit:
    """The state of the algorithm, in the paper's notation, for m candidate functions Φ of unit length.

        G = ΦᵀΦ (m, m)        b = Φᵀy (m,)        yy = yᵀy        β = 1 / noise variance
        Ga = G[active] (active, m)
        Σ = (diag(α) + β G[active, active])⁻¹        μ = β Σ b[active]
        S = β diag(G) - β² diag(Gaᵀ Σ Ga)            Q = β b - β Gaᵀ μ

    S and Q (m,) are the sparsity and quality factors. With s and q the same factors without the function itself, its
    best precision is s² / (q² - s) if q² > s. Otherwise the precision is infinite, and the function is not used.
    """

    def __init__(self, G: Floats, b: Floats, yy: float, rows: float) -> None:
        self.G, self.b, self.yy, self.rows = G, b, yy, rows
        self.active = np.empty(0, np.intp)
        self.alpha: Floats = np.empty(0)
        self.beta = 10 * rows / yy
        self.refresh()

    def refresh(self) -> None:
        """Recompute everything from α and β, which also clears the rounding error of the updates."""
        beta, Ga = self.beta, self.G[self.active]
        inverse_factor = np.empty((0, 0))
        if len(self.active):
            factor, info = scipy.linalg.lapack.dpotrf(beta * Ga[:, self.active] + np.diag(self.alpha), lower=True)
            if info:
                raise np.linalg.LinAlgError("the posterior is singular")
            inverse_factor = scipy.linalg.lapack.dtrtri(factor, lower=True)[0]
        whitened, target = beta * inverse_factor @ Ga, beta * inverse_factor @ self.b[self.active]
        self.Ga, self.Sigma, self.mu = Ga, inverse_factor.T @ inverse_factor, inverse_factor.T @ target
        self.S: Floats = beta * self.G.diagonal() - np.einsum("ij,ij->j", whitened, whitened)
        self.Q: Floats = beta * self.b - target @ whitened
        misfit = beta * self.yy - target @ target
        log_determinant = (
            -self.rows * np.log(beta) - np.log(self.alpha).sum() - 2 * np.log(inverse_factor.diagonal()).sum()
        )
        self.log_evidence = float(-0.5 * (self.rows * np.log(2 * np.pi) + log_determinant + misfit))

    def update_noise(self) -> float:
        """Re-estimate β, and return how far log β moved."""
        mu, before = self.mu, self.beta
        squares = self.yy - 2 * mu @ self.b[self.active] + mu @ self.Ga[:, self.active] @ mu
        degrees_of_freedom = max(self.rows - len(mu) + float(self.alpha @ self.Sigma.diagonal()), 1e-3)
        self.beta = 1 / max(float(squares / degrees_of_freedom), MIN_NOISE * self.yy / self.rows)
        self.refresh()
        return float(abs(np.log(self.beta / before)))

    def step(self) -> bool:
        """Make the best single change. Returns false if none is worth making."""
        active, alpha, variances = self.active, self.alpha, self.Sigma.diagonal()
        novel = (MIN_NOVELTY * self.beta < self.S) & (len(active) < MAX_VECTORS)
        s, q = np.where(novel, self.S, np.inf), self.Q.copy()
        active_s, active_q = np.maximum(1 / variances - alpha, 1e-12 * alpha), self.mu / variances
        s[active], q[active] = active_s, active_q
        ratio = np.maximum(q * q / s, 1)
        # Twice the gain in log evidence from giving each function its best precision.
        gain = ratio - 1 - np.log(ratio)
        gain[active] -= np.log(alpha * variances) + active_q * self.mu
        best = int(gain.argmax())
        if not gain[best] > 2 * MIN_GAIN:
            return False
        precision = s[best] / (ratio[best] - 1) if ratio[best] > 1 else np.inf
        if len(position := (active == best).nonzero()[0]):
            self._reestimate(int(position[0]), precision)
        else:
            self._add(best, precision)
        return True

    def _add(self, index: int, precision: float) -> None:
        """Start to use a candidate, by a rank-one update of Σ, μ, S and Q."""
        variance = 1 / (precision + self.S[index])
        weight = variance * self.Q[index]
        projection = self.beta * (self.Sigma @ self.Ga[:, index])
        effect = self.beta * (self.G[index] - projection @ self.Ga)
        self.S -= variance * effect**2
        self.Q -= weight * effect
        direction = np.concatenate([-projection, [1.0]])
        Sigma = variance * direction[:, None] * direction
        Sigma[:-1, :-1] += self.Sigma
        self.Sigma, self.mu = Sigma, np.concatenate([self.mu - weight * projection, [weight]])
        self.active, self.alpha = np.concatenate([self.active, [index]]), np.concatenate([self.alpha, [precision]])
        self.Ga = self.G[self.active]

    def _reestimate(self, position: int, precision: float) -> None:
        """Change the precision of the active function at `position`. An infinite precision deletes it."""
        column, weight = self.Sigma[position].copy(), self.mu[position]
        kappa = 1 / (column[position] + 1 / (precision - self.alpha[position]))
        effect = self.beta * (column @ self.Ga)
        self.S += kappa * effect**2
        self.Q += kappa * weight * effect
        self.Sigma -= kappa * column[:, None] * column
        self.mu -= kappa * weight * column
        self.alpha[position] = precision
        if precision == np.inf:
            keep = np.arange(len(column)) != position
            self.active, self.alpha, self.mu, self.Ga = (a[keep] for a in (self.active, self.alpha, self.mu, self.Ga))
            self.Sigma = self.Sigma[keep][:, keep]

    def posterior(self, lengths: Floats) -> WeightPosterior:
        """Return the posterior for basis functions of their original `lengths`."""
        scale = 1 / lengths[self.active]
        covariance = self.Sigma * scale[:, None] * scale
        return WeightPosterior(
            self.active, self.alpha / scale**2, self.mu * scale, covariance, float(1 / self.beta), self.log_evidence
        )


def fit_sparse(gram: Floats, rows: float) -> WeightPosterior:
    """Fit a sparse regression of y on candidate basis functions Φ. The result may use none of them.

    `gram` is [Φ y]ᵀ[Φ y], and `rows` is the number of rows of Φ, or the sum of their weights.
    """
    lengths = np.sqrt(np.maximum(gram.diagonal()[:-1], 0))
    # A function that hardly touches the data would need a huge weight, and do harm wherever it is large.
    lengths[lengths < 0.1] = np.inf
    fit = _SequentialFit(
        gram[:-1, :-1] / lengths / lengths[:, None], gram[-1, :-1] / lengths, max(gram[-1, -1], 1e-100), rows
    )
    last_valid = fit.posterior(lengths)
    try:
        with np.errstate(invalid="raise", divide="raise", over="raise"):
            for _ in range(MAX_STEPS // STEPS_PER_REFRESH):
                still_improving = all(fit.step() for _ in range(STEPS_PER_REFRESH))
                moved = fit.update_noise()
                last_valid = fit.posterior(lengths)
                if not still_improving and moved < 0.01:
                    break
    except (np.linalg.LinAlgError, FloatingPointError):
        pass  # The functions have become too alike for the arithmetic: the last valid posterior is the result.
    return last_valid

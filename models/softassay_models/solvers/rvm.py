"""Sparse Bayesian regression by the sequential algorithm of Tipping and Faul (2003).

Each weight has its own prior precision α. Starting from no basis function, each step adds, re-estimates or deletes
the one that raises the marginal likelihood most. Only Gram matrices are used, so a step's cost does not depend on the
number of rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, lapack

from softassay_models.data.arrays import Floats, Ints

LEAST_GAIN = 0.01
MAX_STEPS = 3000
MAX_VECTORS = 150
STEPS_A_REFRESH = 12
# Of the target's mean square: keeps the posterior well conditioned on data without noise.
LEAST_NOISE = 1e-7
# A function that the chosen ones span to within this share adds only rounding error.
LEAST_NOVELTY = 1e-9


@dataclass(frozen=True)
class WeightPosterior:
    active: Ints
    alpha: Floats
    mean: Floats
    covariance: Floats
    noise: float
    """Its variance."""
    log_evidence: float


class _Learner:
    """Works on basis functions of unit length. S and Q are the paper's sparsity and quality factors."""

    def __init__(self, G: Floats, b: Floats, yy: float, rows: float) -> None:
        self.G, self.b, self.yy, self.rows = G, b, yy, rows
        self.active = np.empty(0, np.intp)
        self.alpha: Floats = np.empty(0)
        self.beta = 10 * rows / yy
        self.refresh()

    def refresh(self) -> None:
        """Recompute everything from α and β, which also clears the rounding error of the updates."""
        beta, Ga = self.beta, self.G[self.active]
        root = np.empty((0, 0))
        if len(self.active):
            factor, info = lapack.dpotrf(beta * Ga[:, self.active] + np.diag(self.alpha), lower=True)
            if info:
                raise LinAlgError("the posterior is singular")
            root = lapack.dtrtri(factor, lower=True)[0]
        whitened, target = beta * root @ Ga, beta * root @ self.b[self.active]
        self.Ga, self.Sigma, self.mu = Ga, root.T @ root, root.T @ target
        self.S: Floats = beta * self.G.diagonal() - np.einsum("ij,ij->j", whitened, whitened)
        self.Q: Floats = beta * self.b - target @ whitened
        misfit = beta * self.yy - target @ target
        log_determinant = -self.rows * np.log(beta) - np.log(self.alpha).sum() - 2 * np.log(root.diagonal()).sum()
        self.log_evidence = float(-0.5 * (self.rows * np.log(2 * np.pi) + log_determinant + misfit))

    def update_noise(self) -> float:
        """Returns how far log β moved."""
        mu, before = self.mu, self.beta
        squares = self.yy - 2 * mu @ self.b[self.active] + mu @ self.Ga[:, self.active] @ mu
        free = max(self.rows - len(mu) + float(self.alpha @ self.Sigma.diagonal()), 1e-3)
        self.beta = 1 / max(float(squares / free), LEAST_NOISE * self.yy / self.rows)
        self.refresh()
        return float(abs(np.log(self.beta / before)))

    def step(self) -> bool:
        """Make the best single change. Returns false if none is worth making."""
        active, alpha, variances = self.active, self.alpha, self.Sigma.diagonal()
        novel = (LEAST_NOVELTY * self.beta < self.S) & (len(active) < MAX_VECTORS)
        s, q = np.where(novel, self.S, np.inf), self.Q.copy()
        own_s, own_q = np.maximum(1 / variances - alpha, 1e-12 * alpha), self.mu / variances
        s[active], q[active] = own_s, own_q
        ratio = np.maximum(q * q / s, 1)
        gain = ratio - 1 - np.log(ratio)
        gain[active] -= np.log(alpha * variances) + own_q * self.mu
        best = int(gain.argmax())
        if not gain[best] > 2 * LEAST_GAIN:
            return False
        precision = s[best] / (ratio[best] - 1) if ratio[best] > 1 else np.inf
        if len(place := (active == best).nonzero()[0]):
            self._change(int(place[0]), precision)
        else:
            self._add(best, precision)
        return True

    def _add(self, index: int, precision: float) -> None:
        variance = 1 / (precision + self.S[index])
        weight = variance * self.Q[index]
        lean = self.beta * (self.Sigma @ self.Ga[:, index])
        effect = self.beta * (self.G[index] - lean @ self.Ga)
        self.S -= variance * effect**2
        self.Q -= weight * effect
        direction = np.concatenate([-lean, [1.0]])
        Sigma = variance * direction[:, None] * direction
        Sigma[:-1, :-1] += self.Sigma
        self.Sigma, self.mu = Sigma, np.concatenate([self.mu - weight * lean, [weight]])
        self.active, self.alpha = np.concatenate([self.active, [index]]), np.concatenate([self.alpha, [precision]])
        self.Ga = self.G[self.active]

    def _change(self, place: int, precision: float) -> None:
        column, weight = self.Sigma[place].copy(), self.mu[place]
        kappa = 1 / (column[place] + 1 / (precision - self.alpha[place]))
        effect = self.beta * (column @ self.Ga)
        self.S += kappa * effect**2
        self.Q += kappa * weight * effect
        self.Sigma -= kappa * column[:, None] * column
        self.mu -= kappa * weight * column
        self.alpha[place] = precision
        if precision == np.inf:
            keep = np.arange(len(column)) != place
            self.active, self.alpha, self.mu, self.Ga = (a[keep] for a in (self.active, self.alpha, self.mu, self.Ga))
            self.Sigma = self.Sigma[keep][:, keep]

    def posterior(self, lengths: Floats) -> WeightPosterior:
        scale = 1 / lengths[self.active]
        covariance = self.Sigma * scale[:, None] * scale
        return WeightPosterior(
            self.active, self.alpha / scale**2, self.mu * scale, covariance, float(1 / self.beta), self.log_evidence
        )


def fit_sparse(gram: Floats, rows: float) -> WeightPosterior:
    """`gram` is [Φ y]ᵀ[Φ y], for `rows` rows of candidate basis functions Φ. The result may use none of them."""
    lengths = np.sqrt(np.maximum(gram.diagonal()[:-1], 0))
    # A function that hardly touches the data would need a huge weight, and do harm wherever it is large.
    lengths[lengths < 0.1] = np.inf
    learner = _Learner(
        gram[:-1, :-1] / lengths / lengths[:, None], gram[-1, :-1] / lengths, max(gram[-1, -1], 1e-100), rows
    )
    sound = learner.posterior(lengths)
    try:
        with np.errstate(invalid="raise", divide="raise", over="raise"):
            for _ in range(MAX_STEPS // STEPS_A_REFRESH):
                busy = all(learner.step() for _ in range(STEPS_A_REFRESH))
                moved = learner.update_noise()
                sound = learner.posterior(lengths)
                if not busy and moved < 0.01:
                    break
    except (LinAlgError, FloatingPointError):
        pass  # The functions have become too alike for the arithmetic: the last sound posterior stands.
    return sound

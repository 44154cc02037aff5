"""Fits the members of a calibration, and chooses among them by their errors on left-out batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softassay_models import parallel
from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.solvers.pls import ALWAYS_TRAINED, MAX_COMPONENTS, PLSPath, left_out_estimates
from softassay_models.spectral.components import principal_components
from softassay_models.spectral.members import Member
from softassay_models.spectral.pretreatment import Pretreatment

# PLS works on this many principal components at most.
COMPONENTS = 100
# A member's basis has at most this many components, and one for every four spectra.
BASIS_COMPONENTS = 12
# The weight of a number of components is its mean squared error to the power of minus this.
COMPONENTS_POWER = 4
# Each analyte keeps its best members: this many with SNV, and as many without.
KEPT_MEMBERS = 7
# Validation cannot tell squared errors apart that are within this factor of the least, so they count as equal.
ALIKE_FACTOR = 1.2
# Another probe has another gain, which validation does not show. A member without SNV gets this factor on its error.
GAIN_FACTOR = 1.2
# Half a range can do well in validation by chance, so its error gets this factor.
PART_FACTOR = 1.3
FOLDS, MIN_SPECTRA = 5, 6


@dataclass(frozen=True)
class Labelled:
    """Binned spectra with their assays."""

    bins: Floats
    assays: Floats
    """(spectra, analytes), NaN where not measured."""
    folds: Ints
    """The fold in which each is left out, or ALWAYS_TRAINED."""
    batch: Ints
    """The number of each one's batch. The standards share one."""
    is_standard: Bools

    def __getitem__(self, rows: Bools) -> "Labelled":
        return Labelled(*(array[rows] for array in vars(self).values()))


class Recipe(NamedTuple):
    """All that validation has chosen about one member."""

    pretreatment: Pretreatment
    errors: Floats
    """As `Member.errors`."""
    component_weights: Floats
    """(analytes, MAX_COMPONENTS): the weight of the regression with each number of components."""


class _Scores(NamedTuple):
    """Treated spectra in principal components. A last column marks the standards, so they may differ from broth."""

    centre: Floats
    scale: Floats
    components: Floats
    X: Floats

    @classmethod
    def of(cls, pretreatment: Pretreatment, data: Labelled) -> "_Scores":
        treated = pretreatment(data.bins)
        centre, spread = treated.mean(axis=0), treated.std(axis=0)
        # Pareto scaling: the strongest bands count for less, and quiet ones do not turn into noise.
        scale = 1 / np.sqrt(spread + (1e-3 * spread.mean() or 1.0))
        scaled = (treated - centre) * scale
        components = principal_components(scaled, COMPONENTS)
        scores = scaled @ components
        size = np.sqrt(np.sum(scores**2) / len(scores))
        return cls(centre, scale, components, np.column_stack([scores, size * data.is_standard]))


def _validated(pretreatment: Pretreatment, data: Labelled) -> Recipe:
    X, analytes = _Scores.of(pretreatment, data).X, data.assays.shape[1]
    errors, weights = np.full(analytes, np.inf), np.zeros((analytes, MAX_COMPONENTS))
    for analyte, assays in enumerate(data.assays.T):
        rows = ~np.isnan(assays)
        y, folds = assays[rows], data.folds[rows]
        if (folds == ALWAYS_TRAINED).all():  # Only the standards give this analyte.
            folds = np.arange(len(y)) % FOLDS
        if len(y) >= MIN_SPECTRA and len(np.unique(folds)) > 1 and np.ptp(y):
            residuals = (left_out_estimates(X[rows], y, folds, data.batch[rows]) - y[:, None])[folds != ALWAYS_TRAINED]
            least = 1e-12 * y.var()
            squared = np.mean(residuals**2, axis=0) + least
            shares = (squared.min() / squared) ** COMPONENTS_POWER
            weights[analyte] = shares / shares.sum()
            errors[analyte] = np.mean((residuals @ weights[analyte]) ** 2) + least
    return Recipe(pretreatment, errors, weights)


def choose_recipes(candidates: Sequence[Pretreatment], data: Labelled) -> list[Recipe]:
    """Validate every candidate, and return the good ones, best first. Each has a say only where it is good."""
    recipes = parallel.each(lambda pretreatment: _validated(pretreatment, data), candidates)
    errors = np.array([recipe.errors for recipe in recipes])
    lengths = np.array([each.stop - each.start for each in candidates])
    errors[lengths <= lengths.min() + 1] *= PART_FACTOR
    best_first = np.argsort(np.sum(np.argsort(np.argsort(errors, axis=0), axis=0), axis=1), kind="stable")
    least = ALIKE_FACTOR * errors.min(axis=0)
    for normalised, factor in ((True, 1), (False, GAIN_FACTOR)):
        kind = np.flatnonzero([each.normalised == normalised for each in candidates])
        ranks = np.argsort(np.argsort(errors[kind], axis=0, kind="stable"), axis=0)
        errors[kind] = np.where(ranks < KEPT_MEMBERS, factor * np.maximum(errors[kind], least), np.inf)
    chosen = [index for index in best_first.tolist() if np.isfinite(errors[index]).any()]
    return [recipes[index]._replace(errors=errors[index]) for index in chosen]


def fit_member(recipe: Recipe, data: Labelled) -> Member:
    """Fit a member as its recipe says."""
    centre, scale, components, X = _Scores.of(recipe.pretreatment, data)
    slopes, intercepts = np.zeros((X.shape[1], len(recipe.errors))), np.zeros(len(recipe.errors))
    for analyte in np.flatnonzero(np.isfinite(recipe.errors)).tolist():
        if (rows := ~np.isnan(y := data.assays[:, analyte])).any():
            path, weights = PLSPath.fit(X[rows], y[rows], data.batch[rows]), recipe.component_weights[analyte]
            slopes[:, analyte], intercepts[analyte] = path.slopes @ weights, path.intercepts @ weights
    basis = components[:, : min(BASIS_COMPONENTS, len(X) // 4)]
    on_bins = scale[:, None] * (components @ slopes[:-1])
    return Member(recipe.pretreatment, centre, on_bins, intercepts, recipe.errors, scale, basis)

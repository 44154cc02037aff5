"""How much of an analyte was formed between the points of a window, and how sure that is."""

from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.ledger import mass_balance
from softassay_models.methods.analyte_model import AnalyteModel
from softassay_models.rates.broth import Inflow
from softassay_models.rates.windows import Window
from softassay_models.uncertainty.batch_state import LedgerEffect
from softassay_models.uncertainty.residuals import AGE, VALUE, Z90

# The relative standard deviation of the amount that a feed brings in: its flow, its strength and the broth's volume.
FEED_SD = 0.05


class Present(NamedTuple):
    """One analyte's estimate at the frames for which a rate is wanted."""

    value: Floats
    sd: Floats
    covariates: Floats
    """(frames, columns)"""

    @classmethod
    def of(cls, value: Floats, upper: Floats, covariates: Floats) -> "Present":
        return cls(np.nan_to_num(value), np.nan_to_num(upper - value) / Z90, np.nan_to_num(covariates))


class Formation(NamedTuple):
    """One analyte over the window of each frame."""

    formed: Floats
    """(frames, points - 1): the amount per litre that was formed between neighbouring points."""
    level: Floats
    """Of the same shape: the mean concentration between them."""
    slope_variance: Floats
    """(frames,): the variance of the amount formed per hour."""


def additions_at(effect: LedgerEffect | None, age: Floats) -> tuple[Floats, Floats | None]:
    """Return the dilution by additions at ages (frames, points), and what they have added (..., analytes), if any."""
    if effect is None or not effect.additions:
        return np.ones(age.shape), None
    kept, added = mass_balance(effect.additions, age.ravel(), len(effect.posteriors))
    return kept.reshape(age.shape), added.reshape(*age.shape, -1)


def formation(
    model: AnalyteModel,
    analyte: int,
    effect: LedgerEffect | None,
    window: Window,
    raw: Floats,
    present: Present,
    inflow: Inflow,
    in_feed: float,
) -> Formation:
    """Return what was formed, given the model's own estimates `raw` (frames, points) and the feed's concentration.

    The balance is dc/dt = rate + (feed / volume) (in_feed - c), apart from the jumps that additions make.

    The lab correction of the present frame is applied to all points, as a function of the model's estimate alone. So an
    assay may rescale the curve or shift it, but never puts a step into it.
    """
    process, inflation = model.residuals, 1.0
    covariates = present.covariates[:, None].repeat(raw.shape[1], axis=1)
    covariates[..., VALUE] = curve = raw
    if effect is not None:
        if (posterior := effect.posteriors[analyte]).used:
            shift, _ = posterior.predict_residual(covariates.reshape(raw.size, -1))
            curve, inflation = raw + shift.reshape(raw.shape) + posterior.settlement, posterior.sd_inflation
        curve = curve - effect.overlaps[analyte].learnt(window.age.ravel()).reshape(raw.shape)
    kept, all_added = additions_at(effect, window.age)
    added = 0.0 if all_added is None else all_added[..., analyte]
    floor = -np.inf if model.signed else 0.0
    concentration = np.maximum(curve * kept + added, floor)
    change = np.diff((concentration - added) / kept, axis=1) * kept[:, 1:]
    concentration = np.maximum(concentration + (present.value - concentration[:, -1])[:, None], floor)
    level = (concentration[:, 1:] + concentration[:, :-1]) / 2
    fed = inflow.with_analytes * in_feed

    # The model's error over the window, as training has found it. It grows as the estimate's own interval has grown.
    covariates[..., AGE] = window.age
    point_weights = -np.diff(window.weights, axis=1, prepend=0, append=0)
    of_model = np.einsum("fp,fpq,fq->f", point_weights, process.covariance(covariates, covariates), point_weights)
    usual_sd = np.sqrt(process.variance(present.covariates)) * process.z_uncorrected / Z90
    of_model *= np.maximum(inflation * kept[:, -1], present.sd / usual_sd) ** 2
    of_feed = (FEED_SD * np.vecdot(window.weights, fed)) ** 2
    of_dilution = (present.sd * np.vecdot(window.weights, inflow.total)) ** 2
    variance = (
        np.maximum(of_model, 0) + of_feed + of_dilution + _scatter(change, window) * np.vecdot(*[point_weights] * 2)
    )
    return Formation(change + inflow.total * level - fed, level, variance)


def _scatter(change: Floats, window: Window) -> Floats:
    """Return the variance (frames,) of single estimates about a smooth curve. Assays are too far apart to show it."""
    hours, used = np.diff(window.age, axis=1), window.weights > 0
    both = used[:, 1:] & used[:, :-1]
    # How far each point lies from the line between its neighbours. For white noise this has 1.5 times its variance.
    span = np.where(both, hours[:, 1:] + hours[:, :-1], np.inf)
    off_line = (change[:, :-1] * hours[:, 1:] - change[:, 1:] * hours[:, :-1]) / span
    variance: Floats = np.sum(off_line**2, axis=1) / (1.5 * np.maximum(both.sum(axis=1), 1))
    return variance

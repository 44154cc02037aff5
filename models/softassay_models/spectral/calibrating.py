"""Fits a calibration to the spectra and assays of past batches, and to standards."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softassay_models import parallel
from softassay_models.data.arrays import Floats, Ints, evenly
from softassay_models.data.batch import Batch, last_at, usual_length_h
from softassay_models.data.card import SpectralInput
from softassay_models.data.folds import assign_folds, group_numbers
from softassay_models.data.spectra import Spectra, Standards
from softassay_models.errors import DataError
from softassay_models.solvers.pls import ALWAYS_TRAINED
from softassay_models.spectral.axis import common_axis, resampled
from softassay_models.spectral.calibration import ESTIMATES, FAULT, RESIDUAL, TIME, Calibration, screened_bins
from softassay_models.spectral.components import Distances
from softassay_models.spectral.faults import LEARNT_SPECTRA, Fault, SoundSpectra
from softassay_models.spectral.member_fitting import FOLDS, MIN_SPECTRA, Labelled, choose_recipes, fit_member
from softassay_models.spectral.pretreatment import candidates

MAX_BINS = 900
# A spectrum goes with a sample if they are at most this share of a batch's length apart.
PAIRING_SHARE = 0.02
# Validation follows this many spectra up to each sample, and this many more that are spread over all batches.
SPECTRA_BEFORE_SAMPLE, FURTHER_SPECTRA = 24, 1000
# The distances are learnt from this many spectra at most.
DISTANCE_SPECTRA = 1000
# The limits of the distances are this many times what 99 % of the left-out spectra stay within.
LIMIT_MARGIN = 1.25


class Calibrated(NamedTuple):
    calibration: Calibration
    description: SpectralInput
    left_out: list[Floats]
    """For each batch, the values (spectra, width) of the spectra that validation followed, made without the batch."""
    of_standards: Floats
    """The same for the standards, where they were left out; NaN for the others."""

    def settings(self, analyte: int) -> dict[str, float | str]:
        """Describe an analyte's best member, for people to read."""
        calibration = self.calibration
        best = min(calibration.members, key=lambda member: member.errors[analyte])
        if np.isinf(best.errors[analyte]):
            return {}
        channels = calibration.axis[calibration.bin_width * best.pretreatment.start :]
        channels = channels[: calibration.bin_width * len(best.centre)]
        return {"best pretreatment": f"{best.pretreatment}, {channels[0]:g} to {channels[-1]:g}"}


class _Screened(NamedTuple):
    """Some spectra of one batch, or the standards."""

    values: Floats
    """(spectra, RESIDUAL): the first columns of their values."""
    bins: Floats

    @property
    def usable(self) -> Ints:
        return np.flatnonzero(self.values[:, FAULT] < Fault.SATURATED)


def _followed(batch: Batch, spectra: Spectra, further: int) -> Ints:
    """Return the indices of the spectra that training looks at."""
    last = last_at(spectra.time_h, batch.assay_time_h)
    near_samples = (last[:, None] + np.arange(1 - SPECTRA_BEFORE_SAMPLE, 2)).clip(0, len(spectra.time_h) - 1)
    return np.union1d(near_samples, evenly(len(spectra.time_h), further))


def paired_spectra(batch: Batch, time_h: Floats, within_h: float) -> Ints:
    """Return the spectrum that goes with each sample, or -1. One before it is preferred: a feed may follow a sample."""
    before = last_at(time_h, batch.assay_time_h)
    padded_h = np.append(time_h, np.inf)
    chosen = np.where(np.abs(batch.assay_time_h - padded_h[before]) <= within_h, before, before + 1)
    added_h = np.sort([addition.time_h for addition in batch.additions])
    same_broth = np.searchsorted(added_h, padded_h[chosen]) == np.searchsorted(added_h, batch.assay_time_h)
    return np.where(same_broth & (np.abs(batch.assay_time_h - padded_h[chosen]) <= within_h), chosen, -1)


class _Reader:
    """Brings the training spectra onto one axis, screens and bins them."""

    def __init__(self, sets: Sequence[Spectra], wanted: tuple[float, float] | None) -> None:
        self.axis = common_axis([each.axis for each in sets], wanted)
        self.bin_width = -(-len(self.axis) // MAX_BINS)
        count = max(LEARNT_SPECTRA // len(sets), 1)
        some = np.vstack(
            [resampled(each.axis, each.intensities[evenly(len(each.time_h), count)], self.axis) for each in sets]
        )
        if not len(some := some[~np.isnan(some[:, 0])]):
            raise DataError("every spectrum lacks too many channels; set a range in which they have values")
        self.sound = SoundSpectra.fit(some)
        self.typical = some[self.sound.screened(some) < Fault.SATURATED].mean(axis=0)

    def __call__(self, spectra: Spectra) -> _Screened:
        return _Screened(*screened_bins(spectra, self.axis, self.sound, self.bin_width))


def _block_folds(time_h: Floats, assayed_h: Floats) -> Ints:
    """Return the fold of each spectrum of a single run, which is cut into blocks of as many samples each."""
    return assign_folds(None, len(assayed_h))[np.maximum(last_at(assayed_h, time_h), 0)]


def _of_batches(batches: Sequence[Batch], screened: Sequence[_Screened], analytes: int) -> tuple[Labelled, Ints]:
    """Return the usable spectra that go with a sample, and the fold of every screened spectrum."""
    if not batches:
        no_folds = np.empty(0, np.intp)
        return Labelled(np.empty((0, 0)), np.empty((0, analytes)), no_folds, no_folds, np.empty(0, bool)), no_folds
    within_h = PAIRING_SHARE * usual_length_h(batches)
    pairs = [
        paired_spectra(batch, own.values[own.usable, TIME], within_h)
        for batch, own in zip(batches, screened, strict=True)
    ]
    assayed = [number for number, paired in enumerate(pairs) if (paired >= 0).any()]
    batch_folds = np.full(len(batches), ALWAYS_TRAINED)
    batch_folds[assayed] = group_numbers([batches[number] for number in assayed]) % FOLDS
    folds = [np.full(len(own.values), fold) for own, fold in zip(screened, batch_folds, strict=True)]
    rows = [own.usable[paired[paired >= 0]] for own, paired in zip(screened, pairs, strict=True)]
    if len(assayed) == 1:
        time_h = screened[assayed[0]].values[:, TIME]
        folds[assayed[0]] = _block_folds(time_h, time_h[rows[assayed[0]]])
    bins = np.vstack([own.bins[paired] for own, paired in zip(screened, rows, strict=True)])
    assays = np.vstack([batch.assays[paired >= 0] for batch, paired in zip(batches, pairs, strict=True)])
    own_folds = np.concatenate([each[paired] for each, paired in zip(folds, rows, strict=True)])
    numbers = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    return Labelled(bins, assays, own_folds, numbers, np.zeros(len(bins), bool)), np.concatenate(folds)


def _with_standards(data: Labelled, standards: Standards, screened: _Screened) -> tuple[Labelled, Ints]:
    """Return `data` with the usable standards, and the fold of every standard.

    Standards are left out only where the batches have too few samples, since a model is meant for broth.
    """
    beside_batches = len(data.bins) >= MIN_SPECTRA
    # Replicates share a fold, and each fold spans the whole range.
    levels = np.unique(np.nan_to_num(standards.assays), axis=0, return_inverse=True)[1].ravel()
    folds = np.full(len(levels), ALWAYS_TRAINED) if beside_batches else levels % FOLDS
    rows = screened.usable
    one_batch = np.full(len(rows), -1)
    own = Labelled(
        screened.bins[rows], standards.assays[rows], folds[rows], one_batch, np.full(len(rows), beside_batches)
    )
    if not len(data.bins):
        return own, folds
    return Labelled(*map(np.concatenate, zip(vars(data).values(), vars(own).values(), strict=True))), folds


def calibrate(
    batches: Sequence[Batch],
    standards: Standards | None,
    analytes: int,
    wanted_range: tuple[float, float] | None,
) -> Calibrated:
    """Fit a calibration. Some of the batches may lack spectra, and there may be none at all."""
    measured = [(batch, own) for batch in batches if (own := batch.measured_spectra)]
    sets = [spectra for _, spectra in measured]
    if standards:
        sets.append(Spectra(standards.axis, np.zeros(len(standards.assays)), standards.intensities))
    read = _Reader(sets, wanted_range)
    further = FURTHER_SPECTRA // max(len(measured), 1) + 1
    screened = [read(spectra[_followed(batch, spectra, further)]) for batch, spectra in measured]
    data, folds = _of_batches([batch for batch, _ in measured], screened, analytes)
    of_batches = len(data.bins)
    if standards:
        screened.append(read(sets[-1]))
        data, standard_folds = _with_standards(data, standards, screened[-1])
        folds = np.concatenate([folds, standard_folds])
    if len(data.bins) < MIN_SPECTRA:
        raise DataError(
            f"{len(data.bins)} sound spectra go with an assay, and a calibration needs at least {MIN_SPECTRA}; "
            "check that the spectra and the assays name the batches alike, and are on one clock"
        )
    ends = np.cumsum([len(each.values) for each in screened])[:-1]
    everything = _Screened(*map(np.vstack, zip(*screened, strict=True)))
    del screened
    calibration, values = _fit(read, data, everything, folds)
    parts = iter(np.split(values, ends))
    left_out = [next(parts) if batch.measured_spectra else values[:0] for batch in batches]
    axis = read.axis
    description = SpectralInput(float(axis[0]), float(axis[-1]), len(axis), of_batches, len(data.bins) - of_batches)
    return Calibrated(calibration, description, left_out, next(parts, values[:0]))


def _fit(read: _Reader, data: Labelled, spectra: _Screened, folds: Ints) -> tuple[Calibration, Floats]:
    """Return the calibration, and the values of `spectra`, each from the calibration without its fold."""
    recipes = choose_recipes(candidates(data.bins), data)
    if not recipes:
        raise DataError("the assays that go with a spectrum are too few or all alike; add batches or standards")
    # The distances should not depend on the probe's gain, and should look where the calibration does.
    watched = next(recipe.pretreatment for recipe in recipes if recipe.pretreatment.normalised)
    analytes = data.assays.shape[1]
    usable = spectra.usable

    def without(fold: int | None) -> Calibration:
        members = tuple(fit_member(recipe, data[data.folds != fold]) for recipe in recipes)
        others = usable[folds[usable] != fold]
        distances = Distances.fit(watched, spectra.bins[others[evenly(len(others), DISTANCE_SPECTRA)]])
        return Calibration(
            read.axis, read.typical, read.sound, read.bin_width, members, distances, np.ones(2), np.zeros(analytes)
        )

    left_out_folds = np.unique(data.folds[data.folds != ALWAYS_TRAINED]).tolist()
    calibration, *by_fold = parallel.each(without, [None, *left_out_folds])
    values = np.full((len(folds), calibration.width), np.nan)
    for fold, own in zip(left_out_folds, by_fold, strict=True):
        rows = np.flatnonzero(folds == fold)
        values[rows] = np.hstack([spectra.values[rows], own.measure(spectra.bins[rows])])
    variances = slice(ESTIMATES + analytes, None)
    limits = LIMIT_MARGIN * np.nanquantile(values[usable, RESIDUAL:ESTIMATES], 0.99, axis=0) + 1e-12
    usual = np.nanquantile(values[usable, variances], 0.9, axis=0)
    values[:, RESIDUAL:ESTIMATES] /= limits
    values[:, variances] = np.maximum(values[:, variances] - usual, 0)
    return replace(calibration, distance_limits=limits, usual_variances=usual), values

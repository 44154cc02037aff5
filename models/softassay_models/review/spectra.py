"""What training makes of the spectra, and what looks wrong in them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch, usual_length_h
from softassay_models.data.spectra import Spectra
from softassay_models.errors import DataError
from softassay_models.review.coverage import MAX_SINGLE_BATCHES
from softassay_models.review.findings import Finding, between, runs
from softassay_models.review.result import SpectraCounts
from softassay_models.spectral.calibrating import PAIRING_SHARE, calibrate, paired_spectra
from softassay_models.spectral.calibration import ESTIMATES, FAULT, TIME
from softassay_models.spectral.faults import FAULT_TEXTS, Fault
from softassay_models.training import Options, has_spectra

# If a batch has more stretches of one fault than this, they share one finding.
MAX_STRETCHES = 3


@dataclass(frozen=True)
class SpectralReview:
    """The dictionaries are by batch, and lack the batches without spectra."""

    findings: list[Finding] = field(default_factory=list)
    counts: dict[str, SpectraCounts] = field(default_factory=dict)
    estimates: dict[str, Floats] = field(default_factory=dict)
    """(samples, analytes), from a calibration without the batch; NaN for a sample without a usable spectrum."""


def review_spectra(batches: Sequence[Batch], analytes: int, options: Options) -> SpectralReview:
    """Calibrate as training does, and judge each batch's spectra by that."""
    if not has_spectra(batches):
        return SpectralReview()
    measured = {batch.name: own for batch in batches if (own := batch.measured_spectra)}
    result = SpectralReview([*_without_spectra(batches, measured), *_other_axes(measured), *_repeated(measured)])
    try:
        calibrated = calibrate(batches, options.standards, analytes, options.spectral_range)
    except DataError as error:
        result.findings.append(Finding(kind="unusable", text=f"Training would be refused: {error}"))
        return result
    within_h = PAIRING_SHARE * usual_length_h([batch for batch in batches if batch.name in measured])
    for batch, left_out in zip(batches, calibrated.left_out, strict=True):
        if spectra := measured.get(batch.name):
            faults = calibrated.calibration.read(spectra)[:, FAULT]
            usable = faults < Fault.SATURATED
            left_out = left_out[left_out[:, FAULT] < Fault.SATURATED]
            paired = paired_spectra(batch, left_out[:, TIME], within_h)
            estimates = np.vstack([left_out[:, ESTIMATES : ESTIMATES + analytes], np.full(analytes, np.nan)])[paired]
            assayed = ~np.isnan(batch.assays).all(axis=1)
            covered = int(np.count_nonzero(paired[assayed] >= 0))
            result.estimates[batch.name] = estimates
            result.counts[batch.name] = SpectraCounts(len(faults), int(usable.sum()), int(assayed.sum()), covered)
            result.findings.extend(_faulty(batch.name, spectra.time_h, faults))
            result.findings.extend(_uncovered(batch.name, batch.assay_time_h[assayed & (paired < 0)]))
    return result


def _without_spectra(batches: Sequence[Batch], measured: dict[str, Spectra]) -> Iterator[Finding]:
    lacking = [batch.name for batch in batches if batch.name not in measured]
    if len(lacking) > MAX_SINGLE_BATCHES:
        yield Finding(kind="uncovered", text=f"{len(lacking)} of the {len(batches)} batches have no spectra")
    else:
        yield from (Finding(kind="uncovered", batch=name, text="It has no spectra") for name in lacking)


def _uncovered(name: str, ages_h: Floats) -> Iterator[Finding]:
    if len(ages_h):
        samples = "The sample" if len(ages_h) == 1 else f"{len(ages_h)} samples"
        verb = "has" if len(ages_h) == 1 else "have"
        text = f"{samples} {between(float(ages_h[0]), float(ages_h[-1]))} {verb} no usable spectrum"
        yield Finding(kind="uncovered", batch=name, text=text)


def _other_axes(measured: dict[str, Spectra]) -> Iterator[Finding]:
    """Find the batches whose axis is not the most common one."""

    def described(axis: Floats) -> str:
        return f"{len(axis)} channels from {axis[0]:g} to {axis[-1]:g}"

    uses = Counter(spectra.axis.tobytes() for spectra in measured.values())
    usual = max((spectra.axis for spectra in measured.values()), key=lambda axis: uses[axis.tobytes()])
    others = {name: each.axis for name, each in measured.items() if not np.array_equal(each.axis, usual)}
    effect = "training resamples all spectra, within the range that they share"
    if len(others) > MAX_SINGLE_BATCHES:
        yield Finding(kind="axis", text=f"The batches have {len(uses)} different axes; {effect}")
        # Of so many, only those that cost more than one channel of the range are named.
        others = {name: axis for name, axis in others.items() if axis[0] > usual[1] or axis[-1] < usual[-2]}
    for name, axis in others.items():
        text = f"Its axis has {described(axis)}, and the usual one {described(usual)}; {effect}"
        yield Finding(kind="axis", batch=name, text=text)


def _repeated(measured: dict[str, Spectra]) -> Iterator[Finding]:
    """Find spectra that equal an earlier one in every channel, which noise never allows."""
    first_seen_in: dict[int, str] = {}
    for name, spectra in measured.items():
        originals = np.full(len(spectra.time_h), None)
        for row, spectrum in enumerate(spectra.intensities):
            # A flat spectrum has a fault of its own.
            if np.ptp(np.nan_to_num(spectrum)):
                originals[row] = first_seen_in.get(key := hash(spectrum.tobytes()))
                first_seen_in.setdefault(key, name)
        for original in dict.fromkeys(each for each in originals if each is not None):
            from_h, to_h, which = _stretch(spectra.time_h, originals == original)
            if original == name:
                text = f"{which}: an exact repeat of an earlier one; the probe may be stuck"
                yield Finding(kind="duplicate", batch=name, from_h=from_h, to_h=to_h, text=text)
            else:
                yield Finding(kind="copy", batch=name, text=f"{which}: a copy from {original}")


def _faulty(name: str, time_h: Floats, faults: Floats) -> Iterator[Finding]:
    rows = np.arange(len(faults))
    for fault in map(Fault, np.unique(faults[faults != Fault.NONE]).astype(int).tolist()):
        stretches = [(rows >= first) & (rows <= last) for first, last in runs(faults == fault)]
        for flags in stretches if len(stretches) <= MAX_STRETCHES else [faults == fault]:
            from_h, to_h, which = _stretch(time_h, flags)
            text = f"{which}{', left out' if fault >= Fault.SATURATED else ''}: {FAULT_TEXTS[fault]}"
            # A spike is mended, and scattered faults have sound spectra between them: there is no stretch to exclude.
            if fault == Fault.SPIKE or len(stretches) > MAX_STRETCHES:
                yield Finding(kind="spectrum", batch=name, text=text)
            else:
                yield Finding(kind="spectrum", batch=name, from_h=from_h, to_h=to_h, text=text)


def _stretch(time_h: Floats, flags: Bools) -> tuple[float, float, str]:
    """Return the first and last age of the flagged spectra, and words for them."""
    ages_h = time_h[flags].tolist()
    count = "1 spectrum" if len(ages_h) == 1 else f"{len(ages_h)} spectra"
    return ages_h[0], ages_h[-1], f"{count} {between(ages_h[0], ages_h[-1])}"


def better_estimates(batches: Sequence[Batch], from_tags: Sequence[Floats], spectra: SpectralReview) -> list[Floats]:
    """Return the estimates from the tags, replaced by those from the spectra for each analyte that they fit better."""
    of_tags, assays = np.vstack(from_tags), np.vstack([batch.assays for batch in batches])
    of_spectra = np.vstack([spectra.estimates.get(batch.name, np.nan * batch.assays) for batch in batches])
    gains = (of_tags - assays) ** 2 - (of_spectra - assays) ** 2  # NaN unless both give an estimate
    chosen = np.where((np.nansum(gains, axis=0) > 0) & ~np.isnan(gains), of_spectra, of_tags)
    return np.split(chosen, np.cumsum([len(batch.assays) for batch in batches])[:-1])

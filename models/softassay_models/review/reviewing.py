"""The review: it takes the steps that training takes before it fits, and then runs each check."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from softassay_models import parallel
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import SuspectAssay, Variable
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.wording import ShownTag
from softassay_models.features.screening import Screen
from softassay_models.review import assays, readings
from softassay_models.review.coverage import uncovered_ages
from softassay_models.review.curves import thinned_curves
from softassay_models.review.drift import drifting_tags
from softassay_models.review.duplicates import copied_batches, duplicate_samples
from softassay_models.review.findings import Finding, hours
from softassay_models.review.residuals import large_residuals, left_out_estimates
from softassay_models.review.result import Earlier, Review, ReviewedAssay, ReviewedBatch
from softassay_models.review.spectra import better_estimates, review_spectra
from softassay_models.training import Options, clean_batches, informative_inputs, keep_inputs

WORST_RESIDUALS = 5


def review(
    given: Sequence[Batch],
    recorded: Sequence[Batch],
    inputs: Sequence[Variable],
    analytes: Sequence[Variable],
    options: Options,
    earlier: Earlier,
) -> Review:
    """Review the batches that `train` would be given, oldest first. `recorded` has them before their exclusions."""
    exclusions, given = options.exclusions, [batch for batch in given if len(batch.time_h)]
    remaining = {batch.name for batch in given}
    left_out = {
        batch.name: "; ".join(each.reason for each in exclusions if each.batch == batch.name) or "it has no readings"
        for batch in recorded
        if batch.name not in remaining
    }
    recorded = [batch for batch in recorded if batch.name in remaining]
    cleaned, suspects = clean_batches(given, inputs, analytes, options)
    kept = informative_inputs(cleaned) if inputs else np.empty(0, np.intp)
    batches, used_inputs = keep_inputs(cleaned, inputs, kept)
    with parallel.one_thread():
        screen = Screen.fit(batches)
        usable = [assays.with_usable_assays(batch, screen) for batch in batches]
        estimates, problems = left_out_estimates(usable, analytes, screen, options)
        spectra = review_spectra(batches, len(analytes), options)
    estimates = better_estimates(usable, estimates, spectra)

    order = {batch.name: number for number, batch in enumerate(batches)}
    findings = [
        *(finding for finding in earlier.findings if finding.batch in order),
        *(Finding(kind="unusable", text=problem) for problem in problems),
        *_dropped_inputs(cleaned, inputs, used_inputs),
        *_duplicates(usable, analytes),
        *(_suspect_finding(suspect, analytes) for suspect in suspects),
        *_tag_faults(keep_inputs(given, inputs, kept)[0], batches, used_inputs, screen),
        *spectra.findings,
        *uncovered_ages(usable, analytes),
        *large_residuals(usable, estimates, analytes),
    ]
    findings = [finding for finding in findings if not _is_excluded(finding, exclusions)]
    findings.sort(key=lambda finding: -1 if finding.batch is None else order[finding.batch])

    results = defaultdict(list)
    for assay in (*earlier.assays, *map(assays.suspect_assay, suspects)):
        results[assay.batch].append(assay)
    reviewed, all_curves = [], thinned_curves(recorded, inputs, screen.gap_h)
    for whole, batch, estimated, curves in zip(recorded, batches, estimates, all_curves, strict=True):
        own = [
            *assays.cleaned_assays(batch, analytes, screen, estimated),
            *assays.excluded_assays(whole, given[order[batch.name]], analytes, exclusions),
            *results[batch.name],
        ]
        own.sort(key=lambda assay: assay.time_h)
        reviewed.append(ReviewedBatch(batch.name, float(whole.time_h[-1]), own, curves, spectra.counts.get(batch.name)))
    return Review(
        inputs=list(inputs),
        analytes=list(analytes),
        batches=reviewed,
        left_out=dict(earlier.batches) | left_out,
        findings=findings,
        worst_residuals=[assay for analyte in analytes for assay in _worst_residuals(reviewed, analyte)],
        exclusions=list(exclusions),
    )


def _dropped_inputs(
    batches: Sequence[Batch], inputs: Sequence[Variable], used: Sequence[Variable]
) -> Iterator[Finding]:
    """Name the inputs that training drops."""
    has_value = np.any([~np.isnan(batch.values).all(axis=0) for batch in batches], axis=0)
    dropped = [(variable.name, has) for variable, has in zip(inputs, has_value, strict=True) if variable not in used]
    if dead := tuple(name for name, has in dropped if not has):
        yield Finding(kind="dead", tags=dead, text=f"Training drops what has no value in any batch: {', '.join(dead)}")
    if constant := tuple(name for name, has in dropped if has):
        text = f"Training drops what never changes, or only counts up in a continuous run: {', '.join(constant)}"
        yield Finding(kind="constant", tags=constant, text=text)


def _duplicates(batches: Sequence[Batch], analytes: Sequence[Variable]) -> list[Finding]:
    """Find copied batches, and the duplicate samples of the others."""
    copies = list(copied_batches(batches))
    copied = {finding.batch for finding in copies}
    return [*copies, *duplicate_samples([batch for batch in batches if batch.name not in copied], analytes)]


def _suspect_finding(suspect: SuspectAssay, analytes: Sequence[Variable]) -> Finding:
    unit = next(analyte.unit for analyte in analytes if analyte.name == suspect.analyte)
    amount, at_h = ShownTag(suspect.analyte, unit).amount(suspect.value), suspect.time_h
    text = f"{suspect.analyte} {amount} at {hours(at_h)} looks like a typing error, so training leaves it out"
    return Finding(kind="suspect", batch=suspect.batch, analytes=(suspect.analyte,), from_h=at_h, to_h=at_h, text=text)


def _tag_faults(
    given: Sequence[Batch], cleaned: Sequence[Batch], inputs: Sequence[Variable], screen: Screen
) -> Iterator[Finding]:
    """Find what is wrong with the readings. `given` are the batches before their impossible readings were dropped."""
    for before, batch in zip(given, cleaned, strict=True):
        empty = np.isnan(before.values)
        yield from readings.gaps(batch, screen)
        yield from readings.dead_tags(
            batch, empty if batch.excluded is None else empty & ~batch.excluded, inputs, screen
        )
        yield from readings.impossible_readings(before, np.isnan(batch.values) & ~empty, inputs)
    constant = list(readings.constant_tags(cleaned, inputs))
    yield from constant
    # A constant tag also parts from the other batches, which would be a second finding for one fault.
    yield from drifting_tags([_without_stretches(batch, inputs, constant) for batch in cleaned], inputs)


def _without_stretches(batch: Batch, inputs: Sequence[Variable], findings: Sequence[Finding]) -> Batch:
    values, names = batch.values.copy(), [variable.name for variable in inputs]
    for each in findings:
        if each.batch == batch.name and each.from_h is not None and each.to_h is not None:
            values[(batch.time_h >= each.from_h) & (batch.time_h <= each.to_h), names.index(each.tags[0])] = np.nan
    return replace(batch, values=values)


def _is_excluded(finding: Finding, exclusions: Sequence[Exclusion]) -> bool:
    """Say whether a finding is mostly about assays or a stretch of time that a person has excluded already."""
    if finding.from_h is None or finding.to_h is None or finding.tags:
        return False
    ages_h: Floats = np.linspace(finding.from_h, finding.to_h)
    covered = [
        each.covers(ages_h)
        for each in exclusions
        if each.batch == finding.batch and (each.kind == "time" or each.name in finding.analytes)
    ]
    return bool(np.any(covered, axis=0).mean() > 0.5)


def _worst_residuals(batches: Sequence[ReviewedBatch], analyte: Variable) -> list[ReviewedAssay]:
    sized = [
        (abs(assay.estimate - assay.value), assay)
        for batch in batches
        for assay in batch.assays
        if assay.analyte == analyte.name and assay.estimate is not None
    ]
    return [assay for _, assay in sorted(sized, key=lambda pair: -pair[0])[:WORST_RESIDUALS]]

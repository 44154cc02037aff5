"""A review in words."""

from collections import defaultdict
from collections.abc import Iterator

from softassay.common.wording import counted, first_few
from softassay_models.review.findings import hours
from softassay_models.review.result import Review, ReviewedBatch

MAX_NAMED = 5


def summary(review: Review) -> str:
    """Return the review in a sentence."""
    assays = [assay for batch in review.batches for assay in batch.assays]
    used, batches = sum(assay.left_out is None for assay in assays), len(review.batches)
    findings = counted(len(review.findings), "finding") if review.findings else "Nothing looks wrong"
    noun = "batch" if batches == 1 else "batches"
    return f"Training would use {used} of {len(assays)} assays in {batches} {noun}. {findings}."


def assay_counts(batch: ReviewedBatch) -> str:
    used = sum(assay.left_out is None for assay in batch.assays)
    text = f"{used} of {counted(len(batch.assays), 'assay')} used"
    if own := batch.spectra:
        text += f"; {own.usable} of {own.spectra} spectra usable, for {own.covered} of {counted(own.samples, 'sample')}"
    return text


def batch_lines(review: Review, batch: ReviewedBatch) -> Iterator[str]:
    """Yield a batch's findings, its exclusions, and the assays that are left out, by reason."""
    yield from (f"{each.kind}: {each.text}" for each in review.findings if each.batch == batch.name)
    for exclusion in review.exclusions:
        if exclusion.batch == batch.name:
            yield f"excluded: {exclusion.description} ({exclusion.reason})"
    by_reason = defaultdict(list)
    for assay in batch.assays:
        if assay.left_out:
            by_reason[assay.left_out].append(f"{assay.analyte} {assay.value:.4g} at {hours(assay.time_h)}")
    for reason, assays in by_reason.items():
        yield f"left out: {first_few(assays, MAX_NAMED)} ({reason})"


def lines(review: Review) -> Iterator[str]:
    """Yield the summary, the findings about all batches, and then each batch."""
    yield summary(review)
    yield from (f"  {each.kind}: {each.text}" for each in review.findings if each.batch is None)
    yield ""
    for batch in review.batches:
        yield f"{batch.name}: {hours(batch.end_h)}, {assay_counts(batch)}"
        yield from (f"  {line}" for line in batch_lines(review, batch))
    yield from (f"{name}: not used ({reason})" for name, reason in review.left_out.items())

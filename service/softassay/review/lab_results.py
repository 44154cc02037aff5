"""What happens to lab results before they become a batch's arrays: some are left out, and repeats are merged."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from softassay.common.wording import counted
from softassay.preparation.assembly import Analytes, AssayRecord
from softassay.preparation.names import look_up
from softassay.preparation.replicates import combine, in_unit
from softassay_models.review.findings import Finding, between, hours
from softassay_models.review.result import Earlier, ReviewedAssay


def before_arrays(
    records: Mapping[str, Sequence[AssayRecord]],
    wanted: Analytes,
    left_out_batches: Mapping[str, str],
    held: Collection[int] = (),
) -> Earlier:
    """Go through each batch's records. `held` has the keys of those that a live sensor finds implausible."""
    variables = {variable.name: variable for variable in wanted.variables}
    assays: list[ReviewedAssay] = []
    findings: list[Finding] = []
    for batch, own in records.items():
        findings += _repeated_samples(batch, own)
        for record in own:
            if (variable := look_up(record.analyte, variables)) is None:
                continue
            name, at_h = variable.name, record.time_h
            replicates = in_unit(record.replicates, variable.unit, look_up(name, wanted.molar_masses))
            combined = combine(replicates)
            if combined.bound:
                why = f"it is only a limit, {combined.bound}{combined.value:g}"
            elif not combined.decided:
                values = ", ".join(f"{each.value:g}" for each in replicates)
                why = f"its replicates disagree or were measured in different ways: {values}"
                text = f"{name} at {hours(at_h)} is left out, because {why}"
                findings.append(
                    Finding(kind="duplicate", batch=batch, analytes=(name,), from_h=at_h, to_h=at_h, text=text)
                )
            elif record.key in held:
                why = "it is held as implausible until someone accepts it"
            else:
                continue
            assays.append(ReviewedAssay(batch=batch, analyte=name, time_h=at_h, value=combined.value, left_out=why))
    return Earlier(left_out_batches, assays, findings)


def _repeated_samples(batch: str, records: Sequence[AssayRecord]) -> Iterator[Finding]:
    """Report the samples in which every result is there more than once, as when a row was pasted twice."""
    by_age = defaultdict(list)
    for record in records:
        by_age[record.time_h].append(record.replicates)
    ages_h = sorted(
        age_h
        for age_h, results in by_age.items()
        if all(len(each) > 1 and len(set(each)) == 1 for each in results) and any(each[0].value for each in results)
    )
    if ages_h:
        when = between(ages_h[0], ages_h[-1])
        text = f"The results of {counted(len(ages_h), 'sample')} {when} are there twice; each counts once"
        yield Finding(kind="duplicate", batch=batch, from_h=ages_h[0], to_h=ages_h[-1], text=text)

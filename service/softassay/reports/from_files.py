"""The report of a batch in files, with the estimates of a model if one is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

import numpy as np

from softassay.common import times
from softassay.common.errors import UserError
from softassay.config.analytes import AnalyteRole
from softassay.importer.additions import addition_rows
from softassay.importer.datasets import ASSAY_FILES, Dataset
from softassay.offline.predictions import Predictions
from softassay.preparation.analyte_roles import analytes_in_role
from softassay.preparation.names import find_name, look_up, require_name
from softassay.preparation.replicates import combine, in_unit
from softassay.reports import not_good
from softassay.reports.content import (
    POINTS,
    AnalyteSection,
    AssayRow,
    ModelUse,
    Reference,
    Report,
    TagCurve,
    reference_band,
)
from softassay.reports.figures.course import BalanceTags, Course
from softassay.reports.figures.facts import ROLES, Added, AnalyteFacts, BatchFacts, Measurement
from softassay.reports.figures.key_figures import key_figures
from softassay.reports.spectra import SHOWN_SPECTRA, ShownSpectrum, SpectraSection
from softassay.store.frames import LayoutTag
from softassay.trends.thinning import thin
from softassay_models.data.arrays import Floats, evenly
from softassay_models.data.batch import Batch, last_at
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates, Quality
from softassay_models.data.spectra import Spectra
from softassay_models.spectral.faults import find_faults
from softassay_models.uncertainty.bands import Band


@dataclass(frozen=True)
class ModelRun:
    """A model file, and the files' batches as it takes them."""

    name: str
    sha256: str
    predictions: Predictions


def _spectra(spectra: Spectra, run: ModelRun | None) -> SpectraSection:
    model, rows = run.predictions.model if run else None, evenly(len(spectra.time_h), SHOWN_SPECTRA)
    some = Spectra(spectra.axis, spectra.time_h[rows], spectra.intensities[rows])
    if model and (calibration := model.calibration):
        faults = calibration.faults(calibration.read(some))
        by_analyte = zip(model.card.analyte_names, calibration.bands, strict=False)
        bands = {name: (calibration.axis, row) for name, row in by_analyte}
    else:
        faults, bands = find_faults(some.axis, some.intensities), {}
    parts = zip(some.time_h.tolist(), some.intensities.astype(float), faults, strict=True)
    shown = [ShownSpectrum(age_h, some.axis, intensities, fault) for age_h, intensities, fault in parts]
    return SpectraSection("Spectra", len(spectra.time_h), shown, bands)


def _thinned(time_h: Floats, table: Floats) -> tuple[Floats, Floats]:
    if len(time_h) <= POINTS:
        return time_h, table
    starts = np.unique(np.searchsorted(time_h, np.linspace(time_h[0], time_h[-1], POINTS // 2, endpoint=False)))
    rows, thinned = thin(np.arange(len(time_h)), table, starts)
    return time_h[rows], thinned


def _assays(dataset: Dataset, batch: str, analytes: Sequence[Variable]) -> dict[str, list[Measurement]]:
    """Return the batch's results by analyte. Unlike a model's, they include those beyond the assay's range."""
    units = {each.name: each.unit for each in analytes}
    found: dict[str, list[Measurement]] = {name: [] for name in units}
    for record in sorted(dataset.assay_records(analytes).get(batch, ()), key=lambda record: record.time_h):
        name = require_name(record.analyte, units, ASSAY_FILES)
        molar_mass = look_up(name, dataset.mapping.molar_masses)
        if (result := combine(in_unit(record.replicates, units[name], molar_mass))).decided:
            found[name].append(Measurement(record.time_h, result.value, "assay", result.bound))
    return found


def _additions(dataset: Dataset, batch: str) -> list[Added]:
    rows = addition_rows(dataset.additions.without_withdrawn()) if dataset.additions else ()
    own = (each for each in rows if each.row["batch"] == batch and each.row["time_h"] >= 0)
    return [Added(each.row["time_h"], each.volume, each.broth_volume, each.concentrations) for each in own]


def _facts_with_estimates(facts: AnalyteFacts, time_h: Floats, estimates: Estimates) -> AnalyteFacts:
    if len(valued := np.flatnonzero(estimates.quality != Quality.BAD)):
        last = Measurement.of_estimate(time_h[valued[-1]], estimates.value[valued[-1]], estimates.quality[valued[-1]])
        facts = replace(facts, last_estimate=last)
    if len(good := np.flatnonzero(estimates.quality == Quality.GOOD)):
        row = good[estimates.value[good].argmax()]
        facts = replace(
            facts, highest_estimate=Measurement.of_estimate(time_h[row], estimates.value[row], Quality.GOOD)
        )
    return facts


def _section(facts: AnalyteFacts, time_h: Floats, estimates: Estimates | None, run: ModelRun | None) -> AnalyteSection:
    rows = [AssayRow(each.time_h, each.value, each.bound) for each in facts.assays]
    if estimates is None or run is None:
        return AnalyteSection(facts.name, facts.unit, rows, None, None)
    numbers = np.column_stack([estimates.value, estimates.lower, estimates.upper])
    for index, frame in enumerate(last_at(time_h, np.array([row.time_h for row in rows])).tolist()):
        if frame >= 0:
            value, lower, upper = (None if np.isnan(each) else each for each in numbers[frame].tolist())
            quality = int(estimates.quality[frame])
            rows[index] = rows[index]._replace(estimate=value, lower=lower, upper=upper, quality=quality)
    ages, thinned = _thinned(time_h, numbers)
    band = reference_band(run.predictions.model, facts.name)
    return AnalyteSection(
        facts.name, facts.unit, rows, Band(ages, *thinned.T), Reference(band, run.name) if band else None
    )


def _estimates(run: ModelRun | None, name: str) -> dict[str, Estimates]:
    """Return the estimates at every row, by analyte or rate."""
    if run is None:
        return {}
    model, batch = run.predictions.model, run.predictions.batches[name]
    ledger = replace(batch.ledger(run.predictions.lab_delay_h), earlier=run.predictions.earlier.get(name, ()))
    names = model.card.analyte_names
    estimates = model.predict(batch, None, ledger)
    if rates := run.predictions.rates:
        estimates, names = rates.beside(estimates, batch, ledger, batch.time_h), [*names, *rates.bound.rates]
    return {analyte: estimates[:, index] for index, analyte in enumerate(names)}


def _analytes(dataset: Dataset, run: ModelRun | None) -> list[Variable]:
    """Return the model's analytes in its own names and units, and then the others of the assay files."""
    estimated = {each.name: each for each in run.predictions.model.card.analytes} if run else {}
    return [*estimated.values(), *(each for each in dataset.analytes(None, {}) if not find_name(each.name, estimated))]


def _readings(dataset: Dataset, name: str, run: ModelRun | None) -> tuple[Batch, list[LayoutTag], dict[str, str]]:
    """Return the batch with all tags of the files, those tags, and their stated roles."""
    inputs = dataset.inputs(None, {})
    batches = replace(dataset, conditions={}, additions=None).batches(inputs, conditions=())
    batch = next(each for each in batches if each.name == name)
    if not len(batch.time_h):
        raise UserError(f"batch {name} has no row at or after inoculation")
    known = {each.name: each for each in run.predictions.model.card.inputs} if run else {}
    tags, roles = [], {}
    for each in inputs:
        # What the files do not say of a tag, the model may have been told in training.
        trained = look_up(each.name, known) or each
        tags.append(LayoutTag(each.name, each.unit or trained.unit, "total" if each.totaliser else "level"))
        if role := each.role or trained.role:
            roles[each.name] = role
    return batch, tags, roles


def report_of(dataset: Dataset, name: str, stated_roles: Mapping[str, AnalyteRole], run: ModelRun | None) -> Report:
    """Gather the report of one of the dataset's batches. Its last row is taken as its end."""
    batch, tags, tag_roles = _readings(dataset, name, run)
    time_h, length_h = batch.time_h, float(batch.time_h[-1])
    variables, estimates = _analytes(dataset, run), _estimates(run, name)
    assays, analytes = _assays(dataset, name, variables), {}
    for each in variables:
        own = AnalyteFacts(each.name, each.unit, look_up(each.name, dataset.mapping.molar_masses), assays[each.name])
        analytes[each.name] = (
            _facts_with_estimates(own, time_h, estimates[each.name]) if each.name in estimates else own
        )
    roles = {analyte: look_up(analyte, stated_roles) for analyte in analytes}
    facts = BatchFacts(
        length_h=length_h,
        analytes={role: [analytes[each] for each in analytes_in_role(role, roles)] for role in ROLES},
        conditions=[each for each in dataset.conditions.get(name, ()) if np.isinf(each.withdrawn_h)],
        additions=_additions(dataset, name),
        course=Course().extended(time_h, batch.values, BalanceTags.of(tags, tag_roles)),
    )
    flagged = (
        (analyte, float(time_h[row]), int(own.quality[row]), own.reason[row])
        for analyte, own in estimates.items()
        for row in np.flatnonzero(own.quality != Quality.GOOD).tolist()
    )
    zone, start = dataset.mapping.timezone or UTC, dataset.starts.get(name)
    details = {"Recipe": batch.recipe, "Inoculated": start and times.show(start, zone), "Duration": f"{length_h:.1f} h"}
    origin, models = f"Made {times.show(times.now(), zone)} from files.", []
    if run:
        origin += " The estimates were computed afterwards, and were never shown live."
        if any(assays.values()):
            origin += f" Each assay corrected them from {run.predictions.lab_delay_h:g} h after its sampling."
        card = run.predictions.model.card
        models.append(ModelUse(run.name, card, run.sha256, list(estimates), "afterwards", float(time_h[0]), length_h))
    ages, values = _thinned(time_h, batch.values)
    rates = [AnalyteFacts(rate, each.unit) for rate, each in dataset.mapping.rates.items() if rate in estimates]
    drawn = [*(own for own in analytes.values() if own.assays or own.last_estimate), *rates]
    return Report(
        name=name,
        details={label: text for label, text in details.items() if text},
        origin=origin,
        length_h=length_h,
        warnings=["The model was trained on a batch of this name. If it is this one, the fit is too good."]
        if run and name in card.batches
        else [],
        figures=key_figures(facts),
        conditions=facts.conditions,
        analytes=[_section(own, time_h, estimates.get(own.name), run) for own in drawn],
        tags=[TagCurve(tag.name, tag.unit, ages, column) for tag, column in zip(tags, values.T, strict=True)],
        spectra=[_spectra(batch.spectra, run)] if batch.spectra else [],
        additions=facts.additions,
        not_good=not_good.sum_up(time_h, (), flagged),
        models=models,
    )

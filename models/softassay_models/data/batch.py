"""One batch as arrays, the form in which training and evaluation take their data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from softassay_models.data.arrays import Bools, Floats, Ints
from softassay_models.data.conditions import Conditions
from softassay_models.data.ledger import (
    INSTANT_H,
    Addition,
    Assay,
    ConditionEntry,
    Ledger,
    condition_entries,
    mass_balance,
)
from softassay_models.data.spectra import Spectra


@dataclass(frozen=True)
class Batch:
    """The online readings, assays, additions and conditions of one batch. Times are ages: hours since inoculation."""

    name: str
    time_h: Floats
    """(frames,) ages, rising."""
    values: Floats
    """(frames, tags), NaN where a tag has no value."""
    assay_time_h: Floats
    """(samples,) ages at sampling, in order."""
    assays: Floats
    """(samples, analytes), NaN where not measured."""
    recipe: str | None = None
    doubtful: Bools | None = None
    """(frames, tags), true where the source marked a value as uncertain."""
    additions: Sequence[Addition] = ()
    log_h: Floats | None = None
    """(samples, 3), if recorded: the ages at which each sample's results were reported, withdrawn and accepted."""
    conditions: Conditions = field(default_factory=dict)
    """The conditions as they stand."""
    condition_log: Sequence[ConditionEntry] | None = None
    """If recorded: every value of a condition, with the ages between which it was known."""
    excluded: Bools | None = None
    """(frames, tags), true where a value is NaN because a person excluded it. Such a loss is never taken as usual."""
    spectra: Spectra | None = None

    def frame_at(self, time_h: Floats) -> Ints:
        """Return the index of the last frame at or before each age; -1 where there is none."""
        return last_at(self.time_h, time_h)

    def ledger(self, lab_delay_h: float | None = None) -> Ledger:
        """Return the batch's additions and conditions and, given a lab delay, its assays, each known after it."""
        conditions = condition_entries(self.conditions) if self.condition_log is None else self.condition_log
        if lab_delay_h is None:
            return Ledger((), self.additions, conditions)
        usual = np.column_stack([self.assay_time_h + lab_delay_h, np.full((len(self.assays), 2), np.inf)])
        log_h = usual if self.log_h is None else np.where(np.isnan(self.log_h), usual, self.log_h)
        assays = [
            Assay(
                time_h=time_h, known_h=known, withdrawn_h=withdrawn, accepted_h=accepted, analyte=analyte, value=value
            )
            for time_h, (known, withdrawn, accepted), values in zip(
                self.assay_time_h.tolist(), log_h.tolist(), self.assays.tolist(), strict=True
            )
            for analyte, value in enumerate(values)
            if not np.isnan(value)
        ]
        return Ledger(assays, self.additions, conditions)

    @property
    def measured_spectra(self) -> Spectra | None:
        """The spectra, if there is at least one."""
        return self.spectra if self.spectra and len(self.spectra.time_h) else None

    def without_additions(self, concentrations: Floats, time_h: Floats) -> Floats:
        """Return concentrations (ages, analytes) as they would be without the additions that stand."""
        standing = [addition for addition in self.additions if np.isinf(addition.withdrawn_h)]
        dilution, added = mass_balance(standing, time_h, concentrations.shape[1])
        return (concentrations - added) / dilution

    def assays_without_additions(self) -> Floats:
        """Return the assays as they would be without additions. Consumption can take them below zero."""
        return self.without_additions(self.assays, self.assay_time_h)


def last_at(ages_h: Floats, time_h: Floats) -> Ints:
    """Return the index of the last of `ages_h` at or before each time; -1 where there is none."""
    return np.searchsorted(ages_h, time_h + INSTANT_H, side="right") - 1


def usual_length_h(batches: Sequence[Batch]) -> float:
    """Return the median length of the batches."""
    return max(float(np.median([batch.time_h[-1] for batch in batches])), 1e-3)


def value_extent(batches: Sequence[Batch]) -> Floats:
    """Return (2, tags): each tag's lowest and highest value. Both are NaN for a tag that has no value."""
    lowest = np.fmin.reduce([np.fmin.reduce(batch.values) for batch in batches])
    highest = np.fmax.reduce([np.fmax.reduce(batch.values) for batch in batches])
    return np.array([lowest, highest])


def _usual_interval(series: Sequence[Floats]) -> float:
    intervals = np.concatenate([np.diff(ages, prepend=0) for ages in series])
    return float(np.median(intervals[intervals > 0])) if (intervals > 0).any() else 0.0


def reading_interval_h(batches: Sequence[Batch]) -> float:
    """Return the median time between two frames."""
    return _usual_interval([batch.time_h for batch in batches])


def assay_spacing_h(batches: Sequence[Batch]) -> float:
    """Return the median time between two samples."""
    return _usual_interval([batch.assay_time_h for batch in batches])

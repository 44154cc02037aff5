"""Building a model's `Ledger` and `Batch` from plain records, which files and the store both supply."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softassay.common.errors import UserError
from softassay.preparation.additions import Concentrations, added_concentration
from softassay.preparation.names import look_up
from softassay.preparation.replicates import Replicate, combine, in_unit
from softassay.preparation.volumes import share
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.ledger import Addition, Assay, Entry, Ledger


@dataclass(frozen=True, kw_only=True)
class AssayRecord(Entry):
    """The measurements of one analyte in one sample, as the lab reported them."""

    analyte: str
    replicates: Sequence[Replicate]
    accepted_h: float = math.inf
    """The age at which a person accepted it."""


@dataclass(frozen=True, kw_only=True)
class AdditionRecord(Entry):
    """An addition as it was reported. Volumes are in litres."""

    volume: float
    broth_volume: float
    """Before the addition."""
    concentrations: Concentrations


@dataclass(frozen=True)
class Analytes:
    """The analytes of a model, in its order and units, and the conversion of records into its terms."""

    variables: Sequence[Variable]
    molar_masses: Mapping[str, float]
    """In g/mol, for the analytes that have one."""

    def assays(self, records: Iterable[AssayRecord]) -> tuple[list[Assay], list[AssayRecord]]:
        """The results that a model may use, and the records whose replicates disagree.

        A bound, such as <0.1, is in neither list, and nor is a record of another analyte.
        """
        indices = {variable.name: index for index, variable in enumerate(self.variables)}
        molar_masses = [look_up(variable.name, self.molar_masses) for variable in self.variables]
        assays, undecided = [], []
        for record in records:
            index = look_up(record.analyte, indices)
            if index is None:
                continue
            try:
                combined = combine(in_unit(record.replicates, self.variables[index].unit, molar_masses[index]))
            except UserError as error:
                raise UserError(f"column {record.analyte}: {error}") from None
            if combined.bound:
                continue
            if not combined.decided:
                undecided.append(record)
                continue
            assays.append(Assay(analyte=index, value=combined.value, accepted_h=record.accepted_h, **_entry(record)))
        return assays, undecided

    def addition(self, record: AdditionRecord) -> Addition:
        """The addition as a share of the broth and a concentration of each analyte, which is 0 where none is given."""
        concentrations = []
        for variable in self.variables:
            given = look_up(variable.name, record.concentrations) or (0.0, None)
            molar_mass = look_up(variable.name, self.molar_masses)
            concentrations.append(added_concentration(variable.name, given, variable.unit, molar_mass))
        return Addition(
            share=share(record.volume, record.broth_volume), concentrations=tuple(concentrations), **_entry(record)
        )

    def ledger(self, assays: Iterable[AssayRecord], additions: Iterable[AdditionRecord]) -> Ledger:
        """One batch's usable results and its additions."""
        return Ledger(self.assays(assays)[0], [self.addition(record) for record in additions])


def _entry(record: Entry) -> dict[str, Any]:
    return {"time_h": record.time_h, "known_h": record.known_h, "withdrawn_h": record.withdrawn_h, "key": record.key}


def make_batch(
    name: str,
    time_h: Floats,
    values: Floats,
    ledger: Ledger,
    analyte_count: int,
    recipe: str | None = None,
    doubtful: Bools | None = None,
) -> Batch:
    """A batch from its prepared frames and its ledger.

    Results share a row of `Batch.assays` if they were sampled, entered, withdrawn and accepted at the same ages.
    """
    samples: dict[tuple[float, float, float, float], list[float]] = {}
    for assay in sorted(ledger.assays, key=lambda assay: assay.time_h):
        ages = assay.time_h, assay.known_h, assay.withdrawn_h, assay.accepted_h
        samples.setdefault(ages, [math.nan] * analyte_count)[assay.analyte] = assay.value
    sample_ages = np.array(list(samples), float).reshape(len(samples), 4)
    results = np.array(list(samples.values()), float).reshape(len(samples), analyte_count)
    # An infinite age is not on record. `Batch.ledger` puts the lab delay in its place.
    log_h = np.where(np.isinf(sample_ages[:, 1:]), np.nan, sample_ages[:, 1:])
    batch = Batch(name, time_h, values, sample_ages[:, 0], results, recipe, doubtful, ledger.additions, log_h)
    condition_log = ledger.conditions if len(ledger.condition_changes_h) else None
    return replace(batch, conditions=ledger.standing_conditions, condition_log=condition_log)

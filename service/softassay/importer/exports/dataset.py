"""An export as a dataset, which gives the batches that the store would give."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from softassay.common.errors import UserError
from softassay.common.wording import first_few
from softassay.importer.datasets import Dataset
from softassay.importer.readings import Readings
from softassay.preparation.names import common_names, find_name, look_up
from softassay.preparation.totalisers import check_kind
from softassay_models.data.card import Variable
from softassay_models.data.exclusions import Exclusion


@dataclass(frozen=True)
class ExportedBatch:
    rows: pl.DataFrame
    """Its part of the online sheet, in the order of age."""
    lacks: Collection[str]
    """The export's tags that its vessel did not have."""
    were_totalisers: Collection[str]
    not_for_training: str | None


@dataclass(frozen=True)
class _OrderedReadings(Readings):
    """Readings that are by batch and in order already, so that they need no copy."""

    batches: Mapping[str, ExportedBatch]

    @cached_property
    def by_batch(self) -> dict[str, pl.DataFrame]:
        return {name: batch.rows for name, batch in self.batches.items()}


@dataclass(frozen=True)
class ExportedDataset(Dataset):
    """The batches of an export. Their frames were prepared when they were stored, and are not prepared again."""

    exported: Mapping[str, ExportedBatch] = field(default_factory=dict)
    """Those that have frames, in the order in which the store trains on them."""
    tags: Sequence[str] = ()
    """The stored tags and the calculated ones."""
    counted: Collection[str] = ()
    """The totalisers, which count from inoculation already."""
    exclusions: Sequence[Exclusion] = ()
    probe: str | None = None
    """Whose its spectra are."""

    @property
    def names(self) -> list[str]:
        return list(self.exported)

    @cached_property
    def readings(self) -> Readings:
        return _OrderedReadings(self.online, self.names, self.mapping, self.note, self.exported)

    def rollovers(self, inputs: Sequence[Variable]) -> dict[int, float | None]:
        """Leave out the totalisers that are counted. Counting them again would take each dose for a new spike."""
        counted = {index: tag for index, each in enumerate(inputs) if (tag := find_name(each.name, self.counted))}
        for index, tag in counted.items():
            check_kind(inputs[index], tag, "total")
        return {index: each for index, each in super().rollovers(inputs).items() if index not in counted}

    def exclusions_to_store(self) -> list[Exclusion]:
        """Return what an import must exclude, so that training on it leaves out what training on the export does."""
        results = self.lab_tables[0].long().select("batch", "name", "time_h").rows()
        unfit = [
            Exclusion(name, "batch", why) for name, each in self.exported.items() if (why := each.not_for_training)
        ]
        # An assay that is void or held is not in the export, so there is nothing to exclude.
        return unfit + [
            each for each in self.exclusions if each.kind != "assay" or any(each.drops_assay(*row) for row in results)
        ]

    def for_training(
        self, targets: Sequence[str], inputs: Sequence[str] | None, more: Sequence[Exclusion]
    ) -> tuple["ExportedDataset", list[str], list[Exclusion]]:
        """Keep the batches that training on the store would use. Return them, the inputs and all that is excluded.

        Without `inputs`, those are the tags of the newest batch that most batches have. `more` adds exclusions.
        """
        exclusions = [*self.exclusions, *more]
        excluded = {each.batch for each in exclusions if each.kind == "batch"}
        left_out = {name: why for name in self.names if (why := self._why_no_candidate(name, targets))}
        candidates = [name for name in self.names if name not in excluded and name not in left_out]
        if inputs is None:
            offered = [[tag for tag in self.tags if tag not in self.exported[name].lacks] for name in candidates]
            offered = [tags for tags in offered if tags]
            inputs = [tag for tag in common_names(offered[::-1]) if not find_name(tag, targets)] if offered else []
        left_out |= {name: why for name in candidates if (why := self._why_inputs_unfit(name, inputs))}
        reasons = first_few([f"{name}: {why}" for name, why in left_out.items()])
        if not (kept := {name: self.exported[name] for name in candidates if name not in left_out}):
            raise UserError(f"no batch of {self.online.name} can be trained on ({reasons or 'all are excluded'})")
        if left_out:
            self.note(f"left out of training: {reasons}")
        spectra = {name: own for name, own in self.spectra.items() if name in kept}
        if inputs and spectra and 2 * len(self.spectra.keys() & candidates) <= len(candidates):
            self.note("the spectra are left out of training, because most batches have none")
            spectra = {}
        is_kept = pl.col("batch").is_in(list(kept))
        dataset = replace(
            self,
            exported=kept,
            spectra=spectra,
            conditions={name: own for name, own in self.conditions.items() if name in kept},
            additions=self.additions and self.additions.with_rows(self.additions.rows.filter(is_kept)),
        )
        return dataset, list(inputs), [each for each in exclusions if each.kind == "batch" or each.batch in kept]

    def _why_no_candidate(self, name: str, targets: Sequence[str]) -> str | None:
        if why := self.exported[name].not_for_training:
            return why
        rows = self.assays.rows.filter(pl.col("batch") == name).to_dict() if self.assays else {}
        has_assays = any((cells := look_up(target, rows)) is not None and cells.count() for target in targets)
        return None if has_assays else "it has no assays"

    def _why_inputs_unfit(self, name: str, inputs: Sequence[str]) -> str | None:
        batch = self.exported[name]
        if self.spectra and not inputs and name not in self.spectra:
            return f"it has no spectra of {self.probe}"
        if missing := [tag for tag in inputs if find_name(tag, batch.lacks)]:
            return f"it lacks {', '.join(missing)}"
        if counted := [tag for tag in inputs if find_name(tag, batch.were_totalisers)]:
            return f"it has {', '.join(counted)} as a totaliser, which it no longer is"
        return None

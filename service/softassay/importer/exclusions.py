"""The exclusions in a mapping, matched to the batches in the files."""

from dataclasses import replace
from functools import cache

import polars as pl

from softassay.common.errors import UserError
from softassay.importer.datasets import Dataset
from softassay.importer.starts import with_ages
from softassay.preparation.exclusions import BatchContents, matched
from softassay_models.data.exclusions import Exclusion


def mapped_exclusions(dataset: Dataset) -> list[Exclusion]:
    """Return the mapping's exclusions in the files' names. Raises UserError for one that matches nothing."""
    if not dataset.mapping.exclude:
        return []
    assays = _assay_ages_h(dataset)

    @cache
    def contents(given: str) -> BatchContents:
        name = dataset.find_batch(given)
        rows = dataset.online.rows.filter(pl.col("batch") == name, pl.col("time_h") >= 0)
        ages_h = rows["time_h"].to_numpy()
        return BatchContents(
            name,
            [*dataset.online.units, *dataset.mapping.formulas],
            assays.get(name, {}),
            lambda each: bool(each.covers(ages_h).any()),
        )

    exclusions = []
    for number, stated in enumerate(dataset.mapping.exclude, 1):
        try:
            exclusions.append(matched(stated, contents(stated.batch)))
        except UserError as error:
            raise UserError(f"exclusion {number} of the mapping ({stated.reason}): {error}") from None
    return exclusions


def _assay_ages_h(dataset: Dataset) -> dict[str, dict[str, list[float]]]:
    """Return the ages of the results that stand, by batch and analyte."""
    ages_h: dict[str, dict[str, list[float]]] = {}
    for table in dataset.lab_tables:
        rows = replace(table, rows=with_ages(table.name, table.rows, dataset.starts)).long()
        standing = rows.filter(pl.col("value").is_not_null(), pl.col("withdrawn_h").is_null())
        for batch, analyte, age_h in standing.select("batch", "name", "time_h").iter_rows():
            ages_h.setdefault(batch, {}).setdefault(analyte, []).append(age_h)
    return ages_h

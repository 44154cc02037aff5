"""What the importer understands, as one tidy table."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from softassay.common.errors import UserError
from softassay.common.exports import FORMULA_START_PATTERN, text_columns_guarded
from softassay.common.times import HOUR, from_typed
from softassay.config.mapping import Mapping
from softassay.importer.calculated_tags import inputs_with_calculated
from softassay.importer.datasets import Dataset
from softassay.importer.findings import describe_left_out
from softassay.importer.folders import list_files, listed_starts, read_paths, with_a_batch_for_each_vessel
from softassay.importer.samples import with_sample_origins
from softassay.importer.spectra.channels import Block, on_one_axis
from softassay.importer.tables import Table
from softassay.preparation.names import find_name
from softassay_models.data.arrays import Floats
from softassay_models.data.spectra import Intensities

COLUMNS = ("batch", "vessel", "sample", "time", "time_h", "name", "value", "unit", "flag")
TEXTS = ("batch", "vessel", "sample", "name", "unit")


def convert(paths: Sequence[Path], mapping: Mapping, conditions: Sequence[Path] = ()) -> tuple[pl.DataFrame, list[str]]:
    """A row for each value, with times on the plant's clock; and notes on what was decided and left out."""
    files = list_files(paths, lab=None)
    starts = {name: start for name, (start, _) in listed_starts(files, mapping).items()}
    starts |= {name: from_typed(start, mapping.timezone) for name, start in mapping.starts.items()}
    found = read_paths(files, mapping, are_logs=True)
    partly_named = _partly_named_folders([(path, table) for path, table in found if path not in paths])
    parts, notes = [], []
    for path, table in found:
        folder = path.resolve().parent.name
        if mapping.sample_pattern:
            table = with_sample_origins(table, mapping.model_copy(update={"trust_analyser": True}))
        table = with_a_batch_for_each_vessel(table)
        names_batch = folder in starts or path.parent in partly_named
        rows = _with_batch_names(table, folder if names_batch else None, folder if path not in paths else None)
        if starts:
            age = (pl.col("time") - pl.col("batch").replace_strict(starts, default=None)) / HOUR
            rows = rows.with_columns(time_h=age.round(9).fill_null(pl.col("time_h")))
        parts.append(rows.select(COLUMNS))
        sentences = ["; ".join(map(str, table.findings.decisions)), *table.findings.assumptions]
        # A file may hold a table for each vessel.
        vessel = table.rows["vessel"].first() if sum(other.name == table.name for _, other in found) > 1 else None
        source = f"{table.name}, {vessel!s}" if vessel else table.name
        notes += [f"{source}: {each}" for each in (*sentences, *describe_left_out(table.left_out))]
        if table.analyser:
            notes.append(f"{table.name}: the times are the analyser's own, not those of sampling")
    rows = pl.concat(parts)
    if mapping.formulas:
        calculated, more_notes = _calculated_rows(paths, mapping, conditions)
        notes += more_notes
        if calculated:
            replaced = [name for name in rows["name"].unique() if find_name(name, calculated)]
            kept = rows.filter(~pl.col("name").is_in(replaced))
            rows = pl.concat([kept, *calculated.values()], how="diagonal_relaxed")
    local = pl.col("time").cast(pl.Datetime("ms"))
    if mapping.timezone.key != "UTC":
        local = local.dt.replace_time_zone("UTC").dt.convert_time_zone(mapping.timezone.key)
    # Texts repeat, so looking at the distinct ones first is faster than replacing in every row.
    formula = f"^({FORMULA_START_PATTERN})"
    with_formulas = [name for name in TEXTS if rows[name].unique().str.contains(formula).any()]
    escaped = (pl.col(name).str.replace(formula, "'$1") for name in with_formulas)
    return rows.with_columns(local, *escaped), list(dict.fromkeys(notes))


def convert_spectra(paths: Sequence[Path], online: Sequence[Path], mapping: Mapping) -> tuple[pl.DataFrame, list[str]]:
    """A row for each spectrum, with a column for each channel; and notes. `online` only gives batches and starts.

    Standards come out with their analytes in place of batch and age.
    """
    dataset = Dataset.read(online, mapping=mapping, spectra=paths)
    if dataset.spectra and dataset.standard_tables:
        raise UserError(f"{dataset.standard_tables[0].sheet.name} holds standards; convert it by itself")
    if standards := dataset.standards(analytes := dataset.analytes(None, {})):
        headings = [f"{each.name} [{each.unit}]" if each.unit else each.name for each in analytes]
        headings = [re.sub(f"^({FORMULA_START_PATTERN})", r"'\1", heading) for heading in headings]
        labels = pl.DataFrame(standards.assays, headings, orient="row").fill_nan(None)
        return _with_channels(labels, standards.axis, standards.intensities), dataset.notes
    found = {name: dataset.spectra[name] for name in dataset.names if name in dataset.spectra}
    if not found:
        raise UserError("no spectrum is from after its batch's inoculation; check the batches' starts")
    blocks = [Block(f"batch {name}", each.axis, each.intensities) for name, each in found.items()]
    axis, intensities, notes = on_one_axis(blocks, "the batches' spectra")
    labels = pl.concat(
        pl.DataFrame(
            {"batch": name, "time_h": each.time_h, "known_h": each.known_h}, schema_overrides={"known_h": pl.Float64}
        )
        for name, each in found.items()
    )
    labels = labels if labels["known_h"].count() else labels.drop("known_h")
    return _with_channels(text_columns_guarded(labels), axis, intensities), dataset.notes + notes


def _with_channels(labels: pl.DataFrame, axis: Floats, intensities: Intensities) -> pl.DataFrame:
    headings = [f"{position:.10g}" for position in axis]
    return labels.hstack(pl.DataFrame(intensities, headings, orient="row").fill_nan(None))


def _calculated_rows(
    paths: Sequence[Path], mapping: Mapping, conditions: Sequence[Path]
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The rows of each calculated tag, as training would see them, and notes on them."""
    try:
        dataset = Dataset.read(paths, mapping=mapping, conditions=conditions)
    except UserError as error:
        return {}, [f"no tag is calculated, because the files cannot be read as online data: {error}"]
    known_notes = len(dataset.notes)
    variables = [each for each in inputs_with_calculated(dataset, None, {}) if each.formula]
    tables: dict[str, list[pl.DataFrame]] = {each.name: [] for each in variables}
    for batch in dataset.batches(variables) if variables else ():
        rows = dataset.readings.by_batch[batch.name].select("batch", "vessel", "time", "time_h")
        for each, values in zip(variables, batch.values.T, strict=True):
            named = rows.with_columns(name=pl.lit(each.name), unit=pl.lit(each.unit, pl.String), value=values)
            tables[each.name].append(named.filter(pl.col("value").is_not_nan()))
    return {name: pl.concat(own) for name, own in tables.items()}, dataset.notes[known_notes:]


def _partly_named_folders(found: Sequence[tuple[Path, Table]]) -> set[Path]:
    """The folders in which some files name one batch and the others name none."""
    names: dict[Path, set[str | None]] = {}
    for path, table in found:
        names.setdefault(path.parent, set()).update(table.rows["batch"].unique())
    return {folder for folder, own in names.items() if len(own) == 2 and None in own}


def _with_batch_names(table: Table, whole: str | None, folder: str | None) -> pl.DataFrame:
    """The table in long form. `whole` is the batch of every row; `folder` only fills gaps."""
    batch = pl.lit(whole) if whole else pl.col("batch").fill_null(pl.lit(table.sheet or folder, pl.String))
    return table.long().with_columns(batch=batch)


def as_csv(rows: pl.DataFrame) -> bytes:
    """The rows as CSV. Times show their offset unless the zone is UTC, and fractions only if some time has one."""
    if "time" not in rows.schema:
        return rows.write_csv().encode()
    kind = rows.schema["time"]
    zoned = isinstance(kind, pl.Datetime) and kind.time_zone
    fractions = (rows["time"].dt.epoch("ms") % 1000 != 0).any()
    layout = "%Y-%m-%dT%H:%M:%S%.3f" if fractions else "%Y-%m-%dT%H:%M:%S"
    buffer = io.BytesIO()
    rows.write_csv(buffer, datetime_format=layout + ("%:z" if zoned else ""))
    return buffer.getvalue()

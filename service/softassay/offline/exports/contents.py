"""Choosing the batches of an export, checking its size, and gathering its tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import IO

import polars as pl
from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.exclusions.queries import list_exclusions
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.reading import MAX_INTENSITIES
from softassay.common import times
from softassay.common.errors import NotFound, TooLarge, UserError
from softassay.common.exports import SHEET_ROWS
from softassay.config.plant import Plant
from softassay.importer.exports import format as names
from softassay.importer.exports.format import ExportFormat
from softassay.importer.limits import MAX_ROWS
from softassay.lab.additions import volumes
from softassay.lab.exports import exported_analytes
from softassay.offline.backtests.running import Backtest
from softassay.offline.exports.lab_tables import LabTables
from softassay.offline.exports.online import OnlineTable
from softassay.offline.exports.spectra import SpectraTables
from softassay.offline.exports.writing import Parts, write_tables
from softassay.retraining.choosing import why_unfit
from softassay.store import molar_masses
from softassay.store.frames import count_frames
from softassay_models.data.card import Variable

MAX_BATCHES = 1000
# A larger workbook would unpack to more than the importer reads.
MAX_WORKBOOK_CELLS = 7_000_000
ESTIMATE_COLUMNS = 14
# A sheet has 16,384 columns, of which three say where a spectrum belongs.
MAX_SHEET_CHANNELS = 16_381


def choose_batches(db: Connection, named: Sequence[str], vessel: str | None, recipe: str | None) -> list[StoredBatch]:
    """Return the named batches, or all inoculated ones that match the filters, in training's order: oldest first."""
    if named and (vessel or recipe):
        raise UserError("name the batches, or choose them by vessel and recipe, but not both")
    if named:
        chosen = list(batches.by_id(db, [batches.find(db, name).id for name in named]).values())
        if early := next((batch for batch in chosen if batch.started_at is None), None):
            raise UserError(f"batch {early.name} is not inoculated, so it has no ages yet; leave it out")
    else:
        chosen = [batch for batch in batches.list_batches(db, vessel, recipe=recipe) if batch.started_at is not None]
    if not chosen:
        raise NotFound(f"there is no inoculated batch{' of this vessel and recipe' if vessel or recipe else ''}")
    if len(chosen) > MAX_BATCHES:
        raise TooLarge(f"these are {len(chosen):,} batches; choose up to {MAX_BATCHES:,}")
    return chosen[::-1]


def write_export(
    file: IO[bytes],
    db: Connection,
    plant: Plant,
    chosen: Sequence[StoredBatch],
    format: ExportFormat,
    backtest: Backtest | None = None,
) -> None:
    """Write the batches, with a model's estimates if one is given. Only a page of frames is in memory at a time."""
    online = OnlineTable.of(db, plant, chosen)
    frames = sum(count_frames(db, batch.vessel_id, batch.first - 1, batch.last) for batch in chosen)
    estimates = frames * len(backtest.model.card.analytes) if backtest else 0
    spectra = SpectraTables.of(db, chosen)
    _check_size(frames, len(online.schema), estimates, spectra, format)
    lab = LabTables(db, plant, chosen, exported_analytes(db, plant, chosen))
    conditions, condition_columns = lab.conditions()
    about = {"version": names.VERSION, "exported": _iso(plant, times.now()), "timezone": plant.timezone.key}
    tables: dict[str, Parts] = {
        names.BATCHES: [_batches(db, plant, online)],
        names.ONLINE: online.parts(db),
        names.ASSAYS: [lab.assays()],
        names.CONDITIONS: [conditions],
        names.ADDITIONS: [lab.additions()],
        names.EXCLUSIONS: [_exclusions(db, chosen)],
        names.UNUSED_ASSAYS: [lab.unused_assays()],
        **spectra.tables(db),
    }
    if backtest:
        tables[names.ESTIMATES] = chain.from_iterable(backtest.rows(db, batch) for batch in chosen)
    tables[names.VARIABLES] = [_variables(db, online, lab.analytes, conditions, condition_columns)]
    tables[names.FORMULAS] = [_formulas(plant, online)]
    tables[names.MARKER] = [pl.DataFrame(about)]
    write_tables(file, tables, format)


def _check_size(frames: int, columns: int, estimates: int, spectra: SpectraTables, format: ExportFormat) -> None:
    if frames > MAX_ROWS:
        raise TooLarge(f"these batches have {frames:,} frames, and an export holds {MAX_ROWS:,}; choose fewer")
    if frames * columns > names.MAX_CELLS:
        raise TooLarge(
            f"these batches' frames need {frames * columns:,} cells, and an export holds {names.MAX_CELLS:,}; "
            "choose fewer"
        )
    if (intensities := spectra.intensity_count) > MAX_INTENSITIES:
        raise TooLarge(
            f"the spectra of these batches have {intensities:,} intensities, and an export holds {MAX_INTENSITIES:,}; "
            "choose fewer"
        )
    if format != "xlsx":
        return
    cure = "choose fewer batches, or CSV or Parquet"
    if (rows := max(frames, estimates)) >= SHEET_ROWS:
        raise TooLarge(
            f"these batches need {rows:,} rows, and a sheet holds {SHEET_ROWS - 1:,} below its header; {cure}"
        )
    if spectra.most_channels > MAX_SHEET_CHANNELS:
        raise TooLarge(f"a sheet holds spectra of up to {MAX_SHEET_CHANNELS:,} channels; choose CSV or Parquet")
    if (cells := frames * columns + estimates * ESTIMATE_COLUMNS + intensities) > MAX_WORKBOOK_CELLS:
        raise TooLarge(f"these batches need {cells:,} cells, and a workbook may have {MAX_WORKBOOK_CELLS:,}; {cure}")


def _iso(plant: Plant, time: int | None, dated: bool = True) -> str | None:
    """Return a time as text with its offset, which a workbook's own times cannot have."""
    moment = plant.local_time(time, dated)
    return moment.isoformat() if moment else None


def _batches(db: Connection, plant: Plant, online: OnlineTable) -> pl.DataFrame:
    rows = [
        {
            "batch": batch.name,
            "vessel": batch.vessel,
            "recipe": batch.recipe,
            "start": _iso(plant, batch.started_at, batch.dated),
            "end": _iso(plant, batch.ended_at, batch.dated),
            "duration_h": None if batch.ended_at is None else batch.age_h(batch.ended_at),
            "lacks": ";".join(online.lacking(batch)) or None,
            "were_totalisers": ";".join(online.counted_levels(batch)) or None,
            "not_for_training": _why_not_for_training(db, batch),
        }
        for batch in online.batches
    ]
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String) | {"duration_h": pl.Float64})


def _why_not_for_training(db: Connection, batch: StoredBatch) -> str | None:
    if batch.is_discarded:
        return f"it is discarded: {batch.discard_reason}"
    return why_unfit(batch, recipes=set()) or "; ".join(volumes.problems(db, batch)) or None


def _exclusions(db: Connection, chosen: Sequence[StoredBatch]) -> pl.DataFrame:
    standing = [each.by_age for batch in chosen for each in list_exclusions(db, batch.id, "valid")]
    schema = dict.fromkeys(("batch", "kind", "name", "reason"), pl.String) | dict.fromkeys(
        ("from_h", "to_h"), pl.Float64
    )
    return pl.DataFrame([asdict(each) for each in standing], schema)


def _formulas(plant: Plant, online: OnlineTable) -> pl.DataFrame:
    """Return the calculated tags as plant.toml has them, with the unit of each condition that they read."""
    rows = []
    for tag in online.tags:
        if tag.formula:
            written = plant.formulas[tag.name]
            units = {each.name: each.unit or "" for each in tag.formula.conditions}
            rows.append((tag.name, written.formula, written.unit, written.role, json.dumps(units)))
    return pl.DataFrame(rows, dict.fromkeys(names.FORMULA_COLUMNS, pl.String), orient="row")


def _variables(
    db: Connection,
    online: OnlineTable,
    analytes: Sequence[Variable],
    conditions: pl.DataFrame,
    condition_columns: Sequence[Variable],
) -> pl.DataFrame:
    masses = molar_masses.recorded(db)
    described = [
        *((tag, "calculated" if tag.formula else "total" if tag.totaliser else "tag") for tag in online.tags),
        *((analyte, "analyte") for analyte in analytes),
        *(
            (each, "word" if kind == pl.String else "condition")
            for each, kind in zip(condition_columns, conditions.dtypes[1:], strict=True)
        ),
    ]
    rows = [
        (each.name, each.unit, kind, each.role, masses.get(each.name) if kind == "analyte" else None)
        for each, kind in described
    ]
    schema = dict.fromkeys(("name", "unit", "kind", "role"), pl.String) | {"molar_mass": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")

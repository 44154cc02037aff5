"""The names in an export, which its writer and its reader share. docs/exports.md describes the tables."""

import re
from typing import Literal

ExportFormat = Literal["csv", "xlsx", "parquet"]

# A zip file, workbook or folder is an export if it has this table.
MARKER, VERSION = "softassay_export", "1"
# Reading an export back holds all of its frames in memory, so their table has at most this many cells.
MAX_CELLS = 200_000_000
BATCHES, VARIABLES, ONLINE = "batches", "variables", "online"
ASSAYS, UNUSED_ASSAYS, CONDITIONS, ADDITIONS = "assays", "unused_assays", "conditions", "additions"
EXCLUSIONS, FORMULAS, ESTIMATES = "exclusions", "formulas", "estimates_computed_afterwards"
PROBES, PROBE_COLUMNS = "probes", ("batch", "probe", "table")
TABLES = (
    MARKER,
    BATCHES,
    VARIABLES,
    ONLINE,
    ASSAYS,
    UNUSED_ASSAYS,
    CONDITIONS,
    ADDITIONS,
    EXCLUSIONS,
    FORMULAS,
    ESTIMATES,
    PROBES,
)
FORMULA_COLUMNS = ("name", "formula", "unit", "role", "conditions")
VOLUME, BROTH_VOLUME = "volume [L]", "broth_volume [L]"


def spectra_table_name(number: int) -> str:
    return f"spectra_{number}"


def is_spectra_table(name: str) -> bool:
    return re.fullmatch(r"spectra_\d{1,6}", name) is not None


def heading(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name

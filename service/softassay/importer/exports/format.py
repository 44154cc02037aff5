"""The names in an export, which its writer and its reader share. docs/exports.md describes the tables."""

from typing import Literal

ExportFormat = Literal["csv", "xlsx", "parquet"]

# A zip file, workbook or folder is an export if it has this table.
MARKER, VERSION = "softassay_export", "1"
BATCHES, VARIABLES, ONLINE = "batches", "variables", "online"
ASSAYS, UNUSED_ASSAYS, CONDITIONS, ADDITIONS = "assays", "unused_assays", "conditions", "additions"
EXCLUSIONS, FORMULAS, ESTIMATES = "exclusions", "formulas", "estimates_computed_afterwards"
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
)
FORMULA_COLUMNS = ("name", "formula", "unit", "role", "conditions")
VOLUME, BROTH_VOLUME = "volume [L]", "broth_volume [L]"


def heading(name: str, unit: str | None) -> str:
    return f"{name} [{unit}]" if unit else name

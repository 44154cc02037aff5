"""Guessing what an uploaded file holds."""

import re
from collections.abc import Sequence
from pathlib import Path

from softassay.config.plant import Plant
from softassay.importer.folders import LAB_FILE, METADATA_FILE, SUFFIXES
from softassay.importer.tables import Table
from softassay.offline.uploads.answers import FileRole
from softassay.preparation.names import find_name

_ROLES_BY_NAME: dict[FileRole, re.Pattern[str]] = {
    "conditions": re.compile(r"condition", re.IGNORECASE),
    "additions": re.compile(r"addition|bolus", re.IGNORECASE),
    "assays": LAB_FILE,
    "online": re.compile(r"online|readings|frames", re.IGNORECASE),
    "metadata": METADATA_FILE,
}


def role_by_name(path: Path) -> tuple[FileRole, str] | None:
    """The role that a file's name shows, and why. The names of lab files and metadata are as for a folder's files."""
    if path.suffix.lower() not in SUFFIXES or path.name.startswith((".", "~")):
        return "unused", "it is not named like a table"
    return next(((role, "by its name") for role, pattern in _ROLES_BY_NAME.items() if pattern.search(path.stem)), None)


def role_by_content(tables: Sequence[Table], plant: Plant) -> tuple[FileRole, str]:
    """The role that a file's tables suggest, and why."""
    if any(table.analyser for table in tables):
        return "assays", "an analyser wrote it"
    if not any(table.rows["time"].count() or table.rows["time_h"].count() for table in tables):
        return "assays", "it has samples without times"
    names = {name for table in tables for name in table.headings}
    tags = {tag for vessel in plant.vessels.values() for tag in vessel.tags}
    analytes = sum(find_name(name, plant.analytes) is not None for name in names)
    if analytes > sum(find_name(name, tags) is not None for name in names):
        return "assays", "it has columns of analytes"
    return "online", "it has values over time"

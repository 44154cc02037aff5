"""Guessing what an uploaded file holds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.folders import LAB_FILE, METADATA_FILE, SUFFIXES
from softassay.importer.spectra import instruments
from softassay.importer.spectra.reading import holds_spectra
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
_SPECTRA = re.compile(r"spectr(a|um)(?![a-z])", re.IGNORECASE)


def role_by_name(path: Path) -> tuple[FileRole, str] | None:
    """The role that a file's name shows, and why. The names of lab files and metadata are as for a folder's files."""
    if path.suffix.lower() not in SUFFIXES or path.name.startswith((".", "~")):
        return "unused", "it is not named like a table"
    return next(((role, "by its name") for role, pattern in _ROLES_BY_NAME.items() if pattern.search(path.stem)), None)


def spectra_role(path: Path, mapping: Mapping) -> tuple[FileRole, str] | None:
    """The role of a file that holds spectra, and why. A word such as Raman may as well name an analyser's results."""
    role, _ = role_by_name(path) or ("online", "")
    if path.suffix.lower() in instruments.SUFFIXES and not path.name.startswith((".", "~")):
        return "spectra", "a spectrometer wrote it"
    if role != "online":
        return None
    if any(_SPECTRA.search(part) for part in (*path.parent.parts[-1:], path.stem)) and not role_by_name(path):
        return "spectra", "by its name"
    with suppress(UserError):  # Reading it as any other file says what is wrong with it.
        if holds_spectra(path, mapping):
            return "spectra", "it has a column for each channel"
    return None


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

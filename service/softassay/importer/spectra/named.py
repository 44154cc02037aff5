"""Spectra that have a name in place of a row: a file for each, or a column for each."""

import re
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from softassay.common import times
from softassay.config.mapping import Mapping
from softassay.importer.spectra.channels import Block
from softassay.importer.timestamps import hours_in

_TIMESTAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[T_ -]{0,2}(\d\d)[-_:.h]?(\d\d)"
    r"(?:[-_:.m]?(\d\d)(?:\.?\d{3,6})?)?(?!\d)(Z|[-+]\d\d:\d\d)?"
)
# Seconds are no age here: in a name such as B1_24h_10s they are the time of exposure.
_AGE = re.compile(
    r"(?i)(?:^|[-_ ])t?(\d+(?:[.,p]\d+)?)[ _]?(hours?|hrs?|h|days?|d|min)(?:[ _]?(\d+) ?(?:min|m))?(?![a-z\d])"
)


@dataclass(frozen=True)
class NamedSpectrum:
    name: str
    """The file's name without its ending, or the column's heading."""
    block: Block
    recorded: datetime | None = None
    """When it was measured, if the file says so. Without a zone, it is on the plant's clock."""
    is_one_of_many: bool = False
    """Whether it shares its name with the other spectra of its file, so that a time in the name is not its own."""


@dataclass(frozen=True)
class Origin:
    """What a spectrum's name and metadata tell of it."""

    batch: str | None
    """The batch that the mapping's pattern finds."""
    prefix: str
    """The name without the time. It may be the batch."""
    time: int | None
    time_h: float | None


def origin_of(spectrum: NamedSpectrum, mapping: Mapping) -> Origin:
    """Find the time or age by the mapping's `sample_pattern`, else in the name, else in the file's metadata."""
    name, groups = spectrum.name, dict[str, str]()
    if mapping.sample_pattern:
        groups = pl.Series([name]).str.extract_groups(mapping.sample_pattern)[0] or {}
    batch = groups.get("batch")
    recorded = times.from_typed(spectrum.recorded, mapping.timezone) if spectrum.recorded else None
    if spectrum.is_one_of_many:
        return Origin(batch, name, recorded, None)
    for group, hours in (("time_h", 1), ("day", 24)):
        if re.fullmatch(r"\d+(\.\d+)?", groups.get(group) or ""):
            return Origin(batch, "", None, float(groups[group]) * hours)
    if (match := _TIMESTAMP.search(name)) and (moment := _moment(match)):
        return Origin(batch, _rest(match), times.from_typed(moment, mapping.timezone), None)
    if len(ages := list(_AGE.finditer(name))) == 1:
        [match] = ages
        age_h = float(re.sub("[,pP]", ".", match[1])) * (hours_in(match[2]) or 1) + int(match[3] or 0) / 60
        return Origin(batch, _rest(match), None, age_h)
    return Origin(batch, re.sub(r"(^|[-_ .#]+)\d+$", "", name), recorded, None)


def _moment(match: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second, zone = match.groups()
    try:
        return datetime.fromisoformat(f"{year}-{month}-{day}T{hour}:{minute}:{second or '00'}{zone or ''}")
    except ValueError:
        return None


def _rest(match: re.Match[str]) -> str:
    """Return what stands before the match or, if nothing does, behind it."""
    return match.string[: match.start()].strip("-_ .") or match.string[match.end() :].strip("-_ .")

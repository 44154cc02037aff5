"""Reading cells as timestamps, in any usual format."""

import re

import polars as pl

from softassay.config.mapping import Mapping
from softassay.importer.questions import Choice, Place, ask

MAX_FORMATS = 6
_CLOCK = re.compile(
    r"(?:^|(?<=[\sT]))\d{1,2}:\d\d(?P<seconds>:\d\d(?P<part>\.\d+)?)?(?P<half>\s*[AaPp][Mm])?(?P<offset>\s*(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?$"
)
# A date's spelling, with its separator as group 1, and its format. D and M stand for whichever comes first and second.
_DATES = (
    (r"\d{4}([-/.])\d\d?\1\d\d?", "%Y{0}%m{0}%d"),
    (r"\d{4}(年)\d\d?月\d\d?日", "%Y年%m月%d日"),
    (r"\d\d?([-/.])\d\d?\1\d{4}", "D{0}M{0}%Y"),
    (r"\d\d?([-/.])\d\d?\1\d\d", "D{0}M{0}%y"),
    (r"[A-Za-z]{3,9} \d\d?(,?) \d{4}", "%B %d{0} %Y"),
    (r"\d\d?([- ]?)[A-Za-z]{3,9}\1\d{4}", "%d{0}%B{0}%Y"),
    (r"\d\d?([- ])[A-Za-z]{3,9}\1\d\d", "%d{0}%B{0}%y"),
)


def formats_of(cell: str) -> tuple[str, str] | None:
    """The formats of a cell's date and of its time of day, either of which may be empty; None if it is neither."""
    clock, layout = _CLOCK.search(cell), ""
    date = cell[: clock.start()] if clock else cell
    if clock:
        layout = "%I:%M" if clock["half"] else "%H:%M"
        if clock["seconds"]:
            layout += ":%S%.f" if clock["part"] else ":%S"
        layout += re.sub(r"\S+", "%p", clock["half"] or "") + re.sub(r"\S+", "%#z", clock["offset"] or "")
    day = date.rstrip(" ,T")
    for pattern, spelling in _DATES:
        if match := re.fullmatch(pattern, day):
            return spelling.format(match[1]) + date[len(day) :], layout
    return ("", layout) if clock and not date else None


def _day_first(where: str, cells: pl.Series, mapping: Mapping) -> bool:
    """Whether the dates have the day before the month. It raises an error if no cell settles that."""
    if mapping.dates:
        return mapping.dates == "day-first"
    first, mark, second = cells.str.extract_groups(r"^(\d\d?)([-/.])(\d\d?)[-/.]").struct.unnest()
    first, second = first.cast(pl.Int8), second.cast(pl.Int8)
    if (first > 12).any() or (second > 12).any():
        return bool((first > 12).any())
    # Nobody writes the month first with dots.
    if (mark == ".").all() or (first == second).all():
        return True
    example = cells.filter(first != second)[0]
    raise ask(
        "dates",
        Place(where),
        f"{example} may have the day or the month first",
        Choice("The day comes first", {"dates": "day-first"}),
        Choice("The month comes first", {"dates": "month-first"}),
    )


def _in_plant_zone(where: str, local: pl.Series, mapping: Mapping) -> pl.Series:
    """The local times placed in the plant's time zone."""
    if mapping.timezone.key == "UTC":
        return local
    placed = local.dt.replace_time_zone(
        mapping.timezone.key, ambiguous=mapping.clock_change or "null", non_existent="null"
    )
    if placed.null_count() > local.null_count():
        unclear = local.filter(placed.is_null() & local.is_not_null())[0]
        raise ask(
            "clock_change",
            Place(where),
            f"{unclear:%Y-%m-%d %H:%M} is repeated or skipped by a clock change in {mapping.timezone.key}",
            Choice("It is the first of the two", {"clock_change": "earliest"}),
            Choice("It is the second of the two", {"clock_change": "latest"}),
        )
    return placed


def read_times(where: str, cells: pl.Series, mapping: Mapping) -> pl.Series:
    """The cells as milliseconds since 1970 UTC, or null.

    A column may mix formats. Each round reads all the cells that have the format of the first one still unread.
    """
    found, left, day_first = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), cells, None
    for attempt in range(MAX_FORMATS):
        if attempt == 1 or (attempt == 0 and not re.fullmatch(r"[\d\-:.TZ+]+( [\d:.]+)?", _first(left) or "")):
            left = left.str.normalize("NFKC").str.strip_chars().str.replace_all(r"\s+", " ").str.replace(" UTC$", "Z")
        if (example := _first(left)) is None or not (formats := formats_of(example)) or not formats[0]:
            break
        layout = "".join(formats)
        if "D" in layout:
            day_first = _day_first(where, left, mapping) if day_first is None else day_first
            layout = re.sub(r"D(.)M", r"%d\1%m" if day_first else r"%m\1%d", layout)
        read = left.str.to_datetime(layout, time_unit="ms", strict=False, cache=False)
        read = read if "%#z" in layout else _in_plant_zone(where, read, mapping)
        stamps = read.dt.epoch("ms")
        found = stamps if attempt == 0 else found.fill_null(stamps)
        if not found.has_nulls():
            break
        left = left.set(stamps.is_not_null(), None)
    return found


def _first(cells: pl.Series) -> str | None:
    first: str | None = cells[0] if len(cells) and cells[0] is not None else next(iter(cells.drop_nulls()), None)
    return first

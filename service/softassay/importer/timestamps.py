"""Reading cells as timestamps, in any usual format."""

import re
import unicodedata

import polars as pl

from softassay.common.times import HOUR
from softassay.config.mapping import Mapping
from softassay.importer.findings import Findings
from softassay.importer.numbers import NUMBER_PARTS
from softassay.importer.questions import Choice, Place, ask

MAX_FORMATS, MAX_EXAMPLES = 6, 100
# A time before 1970 or after 2200 is a typing error, or stands for "not set".
EARLIEST, LATEST = -24 * HOUR, 230 * 365 * 24 * HOUR
HOURS_IN = {
    r"h|hrs?|hours?|std|小时|时": 1.0,
    r"d|days?|天": 24.0,
    r"min|mins|minutes?|分钟|分": 1 / 60,
    r"s|secs?|seconds?|秒": 1 / 3600,
}
_HALF_OF_DAY = r"(?i)\s?([ap])\. ?m\.?"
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


def kind_of(cell: str) -> str | None:
    """What a cell holds: "stamp", "date", "clock" (a time of day), "number", or None."""
    text = re.sub(_HALF_OF_DAY, r" \1M", " ".join(unicodedata.normalize("NFKC", cell).split()))
    if formats := formats_of(text.replace(" UTC", "Z")):
        return "stamp" if all(formats) else "date" if formats[0] else "clock"
    return "number" if re.match(NUMBER_PARTS, text.replace("−", "-")) else None


def hours_in(unit: str) -> float | None:
    """The hours in one of a unit of time, or None for any other unit."""
    return next((hours for pattern, hours in HOURS_IN.items() if re.fullmatch(pattern, unit.casefold())), None)


def _day_first(place: Place, cells: pl.Series, mapping: Mapping) -> bool:
    """Whether the dates have the day before the month. It raises an error if no cell settles that."""
    if mapping.dates:
        return mapping.dates == "day-first"
    first, mark, second = cells.str.extract_groups(r"^(\d\d?)([-/.])(\d\d?)[-/.]").struct.unnest()
    first, second = first.cast(pl.Int8), second.cast(pl.Int8)
    days_first, days_second = (
        (first.is_between(13, 31) & (second <= 12)).sum(),
        (second.is_between(13, 31) & (first <= 12)).sum(),
    )
    if days_first != days_second:
        return days_first > days_second
    # Nobody writes the month first with dots.
    if (mark == ".").all() or (first == second).all():
        return True
    example = cells.filter(first != second)[0]
    raise ask(
        "dates",
        place,
        f"{example} may have the day or the month first",
        Choice("The day comes first", {"dates": "day-first"}),
        Choice("The month comes first", {"dates": "month-first"}),
    )


def _in_plant_zone(place: Place, local: pl.Series, mapping: Mapping) -> pl.Series:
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
            place,
            f"{unclear:%Y-%m-%d %H:%M} is repeated or skipped by a clock change in {mapping.timezone.key}",
            Choice("It is the first of the two", {"clock_change": "earliest"}),
            Choice("It is the second of the two", {"clock_change": "latest"}),
        )
    return placed


def read_times(place: Place, cells: pl.Series, mapping: Mapping, findings: Findings) -> pl.Series:
    """The cells as milliseconds since 1970 UTC, or null.

    A column may mix formats. Each round reads all the cells that have the next format among those still unread.
    """
    found, left, day_first = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True), cells, None
    tried: set[str] = set()
    is_plain = re.fullmatch(r"[\d\-:.TZ+]+( [\d:.]+)?", next(iter(_examples(cells)), ""))
    for attempt in range(MAX_FORMATS):
        if attempt == (1 if is_plain else 0):
            left, tried = _tidied(left), set()
        layouts = ("".join(formats) for cell in _examples(left) if (formats := formats_of(cell)) and formats[0])
        if (layout := next((each for each in layouts if each not in tried), None)) is None:
            break
        tried.add(layout)
        if "D" in layout:
            day_first = _day_first(place, left, mapping) if day_first is None else day_first
            layout = re.sub(r"D(.)M", r"%d\1%m" if day_first else r"%m\1%d", layout)
            findings.decide("dates", "day first" if day_first else "month first")
        read = left.str.to_datetime(layout, time_unit="ms", strict=False, cache=False)
        findings.decide("timezone", "as each cell gives it" if "%#z" in layout else mapping.timezone.key)
        stamps = (read if "%#z" in layout else _in_plant_zone(place, read, mapping)).dt.epoch("ms")
        if (implausible := ~stamps.is_between(EARLIEST, LATEST)).any():
            stamps = stamps.set(implausible, None)
        found = stamps if attempt == 0 else found.fill_null(stamps)
        if not found.has_nulls():
            break
        left = left.set(stamps.is_not_null(), None)
    return found


def _tidied(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.strip_chars().str.replace_all(r"\s+", " ")
    return cells.str.replace(" UTC$", "Z").str.replace(_HALF_OF_DAY, " ${1}M")


def _examples(cells: pl.Series) -> pl.Series:
    return (cells.drop_nulls() if cells.has_nulls() else cells).head(MAX_EXAMPLES)

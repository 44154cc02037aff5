"""Reading cells as numbers, with any usual decimal mark, grouping, bound or unit."""

import polars as pl

from softassay.common.units import is_known

MISSING = [
    *("", "-", "--", "—", "/", "na", "n/a", "n.a.", "nd", "n.d.", "nan", "null", "none", "error"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!"),
]
UNREADABLE = "unreadable"
# The largest 32-bit float, which controllers write for "no value", is still a number. It is left out later.
LARGEST = 1e39
# A cell that is meant as a number, though it may be mistyped: a bound, digits and marks, and whatever follows them.
NUMBER_PARTS = (
    r"^\s*(?P<bound>[<>≤≥]?)=?\s*(?P<number>[-+]?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?)\s*(?P<unit>[^\d\s.,:/\-].*)?$"
)
_FIRST_GROUP = r"^[-+]?[1-9]\d{0,2}"


def read_numbers(
    cells: pl.Series, grouping: str | None = None, unit: str | None = None
) -> tuple[pl.Series, pl.Series | None, str | None]:
    """The values, their flags and their unit.

    A point or comma is a decimal mark, unless it is the `grouping` mark or stands before one, as in 1.234,5.
    A flag is <, > or UNREADABLE, and the flags are None if there is none. The unit is the one that follows every
    number, or else `unit`, which any number may repeat.
    """
    values, flags = _plain_numbers(cells, grouping), None
    if values is None:
        text = cells.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        parts = text.str.extract_groups(NUMBER_PARTS).struct.unnest()
        values = _ungrouped(parts["number"], grouping).str.replace(",", ".").cast(pl.Float64, strict=False)
        is_number = values.is_not_null()
        unit = _common_unit(parts["unit"].filter(is_number), text.filter(is_number)) or unit
        values = values.set(parts["unit"].is_not_null() & parts["unit"].ne_missing(unit), None)
        unreadable = values.is_null() & ~text.str.to_lowercase().is_in(MISSING)
        bound = parts["bound"].replace({"≤": "<", "≥": ">", "": None})
        flags = pl.select(pl.when(unreadable).then(pl.lit(UNREADABLE)).otherwise(bound)).to_series()
    values = values.fill_nan(None)
    if (huge := values.abs() > LARGEST).any():
        flags = pl.select(pl.when(huge).then(pl.lit(UNREADABLE)).otherwise(flags)).to_series()
        values = values.set(huge, None)
    return values, flags if flags is not None and flags.count() else None, unit


def _plain_numbers(cells: pl.Series, grouping: str | None) -> pl.Series | None:
    """The values if each filled cell is a number and nothing more, which is quick to read. Otherwise None."""
    if grouping:
        return None
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values if values.null_count() == cells.null_count() else None


def _ungrouped(numbers: pl.Series, grouping: str | None) -> pl.Series:
    """The numbers without the marks between groups of three digits. A mark that stands anywhere else is kept."""
    numbers = numbers.str.strip_chars_end()
    for mark, separator, decimals in ((",", ",", r"\.\d*"), (".", r"\.", r",\d*"), (" ", "[' ]", r"([.,]\d*)?")):
        ending = f"({decimals})?" if mark == grouping else decimals
        grouped = numbers.str.contains(rf"{_FIRST_GROUP}({separator}\d{{3}})+{ending}$").fill_null(False)
        if grouped.any():
            numbers = numbers.str.replace_all(separator, "").zip_with(grouped, numbers)
    return numbers


def _common_unit(suffixes: pl.Series, cells: pl.Series) -> str | None:
    """The unit that follows every number. A stray letter, as in 1o, is a typing error and no unit."""
    if suffixes.n_unique() != 1 or (unit := suffixes[0]) is None:
        return None
    signs = [len(suffixes) > 1, is_known(unit), cells[0].endswith(f" {unit}") or not unit.isalnum()]
    return str(unit) if sum(signs) >= 2 else None

"""Reading cells as numbers, with any usual decimal mark, grouping, bound or unit."""

from collections.abc import Sequence

import polars as pl

from softassay.config.mapping import Mapping
from softassay.importer.questions import Choice, Place, ask

MISSING = [
    "",
    "-",
    "--",
    "—",
    "/",
    "na",
    "n/a",
    "n.a.",
    "nd",
    "n.d.",
    "nan",
    "null",
    "none",
    "error",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#num!",
]
UNREADABLE = "unreadable"
# The largest 32-bit float, which controllers write for "no value", is still a number. It is left out later.
LARGEST = 1e39
_GROUPED = r"^[-+]?[1-9]\d{0,2}(%s\d{3})+$"
_PARTS = r"^(?P<bound>[<>≤≥]?)=?\s*(?P<number>[-+]?[\d.,][\d.,' ]*(?:[eE][-+]?\d+)?)\s*(?P<unit>[^\d\s.,:/\-].*)?$"


def decimal_mark(name: str, columns: Sequence[pl.Series], mapping: Mapping) -> str:
    """The decimal mark of a table. Any cell that can be read in only one way settles it for all."""
    if mapping.decimal or not (suspects := [cells for cells in columns if cells.str.contains(",", literal=True).any()]):
        return mapping.decimal or "."
    parts = (
        pl.concat(suspects).str.normalize("NFKC").str.strip_chars().str.extract_groups(_PARTS).struct.field("number")
    )
    commas = parts.filter(parts.str.contains(",", literal=True)).str.strip_chars()
    if not len(commas) or commas.str.contains(r",.*[.,]").any():
        return "."
    if not commas.str.contains(_GROUPED % ",").all():
        return ","
    if any(
        (cells.str.contains(r"^\s*[-+]?\d*\.\d+\s*$") & ~cells.str.contains(_GROUPED % r"\.")).any()
        for cells in columns
    ):
        return "."
    raise ask(
        "decimal",
        Place(name),
        f"the comma in {commas[0]} may be a decimal mark or may group thousands",
        Choice("It is a decimal mark", {"decimal": ","}),
        Choice("It groups thousands", {"decimal": "."}),
    )


def read_numbers(cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series | None, str | None]:
    """The values, their flags and their unit.

    A flag is <, > or UNREADABLE, and the flags are None if there is none. There is a unit only if every number is
    followed by the same one.
    """
    values = cells.cast(pl.Float64, strict=False)
    flags, unit = None, None
    if mark == "," or values.null_count() > cells.null_count():
        text = cells.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        parts = text.str.extract_groups(_PARTS).struct.unnest()
        digits = parts["number"].str.replace_all(r"[' ]", "")
        if mark == ",":
            grouped = digits.str.contains(",", literal=True) | digits.str.contains(_GROUPED % r"\.")
            digits = (
                digits.str.replace_all(".", "", literal=True)
                .zip_with(grouped.fill_null(False), digits)
                .str.replace(",", ".")
            )
        values = digits.str.replace_all(",", "").cast(pl.Float64, strict=False)
        suffixes = parts["unit"].filter(values.is_not_null())
        unit = suffixes[0] if len(suffixes) > 1 and suffixes.n_unique() == 1 else None
        values = values if unit else values.set(parts["unit"].is_not_null(), None)
        unreadable = values.is_null() & ~text.str.to_lowercase().is_in(MISSING)
        bound = parts["bound"].replace({"≤": "<", "≥": ">", "": None})
        flags = pl.select(pl.when(unreadable).then(pl.lit(UNREADABLE)).otherwise(bound)).to_series()
    values = values.fill_nan(None)
    if (huge := values.abs() > LARGEST).any():
        flags = pl.select(pl.when(huge).then(pl.lit(UNREADABLE)).otherwise(flags)).to_series()
        values = values.set(huge, None)
    return values, flags if flags is not None and flags.count() else None, unit

"""Which rows of a table are data: not those that are skipped, nor titles, totals and remarks."""

import re
from pathlib import PurePath

import polars as pl

from softassay.common.exports import FORMULA_START_PATTERN
from softassay.config.mapping import Mapping, Skip
from softassay.importer.clocks import Clock
from softassay.importer.findings import Findings
from softassay.importer.grids import LINE
from softassay.importer.headers import Header
from softassay.importer.numbers import NUMBER_PARTS
from softassay.importer.questions import OpenQuestion, Place, ask
from softassay.preparation.names import find_name

SUMMARY = r"(?i)^\s*(total|sum|mean|average|合计|平均)\s*:?\s*$"
STATISTIC = r"(?i)^\s*(min(imum)?|max(imum)?|median|count|r?sd|(rel\.? ?)?std\.? ?dev\.?)\s*:?\s*$"


def tidy_labels(cells: pl.Series) -> pl.Series:
    """The cells without surrounding spaces, and without an apostrophe that kept a formula as text.

    Labels repeat, so each distinct one is tidied once.
    """
    distinct = cells.unique().drop_nulls()
    tidy = distinct.str.strip_chars().str.replace(f"^'({FORMULA_START_PATTERN})", "$1").replace("", None)
    return (
        cells if tidy.equals(distinct) else cells.replace_strict(distinct, tidy, default=None, return_dtype=pl.String)
    )


def without_skipped(
    place: Place, header: Header, body: pl.DataFrame, mapping: Mapping, findings: Findings
) -> pl.DataFrame:
    """The body without the rows and cells that the mapping skips. A long table has one value in a row."""
    skips = [each for each in mapping.skip if _applies(each, place)]
    if not skips:
        return body
    whole_rows = pl.col(LINE).is_in([each.line for each in skips if each.column is None or header.is_long])
    lines = body.filter(whole_rows)[LINE]
    findings.leave_out("skipped", len(lines), lines)
    body = body.filter(~whole_rows)
    names = {each.column for each in skips if each.column}
    for column in header.columns:
        own = {name for name in names if find_name(name, (column.name, column.heading))}
        if own:
            cells = pl.col(LINE).is_in([each.line for each in skips if each.column in own])
            lines = body.filter(cells)[LINE]
            findings.leave_out("skipped", len(lines), lines, column.name)
            body = body.with_columns(pl.when(~cells).then(pl.col(column.source)).alias(column.source))
    return body


def _applies(skip: Skip, place: Place) -> bool:
    own_file = skip.file in (None, place.file, PurePath(place.file).name)
    return own_file and (skip.sheet is None or place.sheet in (None, skip.sheet))


def other_lines(
    place: Place, header: Header, body: pl.DataFrame, clock: Clock, findings: Findings, is_log: bool
) -> list[int]:
    """The lines that are no data. A row of values that cannot be placed is a question.

    A row is placed by its time or age or, if its time cells are empty, by its sample id. The last row of a log need
    not be placed, because a logger that is stopped may leave half a line.
    """
    unplaced = body.filter(_lacks_time(body, clock))
    totals = _closing_totals(body)
    if not len(unplaced):
        findings.leave_out("not_data", len(totals), totals)
        return totals
    filled = pl.sum_horizontal(_is_filled(each.source) for each in header.columns)
    empty = unplaced.filter(filled == 0)[LINE].to_list()
    totals = _closing_totals(body.filter(~pl.col(LINE).is_in(empty)))
    unplaced = unplaced.filter(filled > 0)
    has_id = pl.lit(False)
    if sample := header.roles.get("sample"):
        has_id = _is_filled(sample.source) & ~pl.any_horizontal(False, *(_is_filled(c.source) for c in header.times))
    is_data = (_has_number(header) | (has_id & (filled > 1))) & ~_is_heading_or_summary(header)
    dropped = {*unplaced.filter(~is_data)[LINE], *totals}
    for row in unplaced.filter(is_data & ~has_id & ~pl.col(LINE).is_in(totals)).head(1).iter_rows(named=True):
        later = body.filter(pl.col(LINE) > row[LINE])[LINE]
        if not (is_log and row[LINE] > body[LINE][0] and set(later) <= {*dropped, *empty}):
            raise _time_question(place, header, clock, row)
        findings.leave_out("unreadable", 1, [row[LINE]])
        empty.append(row[LINE])
    findings.leave_out("not_data", len(dropped), sorted(dropped))
    return [*empty, *dropped]


def _is_filled(source: str) -> pl.Expr:
    return (pl.col(source).str.strip_chars() != "").fill_null(False)


def _lacks_time(body: pl.DataFrame, clock: Clock) -> pl.Series:
    """True for the rows without a time or age, and for those whose timestamp cannot be read."""
    first = clock.time if clock.time is not None else clock.time_h
    if first is None:
        return pl.repeat(True, len(body), eager=True)
    lacking = first.is_null()
    if clock.time is not None and clock.time_h is not None and lacking.any():
        lacking &= clock.time_h.is_null() | body.select(_is_filled(clock.columns[0].source)).to_series()
    return lacking


def _has_number(header: Header) -> pl.Expr:
    """True where a row holds a value or, in a table of times alone, something like a time."""
    return pl.any_horizontal(
        False, *(pl.col(each.source).str.contains(NUMBER_PARTS) for each in header.measures or header.times)
    ).fill_null(False)


def _is_heading_or_summary(header: Header) -> pl.Expr:
    labels = [header.columns[0], *header.times, *filter(None, [header.roles.get("sample")])]
    repeated = [pl.col(each.source).str.strip_chars() == each.heading for each in labels]
    summing = [pl.col(each.source).str.contains(pattern) for each in labels for pattern in (SUMMARY, STATISTIC)]
    return pl.any_horizontal(*repeated, *summing).fill_null(False)


def _closing_totals(body: pl.DataFrame) -> list[int]:
    """The lines at the end that sum up the table."""
    end = len(body)
    while end and any(re.match(SUMMARY, cell or "") for cell in body.row(end - 1)[1:3]):
        end -= 1
    return body[LINE][end:].to_list()


def _time_question(place: Place, header: Header, clock: Clock, row: dict[str, str]) -> OpenQuestion:
    at = place.at(int(row[LINE]))
    columns = (clock.columns[:1] if clock.time is None else clock.columns) or header.times
    written = {column: text for column in columns if (text := (row[column.source] or "").strip())}
    if not written:
        lacking = "time" if header.times else "sample id"
        return ask("row", at, f"the row has no {lacking}", at.skipping())
    column, text = next(iter(written)), " ".join(written.values())
    if not clock.columns:
        cause = f"{text!r} is neither a time such as 2026-03-14 09:30 nor an age"
        return ask("column", place.at(at.line, column.name), cause, column.leaving_out())
    expected = "a number such as 1.25" if clock.time is None else "a time such as 2026-03-14 09:30"
    return ask("row", place.at(at.line, column.name), f"{text!r} is not {expected}", at.skipping())

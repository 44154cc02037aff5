"""What the importer understands of a file: its rows with their batch and time, and their values."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import polars as pl

from softassay.common.errors import UserError
from softassay.config.fields import LOG_COLUMNS
from softassay.config.mapping import Mapping, key_of
from softassay.importer.clocks import Clock, ClockReader
from softassay.importer.decimal_marks import grouping_marks
from softassay.importer.findings import MAX_LINES, Findings, LeftOut, Reason, describe_left_out
from softassay.importer.grids import LINE, Grid, read_grids
from softassay.importer.headers import Column, Header, split_header
from softassay.importer.layouts import KEYS_AND_VALUES, as_table
from softassay.importer.limits import MAX_COLUMNS, TEXT_CELLS
from softassay.importer.numbers import read_numbers
from softassay.importer.questions import Place, ask, without_advice
from softassay.importer.repeats import check_interleaving, without_shared_dates
from softassay.importer.roles import MEASURING, SAMPLING
from softassay.importer.rows import other_lines, tidy_labels, without_skipped
from softassay.importer.values import ValueReader, Values, flag_of
from softassay.preparation.additions import after_feed

LABELS = ("batch", "vessel", "sample", "recipe", "uncertain")
# The columns that every table has. They say where and when a row is from.
STANDARD_COLUMNS = (
    {LINE: pl.UInt32(), "time": pl.Int64()}
    | dict.fromkeys(LABELS, pl.String())
    | dict.fromkeys(("time_h", *LOG_COLUMNS), pl.Float64())
)
YES_OR_NO = {"1": 1, "yes": 1, "true": 1, "x": 1, "after": 1, "0": 0, "no": 0, "false": 0, "before": 0}
CONTROL = r"(?i)^(qc|ctl|ctrl|cal|std|blank|standard|control|calibrat\w*|quality control)(\b|_|\d)"


@dataclass(frozen=True)
class Table:
    """The data of one sheet, section or vessel of a file.

    `rows` has the STANDARD_COLUMNS. A wide table then has a column for each of `units`. A long table, whose `units` is
    None, has name, value, unit and flag. A row that has a sample id may lack both time and age.
    """

    name: str
    sheet: str | None
    rows: pl.DataFrame
    units: dict[str, str | None] | None
    analyser: bool = False
    """Whether an analyser wrote it. Its times are then those of measuring, and its batches may be its own runs."""
    findings: Findings = field(default_factory=Findings)
    on_change: bool = False
    """Whether an empty cell means that the value has not changed."""
    headings: dict[str, str] = field(default_factory=dict)
    """The file's own heading for each name of a tag or analyte. A mapping's `columns` and `units` take it."""
    controls: pl.DataFrame | None = None
    """The rows that look like controls, standards or blanks. They are not among `rows`."""

    @property
    def left_out(self) -> list[LeftOut]:
        """Every row and filled cell that gives no value, counted by reason."""
        if self.controls is None or not len(self.controls):
            return self.findings.left_out
        lines = self.controls[LINE]
        return [*self.findings.left_out, LeftOut("control", len(lines), None, tuple(lines.head(MAX_LINES)))]

    @property
    def notes(self) -> list[str]:
        """Sentences on what was assumed or left out. Cells that the file itself marks as missing need none."""
        left_out = describe_left_out(each for each in self.left_out if each.reason not in ("missing", "unused"))
        return [f"{self.name}: {sentence}" for sentence in (*self.findings.assumptions, *left_out)]

    def with_samples(self, ids: Collection[str]) -> "Table":
        """The table with those of its `controls` put back that have one of these sample ids."""
        if self.controls is None:
            return self
        wanted = pl.col("sample").is_in(list(ids)).fill_null(False)
        rows = pl.concat([self.rows, self.controls.filter(wanted)]).sort(LINE, maintain_order=True)
        return replace(self, rows=rows, controls=self.controls.filter(~wanted))

    def long(self) -> pl.DataFrame:
        """The table with a row for each value."""
        if self.units is None:
            return self.rows
        filled = {cells.name for cells in self.rows if cells.null_count() < len(cells)}
        parts = [self._values_of(name, unit) for name, unit in self.units.items() if {name, flag_of(name)} & filled]
        nothing = pl.DataFrame(
            schema=STANDARD_COLUMNS
            | {"name": pl.String(), "value": pl.Float64(), "unit": pl.String(), "flag": pl.String()}
        )
        return pl.concat([nothing, *parts]).sort(LINE, maintain_order=True)

    def _values_of(self, name: str, unit: str | None) -> pl.DataFrame:
        """The long form of one column. Its empty cells are dropped first, so that they take no memory."""
        values, flags = self.rows.get_column(name), self.rows.get_column(flag_of(name), default=None)
        rows = self.rows.select(*STANDARD_COLUMNS, value=values, flag=pl.lit(flags, pl.String))
        if values.has_nulls():
            rows = rows.filter(pl.col("value").is_not_null() | pl.col("flag").is_not_null())
        return rows.select(
            *STANDARD_COLUMNS, pl.lit(name).alias("name"), "value", pl.lit(unit, pl.String).alias("unit"), "flag"
        )


def read_tables(name: str, content: bytes, mapping: Mapping, is_log: bool = False) -> list[Table]:
    """A table for each sheet, section or vessel. A workbook's sheets that are no such tables are passed over.

    With `is_log`, a last row whose time cannot be read is left out rather than asked about.
    """
    tables = []
    found, passed_over = _sheets_with_tables(name, read_grids(name, content, mapping), mapping)
    for place, grid, columns, body in found:
        vessels = dict.fromkeys(column.vessel for column in columns if column.vessel)
        _check_shared_columns(str(place), [column for column in columns if column.name], len(vessels), len(body))
        for vessel in vessels or [None]:
            own = [column for column in columns if column.vessel in (None, vessel)]
            tables.append(read_table(place, grid, own, body, mapping, is_log))
    tables[0].findings.assumptions.extend(f"passed over: {cause}" for cause in passed_over)
    return tables


def _sheets_with_tables(
    name: str, grids: list[Grid], mapping: Mapping
) -> tuple[list[tuple[Place, Grid, list[Column], pl.DataFrame]], list[str]]:
    """The grids that hold a table, each with its columns and body; and why each of the others is passed over.

    Beside a table of times, a sheet without times or a list of keys and values is a legend or a cover.
    """
    timed, others, errors = [], [], []
    for grid in map(as_table, grids):
        place = Place(name, grid.sheet if len(grids) > 1 else None)
        try:
            columns, body = split_header(place, grid.cells, mapping)
        except UserError as error:
            errors.append(error)
            continue
        if Header(columns).times and grid.layout != KEYS_AND_VALUES:
            timed.append((place, grid, columns, body))
        else:
            others.append((place, grid, columns, body))
    if not timed and not others:
        raise errors[0] if errors else UserError(f"{name} is not a table: it is empty")
    legends = [f"{place} is no table of times, as other sheets are" for place, *_ in others if timed]
    return timed or others, [*map(without_advice, errors), *legends]


def _check_shared_columns(name: str, columns: list[Column], vessels: int, rows: int) -> None:
    """Each vessel's table gets a copy of the columns that name no vessel. Refuse if the copies are far too many."""
    shared = sum(column.vessel is None for column in columns)
    if vessels * shared > 10 * MAX_COLUMNS or not TEXT_CELLS.allows(vessels * shared * rows, len(columns) * rows):
        raise UserError(
            f"{name}: {shared:,} columns name no vessel, and would be repeated for each of {vessels:,} vessels; "
            "save them as a file of their own"
        )


def read_table(
    place: Place, grid: Grid, columns: list[Column], body: pl.DataFrame, mapping: Mapping, is_log: bool
) -> Table:
    """Read the rows of `body`, whose columns are known."""
    header, findings = Header([column for column in columns if column.name]), _first_findings(grid)
    body = without_skipped(place, header, body, mapping, findings)
    numeric = [*header.measures, *header.times] if grid.commas or mapping.decimal == "," else []
    groupings = grouping_marks(place, body, numeric, grid.encoding is None, mapping, findings)

    def read_values(rows: pl.DataFrame) -> tuple[Values, Findings]:
        own = Findings()
        return ValueReader(place, header, rows, groupings, mapping, own).read(), own

    # polars reads one column on one core, so a long table's times and values are read at once.
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(read_values, body) if header.is_long else None
        clock_reader = ClockReader(place, body, groupings, mapping, findings, grid.utc)
        clock = clock_reader.read(header.times, header.roles.get("inoculation"))
    rows = standard_columns(header, body, clock, mapping)
    if dropped := other_lines(place, header, body, clock, findings, is_log):
        is_data = ~body[LINE].is_in(dropped)
        body, rows, early = body.filter(is_data), rows.filter(is_data), None
    values, of_values = early.result() if early else read_values(body)
    findings.left_out += of_values.left_out
    if "after_feed" in header.roles:
        rows = _moved_after_feed(place, rows, body, header.roles["after_feed"])
    rows = rows.hstack(values.columns)
    check_interleaving(place, header, body, rows)
    if clock.dates_only:
        rows = without_shared_dates(place, header, rows)
    _record_columns(columns, header, clock, body, findings)
    is_control = _is_control(header, body)
    return Table(
        str(place),
        place.sheet,
        rows if is_control is None else rows.filter(~is_control),
        values.units,
        _is_from_analyser(grid, header, clock),
        findings,
        grid.on_change,
        values.headings,
        None if is_control is None else rows.filter(is_control),
    )


def _first_findings(grid: Grid) -> Findings:
    findings = Findings()
    if grid.encoding:
        findings.decide("encoding", grid.encoding.replace("_", "-"))
    if grid.layout:
        findings.decide("layout", grid.layout)
    findings.leave_out("not_data", len(grid.remarks), grid.remarks)
    return findings


def standard_columns(header: Header, body: pl.DataFrame, clock: Clock, mapping: Mapping) -> pl.DataFrame:
    """Where and when each row is from. The mapping's batch and vessel outrank those of the file."""
    roles = header.roles
    found: dict[str, pl.Series | None] = {LINE: body[LINE], "time": clock.time, "time_h": clock.time_h}
    found |= {role: tidy_labels(body[roles[role].source]) for role in LABELS if role in roles}
    found |= {role: read_numbers(body[roles[role].source])[0] for role in LOG_COLUMNS if role in roles}
    rows = pl.DataFrame({key: cells for key, cells in found.items() if cells is not None})
    rows = rows.select(
        pl.nth(rows.get_column_index(key)) if key in rows.columns else pl.lit(None, kind).alias(key)
        for key, kind in STANDARD_COLUMNS.items()
    )
    in_headings = next((column.vessel for column in header.columns if column.vessel), None)
    given = {"batch": mapping.batch, "vessel": mapping.vessel or in_headings}
    return rows.with_columns(pl.lit(value).alias(key) for key, value in given.items() if value)


def _moved_after_feed(place: Place, rows: pl.DataFrame, body: pl.DataFrame, column: Column) -> pl.DataFrame:
    """The rows, with those that the column after_feed marks moved to just after their time."""
    words = tidy_labels(body[column.source]).str.to_lowercase().fill_null("0")
    flags = words.replace_strict(YES_OR_NO, default=None, return_dtype=pl.Int64)
    if flags.has_nulls():
        row = flags.is_null().arg_true()[0]
        cell = place.at(rows[LINE][row], column.name)
        raise ask("cell", cell, f"{body[column.source][row]!r} is neither yes nor no", cell.skipping())
    return rows.with_columns(after_feed(pl.col("time"), pl.col("time_h"), flags))


def _record_columns(
    columns: list[Column], header: Header, clock: Clock, body: pl.DataFrame, findings: Findings
) -> None:
    """Record which columns label the rows, and count the cells of the columns that are not read."""
    for role in ("batch", "vessel", "sample"):
        if role in header.roles:
            findings.decide(role, header.roles[role].heading)
    labelling = (column for role, column in header.roles.items() if role not in ("time", "inoculation"))
    damaged = {each.column for each in findings.left_out}
    used = {*header.measures, *clock.columns, *labelling}
    for number, column in enumerate(columns, 1):
        if column in used or column.name in damaged - {""} or not body[column.source].count():
            continue
        count = int((body[column.source].str.strip_chars() != "").sum())
        reason: Reason = "unused" if column.name else "skipped" if column.heading else "unnamed"
        findings.leave_out(reason, count, column=column.heading or f"column {number}")


def _is_from_analyser(grid: Grid, header: Header, clock: Clock) -> bool:
    if "sample" not in header.roles or clock.time_h is not None or not clock.columns:
        return False
    timed = clock.columns[0]
    # The date on an instrument's report is its own, unless it is called that of sampling.
    on_report = grid.layout and not timed.mapped and not re.search(SAMPLING, key_of(timed.name))
    return bool("sample_type" in header.roles or on_report or re.search(MEASURING, key_of(timed.name)))


def _is_control(header: Header, body: pl.DataFrame) -> pl.Series | None:
    """True for the rows of an analyser's controls, standards and blanks, or None if there is no such row."""
    labels = (body[header.roles[role].source] for role in ("sample", "sample_type") if role in header.roles)
    if not (marks := [cells.str.strip_chars().str.contains(CONTROL) for cells in labels]):
        return None
    is_control = pl.select(pl.any_horizontal(marks).fill_null(False)).to_series()
    return is_control if is_control.any() else None

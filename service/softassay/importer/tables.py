"""What the importer understands of a file: its rows with their batch and time, and their values."""

import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import polars as pl

from softassay.common.errors import UserError
from softassay.common.exports import FORMULA_START_PATTERN
from softassay.config.fields import LOG_COLUMNS
from softassay.config.mapping import Mapping, key_of
from softassay.importer.clocks import read_clock
from softassay.importer.findings import MAX_LINES, Findings, LeftOut, describe_left_out
from softassay.importer.grids import LINE, Grid, read_grids
from softassay.importer.headers import NUMBER, Column, renamed, split_header
from softassay.importer.limits import MAX_COLUMNS, TEXT_CELLS
from softassay.importer.numbers import decimal_mark, read_numbers
from softassay.importer.questions import without_advice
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
SUMMARY = r"(?i)^\s*(total|sum|mean|average|合计|平均)\s*:?\s*$"
ANALYSER_TIME = r"analysis|completion"


def flag_of(name: str) -> str:
    """The column that holds the flags of the value column `name`, if it has any."""
    return f"\0flag {name}"


@dataclass(frozen=True)
class Table:
    """The data of one sheet, section or vessel of a file.

    `rows` has the STANDARD_COLUMNS. A wide table then has a column for each of `units`. A long table, whose `units` is
    None, has name, value, unit and flag.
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


def read_tables(name: str, content: bytes, mapping: Mapping) -> list[Table]:
    """A table for each sheet, section or vessel. A workbook's sheets that are no tables of times are passed over."""
    grids, tables, errors = read_grids(name, content, mapping), [], []
    for grid in grids:
        where = f"{name}, sheet {grid.sheet}" if grid.sheet and len(grids) > 1 else name
        try:
            columns, body = split_header(where, grid.cells, mapping)
        except UserError as error:
            errors.append(error)
            continue
        vessels = dict.fromkeys(column.vessel for column in columns if column.vessel)
        _check_shared_columns(where, columns, len(vessels), len(body))
        for vessel in vessels or [None]:
            own = [column for column in columns if column.vessel in (None, vessel)]
            tables.append(
                _read_table(where, grid if len(grids) > 1 else replace(grid, sheet=None), own, body, vessel, mapping)
            )
    if not tables:
        raise errors[0] if errors else UserError(f"{name} is not a table: it is empty")
    tables[0].findings.assumptions.extend(f"passed over: {without_advice(error)}" for error in errors)
    return tables


def _check_shared_columns(name: str, columns: list[Column], vessels: int, rows: int) -> None:
    """Each vessel's table gets a copy of the columns that name no vessel. Refuse if the copies are far too many."""
    shared = sum(column.vessel is None for column in columns)
    if vessels * shared > 10 * MAX_COLUMNS or not TEXT_CELLS.allows(vessels * shared * rows, len(columns) * rows):
        raise UserError(
            f"{name}: {shared:,} columns name no vessel, and would be repeated for each of {vessels:,} vessels; "
            "save them as a file of their own"
        )


def tidy_labels(cells: pl.Series) -> pl.Series:
    """The cells without surrounding spaces, and without an apostrophe that kept a formula as text.

    Labels repeat, so each distinct one is tidied once.
    """
    distinct = cells.unique().drop_nulls()
    tidy = distinct.str.strip_chars().str.replace(f"^'({FORMULA_START_PATTERN})", "$1").replace("", None)
    return (
        cells if tidy.equals(distinct) else cells.replace_strict(distinct, tidy, default=None, return_dtype=pl.String)
    )


def _read_table(
    name: str, grid: Grid, columns: list[Column], body: pl.DataFrame, vessel: str | None, mapping: Mapping
) -> Table:
    roles = {column.role: column for column in reversed(columns) if column.role}
    timed = [column for column in columns if column.role == "time"]
    body, findings = _data_rows(name, body, columns, roles), Findings()
    measures = [roles["value"]] if "value" in roles else [column for column in columns if column.role is None]
    numeric = [body[column.source] for column in (*measures, *timed)] if grid.commas else []
    mark = decimal_mark(name, numeric, mapping)
    with ThreadPoolExecutor(1) as pool:  # polars reads one column on one core, so two can be read at once.
        values = pool.submit(_long_values, body, roles, mark, mapping) if "value" in roles else None
        clock = read_clock(name, timed, body, mark, mapping)
    place: dict[str, pl.Series | None] = {LINE: body[LINE], "time": clock.time, "time_h": clock.time_h}
    place |= {role: tidy_labels(body[roles[role].source]) for role in LABELS if role in roles}
    place |= {role: read_numbers(body[roles[role].source], mark)[0] for role in LOG_COLUMNS if role in roles}
    rows = pl.DataFrame({key: cells for key, cells in place.items() if cells is not None})
    rows = rows.select(
        pl.nth(rows.get_column_index(key)) if key in rows.columns else pl.lit(None, kind).alias(key)
        for key, kind in STANDARD_COLUMNS.items()
    )
    if "after_feed" in roles:
        rows = _moved_after_feed(name, rows, body[roles["after_feed"].source])
    units: dict[str, str | None] | None = None
    if values:
        rows = rows.hstack(values.result())
    else:
        rows, units, words = _wide_values(rows, body, measures, mark)
        for column in measures:
            if column.name in words:
                findings.leave_out("text", body[column.source].count(), column=column.name)
    findings.decide("decimal", mark)
    findings.decide("time", clock.source)
    findings.assumptions += [clock.note.removeprefix(f"{name}: ")] if clock.note else []
    analyser = "sample" in roles and ("sample_type" in roles or bool(re.search(ANALYSER_TIME, key_of(clock.source))))
    analyser &= clock.time_h is None
    table = Table(
        name,
        grid.sheet,
        _with_mapped_labels(name, rows, vessel, mapping),
        units,
        analyser,
        findings,
    )
    return _without_controls(replace(table, on_change=grid.on_change), body, roles)


def _data_rows(name: str, body: pl.DataFrame, columns: list[Column], roles: dict[str, Column]) -> pl.DataFrame:
    """The body without empty rows, repeats of the header, and a last row that sums up or closes the table."""
    clock = roles["time"]
    # Cells that are all as long as the first are times like it.
    lengths = body[clock.source].str.len_bytes()
    if lengths.has_nulls() or lengths.min() != lengths.max():
        filled = pl.sum_horizontal((pl.col(each.source).str.strip_chars() != "").fill_null(False) for each in columns)
        untimed = pl.col(clock.source).str.contains(r"^\D*$").fill_null(True)
        heading = pl.col(clock.source).str.strip_chars().str.starts_with(clock.name).fill_null(False)
        number = pl.any_horizontal(pl.col(each.source).str.contains(rf"^\s*{NUMBER}$") for each in columns)
        body = body.filter(~untimed | (((filled > 1) | number.fill_null(False)) & ~heading))
    while len(body) and any(re.match(SUMMARY, cell or "") for cell in body.row(-1)[1:3]):
        body = body[:-1]
    return body


def _moved_after_feed(name: str, rows: pl.DataFrame, cells: pl.Series) -> pl.DataFrame:
    """The rows, with those that the column after_feed marks moved to just after their time."""
    flags = (
        tidy_labels(cells)
        .str.to_lowercase()
        .fill_null("0")
        .replace_strict(YES_OR_NO, default=None, return_dtype=pl.Int64)
    )
    if flags.has_nulls():
        row = flags.is_null().arg_true()[0]
        raise UserError(f"{name}, line {rows[LINE][row]}, column after_feed: {cells[row]!r} is neither yes nor no")
    return rows.with_columns(after_feed(pl.col("time"), pl.col("time_h"), flags))


def _wide_values(
    rows: pl.DataFrame, body: pl.DataFrame, measures: list[Column], mark: str
) -> tuple[pl.DataFrame, dict[str, str | None], list[str]]:
    """The rows with a column for each measure, their units, and the names of the columns that hold only words."""
    added, units, words = [], {}, []
    for column in measures:
        values, flags, unit = read_numbers(body[column.source], mark)
        if flags is not None and not values.count():
            words.append(column.name)
            continue
        units[column.name] = column.unit or unit
        added += [values.alias(column.name), *([] if flags is None else [flags.alias(flag_of(column.name))])]
    return rows.hstack(added), units, words


def _long_values(body: pl.DataFrame, roles: dict[str, Column], mark: str, mapping: Mapping) -> pl.DataFrame:
    """The name, value, unit and flag of each row of a long table."""

    def cells(role: str) -> pl.Expr:
        return pl.lit(tidy_labels(body[roles[role].source])) if role in roles else pl.lit(None, pl.String)

    names = body[roles["name"].source]
    known = {name: renamed(Column("", name.strip()), mapping) for name in names.unique().drop_nulls()}
    values, flags, unit_in_cells = read_numbers(body[roles["value"].source], mark)
    value, flag = pl.lit(values), pl.lit(flags, pl.String)
    unit = pl.coalesce(cells("unit"), pl.lit(roles["value"].unit or unit_in_cells, pl.String))
    if given := {name: column.unit for name, column in known.items() if column.unit}:
        unit = unit.fill_null(names.replace_strict(given, default=None))
    if "status" in roles:
        statuses = body[roles["status"].source]
        if not_good := {each: verdict for each in statuses.unique().drop_nulls() if (verdict := _severity(each))}:
            doubt = pl.lit(statuses.replace_strict(not_good, default=None, return_dtype=pl.String))
            value, flag = pl.when(doubt.ne_missing("bad")).then(value), pl.coalesce(doubt, flag)
    if "range" in roles:
        flag = pl.coalesce(flag, cells("range").str.extract("^([<>])"))
    if "dilution" in roles:
        flag = pl.coalesce(flag, "diluted " + cells("dilution"))
    if changed := {name: column.name or None for name, column in known.items() if column.name != name}:
        names = names.replace(changed)
    return pl.select(name=names, value=value, unit=unit, flag=flag)


def _severity(status: str) -> str | None:
    """Gives "bad", "uncertain", or None for a good status. It reads words, OPC qualities and OPC UA codes."""
    word = status.strip().casefold()
    if word.isdigit():
        code = int(word)
        return None if code == 0 or 192 <= code < 256 else "uncertain" if 64 <= code < 128 or code >> 30 == 1 else "bad"
    if re.match(r"good|ok|valid|normal|complete|true|好|正常|$", word):
        return None
    return "bad" if re.match(r"bad|err|fail|invalid|false|comm|i/o|坏|故障", word) else "uncertain"


def _with_mapped_labels(name: str, rows: pl.DataFrame, vessel: str | None, mapping: Mapping) -> pl.DataFrame:
    """The rows with the batch and vessel that the mapping or the headings give. Each row must have a time."""
    if len(untimed := rows.filter(pl.col("time").is_null() & pl.col("time_h").is_null())):
        raise UserError(f"{name}, line {untimed[LINE][0]}: the row has no time")
    given = {"batch": mapping.batch, "vessel": mapping.vessel or vessel}
    return rows.with_columns(pl.lit(value).alias(key) for key, value in given.items() if value)


def _without_controls(table: Table, body: pl.DataFrame, roles: dict[str, Column]) -> Table:
    """The table without an analyser's controls, standards and blanks."""
    marks = [
        body[roles[role].source].str.strip_chars().str.contains(CONTROL)
        for role in ("sample", "sample_type")
        if role in roles
    ]
    if not marks or not (control := pl.select(pl.any_horizontal(marks).fill_null(False)).to_series()).any():
        return table
    return replace(
        table,
        rows=table.rows.filter(~control),
        controls=table.rows.filter(control),
    )

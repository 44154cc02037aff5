"""Tables in wide form, and merging several of them into one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.importer.grids import LINE
from softassay.importer.limits import NUMBER_CELLS, check_numbers
from softassay.importer.numbers import UNREADABLE
from softassay.importer.tables import STANDARD_COLUMNS, Table
from softassay.importer.values import flag_of
from softassay.preparation.names import find_name, look_up

# A file's last value holds for this many of its usual steps, where other files go on.
HOLD_STEPS = 3


@dataclass(frozen=True)
class Sheet:
    """A table in wide form: `rows` has the STANDARD_COLUMNS and one for each of `units`. A bound is left empty."""

    name: str
    rows: pl.DataFrame
    units: dict[str, str | None]
    problems: dict[str, str] = field(default_factory=dict)
    """An error message for each column that cannot be read. It matters only if the column is used."""

    def without_withdrawn(self) -> "Sheet":
        """The sheet without the rows that an export marks as withdrawn."""
        return self.with_rows(self.rows.filter(pl.col("withdrawn_h").is_null()))

    def with_rows(self, rows: pl.DataFrame) -> "Sheet":
        return Sheet(self.name, rows, self.units, self.problems)


def not_a_number(file: str, name: str, line: int) -> str:
    """The message for a cell that cannot be read."""
    return f"{file}, line {line}, column {name}: the cell is not a number; correct or empty it"


def as_sheet(table: Table, holding: bool) -> Sheet:
    """The table as a sheet. With `holding`, values stand until they change or go bad, as a tag's do."""
    if table.units is None:
        return _pivoted(table, holding)
    rows, problems = table.rows, {}
    for name in table.units:
        if (flags := rows.get_column(flag_of(name), default=None)) is not None:
            if len(lines := rows[LINE].filter(flags == UNREADABLE)):
                problems[name] = not_a_number(table.name, name, lines[0])
            rows = rows.with_columns(rows[name].set(flags.is_not_null(), None)).drop(flag_of(name))
    if holding and table.on_change:
        rows = rows.with_columns(pl.exclude(STANDARD_COLUMNS).forward_fill())
    return Sheet(table.name, rows, table.units, problems)


def _pivoted(table: Table, holding: bool) -> Sheet:
    rows = table.rows.filter(pl.col("name").is_not_null())
    keys = ["batch", "vessel", "time", "time_h"] if holding else [LINE]
    # No table has more distinct times than rows, so counting them is needed only if there are many names.
    if not NUMBER_CELLS.allows(len(rows) * (names := rows["name"].n_unique()), len(rows)):
        cure = 'export fewer names or at common times, or leave names out in a mapping: columns = { "NAME" = "" }'
        check_numbers(table.name, rows.n_unique(keys), names, len(rows), cure)
    wrong = rows.filter(pl.col("flag") == UNREADABLE).unique("name", keep="first", maintain_order=True)
    problems = {name: not_a_number(table.name, name, line) for name, line in wrong.select("name", LINE).rows()}
    units: dict[str, str | None] = {}
    for name, unit in rows.select("name", "unit").unique(maintain_order=True).rows():
        units[name] = units.get(name) or unit
        try:
            scaling = linear(unit, units[name])
        except UserError as error:
            problems[name] = f"{table.name}, column {name}: {error}"
            continue
        if scaling != (1, 0):
            own = (pl.col("name") == name) & (pl.col("unit") == unit)
            rows = rows.with_columns(
                value=pl.when(own).then(pl.col("value") * scaling[0] + scaling[1]).otherwise("value")
            )
    if taken := units.keys() & STANDARD_COLUMNS.keys():
        raise UserError(f"{table.name}: {taken.pop()} is the name of a standard column; rename it in a mapping")
    rows = rows.with_columns(
        value=pl.when(~pl.col("flag").is_in(["<", ">"]).fill_null(False)).then("value").fill_null(float("nan"))
    )
    wide = rows.pivot("name", index=keys, values="value", aggregate_function="last")
    uncertain_tags = (
        pl.col("name").filter(pl.col("flag") == "uncertain").str.join(";").replace("", None).alias("uncertain")
    )
    others = rows.group_by(keys).agg(
        *(pl.col(key).first() for key in STANDARD_COLUMNS if key not in (*keys, "uncertain")), uncertain_tags
    )
    wide = wide.join(others, on=keys, nulls_equal=True).sort("time", "time_h", LINE)
    values = pl.exclude(STANDARD_COLUMNS)
    if holding:
        wide = wide.with_columns(values.forward_fill().over("batch", "vessel"))
    return Sheet(table.name, wide.select(*STANDARD_COLUMNS, values.fill_nan(None)), units, problems)


def with_common_names(tables: Sequence[Table]) -> list[Table]:
    """The tables with one name for what they share.

    A table that has RF in two units calls them "RF (mg/L)" and "RF (g/L)". If another table has a plain RF, the first
    of the two whose unit fits takes that name.
    """
    plain = {name: unit for table in tables for name, unit in (table.units or {}).items()}
    return [_with_plain_names(table, plain) for table in tables]


def _with_plain_names(table: Table, plain: Mapping[str, str | None]) -> Table:
    units, names = table.units or {}, dict[str, str]()
    for name, unit in units.items():
        stem = name.removesuffix(f" ({unit})")
        if stem != name and (common := find_name(stem, plain)) and not find_name(stem, [*units, *names.values()]):
            with suppress(UserError):
                linear(unit, plain[common])
                names[name] = common
    if not names:
        return table
    rows = table.rows.rename(names | {flag_of(old): flag_of(new) for old, new in names.items()}, strict=False)
    headings = {names.get(name, name): heading for name, heading in table.headings.items()}
    return replace(
        table, rows=rows, units={names.get(name, name): unit for name, unit in units.items()}, headings=headings
    )


def merged(sheets: Sequence[Sheet], holding: bool, molar_masses: Mapping[str, float] | None = None) -> Sheet:
    """The sheets as one, in the first one's spellings and units.

    With `holding`, files on different clocks fill in each other's rows.
    """
    units: dict[str, str | None] = {}
    problems, parts = {}, []
    for sheet in sheets:
        # Two columns of one sheet stay apart, however alike their names are.
        names = {name: name for name in sheet.units if name in units}
        for name in sheet.units:
            if name not in names:
                names[name] = find_name(name, [known for known in units if known not in names.values()]) or name
        scaled = []
        for name, unit in sheet.units.items():
            units[names[name]] = units.get(names[name]) or unit
            try:
                scale, offset = linear(unit, units[names[name]], look_up(name, molar_masses or {}))
            except UserError as error:
                scale, offset, problems[names[name]] = 1, 0, f"{sheet.name}, column {name}: {error}"
            scaled.append((sheet.rows[name] * scale + offset).alias(names[name]))
        problems |= {names[name]: problem for name, problem in sheet.problems.items()}
        parts.append(sheet.rows.select(*STANDARD_COLUMNS).hstack(scaled))
    files = ", ".join(dict.fromkeys(sheet.name for sheet in sheets))
    cells = sum(len(sheet.rows) * len(sheet.units) for sheet in sheets)
    check_numbers(files, sum(map(len, parts)), len(units), cells, "give fewer files, or files with the same columns")
    if holding and len(parts) > 1:
        parts = [*(part.clear() for part in parts), *_on_one_clock(parts)]
    rows = pl.concat(parts, how="diagonal")
    return Sheet(files, rows, units, problems)


def _first_age(parts: list[pl.DataFrame]) -> float:
    """The age from which at least half of the parts' tags have begun."""
    begun: dict[str, float] = {}
    for part in sorted(parts, key=lambda part: -float(part["time_h"].to_numpy().min())):
        begun |= dict.fromkeys(set(part.columns) - STANDARD_COLUMNS.keys(), float(part["time_h"].to_numpy().min()))
    return sorted(begun.values())[(len(begun) - 1) // 2]


def _on_one_clock(parts: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Join each batch's parts, holding each file's values over the rows of the others. Rows already have ages."""
    by_batch: dict[object, list[pl.DataFrame]] = {}
    for part in parts:
        for batch, rows in part.partition_by("batch", as_dict=True).items():
            by_batch.setdefault(batch, []).append(rows)
    joined = []
    for own in by_batch.values():
        rows = pl.concat(own, how="diagonal")
        if len({frozenset(part.columns) for part in own}) > 1:
            rows = rows.filter(pl.col("time_h") >= _first_age(own)).sort("time_h", maintain_order=True)
            for part in own:
                steps = part["time_h"].sort().diff().fill_null(0)
                # A file that logs on change holds a value for as long as its longest pause.
                hold_h = max(HOLD_STEPS * float(steps.to_numpy().mean()), float(steps.to_numpy().max()), 1e-9)
                values = part.select("time_h", pl.exclude(STANDARD_COLUMNS)).sort("time_h")
                held = rows.select("time_h").join_asof(values, on="time_h", tolerance=hold_h).drop("time_h")
                rows = rows.with_columns(rows[cells.name].fill_null(cells) for cells in held)
        joined.append(rows)
    return joined

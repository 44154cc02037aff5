"""The values of a table with their units and flags: a column for each name, or a row for each value."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from softassay.common.errors import UserError
from softassay.common.units import is_known, linear
from softassay.config.mapping import Mapping
from softassay.importer.findings import Findings, Reason
from softassay.importer.grids import LINE
from softassay.importer.headers import Column, Header, renamed
from softassay.importer.numbers import UNREADABLE, read_numbers
from softassay.importer.questions import Place, ask
from softassay.importer.rows import tidy_labels
from softassay.preparation.names import find_name, look_up

# A number with one wrong sign in it, such as 1o,4 or O.5. A label such as R1, 1:1 or 14.03.2026 is none.
MISTYPED = r"^\s*[-+<>]?(\d+[.,]?\d*[^\d\s:/\-]\d{0,3}|\d+[^\d\s:/.,\-]\d*[.,]\d+|[OoIl]\d*[.,]\d+|[OoIl]\d+)\s*$"


def flag_of(name: str) -> str:
    """The column that holds the flags of the value column `name`, if it has any."""
    return f"\0flag {name}"


@dataclass
class Values:
    """The columns that follow a table's standard ones."""

    columns: list[pl.Series] = field(default_factory=list)
    units: dict[str, str | None] | None = None
    """The unit of each column of a wide table."""
    headings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ValueReader:
    """Reads the values of one table, and counts the cells that give none."""

    place: Place
    header: Header
    body: pl.DataFrame
    groupings: dict[str, str]
    mapping: Mapping
    findings: Findings

    def read(self) -> Values:
        return self._long() if self.header.is_long else self._wide()

    def _wide(self) -> Values:
        units: dict[str, str | None] = {}
        found, unit_columns = Values(units=units), self._unit_columns()
        for column in self.header.measures:
            if column in unit_columns.values():
                continue
            values, flags, unit = self._numbers(column)
            if flags is not None and not values.count() and not self._is_meant_as_numbers(column):
                self._count("text", self.body[column.source].str.strip_chars() != "", column)
                continue
            self._count_gaps(column, values, flags)
            if column in unit_columns:
                values, unit = self._in_one_unit(
                    column, values, unit, tidy_labels(self.body[unit_columns[column].source])
                )
            units[column.name], found.headings[column.name] = unit, column.heading
            found.columns.append(values.alias(column.name))
            if flags is not None:
                found.columns.append(flags.alias(flag_of(column.name)))
        return found

    def _numbers(self, column: Column) -> tuple[pl.Series, pl.Series | None, str | None]:
        values, flags, unit = read_numbers(self.body[column.source], self.groupings.get(column.source), column.unit)
        return values, flags, column.unit if column.unit_is_fixed else unit

    def _is_meant_as_numbers(self, column: Column) -> bool:
        """Whether a column without a readable number holds mistyped numbers rather than words."""
        if (
            column.mapped
            or (column.unit and is_known(column.unit))
            or find_name(column.name, self.mapping.molar_masses)
        ):
            return True
        cells = self.body[column.source].drop_nulls()
        return 2 * cells.str.contains(MISTYPED).sum() > len(cells)

    def _count(self, reason: Reason, rows: pl.Series, column: Column) -> None:
        if rows.any():
            lines = self.body[LINE].filter(rows)
            self.findings.leave_out(reason, len(lines), lines, column.name)

    def _count_gaps(self, column: Column, values: pl.Series, flags: pl.Series | None) -> None:
        """Count the filled cells that give no value."""
        cells = self.body[column.source]
        if values.null_count() == cells.null_count():
            return
        missing = values.is_null() & (cells.str.strip_chars() != "")
        if flags is not None:
            self._count("unreadable", flags == UNREADABLE, column)
            missing &= flags.is_null()
        self._count("missing", missing, column)

    def _unit_columns(self) -> dict[Column, Column]:
        """For each column of values that is followed by a column of units, that column."""
        measures = self.header.measures
        return {
            column: following
            for column, following in pairwise(measures)
            if following.may_hold_units and self._holds_units(following)
        }

    def _holds_units(self, column: Column) -> bool:
        """A column named Unit may also number the vessels."""
        labels = tidy_labels(self.body[column.source]).unique().drop_nulls()
        return any(map(is_known, labels.filter(labels.cast(pl.Float64, strict=False).is_null())))

    def _in_one_unit(
        self, column: Column, values: pl.Series, unit: str | None, units: pl.Series
    ) -> tuple[pl.Series, str | None]:
        """The values of a column whose rows each name their unit, in the heading's unit or else the last row's."""
        if column.unit_is_fixed:
            return values, unit
        units = units.set(values.is_null(), None)
        given = units.drop_nulls()
        target = unit or (given[-1] if len(given) else None)
        unclear = units.is_null() & values.is_not_null()
        if not unit and given.n_unique() > 1 and unclear.any():
            raise self._cell_question(column, unclear, "the value has no unit, and the others have different ones")
        for source in given.unique(maintain_order=True):
            own = units.eq_missing(source)
            try:
                scale, offset = linear(source, target, look_up(column.name, self.mapping.molar_masses))
            except UserError as error:
                raise self._cell_question(column, own, str(error)) from None
            if (scale, offset) != (1, 0):
                values = (values * scale + offset).round_sig_figs(14).zip_with(own, values)
        return values, target

    def _cell_question(self, column: Column, rows: pl.Series, cause: str) -> UserError:
        cell = self.place.at(self.body[LINE].filter(rows)[0], column.name)
        return ask("cell", cell, cause, cell.skipping())

    def _long(self) -> Values:
        """The name, value, unit and flag of each row of a long table."""
        roles = self.header.roles

        def cells(role: str) -> pl.Expr:
            return pl.lit(tidy_labels(self.body[roles[role].source])) if role in roles else pl.lit(None, pl.String)

        names = self.body[roles["name"].source]
        known = {
            name: renamed(Column("", name.strip(), name.strip()), self.mapping) for name in names.unique().drop_nulls()
        }
        values, flags, common_unit = self._numbers(roles["value"])
        self._count_gaps(roles["value"], values, flags)
        value, flag = pl.lit(values), pl.lit(flags, pl.String)
        unit = pl.coalesce(cells("unit"), pl.lit(common_unit, pl.String))
        if given := {name: column.unit for name, column in known.items() if column.unit}:
            mapped = pl.lit(names.replace_strict(given, default=None))
            is_fixed = pl.lit(names.is_in([name for name, column in known.items() if column.unit_is_fixed]))
            unit = pl.when(is_fixed).then(mapped).otherwise(unit.fill_null(mapped))
        if (doubts := self._doubts()) is not None:
            self._count("bad", doubts == "bad", roles["value"])
            value, flag = pl.when(pl.lit(doubts).ne_missing("bad")).then(value), pl.coalesce(pl.lit(doubts), flag)
        if "range" in roles:
            flag = pl.coalesce(flag, cells("range").str.extract("^([<>])"))
        if "dilution" in roles:
            flag = pl.coalesce(flag, "diluted " + cells("dilution"))
        if changed := {name: column.name or None for name, column in known.items() if column.name != name}:
            names = names.replace(changed)
        if names.has_nulls():
            self._count("unnamed", names.is_null() & values.is_not_null(), roles["value"])
        headings = {column.name: column.heading for column in known.values() if column.name}
        return Values(pl.select(name=names, value=value, unit=unit, flag=flag).get_columns(), None, headings)

    def _doubts(self) -> pl.Series | None:
        """For each row "bad", "uncertain" or null, or None if every status is good."""
        if "status" not in self.header.roles:
            return None
        statuses = self.body[self.header.roles["status"].source]
        not_good = {each: verdict for each in statuses.unique().drop_nulls() if (verdict := _severity(each))}
        return statuses.replace_strict(not_good, default=None, return_dtype=pl.String) if not_good else None


def _severity(status: str) -> str | None:
    """Gives "bad", "uncertain", or None for a good status. It reads words, OPC qualities and OPC UA codes."""
    word = status.strip().casefold()
    if word.isdecimal():
        code = int(word)
        return None if code == 0 or 192 <= code < 256 else "uncertain" if 64 <= code < 128 or code >> 30 == 1 else "bad"
    if re.match(r"good|ok|valid|normal|complete|true|好|正常|$", word):
        return None
    return "bad" if re.match(r"bad|err|fail|invalid|false|comm|i/o|坏|故障", word) else "uncertain"

"""Two layouts of lab reports, rearranged as ordinary tables: HPLC summaries, and keys and values of one sample."""

import re
from dataclasses import replace

import polars as pl

from softassay.common.units import is_known
from softassay.common.units.parsing import normalised
from softassay.config.mapping import key_of
from softassay.importer.grids import LINE, Grid
from softassay.importer.headers import HEAD_ROWS, NUMBER_OR_TIME, QUALIFIERS, head_of
from softassay.importer.numbers import MISSING, NUMBER_PARTS
from softassay.importer.roles import role_of
from softassay.importer.timestamps import kind_of
from softassay.preparation.names import split_unit

AMOUNT = re.compile(r"(calc(ulated)?)?(amount|conc|concentration)|menge|konzentration|浓度|含量")
PLACING_ROLES = ("sample", "sample_type", "batch", "vessel", "time")
AGE = re.compile(r"age|timeh|timepoint|^day|cult|ferment|process|batch|sampl|eft")
KEYS_AND_VALUES = "keys and values of one sample"
MAX_REPORT_ROWS = 300


def as_table(grid: Grid) -> Grid:
    """The grid with one row of headings above rows of data, if it has one of these layouts. Otherwise as it is."""
    return _from_key_values(grid) or _from_hplc(grid) or grid


def _role(cell: str) -> str | None:
    return role_of(split_unit(cell)[0]) if cell else None


def _from_hplc(grid: Grid) -> Grid | None:
    """A table whose header has the analytes in one row, and Amount or Concentration in another."""
    head = head_of(grid.cells)
    amounts = {at: [i for i, cell in enumerate(row) if _is_amount(cell)] for at, row in enumerate(head)}
    at = next((at for at, row in enumerate(head) if amounts[at] and not any(map(NUMBER_OR_TIME.fullmatch, row))), None)
    if at is None:
        return None
    columns = amounts[at]
    # A single column of amounts beside a column of names or times is an ordinary table.
    if len(columns) == 1 and {"name", "time"} & set(map(_role, head[at])):
        return None
    end = next((below for below in range(at + 1, len(head)) if _is_data(head[below], columns)), len(head))
    beside = [other for other in (at - 1, *range(at + 1, end)) if other >= 0]
    if len(columns) == 1:  # Its name may be in a row of the header, but not in a title or a row of data.
        beside = [other for other in beside if not (head[other][0] and head[at][0])]
    rows = {other: _spread(head[other]) if other < at else head[other] for other in beside}
    names_at = next((other for other, row in rows.items() if _names_each(row, columns)), None)
    if names_at is None:
        return None
    names, block = rows[names_at], head[min(at, names_at) : end]
    headings = [_hplc_heading([row[i] for row in block], head[at][i], names[i]) for i in range(len(names))]
    if not {"sample", "time"} & set(map(_role, headings)):
        words = (i for i in range(columns[0]) if end < len(head) and not NUMBER_OR_TIME.fullmatch(head[end][i] or "0"))
        headings[next(words, 0)] = "Sample"
    header = pl.DataFrame([[grid.cells[LINE][at], *headings]], grid.cells.schema, orient="row")
    layout = f"analytes in one row of the header, each with its {split_unit(head[at][columns[0]])[0]}"
    return replace(grid, cells=pl.concat([header, grid.cells[end:]]), layout=layout)


def _is_amount(cell: str) -> bool:
    return bool(cell and AMOUNT.fullmatch(key_of(split_unit(cell)[0])))


def _is_data(row: list[str], columns: list[int]) -> bool:
    cells = [row[i] for i in columns if row[i] not in ("", "-")]
    return any(cell.casefold() in MISSING or NUMBER_OR_TIME.fullmatch(cell) for cell in cells) or (
        any(row[: columns[0]]) and any(re.match(r"[<>]|\d\S*$", cell) and not is_known(cell) for cell in cells)
    )


def _spread(row: list[str]) -> list[str]:
    """The row with each name repeated to its right, as a merged cell shows it."""
    spread = list(row)
    for i in range(1, len(row)):
        spread[i] = spread[i] or (spread[i - 1] if not _role(spread[i - 1]) else "")
    return spread


def _names_each(row: list[str], columns: list[int]) -> bool:
    names = [row[i] for i in columns]
    are_names = not any(_unit_in(name) or name.casefold() in QUALIFIERS or kind_of(name) for name in names)
    return all(names) and are_names and len(set(names)) == len(names)


def _unit_in(cell: str) -> str | None:
    """The unit that a cell of the header holds. A short name of an analyte, such as G or Pa, is none."""
    text = cell.strip("[]()")
    is_marked = text != cell or re.search(r"[/%]|^[mμun]M$|^pp[mb]$", text)
    return text if text and is_marked and is_known(text) else None


def _hplc_heading(cells: list[str], quantity: str, name: str) -> str:
    """One heading from a column's cells in the header's rows."""
    if _is_amount(quantity):
        unit = split_unit(quantity)[1] or next(filter(None, map(_unit_in, cells)), None)
        return f"{name} [{unit}]" if unit and not split_unit(name)[1] else name
    if name and quantity and not _role(name) and _role(quantity) not in (*PLACING_ROLES, "name"):
        return f"{name} {quantity}"
    heading = next((cell for cell in cells if _role(cell)), None) or " ".join(dict.fromkeys(filter(None, cells)))
    return {"name": "Sample Name", "type": "Sample Type"}.get(key_of(heading), heading)


def _from_key_values(grid: Grid) -> Grid | None:
    """A report with a line for each fact or result of one sample, as a long table."""
    if len(grid.cells) > MAX_REPORT_ROWS:
        return None
    rows = {row[0]: cells for row in grid.cells.rows() if len(cells := _key_and_values(row[1:])) > 1}
    facts = {line: row for line, row in rows.items() if _places_sample(row[0], row[1])}
    if not _is_report(rows, facts):
        return None
    results, value_at, unit_at = [], 1, 2
    for line, row in rows.items():
        roles = [_role(cell) for cell in row]
        if roles[0] == "name" and "value" in roles:  # The results have a header of their own.
            value_at, unit_at = roles.index("value"), roles.index("unit") if "unit" in roles else len(row)
        elif line not in facts:
            by_index = dict(enumerate(row))
            results.append((line, *_result(row[0], by_index.get(value_at, ""), by_index.get(unit_at))))
    kept = [each for each in results if each[3] or _is_result(each[2])]
    keys, values = [row[0] for row in facts.values()], [row[1] for row in facts.values()]
    table = [[0, *keys, "name", "value", "unit"], *([line, *values, *result] for line, *result in kept)]
    schema = {LINE: pl.UInt32()} | {str(i): pl.String() for i in range(len(keys) + 3)}
    remarks = tuple(each[0] for each in results if each not in kept)
    cells_of_table = pl.DataFrame(table, schema, orient="row")
    return replace(grid, cells=cells_of_table, layout=KEYS_AND_VALUES, remarks=remarks, commas=True)


def _places_sample(key: str, value: str) -> bool:
    """Whether a line says which sample this is. A duration, such as the run time of the analysis, is no age."""
    if _role(key) == "time" and kind_of(value) == "number":
        return bool(AGE.search(key_of(key)))
    return _role(key) in PLACING_ROLES


def _key_and_values(row: tuple[str | None, ...]) -> list[str]:
    """A line's cells from its key to its last value. "Key: value" in one cell is split."""
    cells = [normalised(cell or "") for cell in row]
    filled = [i for i, cell in enumerate(cells) if cell]
    if not filled:
        return []
    cells = cells[filled[0] : filled[-1] + 1]
    # Such a line has no separator of its own, so it was split at a comma within its value.
    if match := re.fullmatch(r"([^:=]*[^\s:=])\s*[:=]\s+(\S.*)", cells[0]):
        return [match[1], ",".join([match[2], *cells[1:]])]
    return [cells[0].rstrip(" :="), *cells[1:]]


def _is_report(rows: dict[int, list[str]], facts: dict[int, list[str]]) -> bool:
    """Whether the lines are keys with their values, and not a table whose header begins with a sample or time."""
    roles = [_role(row[0]) for row in facts.values()]
    if not {"sample", "time"} & set(roles) or len(facts) > HEAD_ROWS or len(rows) == len(facts):
        return False
    if any(len(row) != 2 or (_role(row[1]) and row[1].casefold() != "sample") for row in facts.values()):
        return False
    if any(kind_of(row[0]) for row in rows.values()):
        return False
    # A header of a table would be the last of these lines, and have a name where a report has an id or a time.
    line, (key, value) = max(facts.items())
    if _role(key) != "sample":
        return _role(key) != "time" or kind_of(value) is not None
    below = [row[0] for at, row in rows.items() if at > line]
    ids_below = 2 * sum(bool(re.search(r"\d", split_unit(each)[0])) for each in below) > len(below)
    is_id = re.search(r"\d", value) and not split_unit(value)[1] and not re.match(r"(?i)OD ?\d", value)
    return not ids_below and bool(is_id or len(facts) > 1 or any(len(rows[at]) > 2 for at in rows))


def _result(key: str, value: str, unit: str | None) -> tuple[str, str, str | None]:
    """The name, value and unit of a line. The unit may follow the key or the value, or have a cell of its own."""
    name, key_unit = split_unit(key)
    if (match := re.match(NUMBER_PARTS, value)) and match["unit"] and is_known(match["unit"]):
        return name, value[: match.start("unit")], match["unit"]
    return name, value, (unit and unit.strip("[]()")) or key_unit


def _is_result(value: str) -> bool:
    return bool(re.match(NUMBER_PARTS, value)) and kind_of(value) in (None, "number")

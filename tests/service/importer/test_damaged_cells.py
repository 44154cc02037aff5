"""A known table in a random dialect gives its values. With one damaged cell, it gives the others and names that one."""

import csv
import io
import random
from datetime import UTC, datetime, timedelta

import pytest

from softassay.common.errors import UserError
from softassay.common.exports import workbook
from softassay.config.mapping import Mapping
from softassay.importer.grids import LINE
from softassay.importer.questions import OpenQuestion
from softassay.importer.tables import read_tables

ANALYTES = {"Glucose": "g/L", "Titer": "mg/L", "Viability": "%"}
HEADINGS = ["{} [{}]", "{} ({})", "{} {}", "{}, {}"]
DATES = ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M"]
START, ROWS = datetime(2026, 3, 13, 9, tzinfo=UTC), 5


class Written:
    """A table of known values, as the rows of a file in a random dialect."""

    def __init__(self, seed):
        self.random = chance = random.Random(seed)
        self.mark, self.grouped = chance.choice(".,"), chance.random() < 0.3
        self.layout = chance.choice(["wide", "unit row", "long", "hplc"])
        self.placed_by = "sample" if self.layout == "hplc" else chance.choice(["time", "time_h", "sample"])
        self.rows, self.cells, self.expected = [["Lab report"]] * chance.randrange(2), {}, {}
        heading, date = chance.choice(HEADINGS), chance.choice(DATES)
        first = {"time": "Sampling time", "time_h": "Age [h]", "sample": "Sample ID"}[self.placed_by]
        self.rows += {
            "wide": [[first, *(heading.format(*each) for each in ANALYTES.items())]],
            "unit row": [[first, *ANALYTES], ["", *ANALYTES.values()]],
            "long": [[first, "Analyte", "Result", "Unit"]],
            "hplc": [["", *ANALYTES], [first, *(heading.format("Amount", unit) for unit in ANALYTES.values())]],
        }[self.layout]
        for index in range(ROWS):
            moment, age = START + timedelta(hours=13 * index), 0.5 + 13 * index
            place, text = {
                "time": (moment.timestamp() * 1000, f"{moment:{date}}"),
                "time_h": (age, self.spelled(age, 1)),
                "sample": (f"S{index}", f"S{index}"),
            }[self.placed_by]
            self.add_sample(place, text)

    def add_sample(self, place, text):
        if self.layout != "long":
            self.rows.append([text])
        for name, unit in ANALYTES.items():
            decimals = self.random.randrange(5)
            value = round(10 ** self.random.uniform(-1, 5), decimals)
            if self.layout == "long":
                self.rows.append([text, name, self.spelled(value, decimals), unit])
            else:
                self.rows[-1].append(self.spelled(value, decimals))
            self.expected[place, name, unit] = value
            self.cells[place, name, unit] = len(self.rows) - 1, 2 if self.layout == "long" else len(self.rows[-1]) - 1

    def spelled(self, value, decimals):
        text = f"{value:,.{decimals}f}" if self.grouped and decimals else f"{value:.{decimals}f}"
        return text.translate(str.maketrans(",.", ".,")) if self.mark == "," else text

    def content(self):
        if self.random.random() < 0.1:
            return workbook(self.rows)
        text = io.StringIO()
        ending = self.random.choice(["\n", "\r\n"])
        csv.writer(text, delimiter=self.random.choice(",;\t"), lineterminator=ending).writerows(self.rows)
        return text.getvalue().encode(self.random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    def read(self):
        """The values by place, name and unit, and the table."""
        (table,) = read_tables("f", self.content(), Mapping())
        rows = table.long().drop_nulls("value").select(self.placed_by, "name", "unit", "value").rows()
        return {row[:3]: row[3] for row in rows}, table


@pytest.mark.usual_seeds(25)
@pytest.mark.parametrize("seed", range(60))
def test_a_whole_table_gives_its_values(seed):
    written = Written(seed)
    assert written.read()[0] == written.expected


def damaged(cell, chance):
    """The cell with a slip that no longer leaves a number."""
    at = chance.randrange(len(cell) + 1)
    slips = [
        cell[:at] + chance.choice("oO?x") + cell[at:],
        f"{cell}..5",
        "1,001,38,889",
        "###",
        "see note",
        "14.03.2026",
    ]
    return chance.choice(slips)


@pytest.mark.usual_seeds(25)
@pytest.mark.parametrize("seed", range(150))
def test_a_damaged_value_is_named_and_changes_no_other(seed):
    written = Written(seed)
    key = written.random.choice(list(written.cells))
    row, column = written.cells[key]
    written.rows[row][column] = damaged(written.rows[row][column], written.random)
    values, table = written.read()
    del written.expected[key]
    assert values == written.expected
    assert table.long().filter(flag="unreadable").select(LINE, "name").rows() == [(row + 1, key[1])]
    assert [(each.reason, each.lines) for each in table.left_out] == [("unreadable", (row + 1,))]


@pytest.mark.usual_seeds(25)
@pytest.mark.parametrize("seed", range(80))
def test_a_value_with_the_other_decimal_mark_is_read_or_asked_about(seed):
    written = Written(seed)
    key = written.random.choice(list(written.cells))
    row, column = written.cells[key]
    written.expected[key] = value = written.random.choice([1.003, 0.25, 12.5])
    written.rows[row][column] = str(value).replace(".", "." if written.mark == "," else ",")
    try:
        values, table = written.read()
    except OpenQuestion as error:
        values, kind = None, error.question.kind
    if values is None:
        assert kind == "decimal"
    elif written.grouped and values[key] == 1003:  # Other cells show that this mark groups thousands.
        assert values == written.expected | {key: 1003}
        assert any(note.endswith(f"(line {row + 1}) is read as 1003") for note in table.notes)
    else:
        assert values == written.expected


@pytest.mark.usual_seeds(25)
@pytest.mark.parametrize("seed", [seed for seed in range(120) if Written(seed).placed_by != "sample"])
def test_a_damaged_time_is_named(seed):
    written = Written(seed)
    row, _ = written.random.choice(list(written.cells.values()))
    cell = written.rows[row][0]
    written.rows[row][0] = written.random.choice(["", "?", "soon", cell + "x", cell[:1] + "o" + cell[1:]])
    with pytest.raises(OpenQuestion) as raised:
        written.read()
    assert raised.value.question.place.line == row + 1


@pytest.mark.usual_seeds(25)
@pytest.mark.parametrize("seed", range(150))
def test_no_damage_causes_a_crash(seed):
    written = Written(seed)
    chance = written.random
    oddities = ["", " ", '"', "\0", "-", "1e999", "²", "time", "Unit", "Amount", "batch", "08:00", "1899-12-30", "a: b"]
    for _ in range(chance.randrange(1, 6)):
        row = chance.choice(written.rows)
        row[chance.randrange(len(row))] = chance.choice(oddities)
    try:
        tables = read_tables("f", written.content(), Mapping())
    except UserError as error:
        message = str(error)
    else:
        message = tables[0].name
        assert len(tables[0].long()) <= sum(map(len, written.rows))
    assert message.startswith("f")
